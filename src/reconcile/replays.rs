//! Makes the steps that each replay calls for.
//!
//! Taking the dead letters, releasing them and giving them back all go in steps, each a short
//! transaction that any instance can make, so a replay carries on from wherever it was cut off.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::domain::ids::{Actor, ReplayId};
use crate::domain::replay::{NextStep, Replay, ReplayStatus, Selection};
use crate::domain::schedule::Routing;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Reason;
use crate::store::audit::{self, Action, Who};
use crate::store::{Store, StoreError, UnitOfWork, providers, replays};
use crate::supervisor::Heartbeat;
use crate::telemetry::failure_log::FailureLog;

/// How soon a replay that another process started, or a provider's recovery, is noticed.
const POLL_EVERY: Duration = Duration::from_secs(1);
/// The messages that one step changes, and the far narrower rows that one step takes.
const STEP: usize = 500;
const TAKEN_AT_ONCE: u64 = 1000;
/// The released messages that are looked at to learn whether a replay has ended. This is all the
/// work that is done while they wait for the rate.
const WATCHED: usize = 100;

/// A replay, and whether this request is what started or stopped it.
pub(crate) enum Effect {
    Made(Replay),
    MadeAlready(Replay),
}

impl Effect {
    pub(crate) fn replay(self) -> Replay {
        let (Self::Made(replay) | Self::MadeAlready(replay)) = self;
        replay
    }
}

/// Creates a replay, which takes its messages now, and releases its first batch if it can. One that follows a preview
/// is not created if a person has started a replay of any of the same dead letters since.
pub(crate) async fn start(store: &Store, selection: &Selection, by: Who) -> Result<Effect, StoreError> {
    let unit = store.begin().await?;
    if let Some(earlier) = replays::lock_forestalling(&unit, selection).await? {
        return Ok(Effect::MadeAlready(earlier));
    }
    let id = selection.id_for_replay(ReplayId(store.clock().new_id()));
    let mut replay = Replay::new(id, selection.automatic, by.actor.clone(), unit.now());
    replays::add(&unit, &replay, selection).await?;
    if !selection.automatic {
        audit::add(&unit, by, Action::ReplayStarted, &id.to_string(), None).await?;
    }
    unit.commit().await?;
    // The replay is safe by now, so a failure from here on only delays it.
    while replay.next_step(store.clock().now()) == NextStep::Take
        && let Ok(Some(further)) = take(store, &replay).await
    {
        replay = further;
    }
    tracing::info!(replay_id = %id, count = replay.count, actor = %replay.actor, "replay started");
    let _ = advance(store).await;
    Ok(Effect::Made(replays::get(store, id).await.ok().flatten().unwrap_or(replay)))
}

/// Replays the exhausted messages whose turn has come, if any provider is fit to take them.
pub(crate) async fn start_automatic(store: &Store) -> Result<(), StoreError> {
    let selection = Selection { reasons: vec![Reason::Exhausted], automatic: true, ..Selection::default() };
    let (rules, now) = (store.rules(), store.clock().now());
    let any_healthy = providers::states(store, rules).await?.values().any(|state| state.takes_calls(now));
    if any_healthy && replays::count_replayable(store, rules, &selection).await? > 0 {
        start(store, &selection, Who::from(&Actor::reconciler())).await?;
    }
    Ok(())
}

/// Takes the next of a replay's dead letters, and returns the replay as it then stands.
async fn take(store: &Store, seen: &Replay) -> Result<Option<Replay>, StoreError> {
    let found = replays::next_to_take(store, store.rules(), seen, TAKEN_AT_ONCE).await?;
    let unit = store.begin().await?;
    let Some(mut replay) = replays::lock(&unit, seen.id).await? else { return Ok(None) };
    // Otherwise someone else has made this step.
    if replay.taken_through == seen.taken_through {
        replay.took(replays::take(&unit, replay.id, &found).await?, found.last().copied(), unit.now());
        replays::save(&unit, &replay).await?;
        unit.commit().await?;
    }
    Ok(Some(replay))
}

/// Ends a replay, and returns what has not left to the dead letters, where no automatic replay takes it.
/// One that has ended stays as it is.
pub(crate) async fn stop(store: &Store, id: ReplayId, by: Who) -> Result<Option<Effect>, StoreError> {
    let unit = store.begin().await?;
    let Some(mut replay) = replays::lock(&unit, id).await? else { return Ok(None) };
    let stopped_now = replay.stop(by.actor.clone());
    if stopped_now {
        audit::add(&unit, by, Action::ReplayStopped, &id.to_string(), None).await?;
        replays::save(&unit, &replay).await?;
    }
    unit.commit().await?;
    while replay.next_step(store.clock().now()) == NextStep::Take
        && let Some(further) = take(store, &replay).await?
    {
        replay = further;
    }
    while replay.ended_at.is_none() {
        // A sender that holds one of its messages for a moment is worth waiting for here.
        let mut unit = store.begin().await?;
        replay = replays::lock(&unit, id).await?.unwrap_or(replay);
        give_back(&mut unit, &mut replay).await?;
        unit.commit().await?;
    }
    let replay = replays::get(store, id).await?.unwrap_or(replay);
    Ok(Some(if stopped_now { Effect::Made(replay) } else { Effect::MadeAlready(replay) }))
}

