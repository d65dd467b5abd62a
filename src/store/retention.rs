//! Removing old content and old messages, a few at a time.

use super::db::pools::Purpose;
use super::db::sql::{Table, sql};
use super::db::{Database, StoreError};
use super::states::Place;
use super::unit::UnitOfWork;
use super::unit::within_bytes;
use crate::domain::ids::Source;
use crate::domain::state::Message;
use crate::domain::time::Timestamp;

/// How far retention has got with a message. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Swept {
    No = 0,
    /// By the first release, which left providers' words in the timeline.
    ButForWords = 1,
    Yes = 2,
}

/// What retention takes away, and from which messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sweep {
    Content(Swept),
    Messages(Swept),
}

/// Rows that an index holds by their source, and then by their age. So no sweep passes over what it must keep.
#[derive(Clone, Copy)]
pub(crate) enum Aging {
    Messages(Swept),
    Replies,
    ReplyContent,
}

/// Up to `limit` of the sources that have such rows, in order from `first`, each with the time of its oldest.
pub(crate) async fn oldest_by_source(
    database: &Database,
    rows: Aging,
    first: &Source,
    limit: usize,
) -> Result<Vec<(Source, Timestamp)>, StoreError> {
    const REPLY_SOURCE: &str = "coalesce(source, '')";
    let (from, source, time) = match rows {
        Aging::Messages(swept) => (format!("remito_history WHERE swept = {} AND", swept as u16), "source", "closed_at"),
        Aging::Replies => ("remito_replies WHERE".to_owned(), REPLY_SOURCE, "received_at"),
        Aging::ReplyContent => ("remito_replies WHERE content IS NOT NULL AND".to_owned(), REPLY_SOURCE, "received_at"),
    };
    let next = |condition| format!("(SELECT {source} FROM {from} {source} {condition} ORDER BY {source} LIMIT 1)");
    let query = format!(
        "WITH RECURSIVE found (name, place) AS (SELECT {}, 1 UNION ALL \
         SELECT {}, place + 1 FROM found WHERE name IS NOT NULL AND place < ?) \
         SELECT name, (SELECT {time} FROM {from} {source} = found.name ORDER BY {time} LIMIT 1) \
         FROM found WHERE name IS NOT NULL ORDER BY place",
        next(">= ?"),
        next("> found.name")
    );
    let tx = database.begin_for(Purpose::Search).await?;
    tx.readable(sql!(query, first, limit), |row| Ok((row.get()?, row.get()?))).await
}

const NOT_SET_ASIDE: &str = "NOT EXISTS (SELECT 1 FROM remito_set_aside a WHERE a.message_id = s.id)";

/// A callback or a replay that has yet to come needs its message. None comes for a subscriber that
/// is no longer configured. The `||` keeps the planner on the index by message.
const UNNEEDED: &str = "AND NOT EXISTS (SELECT 1 FROM remito_owed_callbacks c \
    WHERE c.message_id = s.id AND c.due_at IS NOT NULL AND c.subscriber || '' IN ?) \
    AND NOT EXISTS (SELECT 1 FROM remito_replay_items r WHERE r.message_id = s.id)";

const DELETES: [&str; 6] = [
    "DELETE FROM remito_events WHERE message_id IN ?",
    "DELETE FROM remito_copies WHERE message_id IN ?",
    "DELETE FROM remito_owed_callbacks WHERE message_id IN ?",
    "DELETE FROM remito_messages WHERE id IN ?",
    "DELETE FROM remito_contents WHERE message_id IN ?",
    "DELETE FROM remito_history WHERE id IN ?",
];

/// The details that `Event::has_content` holds to be content go with the rest of it.
const REMOVE_CONTENT: [&str; 2] = [
    "DELETE FROM remito_contents WHERE message_id IN ?",
    "UPDATE remito_events SET detail = NULL WHERE message_id IN ? AND detail IS NOT NULL \
        AND (provider IS NOT NULL OR cause IS NOT NULL)",
];

/// Sweeps up to `limit` of a source's messages that closed between two times, oldest first. Returns how many
/// and, if there may be more, the time to go on from. That steps over index entries that
/// PostgreSQL has yet to remove.
pub(crate) async fn sweep(
    unit: &mut UnitOfWork<'_>,
    sweep: Sweep,
    source: &Source,
    (from, until): (Timestamp, Timestamp),
    limit: usize,
) -> Result<(usize, Option<Timestamp>), StoreError> {
    let (Sweep::Content(swept) | Sweep::Messages(swept)) = sweep;
    let closed = format!("s.swept = ? AND s.source = ? AND s.closed_at BETWEEN ? AND ? AND {NOT_SET_ASIDE}");
    let mut condition = sql!(closed, swept as u16, source, from, until);
    if let Sweep::Messages(_) = sweep {
        let subscribers = unit.rules().subscribers.iter().map(|subscriber| &subscriber.name);
        condition = condition.then(sql!(UNNEEDED, Table::of(subscribers)));
    }
    let found = unit.lock_where(Place::History, condition.then(sql!("ORDER BY s.closed_at LIMIT ?", limit))).await?;
    // One that was set aside just now has changed, and is left for the operator.
    let mut messages: Vec<_> = found.iter().filter_map(|id| unit.unchanged(*id)).cloned().collect();
    let size =
        |message: &Message| if swept == Swept::No || message.is_replayable() { message.progress.size } else { 0 };
    let more = within_bytes(&mut messages, size) || found.len() == limit;
    let ids: Vec<_> = messages.iter().map(|message| message.id).collect();
    match sweep {
        Sweep::Content(_) => {
            // A dead letter keeps its content while it can be replayed. Any later change brings it up again.
            let spent = messages.iter().filter(|message| !message.is_replayable() || message.is_expired(unit.now()));
            let spent: Vec<_> = spent.map(|message| message.id).collect();
            for remove in REMOVE_CONTENT {
                unit.run_among(remove, &spent).await?;
            }
            unit.run_among("UPDATE remito_history SET swept = 2 WHERE id IN ?", &ids).await?;
        }
        Sweep::Messages(_) => {
            for delete in DELETES {
                unit.run_among(delete, &ids).await?;
            }
            messages.iter().for_each(|message| unit.tallies.forget(message));
        }
    }
    Ok((ids.len(), more.then(|| messages.last().and_then(|last| last.closed_at).unwrap_or(from))))
}
