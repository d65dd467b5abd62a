//! Replay: stored jobs that put dead letters back in the queue, a staggered batch at a time.
//!
//! Taking the dead letters, releasing them and giving them back all go in steps, each a short
//! transaction that any instance can make, so a replay carries on from wherever it was cut off.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::domain::flow::{Gates, Health, Routing};
use crate::domain::ids::{Actor, MessageId, ReplayId};
use crate::domain::lifecycle::Input;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Reason;
use crate::store::audit::Action;
use crate::store::replays::{Replay, ReplayStatus, Selection};
use crate::store::{Store, StoreError, Unit};
use crate::supervisor::Heartbeat;
use crate::trouble::Trouble;

/// How soon a replay that another process started, or a provider's recovery, is noticed.
const POLL_EVERY: Duration = Duration::from_secs(1);
/// The messages that one step changes, and the far narrower rows that one step takes.
const STEP: usize = 500;
const TAKEN_AT_ONCE: u64 = 1000;
/// The released messages that are looked at to learn whether a replay has ended. This is all the
/// work that is done while they wait for the rate.
const WATCHED: usize = 100;

/// Creates a replay, which takes its messages now, and releases its first batch if it can.
pub(crate) async fn start(store: &Store, selection: &Selection, actor: Actor) -> Result<Replay, StoreError> {
    let unit = store.begin().await?;
    let id = ReplayId(store.clock().new_id());
    let mut replay = Replay {
        id,
        status: ReplayStatus::Waiting,
        automatic: selection.automatic,
        actor,
        count: 0,
        released: 0,
        skipped: 0,
        created_at: unit.now(),
        next_batch_at: None,
        ended_at: None,
        taken_through: Some(MessageId::default()),
        stopped_by: None,
    };
    unit.add_replay(&replay, selection).await?;
    if !selection.automatic {
        unit.audit(&replay.actor, Action::ReplayStarted, &id.to_string(), None).await?;
    }
    unit.commit().await?;
    // The replay is safe by now, so a failure from here on only delays it.
    while replay.taken_through.is_some()
        && let Ok(Some(further)) = take(store, &replay).await
    {
        replay = further;
    }
    tracing::info!(replay_id = %id, count = replay.count, actor = %replay.actor, "replay started");
    let _ = advance(store).await;
    Ok(store.replay(id).await.ok().flatten().unwrap_or(replay))
}

/// Replays the exhausted messages whose turn has come, if any provider is fit to take them.
pub(crate) async fn start_automatic(store: &Store) -> Result<(), StoreError> {
    let selection = Selection { reasons: vec![Reason::Exhausted], automatic: true, ..Selection::default() };
    let now = store.clock().now();
    let any_healthy = store.gates().await?.values().any(|gate| gate.health(now) == Health::Healthy);
    if any_healthy && store.count_replayable(&selection).await? > 0 {
        start(store, &selection, Actor::reconciler()).await?;
    }
    Ok(())
}

/// Takes the next of a replay's dead letters, and returns the replay as it then stands.
async fn take(store: &Store, seen: &Replay) -> Result<Option<Replay>, StoreError> {
    let found = store.next_to_take(seen, TAKEN_AT_ONCE).await?;
    let mut unit = store.begin().await?;
    let Some(mut replay) = unit.lock_replay(seen.id).await? else { return Ok(None) };
    // Otherwise someone else has made this step, or has stopped it.
    if replay.taken_through == seen.taken_through {
        replay.count += unit.take_for_replay(replay.id, &found).await?;
        replay.taken_through = found.last().copied();
        if replay.count == 0 && replay.taken_through.is_none() {
            end(&mut replay, ReplayStatus::Done, unit.now());
        }
        unit.save_replay(&replay).await?;
        unit.commit().await?;
    }
    Ok(Some(replay))
}

/// Ends a replay, and returns what has not left to the dead letters. One that has ended stays as it is.
pub(crate) async fn stop(store: &Store, id: ReplayId, by: Actor) -> Result<Option<Replay>, StoreError> {
    let mut unit = store.begin().await?;
    let Some(mut replay) = unit.lock_replay(id).await? else { return Ok(None) };
    if replay.ended_at.is_none() && replay.status != ReplayStatus::Stopped {
        unit.audit(&by, Action::ReplayStopped, &id.to_string(), None).await?;
        (replay.status, replay.stopped_by) = (ReplayStatus::Stopped, Some(by));
        (replay.taken_through, replay.next_batch_at) = (None, None);
        unit.save_replay(&replay).await?;
    }
    unit.commit().await?;
    while replay.ended_at.is_none() {
        let mut unit = store.begin().await?;
        replay = unit.lock_replay(id).await?.unwrap_or(replay);
        // A sender that holds one of them for a moment is worth waiting for here.
        unit.wait_for_messages();
        give_back(&mut unit, &mut replay).await?;
        unit.commit().await?;
    }
    Ok(Some(replay))
}

/// One step of a stopped replay.
async fn give_back(unit: &mut Unit<'_>, replay: &mut Replay) -> Result<(), StoreError> {
    let mut items = unit.replay_items(replay.id, true, STEP).await?;
    unit.lock(items.iter().copied()).await?;
    let by = replay.stopped_by.clone().unwrap_or_else(Actor::reconciler);
    for message in &items {
        let returned = unit.apply(*message, Input::StopReplay { replay: replay.id, by: by.clone() }).is_ok();
        replay.released = replay.released.saturating_sub(returned.into());
    }
    items.extend(unit.replay_items(replay.id, false, STEP - items.len()).await?);
    unit.remove_replay_items(&items).await?;
    if items.len() < STEP && replay.ended_at.is_none() {
        end(replay, ReplayStatus::Stopped, unit.now());
    }
    unit.save_replay(replay).await
}

