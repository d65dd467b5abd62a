//! Replay: stored jobs that put dead letters back in the queue, a staggered batch at a time.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::domain::flow::{Gates, Health, has_healthy_carrier};
use crate::domain::ids::{Actor, MessageId, ReplayId};
use crate::domain::lifecycle::Input;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Reason;
use crate::store::audit::Action;
use crate::store::replays::{Replay, ReplayStatus, Selection};
use crate::store::{Store, StoreError, Unit};
use crate::trouble::Trouble;

/// How soon a replay that another process started, or a provider's recovery, is noticed.
const POLL_EVERY: Duration = Duration::from_secs(1);

/// Creates a replay, which takes its messages now, and releases its first batch if it can.
pub(crate) async fn start(store: &Store, selection: &Selection, actor: Actor) -> Result<Replay, StoreError> {
    let mut unit = store.begin().await?;
    unit.lock_replays().await?;
    let (id, now) = (ReplayId(store.clock().new_id()), unit.now());
    let count = unit.take_for_replay(id, selection).await?;
    let replay = Replay {
        id,
        status: if count == 0 { ReplayStatus::Done } else { ReplayStatus::Waiting },
        automatic: selection.automatic,
        actor,
        count,
        released: 0,
        skipped: 0,
        created_at: now,
        next_batch_at: None,
        ended_at: (count == 0).then_some(now),
    };
    if count == 0 && selection.automatic {
        return Ok(replay);
    }
    unit.save_replay(&replay).await?;
    if !selection.automatic {
        unit.audit(&replay.actor, Action::ReplayStarted, &id.to_string(), None).await?;
    }
    unit.commit().await?;
    tracing::info!(replay_id = %id, count, actor = %replay.actor, "replay started");
    // The replay is safe by now, so a failure from here on only delays it.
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

/// Ends a replay, and returns what has not left to the dead letters. One that has ended stays as it is.
pub(crate) async fn stop(store: &Store, id: ReplayId, by: Actor) -> Result<Option<Replay>, StoreError> {
    let mut unit = store.begin().await?;
    let Some(mut replay) = unit.lock_replays().await?.into_iter().find(|replay| replay.id == id) else {
        return unit.replay(id).await;
    };
    for message in unit.lock_released_untried(id).await? {
        let returned = unit.apply(message, Input::StopReplay { replay: id, by: by.clone() }).is_ok();
        replay.released = replay.released.saturating_sub(returned.into());
    }
    end(&mut replay, ReplayStatus::Stopped, unit.now());
    unit.save_replay(&replay).await?;
    unit.audit(&by, Action::ReplayStopped, &id.to_string(), None).await?;
    unit.commit().await?;
    Ok(Some(replay))
}

fn end(replay: &mut Replay, status: ReplayStatus, now: Timestamp) {
    (replay.status, replay.next_batch_at, replay.ended_at) = (status, None, Some(now));
}

/// What one look at the replays did.
#[derive(Debug, Default)]
pub(crate) struct Advanced {
    pub(crate) released: usize,
    /// When the next batch is due, unless it waits for a provider.
    next_at: Option<Timestamp>,
}

/// Releases the next batch of the replay whose turn it is, and ends those whose messages have left.
pub(crate) async fn advance(store: &Store) -> Result<Advanced, StoreError> {
    let mut advanced = Advanced::default();
    if store.open_replays().await?.is_empty() {
        return Ok(advanced);
    }
    let gates = store.gates().await?;
    let mut unit = store.begin().await?;
    for mut replay in unit.lock_replays().await? {
        let now = unit.now();
        if let Some(at) = replay.next_batch_at.filter(|at| *at > now) {
            advanced.next_at = Some(at);
            break;
        }
        let batch = unit.lock_next_batch(replay.id).await?;
        if !batch.is_empty() {
            if let Some(released) = release(store, &mut unit, &gates, &mut replay, &batch) {
                unit.mark_released(&batch).await?;
                unit.save_replay(&replay).await?;
                advanced = Advanced { released, next_at: replay.next_batch_at };
            }
            break;
        }
        // Until its last message has been tried, it can still be stopped.
        if unit.lock_released_untried(replay.id).await?.is_empty() {
            replay.skipped = replay.count.saturating_sub(replay.released);
            end(&mut replay, ReplayStatus::Done, now);
            unit.save_replay(&replay).await?;
        }
    }
    unit.commit().await?;
    Ok(advanced)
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
        .map(|message| (message.id, has_healthy_carrier(rules, gates, message.lane(), now)))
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
pub(crate) async fn run(store: Store, stop: CancellationToken) {
    let mut trouble = Trouble::with("advancing replays");
    while !stop.is_cancelled() {
        let next_at = trouble.note(advance(&store).await).and_then(|advanced| advanced.next_at);
        let due = store.clock().sleep_until(next_at.unwrap_or(Timestamp::LATEST));
        stop.run_until_cancelled(tokio::time::timeout(POLL_EVERY, due)).await;
    }
}
