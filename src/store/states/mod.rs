//! Where each message stands: in `remito_open` until it closes, and then in `remito_history`.

mod list_key;
mod queue_key;

pub(super) use self::list_key::ListKey;
pub(super) use self::queue_key::{AFTER_LANES, BEFORE_LANES};
use super::db::StoreError;
use super::db::cell::{Cell, Json};
use super::db::row::Row;
use super::db::sql::{Sql, Table, cells, sql};
use super::db::transaction::Tx;
use super::db::writes::{CHECKED, Writes};
use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::state::queue::Queue;
use crate::domain::state::{Message, Progress};
use crate::domain::vocabulary::{Channel, Priority, Reason, State};

/// How this version writes a row. One in any other format is set aside.
const FORMAT: u16 = 1;

const OPEN_COLUMNS: &str = "id, state, waits_for, channel, priority, source, country, due_at, due_since, \
    expires_at, provider, error, cause, updated_at, version, format, queue, list_key, progress";
const HISTORY_COLUMNS: &str = "id, state, reason, channel, priority, source, country, closed_at, due_at, \
    expires_at, provider, error, cause, updated_at, version, format, replays, swept, list_key, progress";

/// The number of columns that [`read`] takes.
pub(super) const WIDTH: usize = 19;

/// The table that a message is in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    Open,
    History,
}

impl Place {
    pub(super) const BOTH: [Self; 2] = [Self::Open, Self::History];

    pub(super) fn of(message: &Message) -> Self {
        if message.state.is_closed() { Self::History } else { Self::Open }
    }

    pub(super) fn table(self) -> &'static str {
        match self {
            Self::Open => "remito_open",
            Self::History => "remito_history",
        }
    }

    pub(super) fn stored_columns(self) -> &'static str {
        match self {
            Self::Open => OPEN_COLUMNS,
            Self::History => HISTORY_COLUMNS,
        }
    }

    /// What [`read`] reads, from this table as `s`.
    pub(super) fn columns(self) -> &'static str {
        match self {
            Self::Open => {
                "s.id, s.version, s.format, s.queue, s.state, CAST(NULL AS text), s.channel, s.priority, s.source, \
                 s.country, s.provider, s.error, s.cause, s.due_at, s.due_since, s.expires_at, CAST(NULL AS bigint), \
                 s.updated_at, s.progress"
            }
            Self::History => {
                "s.id, s.version, s.format, CAST(NULL AS text), s.state, s.reason, s.channel, s.priority, s.source, \
                 s.country, s.provider, s.error, s.cause, s.due_at, s.due_at AS due_since, s.expires_at, s.closed_at, \
                 s.updated_at, s.progress"
            }
        }
    }
}

/// A column that both tables have, of the message whose envelope is `m`.
pub(super) fn column_of_m(column: &str) -> String {
    format!(
        "coalesce((SELECT {column} FROM remito_open WHERE id = m.id), (SELECT {column} FROM remito_history WHERE id = m.id))"
    )
}

/// A message as it was read, and where from.
#[derive(Debug)]
pub(super) struct StoredMessage {
    pub(super) message: Message,
    pub(super) place: Place,
}

