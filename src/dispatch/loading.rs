//! From a lease to a message that is ready to leave. Its content is read when no lock is held.

use std::sync::LazyLock;
use std::time::Duration;

use super::Sender;
use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Input;
use crate::domain::screening::{self, Screening};
use crate::providers::Outgoing;
use crate::store;
use crate::store::contents::ContentRead;
use crate::store::{Leased, StoreError};
use crate::telemetry::log_limit::LogLimit;

const READ_AGAIN_AFTER: Duration = Duration::from_millis(250);
/// Twice the time between an instance's polls.
const PUT_BACK_FOR: Duration = Duration::from_millis(500);

/// A leased message, with what was read for it.
pub(crate) struct Loaded {
    pub(super) leased: Leased,
    /// An error if the database did not give it while the lease lasted, or this process lacks its key.
    pub(super) content: ContentRead,
    pub(super) screening: Screening,
}

impl Sender {
    /// Reads the content of some messages together, and answers for each in order.
    pub(crate) async fn load(&self, leased: Vec<Leased>) -> Vec<Loaded> {
        // One that was leased as it was stored has its content, and has just been screened.
        if leased.iter().all(|leased| leased.content.is_some()) {
            let loaded = |mut leased: Leased| Loaded {
                content: Ok(leased.content.take().ok_or(Cause::ContentGone)),
                leased,
                screening: Screening::default(),
            };
            return leased.into_iter().map(loaded).collect();
        }
        let ids: Vec<_> = leased.iter().map(|leased| leased.message.id).collect();
        let until = leased.iter().map(|leased| leased.lease.until).min().unwrap_or_default();
        let mut read = store::contents::for_sending(&self.store, &ids).await;
        while read.is_err() && self.store.clock().now() < until && !self.stop.is_cancelled() {
            tokio::time::sleep(READ_AGAIN_AFTER).await;
            read = store::contents::for_sending(&self.store, &ids).await;
        }
        let mut read = read.ok();
        let loaded = |leased: Leased| {
            let (id, channel) = (leased.message.id, leased.message.channel);
            let content = read.as_mut().map_or(Err(StoreError::Unresponsive), |(contents, _)| {
                contents.remove(&id).unwrap_or(Ok(Err(Cause::ContentGone)))
            });
            let screening = match (&content, &read) {
                (Ok(Ok(content)), Some((_, suppressed))) => {
                    screening::screen_copies(self.store.rules(), suppressed, channel, content)
                }
                _ => Screening::default(),
            };
            Loaded { leased, content, screening }
        };
        leased.into_iter().map(loaded).collect()
    }

    /// This instance then claims nothing until the others have had time to see the message, and to take it.
    async fn put_back(&self, id: MessageId, attempt: u32, key: String) -> Result<(), StoreError> {
        static LOG: LazyLock<LogLimit> = LazyLock::new(Default::default);
        if let Some(left_out) = LOG.allow() {
            let error = StoreError::MissingKey(key.clone());
            tracing::error!(message_id = %id, %error, left_out, "a message waits for an instance that has its key");
        }
        let mut unit = self.store.begin().await?;
        unit.lock([id]).await?;
        let until = unit.now() + PUT_BACK_FOR;
        let _ = unit.apply(id, Input::PutBack { attempt, key, until });
        self.store.watch().claim_nothing_before(until + PUT_BACK_FOR);
        unit.commit().await
    }

    async fn give_up(&self, id: MessageId, attempt: u32, cause: Cause) -> Result<(), StoreError> {
        let mut unit = self.store.begin().await?;
        store::leases::give_up_unsendable(&mut unit, id, attempt, cause).await?;
        unit.commit().await
    }

    async fn record_dropped_copies(&self, id: MessageId, screening: Screening) -> Result<(), StoreError> {
        let mut unit = self.store.begin().await?;
        unit.lock([id]).await?;
        let _ = unit.apply(id, Input::DropCopies(screening.dropped));
        unit.commit().await
    }

    /// What is to be sent. `None` if there is nothing, and the attempt has been ended on record.
    pub(super) async fn outgoing(
        &self,
        Leased { lease, message, to, .. }: &Leased,
        content: ContentRead,
        screening: Screening,
    ) -> Result<Option<Outgoing>, StoreError> {
        if let Err(StoreError::MissingKey(key)) = content {
            return Box::pin(self.put_back(message.id, lease.attempt, key)).await.map(|()| None);
        }
        let whole = content?
            .and_then(|mut it| it.choose_rendering(&lease.provider).then_some(it).ok_or(Cause::Unreadable))
            .and_then(|content| Ok((content, to.clone().ok_or(Cause::Unreadable)?)));
        let (mut content, to) = match whole {
            Ok(whole) => whole,
            Err(cause) => return Box::pin(self.give_up(message.id, lease.attempt, cause)).await.map(|()| None),
        };
        // A copy that is left out is on record before the message leaves without it.
        if !screening.dropped.is_empty() {
            screening.drop_copies_from(&mut content);
            Box::pin(self.record_dropped_copies(message.id, screening)).await?;
        }
        let (idempotency_key, expires_at) = (message.idempotency_key(), message.expires_at);
        let is_last_attempt = message.is_on_last_attempt(self.store.rules(), self.store.clock().now());
        let abilities = self.store.rules().abilities(&lease.provider);
        let options = content.options_for(&lease.provider, abilities.and_then(|able| able.reserved_fields.as_ref()));
        Ok(Some(Outgoing {
            id: message.id,
            idempotency_key,
            channel: message.channel,
            to,
            content,
            options,
            expires_at,
            is_last_attempt,
        }))
    }
}