fn end(replay: &mut Replay, status: ReplayStatus, now: Timestamp) {
    (replay.status, replay.next_batch_at, replay.ended_at) = (status, None, Some(now));
}

/// What one look at the replays did.
#[derive(Debug, Default)]
pub(crate) struct Advanced {
    pub(crate) released: usize,
    /// When there is next something to do, unless that waits for a provider or a sender.
    next_at: Option<Timestamp>,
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
    for replay in store.open_replays().await? {
        let stepped = match replay.next_batch_at.filter(|at| *at > store.clock().now()) {
            Some(at) => {
                advanced.turn_taken = true;
                advanced.again_at(at);
                continue;
            }
            None if replay.taken_through.is_some() => {
                advanced.turn_taken = true;
                take(store, &replay).await.map(|_| advanced.again_at(Timestamp::EARLIEST))
            }
            None if advanced.turn_taken && replay.status == ReplayStatus::Waiting => continue,
            None => step(store, replay.id, &mut advanced).await,
        };
        failure = failure.and(stepped);
    }
    failure.map(|()| advanced)
}

async fn step(store: &Store, id: ReplayId, advanced: &mut Advanced) -> Result<(), StoreError> {
    let gates = store.gates().await?;
    let mut unit = store.begin().await?;
    let now = unit.now();
    let due = |replay: &Replay| replay.ended_at.is_none() && replay.next_batch_at.is_none_or(|at| at <= now);
    let Some(mut replay) = unit.lock_replay(id).await?.filter(due) else { return Ok(()) };
    let batch = unit.replay_items(id, false, STEP.min(store.rules().replay.batch_size as usize)).await?;
    let (mut released, mut more) = (None, false);
    if replay.status == ReplayStatus::Stopped {
        give_back(&mut unit, &mut replay).await?;
        more = replay.ended_at.is_none();
    } else if batch.is_empty() {
        more = forget_tried(&mut unit, &mut replay).await?;
    } else if !advanced.turn_taken {
        unit.lock(batch.iter().copied()).await?;
        released = release(store, &mut unit, &gates, &mut replay, &batch);
        if released.is_some() {
            unit.mark_released(&batch).await?;
            unit.save_replay(&replay).await?;
        }
    }
    unit.commit().await?;
    advanced.released += released.unwrap_or(0);
    advanced.turn_taken |= released.is_some();
    if more || released.is_some() {
        advanced.again_at(replay.next_batch_at.unwrap_or(now));
    }
    Ok(())
}

/// Until its last message has been tried, a replay can still be stopped. True if more may have been.
async fn forget_tried(unit: &mut Unit<'_>, replay: &mut Replay) -> Result<bool, StoreError> {
    let mut items = unit.replay_items(replay.id, true, WATCHED).await?;
    let (looked_at, waiting) = (items.len(), unit.still_replaying(replay.id, &items).await?);
    items.retain(|message| !waiting.contains(message));
    unit.remove_replay_items(&items).await?;
    if waiting.is_empty() && looked_at < WATCHED {
        replay.skipped = replay.count.saturating_sub(replay.released);
        end(replay, ReplayStatus::Done, unit.now());
        unit.save_replay(replay).await?;
    }
    Ok(items.len() == WATCHED)
}

/// Returns how many it released, or `None` if the batch must wait for a provider. An automatic
/// replay never waits: what it leaves, the next one takes.
fn release(
    store: &Store,
    unit: &mut Unit<'_>,
    gates: &Gates,
    replay: &mut Replay,
    batch: &[MessageId],
) -> Option<usize> {
    let (rules, now) = (store.rules(), unit.now());
    let messages = batch.iter().filter_map(|id| unit.message(*id)).filter(|message| message.is_replayable());
    let routed = messages.filter(|message| rules.carriers(message.lane()).next().is_some());
    let (ready, held): (Vec<_>, Vec<_>) = routed
        .map(|message| (message.id, Routing { rules, gates, now }.has_healthy_carrier(message.lane())))
        .partition(|(_, healthy)| *healthy);
    if !held.is_empty() && !replay.automatic {
        return None;
    }
    let mut released = 0;
    for (id, _) in ready {
        let due_at = rules.replay.due(now, released);
        let input = Input::Replay { replay: replay.id, due_at, automatic: replay.automatic, by: replay.actor.clone() };
        released += usize::from(unit.apply(id, input).is_ok());
    }
    replay.status = ReplayStatus::Running;
    replay.released += released as u64;
    replay.skipped += (batch.len() - released) as u64;
    replay.next_batch_at = Some(rules.replay.due(now, released));
    Some(released)
}

/// Keeps the replays moving until told to stop.
pub(crate) async fn run(store: Store, stop: CancellationToken, heartbeat: Heartbeat) {
    let mut trouble = Trouble::with("advancing replays");
    while !stop.is_cancelled() {
        heartbeat.beat();
        let next_at = trouble.note(advance(&store).await).and_then(|advanced| advanced.next_at);
        let due = store.clock().sleep_until(next_at.unwrap_or(Timestamp::LATEST));
        stop.run_until_cancelled(tokio::time::timeout(POLL_EVERY, due)).await;
    }
}
