//! Seeing and retrying the callbacks that applications have not acknowledged.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outbox::require;
use super::{Outbox, OutboxError, paging};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::CallbackId;
use crate::domain::message::submission::FieldError;
use crate::store;
use crate::store::StoreError;
use crate::store::audit::Action;
use crate::store::callbacks::{Backlog, GivenUp};

/// Keeps each transaction of a retry short.
const RETRIED_AT_ONCE: usize = 1000;

/// One `[callbacks.NAME]`, and what it has yet to acknowledge.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct SubscriberStats {
    pub(crate) subscriber: String,
    #[serde(flatten)]
    pub(crate) backlog: Backlog,
}

/// Callbacks that were given up, oldest first.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct GivenUpPage {
    pub(crate) callbacks: Vec<GivenUp>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub(crate) next_cursor: Option<CallbackId>,
}

/// Which given-up callbacks to retry. Everything given must match.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CallbackRetry {
    /// Only this subscriber's.
    pub(crate) subscriber: Option<String>,
    /// Only these.
    #[schema(max_items = 1000)]
    pub(crate) ids: Option<Vec<CallbackId>>,
}

impl Outbox {
    /// The named subscriber, or all of them.
    fn subscriber_names(&self, wanted: Option<&str>) -> Result<Vec<&str>, OutboxError> {
        let names = self.rules().subscribers.iter().map(|subscriber| subscriber.name.as_str());
        let names: Vec<_> = names.filter(|name| wanted.is_none_or(|wanted| wanted == *name)).collect();
        if wanted.is_some() && names.is_empty() { Err(OutboxError::NotFound("subscriber")) } else { Ok(names) }
    }

    pub(super) async fn callback_stats(&self) -> Result<Vec<SubscriberStats>, StoreError> {
        let mut stats = Vec::new();
        for subscriber in &self.rules().subscribers {
            let backlog = store::callbacks::backlog(&self.store, &subscriber.name).await?;
            stats.push(SubscriberStats { subscriber: subscriber.name.clone(), backlog });
        }
        Ok(stats)
    }

    pub(crate) async fn given_up_callbacks(
        &self,
        caller: &Caller,
        subscriber: Option<&str>,
        after: Option<CallbackId>,
        limit: usize,
    ) -> Result<GivenUpPage, OutboxError> {
        require(caller, Right::Support)?;
        let mut callbacks = Vec::new();
        for name in self.subscriber_names(subscriber)? {
            callbacks.extend(store::callbacks::given_up(&self.store, name, after, limit + 1).await?);
        }
        callbacks.sort_by_key(|callback| callback.id);
        Ok(GivenUpPage { next_cursor: paging::cut(&mut callbacks, limit).map(|last| last.id), callbacks })
    }

    /// Starts given-up callbacks afresh, under the same IDs, and returns how many.
    pub(crate) async fn retry_callbacks(&self, caller: &Caller, retry: &CallbackRetry) -> Result<u64, OutboxError> {
        require(caller, Right::Operate)?;
        if retry.ids.as_ref().is_some_and(|ids| ids.len() > RETRIED_AT_ONCE) {
            return Err(FieldError::new("ids", format!("must have at most {RETRIED_AT_ONCE} entries")).into());
        }
        let mut total = 0;
        for name in self.subscriber_names(retry.subscriber.as_deref())? {
            for batch in 0.. {
                let unit = self.store.begin().await?;
                let count = store::callbacks::revive(&unit, name, retry.ids.as_deref(), RETRIED_AT_ONCE).await?;
                if batch == 0 && count > 0 {
                    store::audit::add(&unit, caller, Action::CallbacksRetried, name, None).await?;
                }
                unit.commit().await?;
                total += count;
                if count < RETRIED_AT_ONCE as u64 {
                    break;
                }
            }
        }
        Ok(total)
    }
}
