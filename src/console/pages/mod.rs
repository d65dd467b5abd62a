//! One module for each page, with the actions on it. A handler parses, calls the service, and renders.

pub(super) mod admin;
pub(super) mod batches;
pub(super) mod dead_letters;
pub(super) mod entry;
pub(super) mod list;
pub(super) mod message;
pub(super) mod overview;
pub(super) mod replays;
pub(super) mod search;
pub(super) mod set_aside;
pub(super) mod single_sign_on;
pub(super) mod sources;
pub(super) mod suppressions;

use crate::service::{OutboxError, StoreError};

/// The rows in a list.
const PAGE_SIZE: usize = 50;
/// Without it, Excel reads UTF-8 as the machine's legacy encoding.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Finishes an action of several steps even if the browser hangs up, as it does on a second click.
async fn uninterrupted<T: Send + 'static>(
    action: impl Future<Output = Result<T, OutboxError>> + Send + 'static,
) -> Result<T, OutboxError> {
    tokio::spawn(action).await.map_err(|_| StoreError::Unresponsive)?
}
