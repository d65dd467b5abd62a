//! How each provider is doing, and pausing one.

use serde::Serialize;
use utoipa::ToSchema;

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::content::required_line;
use crate::domain::flow::{Gate, Health, LastError, Pause};
use crate::domain::ids::ProviderName;
use crate::domain::key::{Caller, Right};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;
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
    /// It asked for no calls until then.
    pub(crate) throttled_until: Option<Timestamp>,
    /// Null while its breaker is closed.
    pub(crate) breaker_open_since: Option<Timestamp>,
    pub(crate) next_probe_at: Option<Timestamp>,
    pub(crate) last_error: Option<LastError>,
    pub(crate) last_accepted_at: Option<Timestamp>,
    pub(crate) last_webhook_at: Option<Timestamp>,
}

impl Outbox {
    pub(crate) async fn providers(&self, caller: &Caller) -> Result<Vec<ProviderView>, OutboxError> {
        require(caller, Right::Support)?;
        Ok(self.store.gates().await?.into_iter().filter_map(|(name, gate)| self.provider_view(name, gate)).collect())
    }

    fn provider_view(&self, name: ProviderName, gate: Gate) -> Option<ProviderView> {
        let (rules, now) = (self.rules(), self.now());
        let own_rules = rules.providers.get(&name)?;
        let (breaker_open_since, next_probe_at) = gate.open_breaker().unzip();
        Some(ProviderView {
            kind: self.config.providers.get(&name)?.shared.kind.clone(),
            channels: Channel::ALL.iter().copied().filter(|channel| rules.route(*channel).contains(&name)).collect(),
            state: gate.health(now),
            rate: own_rules.rate.per_second,
            gives_receipts: own_rules.abilities.gives_receipts,
            throttled_until: gate.held_until(now),
            breaker_open_since,
            next_probe_at,
            pause: gate.pause,
            last_error: gate.last_error,
            last_accepted_at: gate.last_accepted_at,
            last_webhook_at: gate.last_webhook_at,
            name,
        })
    }

    /// Stops every instance from calling a provider. Its messages wait, or take the next on their route.
    pub(crate) async fn pause_provider(
        &self,
        caller: &Caller,
        name: &str,
        reason: Option<&str>,
    ) -> Result<ProviderView, OutboxError> {
        let reason =
            required_line("reason", reason.filter(|text| !text.trim().is_empty()).unwrap_or("no reason given"));
        let pause = Pause { reason: reason?.to_owned(), by: caller.actor(), at: self.now() };
        self.change_gate(caller, name, Action::ProviderPaused, |gate| gate.pause = Some(pause)).await
    }

    pub(crate) async fn resume_provider(&self, caller: &Caller, name: &str) -> Result<ProviderView, OutboxError> {
        self.change_gate(caller, name, Action::ProviderResumed, |gate| gate.resume(self.now())).await
    }

    async fn change_gate(
        &self,
        caller: &Caller,
        name: &str,
        action: Action,
        change: impl FnOnce(&mut Gate),
    ) -> Result<ProviderView, OutboxError> {
        require(caller, Right::Operate)?;
        let mut unit = self.store.begin().await?;
        let gate = unit.gates().await?.get_mut(&name.into()).ok_or(OutboxError::NotFound("provider"))?;
        change(gate);
        let view = self.provider_view(name.into(), gate.clone()).ok_or(OutboxError::NotFound("provider"))?;
        unit.audit(&caller.actor(), action, name, None).await?;
        unit.commit().await?;
        tracing::info!(provider = name, actor = %caller.name, "{action}");
        Ok(view)
    }
}
