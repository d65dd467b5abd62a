//! The columns of a message, its envelope and its events, in both directions.

use super::StoreError;
use super::cell::{Cell, Json};
use super::sql::cells;
use super::transaction::Row;
use crate::domain::admission::Envelope;
use crate::domain::cause::Cause;
use crate::domain::event::{AttemptRecord, Event, EventKind};
use crate::domain::ids::MessageId;
use crate::domain::message::{Message, Progress};
use crate::domain::queue::Queue;
use crate::domain::view::Record;
use crate::domain::vocabulary::{Channel, Priority, Reason, State};

/// What [`message`] reads, from `remito_states s`.
pub(super) const MESSAGE: &str = "s.id, s.queue, s.state, s.reason, s.channel, s.priority, s.provider, s.error, s.cause, \
    s.due_at, s.due_since, s.expires_at, s.closed_at, s.updated_at, s.progress";

/// Whatever the row holds, this gives a message. It is marked as damaged if a value cannot be read,
/// or if the row stands in another queue than its state calls for.
pub(super) fn message(row: &mut Row) -> Result<Message, StoreError> {
    let (id, queue): (MessageId, Option<Queue>) = (row.get()?, row.or_none());
    let (likely_state, lane) = match queue {
        Some(Queue::Send(lane)) => (State::Pending, Some(lane)),
        Some(Queue::Leased | Queue::Inquiry) => (State::Pending, None),
        Some(Queue::Receipt | Queue::FollowUp) => (State::Queued, None),
        None => (State::DeadLetter, None),
    };
    let (state, reason): (_, Option<Reason>) = (row.or(likely_state), row.or_none());
    let mut message = Message {
        id,
        state,
        reason,
        channel: row.or(lane.map_or(Channel::Email, |lane| lane.channel)),
        priority: row.or(lane.map_or(Priority::Normal, |lane| lane.priority)),
        provider: row.or_none(),
        error: row.or_none(),
        // A later version may know more causes.
        cause: row.optional().ok().flatten().or(reason.and_then(Cause::implied_by)),
        due_at: row.or(id.created_at()),
        due_since: row.or(id.created_at()),
        expires_at: row.or_none(),
        closed_at: row.or_none(),
        updated_at: row.or(id.created_at()),
        progress: row.or(Json(Progress::default())).0,
        damaged: false,
    };
    message.damaged = row.damaged || message.queue() != queue;
    Ok(message)
}

/// The ID, and the columns that a transition can change.
pub(super) const CHANGING_COLUMNS: &str = "id, state, reason, provider, error, \
    due_at, due_since, closed_at, updated_at, progress, queue, replays, cause";

pub(super) fn changing_cells(m: &Message) -> [Cell; 13] {
    cells![
        m.id,
        m.state,
        m.reason,
        &m.provider,
        &m.error,
        m.due_at,
        m.due_since,
        m.closed_at,
        m.updated_at,
        Json(&m.progress),
        m.queue(),
        m.is_replayable().then_some(m.progress.replays),
        m.cause,
    ]
}

pub(super) const STATE_COLUMNS: &str = "id, state, reason, provider, error, \
    due_at, due_since, closed_at, updated_at, progress, queue, replays, cause, channel, priority, expires_at";

pub(super) fn state_cells(m: &Message) -> [Cell; 16] {
    let mut cells = changing_cells(m).into_iter().chain(cells![m.channel, m.priority, m.expires_at]);
    std::array::from_fn(|_| cells.next().unwrap_or(Cell::Int(None)))
}

/// What [`envelope`] reads, from `remito_messages m`.
pub(super) const ENVELOPE: &str =
    "m.id, m.source, m.channel, m.recipient, m.external_id, m.metadata, m.send_at, m.created_at, m.resend_of";

pub(super) fn envelope(row: &mut Row) -> Result<Envelope, StoreError> {
    let id: MessageId = row.get()?;
    Ok(Envelope {
        id,
        source: row.or("".into()),
        channel: row.or(Channel::Email),
        to: row.or_none(),
        external_id: row.or_none(),
        metadata: row.or_none::<Json<_>>().map(|json| json.0).unwrap_or_default(),
        send_at: row.or_none(),
        created_at: row.or(id.created_at()),
        resend_of: row.or_none(),
    })
}

/// The start of a query whose rows [`record`] reads.
pub(super) fn select_records() -> String {
    format!("SELECT {ENVELOPE}, {MESSAGE} FROM remito_messages m JOIN remito_states s ON s.id = m.id")
}

pub(super) fn record(row: &mut Row) -> Result<Record, StoreError> {
    Ok(Record { envelope: envelope(row)?, message: message(row)? })
}

pub(super) const EVENT_COLUMNS: &str = "message_id, position, at, kind, state, reason, actor, detail, note, cause, \
    code, provider, correlation_id, attempt, started_at, outcome, status";

pub(super) fn event_cells((id, event): (MessageId, Event)) -> [Cell; 17] {
    cells![
        id,
        event.position,
        event.at,
        event.kind,
        event.state,
        event.reason,
        event.actor,
        event.detail,
        event.note.map(Json),
        event.cause,
        event.code,
        event.provider,
        event.correlation_id,
        event.attempt.map(|attempt| attempt.number),
        event.attempt.map(|attempt| attempt.started_at),
        event.attempt.map(|attempt| attempt.outcome),
        event.attempt.and_then(|attempt| attempt.status),
    ]
}

/// An event that cannot be read keeps its place in the timeline, and says so.
pub(super) fn event(row: &mut Row) -> Result<(MessageId, Event), StoreError> {
    let id: MessageId = row.get()?;
    let mut event = Event {
        position: row.or(0),
        at: row.or(id.created_at()),
        kind: row.or(EventKind::Unreadable),
        state: row.or(State::Pending),
        reason: row.or_none(),
        actor: row.or("".into()),
        detail: row.or_none(),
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
