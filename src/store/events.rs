//! Timelines.

use std::collections::{BTreeMap, HashSet};

use super::db::StoreError;
use super::db::cell::{Cell, Json};
use super::db::row::Row;
use super::db::sql::cells;
use super::db::transaction::Tx;
use super::db::writes::{CHECKED, Writes};
use super::encrypted::WORDS;
use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::timeline::event::{AttemptRecord, Event, EventKind};
use crate::domain::vocabulary::State;

const COLUMNS: &str = "message_id, position, at, kind, state, reason, actor, key_id, detail, note, cause, \
    code, provider, correlation_id, attempt, started_at, outcome, status";

fn event_cells(tx: &Tx, id: MessageId, event: Event) -> Result<[Cell; 18], StoreError> {
    let (key_id, detail) = WORDS.at(id.0, event.position).write(tx, event.detail)?;
    Ok(cells![
        id,
        event.position,
        event.at,
        event.kind,
        event.state,
        event.reason,
        event.actor,
        key_id,
        detail,
        event.note.map(Json),
        event.cause,
        event.code,
        event.provider,
        event.correlation_id,
        event.attempt.map(|attempt| attempt.number),
        event.attempt.map(|attempt| attempt.started_at),
        event.attempt.map(|attempt| attempt.outcome),
        event.attempt.and_then(|attempt| attempt.status),
    ])
}

/// An event that cannot be read keeps its place in the timeline, and says so.
/// Words whose key this process lacks are left out.
fn event(tx: &Tx, row: &mut Row) -> Result<(MessageId, Event), StoreError> {
    let (id, position): (MessageId, _) = (row.get()?, row.or(0));
    let words = |row: &mut Row| {
        let words = WORDS.at(id.0, position).read(tx, WORDS.stored(row));
        row.damaged |= matches!(words, Err(StoreError::Unreadable(_)));
        String::from_utf8(words.ok()??).ok()
    };
    let mut event = Event {
        position,
        at: row.or(id.created_at()),
        kind: row.or(EventKind::Unreadable),
        state: row.or(State::Pending),
        reason: row.or_none(),
        actor: row.or("".into()),
        detail: words(row),
        note: row.or_none::<Json<_>>().map(|json| json.0),
        cause: row.or_none(),
        code: row.or_none(),
        provider: row.or_none(),
        correlation_id: row.or_none(),
        attempt: match (row.or_none(), row.or_none(), row.or_none(), row.or_none()) {
            (Some(number), Some(started_at), Some(outcome), status) => {
                Some(AttemptRecord { number, started_at, outcome, status })
            }
            _ => None,
        },
    };
    if row.damaged {
        (event.kind, event.cause) = (EventKind::Unreadable, Some(Cause::Unreadable));
    }
    Ok((id, event))
}

/// Adds events, and removes those that they displace from a full timeline.
pub(super) fn write(writes: &mut Writes, tx: &Tx, mut events: Vec<(MessageId, Event)>) -> Result<(), StoreError> {
    let displaced: HashSet<_> = events.iter().filter_map(|(id, event)| Some((*id, event.displaces()?))).collect();
    events.retain(|(id, event)| displaced.is_empty() || !displaced.contains(&(*id, event.position)));
    // A position that is taken means a damaged count. That costs the event, and not the whole commit.
    let insert = || {
        format!("INSERT INTO remito_events ({COLUMNS}) SELECT * FROM ? AS given WHERE {CHECKED} ON CONFLICT DO NOTHING")
    };
    let rows = events.into_iter().map(|(id, event)| event_cells(tx, id, event));
    writes.add(insert, COLUMNS, rows.collect::<Result<Vec<_>, _>>()?);
    let delete = || format!("DELETE FROM remito_events WHERE (message_id, position) IN ? AND {CHECKED}");
    writes.add(delete, "message_id, position", displaced.into_iter().map(|(id, position)| cells![id, position]));
    Ok(())
}

/// Each message's timeline, oldest first.
pub(super) async fn of(tx: &Tx, ids: &[MessageId]) -> Result<BTreeMap<MessageId, Vec<Event>>, StoreError> {
    let query = format!("SELECT {COLUMNS} FROM remito_events WHERE message_id IN ? ORDER BY message_id, position");
    let mut events = BTreeMap::<_, Vec<_>>::new();
    for (id, event) in tx.all_among(&query, ids, |row| event(tx, row)).await? {
        events.entry(id).or_default().push(event);
    }
    Ok(events)
}
