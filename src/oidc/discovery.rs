//! What the issuer publishes: its addresses and its keys. They are fetched when first needed, so a start never waits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use openidconnect::IssuerUrl;
use openidconnect::core::CoreProviderMetadata;
use tokio::sync::Mutex;

use super::IssuerError;
use super::transport::{Transport, TransportError, explained};
use crate::config::oidc::is_private_channel;

/// A key that the issuer has withdrawn is trusted for no longer than this.
const KEEP: Duration = Duration::from_mins(5);
/// So that all who waited for one request share its failure.
const KEEP_A_FAILURE: Duration = Duration::from_secs(1);

type Fetched = Result<Arc<CoreProviderMetadata>, IssuerError>;

pub(super) struct Discovery {
    url: IssuerUrl,
    /// With when it runs out. It is held during a fetch.
    last: Mutex<Option<(Fetched, Instant)>>,
}

impl Discovery {
    pub(super) fn new(url: IssuerUrl) -> Self {
        Self { url, last: Mutex::default() }
    }

    /// `outdated` is a copy that has been found to lack a key.
    pub(super) async fn get(&self, transport: &Transport, outdated: Option<&Arc<CoreProviderMetadata>>) -> Fetched {
        let mut last = self.last.lock().await;
        if let Some((fetched, until)) = &*last
            && Instant::now() < *until
            && !fetched.as_ref().ok().zip(outdated).is_some_and(|(kept, outdated)| Arc::ptr_eq(kept, outdated))
        {
            return fetched.clone();
        }
        let fetched = match CoreProviderMetadata::discover_async(self.url.clone(), transport).await {
            Ok(metadata) if is_private_channel(metadata.authorization_endpoint().url()) => Ok(Arc::new(metadata)),
            Ok(_) => Err(IssuerError::Unavailable(TransportError::Unencrypted.to_string())),
            Err(error) => Err(IssuerError::Unavailable(explained(&error))),
        };
        *last = Some((fetched.clone(), Instant::now() + if fetched.is_ok() { KEEP } else { KEEP_A_FAILURE }));
        fetched
    }
}
