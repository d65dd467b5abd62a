//! Taking webhooks, and keeping account of those refused.

use super::Outbox;
use crate::domain::ids::ProviderName;
use crate::providers::{WebhookError, WebhookRequest};
use crate::receipts::{self, ReceiveError, Received};

impl Outbox {
    pub(crate) fn has_provider(&self, name: &ProviderName) -> bool {
        self.providers.get(name).is_some()
    }

    pub(crate) async fn receive_webhook(
        &self,
        provider: &ProviderName,
        request: WebhookRequest,
    ) -> Result<Received, ReceiveError> {
        let counts = self.metrics.provider(provider).ok_or(ReceiveError::NoSuchProvider)?;
        let received = receipts::receive(&self.store, &self.providers, &self.early_events, provider, request).await;
        match &received {
            Ok(Received::Stored(shares, _)) => {
                for (owner, stored) in shares {
                    let Some(counts) = self.metrics.provider(owner) else { continue };
                    counts.applied.add(stored.applied);
                    counts.duplicates.add(stored.duplicates);
                    counts.unmatched.add(stored.unmatched);
                    counts.unreadable.add(stored.unreadable);
                }
            }
            Err(ReceiveError::Webhook(why)) => {
                counts.signature_failures.add(matches!(why, WebhookError::Unverified(_)).into());
                if let Some(left_out) = self.refusal_logs.get(provider).and_then(|limit| limit.allow()) {
                    tracing::warn!(%provider, %why, left_out, "webhook refused");
                }
            }
            _ => {}
        }
        received
    }
}
