//! Previewing, starting, watching and stopping replays of dead letters.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::messages::MessageFilter;
use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::cause::Cause;
use crate::domain::ids::{MessageId, ProviderName, ReplayId};
use crate::domain::lifecycle::Refusal;
use crate::domain::message::submission::FieldError;
use crate::domain::replay::{Pace, PreviewId, Selection};
pub(crate) use crate::domain::replay::{Replay, ReplayStatus};
use crate::domain::schedule::Routing;
use crate::domain::state::REPLAYABLE;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, Reason};
use crate::reconcile::replays;
pub(crate) use crate::reconcile::replays::Effect;
use crate::store;
pub(crate) use crate::store::replays::ReplayFilter;

/// How far another instance's clock may be ahead.
const CLOCK_DIFFERENCE: Duration = Duration::from_mins(1);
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
    /// Only those that were never tried on a provider.
    pub(crate) no_provider: Option<bool>,
    /// Only those whose `error` is this.
    pub(crate) error: Option<String>,
    /// Only those whose `error` is null.
    pub(crate) no_error: Option<bool>,
    pub(crate) cause: Option<Cause>,
    pub(crate) channel: Option<Channel>,
    pub(crate) source: Option<String>,
    /// Only those submitted at this time or later.
    pub(crate) created_after: Option<Timestamp>,
    /// Only those submitted before this time.
    pub(crate) created_before: Option<Timestamp>,
    /// A dry run's `preview`. The replay takes nothing that has become a dead letter since, and is refused if anyone
    /// has started a replay of the same dead letters since. So the request is safe to repeat.
    pub(crate) preview: Option<PreviewId>,
    /// At most this many, oldest first.
    pub(crate) limit: Option<u64>,
    /// Count them, and change nothing.
    pub(crate) dry_run: Option<bool>,
}

impl ReplayRequest {
    /// For the dead letters that [`Outbox::dead_letter_groups`] counts with this filter.
    pub(crate) fn matching(filter: &MessageFilter) -> Self {
        Self {
            reasons: filter.reason.map(|reason| vec![reason]),
            provider: filter.provider.as_ref().map(ToString::to_string),
            no_provider: Some(filter.no_provider),
            error: filter.error.clone(),
            no_error: Some(filter.no_error),
            cause: filter.cause,
            channel: filter.channel,
            source: filter.source.as_ref().map(ToString::to_string),
            created_after: filter.created_after,
            created_before: filter.created_before,
            ..Self::default()
        }
    }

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
            no_provider: self.no_provider == Some(true),
            no_error: self.no_error == Some(true),
            cause: self.cause,
            channel: self.channel,
            source: self.source.as_deref().map(|name| text::tidy(name, 255).as_str().into()),
            created_after: self.created_after,
            created_before: self.created_before,
            limit: self.limit,
            preview: self.preview,
            automatic: false,
        })
    }
}

/// What a replay would do.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ReplayPreview {
    /// The dead letters that it would take.
    pub(crate) count: u64,
    /// How long it would take at the stagger and the providers' rates, while they are healthy and send nothing else.
    pub(crate) seconds: u64,
    /// The providers that it would wait for, since none on some message's route takes calls now.
    #[schema(value_type = Vec<String>)]
    pub(crate) held_by: BTreeSet<ProviderName>,
    /// For the request that starts it.
    pub(crate) preview: PreviewId,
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
    /// One that names a sensitive message, and would replay nothing, is told why.
    async fn selection(&self, request: &ReplayRequest) -> Result<Selection, OutboxError> {
        let selection = request.selection()?;
        if selection.preview.is_some_and(|preview| preview.made_at() > self.now() + CLOCK_DIFFERENCE) {
            return Err(FieldError::new("preview", "must be one that a dry run gave").into());
        }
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
        let (rules, preview) = (self.rules(), PreviewId(self.store.clock().new_id()));
        let selection = self.selection(request).await?;
        let selection = Selection { preview: selection.preview.or(Some(preview)), ..selection };
        let lanes = store::replays::replayable_by_lane(&self.store, rules, &selection).await?;
        let count = lanes.iter().map(|(_, count)| count).sum::<u64>().min(selection.limit.unwrap_or(u64::MAX));
        let providers = &store::providers::states(&self.store, rules).await?;
        let Pace { takes, held_by } = Pace::of_new(count, &lanes, Routing { rules, providers, now: self.now() });
        Ok(ReplayPreview {
            count,
            seconds: takes.as_secs_f64().ceil() as u64,
            held_by,
            preview: selection.preview.unwrap_or(preview),
        })
    }

    /// With a `preview`, it may find that the replay was started already.
    pub(crate) async fn start_replay_once(
        &self,
        caller: &Caller,
        request: &ReplayRequest,
    ) -> Result<Effect, OutboxError> {
        require(caller, Right::Operate)?;
        Ok(replays::start(&self.store, &self.selection(request).await?, caller.into()).await?)
    }

    pub(crate) async fn start_replay(&self, caller: &Caller, request: &ReplayRequest) -> Result<Replay, OutboxError> {
        match self.start_replay_once(caller, request).await? {
            Effect::Made(replay) => Ok(replay),
            Effect::MadeAlready(Replay { id, actor, .. }) => {
                Err(OutboxError::Conflict(format!("{actor} has started the replay {id} since that preview")))
            }
        }
    }

    /// It may find that the replay was stopped, or had finished, already.
    pub(crate) async fn stop_replay_once(&self, caller: &Caller, id: ReplayId) -> Result<Effect, OutboxError> {
        require(caller, Right::Operate)?;
        replays::stop(&self.store, id, caller.into()).await?.ok_or(OutboxError::NotFound("replay"))
    }

    /// Stopping twice is no error.
    pub(crate) async fn stop_replay(&self, caller: &Caller, id: ReplayId) -> Result<Replay, OutboxError> {
        match self.stop_replay_once(caller, id).await?.replay() {
            Replay { status: ReplayStatus::Done, .. } => Err(OutboxError::Conflict("the replay has finished".into())),
            stopped => Ok(stopped),
        }
    }

    /// The latest `limit` replays and as many that have not ended, newest first. Each that is going has its pace.
    pub(crate) async fn followed_replays(
        &self,
        caller: &Caller,
        limit: usize,
    ) -> Result<Vec<(Replay, Option<Pace>)>, OutboxError> {
        require(caller, Right::Support)?;
        let (rules, mut followed) = (self.rules(), Vec::new());
        let routing =
            Routing { rules, providers: &store::providers::states(&self.store, rules).await?, now: self.now() };
        for replay in store::replays::open_and_latest(&self.store, limit).await? {
            let pace = match replay.status {
                ReplayStatus::Waiting | ReplayStatus::Running => {
                    Some(Pace::of_rest(&replay, &store::replays::lanes_ahead(&self.store, replay.id).await?, routing))
                }
                ReplayStatus::Done | ReplayStatus::Stopped => None,
            };
            followed.push((replay, pace));
        }
        Ok(followed)
    }

    /// A page of them, newest first, and where the next page starts.
    pub(crate) async fn matching_replays(
        &self,
        caller: &Caller,
        filter: &ReplayFilter,
        limit: usize,
    ) -> Result<(Vec<Replay>, Option<ReplayId>), OutboxError> {
        require(caller, Right::Support)?;
        Ok(store::replays::page(&self.store, filter, limit).await?)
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
