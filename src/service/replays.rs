//! Previewing, starting, watching and stopping replays of dead letters.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::{MessageId, ReplayId};
use crate::domain::lifecycle::Refusal;
use crate::domain::message::submission::FieldError;
use crate::domain::replay::Selection;
pub(crate) use crate::domain::replay::{Replay, ReplayStatus};
use crate::domain::state::REPLAYABLE;
use crate::domain::text;
use crate::domain::vocabulary::Reason;
use crate::reconcile::replays;
use crate::store;

const MOST_IDS: usize = 10_000;

/// Which dead letters to replay. Everything given must match.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReplayRequest {
    /// Only these messages.
    #[schema(max_items = 10_000)]
    pub(crate) ids: Option<Vec<MessageId>>,
    /// `exhausted` unless given; `rejected`, `unconfirmed` and `unreadable` can be replayed too.
    pub(crate) reasons: Option<Vec<Reason>>,
    /// Only those last tried on this provider.
    pub(crate) provider: Option<String>,
    /// Only those whose `error` is this.
    pub(crate) error: Option<String>,
    /// At most this many, oldest first.
    pub(crate) limit: Option<u64>,
    /// Count them, and change nothing.
    pub(crate) dry_run: Option<bool>,
}

impl ReplayRequest {
    fn selection(&self) -> Result<Selection, FieldError> {
        if self.ids.as_ref().is_some_and(|ids| ids.len() > MOST_IDS) {
            return Err(FieldError::new("ids", format!("must have at most {MOST_IDS} entries")));
        }
        let named = self.reasons.as_deref().filter(|reasons| !reasons.is_empty()).unwrap_or(&[Reason::Exhausted]);
        if let Some(reason) = named.iter().find(|reason| !REPLAYABLE.contains(reason)) {
            let problem =
                format!("{reason} is never replayed; expected exhausted, rejected, unconfirmed or unreadable");
            return Err(FieldError::new("reasons", problem));
        }
        Ok(Selection {
            reasons: REPLAYABLE.into_iter().filter(|reason| named.contains(reason)).collect(),
            ids: self.ids.clone(),
            provider: self.provider.as_deref().map(|name| text::tidy(name, 255).as_str().into()),
            error: self.error.as_deref().map(|label| text::tidy(label, 255)),
            limit: self.limit,
            automatic: false,
        })
    }
}

/// What a replay would do.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ReplayPreview {
    /// The dead letters that it would take.
    pub(crate) count: u64,
    /// How long it would take while the provider stays healthy, not counting replays ahead of it.
    pub(crate) seconds: u64,
}

/// What a replay would do.
#[derive(Serialize, ToSchema)]
pub(crate) struct DryRun {
    /// Null, since no replay was made.
    id: Option<ReplayId>,
    dry_run: bool,
    #[serde(flatten)]
    pub(crate) preview: ReplayPreview,
}

impl From<ReplayPreview> for DryRun {
    fn from(preview: ReplayPreview) -> Self {
        Self { id: None, dry_run: true, preview }
    }
}

impl Outbox {
    /// While the provider stays healthy: the rest of the batch that is leaving, and those after it.
    pub(crate) fn time_left_of(&self, replay: &Replay) -> Duration {
        let unreleased = replay.count.saturating_sub(replay.released + replay.skipped);
        let this_batch = replay.next_batch_at.unwrap_or_default().since(self.now());
        let later = self.rules().replay.stagger.saturating_mul(unreleased.try_into().unwrap_or(u32::MAX));
        later.saturating_add(this_batch)
    }

    /// One that names a sensitive message, and would replay nothing, is told why.
    async fn selection(&self, request: &ReplayRequest) -> Result<Selection, OutboxError> {
        let selection = request.selection()?;
        if let Some(ids) = &selection.ids
            && store::envelopes::any_sensitive(&self.store, ids).await?
            && store::replays::count_replayable(&self.store, self.rules(), &selection).await? == 0
        {
            return Err(Refusal::Sensitive.into());
        }
        Ok(selection)
    }

    pub(crate) async fn preview_replay(
        &self,
        caller: &Caller,
        request: &ReplayRequest,
    ) -> Result<ReplayPreview, OutboxError> {
        require(caller, Right::Operate)?;
        let count =
            store::replays::count_replayable(&self.store, self.rules(), &self.selection(request).await?).await?;
        Ok(ReplayPreview { count, seconds: self.rules().replay.duration(count).as_secs_f64().ceil() as u64 })
    }

    pub(crate) async fn start_replay(&self, caller: &Caller, request: &ReplayRequest) -> Result<Replay, OutboxError> {
        require(caller, Right::Operate)?;
        Ok(replays::start(&self.store, &self.selection(request).await?, caller.into()).await?)
    }

    /// Stopping twice is no error.
    pub(crate) async fn stop_replay(&self, caller: &Caller, id: ReplayId) -> Result<Replay, OutboxError> {
        require(caller, Right::Operate)?;
        match replays::stop(&self.store, id, caller.into()).await?.ok_or(OutboxError::NotFound("replay"))? {
            Replay { status: ReplayStatus::Done, .. } => Err(OutboxError::Conflict("the replay has finished".into())),
            stopped => Ok(stopped),
        }
    }

    pub(crate) async fn replay(&self, caller: &Caller, id: ReplayId) -> Result<Replay, OutboxError> {
        require(caller, Right::Support)?;
        store::replays::get(&self.store, id).await?.ok_or(OutboxError::NotFound("replay"))
    }

    /// Newest first.
    pub(crate) async fn replays(&self, caller: &Caller, limit: usize) -> Result<Vec<Replay>, OutboxError> {
        require(caller, Right::Support)?;
        Ok(store::replays::latest(&self.store, limit).await?)
    }
}