/// One step of a stopped replay.
async fn give_back(unit: &mut UnitOfWork<'_>, replay: &mut Replay) -> Result<(), StoreError> {
    let mut items = replays::items(unit, replay.id, true, STEP).await?;
    items.extend(replays::items(unit, replay.id, false, STEP - items.len()).await?);
    unit.lock(items.iter().copied()).await?;
    let returned = items.iter().filter(|message| unit.apply(**message, replay.return_input()).is_ok()).count();
    items.iter().for_each(|message| _ = unit.apply(*message, replay.keep_input()));
    replays::remove_items(unit, &items).await?;
    replay.gave_back(returned as u64, items.len() < STEP, unit.now());
    replays::save(unit, replay).await
}

/// What one look at the replays did.
#[derive(Debug, Default)]
pub(crate) struct Advanced {
    pub(crate) released: usize,
    /// When there is next something to do, unless that waits for a provider or a sender.
    pub(crate) next_at: Option<Timestamp>,
    /// Whether an earlier replay is releasing, so that later ones must wait.
    turn_taken: bool,
}

impl Advanced {
    fn again_at(&mut self, at: Timestamp) {
        self.next_at = Some(self.next_at.map_or(at, |earlier| earlier.min(at)));
    }
}

/// Makes one step of each replay that has not ended. One that fails or must wait for its provider
/// holds up no other.
pub(crate) async fn advance(store: &Store) -> Result<Advanced, StoreError> {
    let (mut advanced, mut failure) = (Advanced::default(), Ok(()));
    for replay in replays::open(store).await? {
        let stepped = match replay.next_step(store.clock().now()) {
            NextStep::WaitUntil(at) => {
                advanced.turn_taken = true;
                advanced.again_at(at);
                continue;
            }
            NextStep::Take => {
                advanced.turn_taken = true;
                take(store, &replay).await.map(|_| advanced.again_at(Timestamp::EARLIEST))
            }
            NextStep::Release if advanced.turn_taken && replay.status == ReplayStatus::Waiting => continue,
            NextStep::Release | NextStep::GiveBack | NextStep::Nothing => step(store, replay.id, &mut advanced).await,
        };
        failure = failure.and(stepped);
    }
    failure.map(|()| advanced)
}

async fn step(store: &Store, id: ReplayId, advanced: &mut Advanced) -> Result<(), StoreError> {
    let (rules, providers) = (store.rules(), &providers::states(store, store.rules()).await?);
    let mut unit = store.begin().await?;
    unit.never_wait_for_messages();
    let (Some(mut replay), now) = (replays::lock(&unit, id).await?, unit.now()) else { return Ok(()) };
    let batch = replays::items(&unit, id, false, STEP.min(rules.replay.batch_size as usize)).await?;
    let (mut released, mut more) = (None, false);
    match replay.next_step(now) {
        NextStep::GiveBack => {
            give_back(&mut unit, &mut replay).await?;
            more = replay.ended_at.is_none();
        }
        NextStep::Release if batch.is_empty() => more = forget_tried(&unit, &mut replay).await?,
        NextStep::Release if !advanced.turn_taken => {
            unit.lock(batch.iter().copied()).await?;
            let found = batch.iter().filter_map(|id| unit.message(*id));
            if let Some(inputs) = replay.release(batch.len(), found, Routing { rules, providers, now }) {
                released =
                    Some(inputs.into_iter().filter_map(|(id, input)| unit.apply(id, input).ok().map(drop)).count());
                replays::mark_released(&unit, &batch).await?;
                replays::save(&unit, &replay).await?;
            }
        }
        // Someone else has just made this step.
        NextStep::WaitUntil(_) | NextStep::Take => advanced.turn_taken = true,
        NextStep::Release | NextStep::Nothing => {}
    }
    unit.commit().await?;
    advanced.released += released.unwrap_or(0);
    advanced.turn_taken |= released.is_some();
    if more || released.is_some() {
        advanced.again_at(replay.next_batch_at.unwrap_or(now));
    }
    Ok(())
}

/// True if more of its messages may have been tried.
async fn forget_tried(unit: &UnitOfWork<'_>, replay: &mut Replay) -> Result<bool, StoreError> {
    let mut items = replays::items(unit, replay.id, true, WATCHED).await?;
    let (looked_at, waiting) = (items.len(), replays::still_replaying(unit, replay.id, &items).await?);
    items.retain(|message| !waiting.contains(message));
    replays::remove_items(unit, &items).await?;
    if waiting.is_empty() && looked_at < WATCHED {
        replay.finish(unit.now());
        replays::save(unit, replay).await?;
    }
    Ok(items.len() == WATCHED)
}

/// Keeps the replays moving until told to stop.
pub(crate) async fn run(store: Store, stop: CancellationToken, heartbeat: Heartbeat) {
    let mut failures = FailureLog::with("advancing replays");
    while !stop.is_cancelled() {
        heartbeat.beat();
        let next_at = failures.note(advance(&store).await).and_then(|advanced| advanced.next_at);
        let due = store.clock().sleep_until(next_at.unwrap_or(Timestamp::LATEST));
        stop.run_until_cancelled(tokio::time::timeout(POLL_EVERY, due)).await;
    }
}
