//! One module for each page, with the actions on it. A handler parses, calls the service, and renders.

pub(super) mod dead_letters;
pub(super) mod entry;
pub(super) mod list;
pub(super) mod message;
pub(super) mod overview;
pub(super) mod replays;
pub(super) mod search;
pub(super) mod single_sign_on;
pub(super) mod suppressions;

/// The rows in a list.
const PAGE_SIZE: usize = 50;