/// Whatever the row holds, this gives a message. It is marked as damaged if a value cannot be read,
/// or if the row stands in another queue than its state calls for.
pub(super) fn read(row: &mut Row) -> Result<StoredMessage, StoreError> {
    let (id, version, format): (MessageId, _, _) = (row.get()?, row.or(0), row.or(0));
    let stored = row.optional::<Queue>();
    let place = if matches!(stored, Ok(None)) { Place::History } else { Place::Open };
    let queue = stored.ok().flatten();
    let (likely_state, lane) = match &queue {
        Some(Queue::Send(lane)) => (State::Pending, Some(lane)),
        Some(Queue::Receipt | Queue::FollowUp) => (State::Queued, None),
        _ if place == Place::Open => (State::Pending, None),
        _ => (State::DeadLetter, None),
    };
    let (state, reason): (_, Option<Reason>) = (row.or(likely_state), row.or_none());
    // An open message has not ended, whatever its row says.
    let misplaced = place == Place::Open && state.is_closed();
    let state = if misplaced { likely_state } else { state };
    let mut message = Message {
        id,
        version,
        state,
        reason,
        channel: row.or(lane.map_or(Channel::Email, |lane| lane.channel)),
        priority: row.or(lane.map_or(Priority::Normal, |lane| lane.priority)),
        source: row.or_none().unwrap_or_else(|| "".into()),
        country: row.or_none(),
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
    message.damaged =
        row.damaged || misplaced || format != FORMAT || Place::of(&message) != place || message.queue() != queue;
    Ok(StoredMessage { message, place })
}

fn open_row(m: &Message) -> [Cell; 19] {
    let queue = m.queue();
    cells![
        m.id,
        m.state,
        queue.as_ref().map(queue_key::waits_for),
        m.channel,
        m.priority,
        &m.source,
        m.country,
        m.due_at,
        m.due_since,
        m.expires_at,
        &m.provider,
        &m.error,
        m.cause,
        m.updated_at,
        m.version,
        FORMAT,
        queue,
        ListKey::text_for(m),
        Json(&m.progress),
    ]
}

/// Any change brings it up for retention again.
fn history_row(m: &Message) -> [Cell; 20] {
    cells![
        m.id,
        m.state,
        m.reason,
        m.channel,
        m.priority,
        &m.source,
        m.country,
        m.closed_at.unwrap_or(m.updated_at),
        m.due_at,
        m.expires_at,
        &m.provider,
        &m.error,
        m.cause,
        m.updated_at,
        m.version,
        FORMAT,
        m.is_replayable().then_some(m.progress.replays),
        false,
        ListKey::text_for(m),
        Json(&m.progress),
    ]
}

/// Writes messages that have changed. Each comes with where it is stored, unless it is new.
pub(super) fn write(writes: &mut Writes, changed: &[(&Message, Option<Place>)]) {
    write_table(writes, changed, Place::Open, OPEN_COLUMNS, open_row);
    write_table(writes, changed, Place::History, HISTORY_COLUMNS, history_row);
}

fn write_table<const N: usize>(
    writes: &mut Writes,
    changed: &[(&Message, Option<Place>)],
    place: Place,
    columns: &'static str,
    row: fn(&Message) -> [Cell; N],
) {
    let table = place.table();
    let those = |was_here: bool, is_here: bool| {
        let moves = move |(message, was): &&(&Message, _)| {
            (*was == Some(place), Place::of(message) == place) == (was_here, is_here)
        };
        changed.iter().filter(moves).map(|(message, _)| *message)
    };
    let delete = || format!("DELETE FROM {table} WHERE id IN ? AND {CHECKED}");
    writes.add(delete, "id", those(true, false).map(|message| cells![message.id]));
    let update = || {
        let each = columns.split(',').skip(1).map(|column| format!("{0} = given.{0}", column.trim()));
        let set = each.collect::<Vec<_>>().join(", ");
        format!("UPDATE {table} SET {set} FROM ? AS given WHERE {table}.id = given.id AND {CHECKED}")
    };
    writes.add(update, columns, those(true, true).map(row));
    writes.insert(table, columns, those(false, true).map(row));
}

/// Those of these messages that exist, with no lock.
pub(super) async fn find(tx: &Tx, ids: &[MessageId]) -> Result<Vec<StoredMessage>, StoreError> {
    let from = |place: Place| {
        sql!(format!("SELECT {} FROM {} s WHERE s.id IN ?", place.columns(), place.table()), Table::of(ids))
    };
    tx.all(Sql::joined(Place::BOTH.map(from), "UNION ALL"), read).await
}

/// Locks those of these messages that exist. The second list is of those that someone else holds or, for
/// a caller that waits, has just moved to the other table.
pub(super) async fn lock(
    tx: &Tx,
    ids: &[MessageId],
    wait: bool,
) -> Result<(Vec<StoredMessage>, Vec<MessageId>), StoreError> {
    if !tx.is_postgres() {
        return Ok((find(tx, ids).await?, Vec::new()));
    }
    // In one order, so that those who wait do not deadlock.
    let locking = if wait { "ORDER BY s.id FOR UPDATE" } else { "FOR UPDATE SKIP LOCKED" };
    let (open, history, nulls) = (Place::Open.columns(), Place::History.columns(), ", NULL".repeat(WIDTH - 1));
    let query = format!(
        "WITH given AS ?, \
         open AS MATERIALIZED (SELECT {open} FROM remito_open s WHERE s.id IN (SELECT item FROM given) {locking}), \
         rest AS MATERIALIZED (SELECT item FROM given EXCEPT SELECT id FROM open), \
         closed AS MATERIALIZED (SELECT {history} FROM remito_history s WHERE s.id IN (SELECT item FROM rest) {locking}), \
         missing AS (SELECT item FROM rest EXCEPT SELECT id FROM closed) \
         SELECT CAST(1 AS bigint), * FROM open UNION ALL SELECT 1, * FROM closed UNION ALL SELECT 0, item{nulls} FROM missing \
         WHERE EXISTS (SELECT 1 FROM remito_open WHERE id = item) OR EXISTS (SELECT 1 FROM remito_history WHERE id = item)"
    );
    let (mut locked, mut busy) = (Vec::new(), Vec::new());
    for (is_locked, found) in tx.all(sql!(query, Table::of(ids)), |row| Ok((row.get()?, read(row)?))).await? {
        if is_locked { locked.push(found) } else { busy.push(found.message.id) }
    }
    Ok((locked, busy))
}
