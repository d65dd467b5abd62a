//! The columns of a message, its envelope and its events, in both directions.

use super::StoreError;
use super::cell::{Cell, Json};
use super::sql::{cells, sql};
use super::transaction::{Row, Tx};
use crate::domain::admission::Envelope;
use crate::domain::content::Content;
use crate::domain::event::{AttemptRecord, Event};
use crate::domain::ids::MessageId;
use crate::domain::message::Message;
use crate::domain::view::Record;

/// What [`message`] reads, from `remito_states s`.
pub(super) const MESSAGE: &str = "s.id, s.state, s.reason, s.channel, s.priority, s.provider, s.error, \
    s.due_at, s.due_since, s.expires_at, s.closed_at, s.updated_at, s.progress";

pub(super) fn message(row: &mut Row) -> Result<Message, StoreError> {
    Ok(Message {
        id: row.get()?,
        state: row.get()?,
        reason: row.optional()?,
        channel: row.get()?,
        priority: row.get()?,
        provider: row.optional()?,
        error: row.optional()?,
        due_at: row.get()?,
        due_since: row.get()?,
        expires_at: row.optional()?,
        closed_at: row.optional()?,
        updated_at: row.get()?,
        progress: row.get::<Json<_>>()?.0,
    })
}

/// The ID, and the columns that a transition can change.
pub(super) const CHANGING_COLUMNS: &str = "id, state, reason, provider, error, \
    due_at, due_since, closed_at, updated_at, progress, queue, replays";

pub(super) fn changing_cells(m: &Message) -> [Cell; 12] {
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
    ]
}

pub(super) const STATE_COLUMNS: &str = "id, state, reason, provider, error, \
    due_at, due_since, closed_at, updated_at, progress, queue, replays, channel, priority, expires_at";

pub(super) fn state_cells(m: &Message) -> [Cell; 15] {
    let [id, state, reason, provider, error, due_at, due_since, closed_at, updated_at, progress, queue, replays] =
        changing_cells(m);
    let [channel, priority, expires_at] = cells![m.channel, m.priority, m.expires_at];
    [
        id, state, reason, provider, error, due_at, due_since, closed_at, updated_at, progress, queue, replays,
        channel, priority, expires_at,
    ]
}

/// What [`envelope`] reads, from `remito_messages m`.
pub(super) const ENVELOPE: &str =
    "m.id, m.source, m.channel, m.recipient, m.external_id, m.metadata, m.send_at, m.created_at, m.resend_of";

pub(super) fn envelope(row: &mut Row) -> Result<Envelope, StoreError> {
    Ok(Envelope {
        id: row.get()?,
        source: row.get()?,
        channel: row.get()?,
        to: row.optional()?,
        external_id: row.optional()?,
        metadata: row.optional::<Json<_>>()?.map(|json| json.0).unwrap_or_default(),
        send_at: row.optional()?,
        created_at: row.get()?,
        resend_of: row.optional()?,
    })
}

/// The start of a query whose rows [`record`] reads.
pub(super) fn select_records() -> String {
    format!("SELECT {ENVELOPE}, {MESSAGE} FROM remito_messages m JOIN remito_states s ON s.id = m.id")
}

pub(super) fn record(row: &mut Row) -> Result<Record, StoreError> {
    Ok(Record { envelope: envelope(row)?, message: message(row)? })
}

pub(super) const EVENT_COLUMNS: &str = "message_id, position, at, kind, state, reason, actor, detail, \
    provider, correlation_id, attempt, started_at, outcome, status";

pub(super) fn event_cells((id, event): (MessageId, Event)) -> [Cell; 14] {
    cells![
        id,
        event.position,
        event.at,
        event.kind,
        event.state,
        event.reason,
        event.actor,
        event.detail,
        event.provider,
        event.correlation_id,
        event.attempt.map(|attempt| attempt.number),
        event.attempt.map(|attempt| attempt.started_at),
        event.attempt.map(|attempt| attempt.outcome),
        event.attempt.and_then(|attempt| attempt.status),
    ]
}

pub(super) fn event(row: &mut Row) -> Result<(MessageId, Event), StoreError> {
    let id = row.get()?;
    let event = Event {
        position: row.get()?,
        at: row.get()?,
        kind: row.get()?,
        state: row.get()?,
        reason: row.optional()?,
        actor: row.get()?,
        detail: row.optional()?,
        provider: row.optional()?,
        correlation_id: row.optional()?,
        attempt: match row.optional()? {
            Some(number) => {
                Some(AttemptRecord { number, started_at: row.get()?, outcome: row.get()?, status: row.optional()? })
            }
            None => None,
        },
    };
    Ok((id, event))
}

/// `None` once retention or erasure has removed it.
pub(super) async fn content_of(tx: &Tx, id: MessageId) -> Result<Option<Content>, StoreError> {
    let content = tx.value::<Json<_>>(sql!("SELECT content FROM remito_messages WHERE id = ?", id)).await?;
    Ok(content.map(|json| json.0))
}
