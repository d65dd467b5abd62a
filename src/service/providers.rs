//! How each provider is doing, and pausing one.

use serde::Serialize;
use utoipa::ToSchema;

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::ProviderName;
use crate::domain::message::checks::required_line;
use crate::domain::schedule::{Health, LastError, Pause, ProviderState};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;
use crate::store;
use crate::store::audit::Action;

/// A provider, and how it is doing.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Provider)]
pub(crate) struct ProviderView {
    pub(crate) name: ProviderName,
    pub(crate) kind: String,
    /// The channels whose route it is on.
    pub(crate) channels: Vec<Channel>,
    pub(crate) state: Health,
    /// Calls a second, across all instances.
    pub(crate) rate: f64,
    /// Whether its webhooks say how each message ended.
    pub(crate) gives_receipts: bool,
    pub(crate) pause: Option<Pause>,
    /// When a pause was last lifted, or else the earliest time.
    #[serde(skip)]
    pub(crate) resumed_at: Timestamp,
    /// It asked for no calls until then.
    pub(crate) throttled_until: Option<Timestamp>,
    /// Null while its breaker is closed.
    pub(crate) breaker_open_since: Option<Timestamp>,
    pub(crate) next_probe_at: Option<Timestamp>,
    pub(crate) last_error: Option<LastError>,
    /// Whether it has accepted no message since `last_error`. Its `state` can be `healthy` all the same, since calls
    /// are being made to it.
    pub(crate) last_call_failed: bool,
    pub(crate) last_accepted_at: Option<Timestamp>,
    pub(crate) last_webhook_at: Option<Timestamp>,
}

/// A provider after a pause or a resume.
pub(crate) struct Switched {
    pub(crate) provider: ProviderView,
    /// False if it was left as it was found.
    pub(crate) changed: bool,
}

impl Outbox {
    pub(crate) async fn providers(&self, caller: &Caller) -> Result<Vec<ProviderView>, OutboxError> {
        require(caller, Right::Support)?;
        Ok(store::providers::states(&self.store, self.store.rules())
            .await?
            .into_iter()
            .filter_map(|(name, state)| self.provider_view(name, state))
            .collect())
    }

    fn provider_view(&self, name: ProviderName, state: ProviderState) -> Option<ProviderView> {
        let (rules, now) = (self.rules(), self.now());
        let own_rules = rules.providers.get(&name)?;
        let (breaker_open_since, next_probe_at) = state.open_breaker().unzip();
        Some(ProviderView {
            kind: self.config.providers.get(&name)?.shared.kind.clone(),
            channels: Channel::ALL.iter().copied().filter(|channel| rules.serves(&name, *channel)).collect(),
            state: state.health(now),
            rate: own_rules.rate.per_second,
            gives_receipts: own_rules.abilities.gives_receipts,
            throttled_until: state.held_until(now),
            breaker_open_since,
            next_probe_at,
            last_call_failed: state.standing_error().is_some(),
            pause: state.pause,
            resumed_at: state.resumed_at.unwrap_or(Timestamp::EARLIEST),
            last_error: state.last_error,
            last_accepted_at: state.last_accepted_at,
            last_webhook_at: state.last_webhook_at,
            name,
        })
    }

    /// Stops every instance from calling a provider. Its messages wait, or take the next on their route. One that is
    /// paused already keeps that pause, and its reason. With the `resumed_at` that the caller has `seen`, one that has been
    /// resumed since is left running.
    pub(crate) async fn pause_provider(
        &self,
        caller: &Caller,
        name: &str,
        reason: Option<&str>,
        seen: Option<Timestamp>,
    ) -> Result<Switched, OutboxError> {
        require(caller, Right::Operate)?;
        let reason = required_line("reason", reason.filter(|text| !text.trim().is_empty()).unwrap_or(Pause::NO_REASON));
        let pause = Pause { reason: reason?.to_owned(), by: caller.actor(), at: self.now() };
        let unless_paused = |state: &mut ProviderState| {
            let pauses = state.pause.is_none() && seen.is_none_or(|seen| state.resumed_at <= Some(seen));
            if pauses {
                state.pause = Some(pause);
            }
            pauses
        };
        let paused = self.change_state(caller, name, Action::ProviderPaused, unless_paused).await?;
        store::providers::wait_for_leases_being_written(&self.store).await?;
        Ok(paused)
    }

    /// With the [mark](Pause::mark) of a pause that the caller has `seen`, it lifts only that one.
    pub(crate) async fn resume_provider(
        &self,
        caller: &Caller,
        name: &str,
        seen: Option<&str>,
    ) -> Result<Switched, OutboxError> {
        let if_as_seen = |state: &mut ProviderState| {
            let as_seen = seen.is_none_or(|seen| state.pause.as_ref().is_some_and(|pause| pause.mark() == seen));
            if as_seen {
                state.resume(self.now());
            }
            as_seen
        };
        self.change_state(caller, name, Action::ProviderResumed, if_as_seen).await
    }

    /// `change` says whether it did anything.
    async fn change_state(
        &self,
        caller: &Caller,
        name: &str,
        action: Action,
        change: impl FnOnce(&mut ProviderState) -> bool,
    ) -> Result<Switched, OutboxError> {
        require(caller, Right::Operate)?;
        let configured = self.rules().providers.keys().find(|known| known.as_str() == name);
        let (provider, mut unit) = (configured.ok_or(OutboxError::NotFound("provider"))?, self.store.begin().await?);
        let mut changed = false;
        let state = unit.change_provider(provider, |state| changed = change(state)).await?;
        let provider = self.provider_view(provider.clone(), state).ok_or(OutboxError::NotFound("provider"))?;
        if changed {
            store::audit::add(&unit, caller, action, name, None).await?;
        }
        unit.commit().await?;
        if changed {
            tracing::info!(provider = name, actor = %caller.name, "{action}");
        }
        Ok(Switched { provider, changed })
    }
}
