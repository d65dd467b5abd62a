//! Rows that cannot be read. Each is kept as it was found, and then no longer stands in anyone's way.

use std::fmt::Display;
use std::str::FromStr;

use uuid::Uuid;

use super::db::cell::ToCell;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::sql;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::states::Place;
use crate::domain::ids::{MessageId, Source};
use crate::domain::state::Progress;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, words};

/// A table whose rows can be set aside. Its first column is its key.
pub(super) struct OriginTable {
    pub(super) table: &'static str,
    pub(super) columns: &'static str,
}

const INSERT: &str = "INSERT INTO remito_set_aside (id, origin, row_key, message_id, set_aside_at, original)";

/// SQLite lets any value into any column, and JSON has no bytes.
fn as_json_on_sqlite(columns: &str) -> String {
    let field = |name| format!("'{name}', CASE typeof({name}) WHEN 'blob' THEN quote({name}) ELSE {name} END");
    format!("json_object({})", columns.split(',').map(str::trim).map(field).collect::<Vec<_>>().join(", "))
}

/// Runs a read of messages. If it meets a row whose ID is none, which only SQLite allows, those rows are moved out
/// and it is run again. Nothing says any more whose they were.
pub(super) async fn past_damaged_ids<T, F>(tx: &Tx, place: Place, read: impl Fn() -> F) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, StoreError>>,
{
    match read().await {
        Err(StoreError::Unreadable(_)) if !tx.is_postgres() => {}
        found => return found,
    }
    let (table, whole) = (place.table(), as_json_on_sqlite(place.stored_columns()));
    let damaged = format!("FROM {table} WHERE typeof(id) <> 'blob' OR length(id) <> 16");
    tracing::error!(table, "rows whose IDs could not be read are set aside");
    tx.run(sql!(format!("{INSERT} SELECT randomblob(16), ?, quote(id), NULL, ?, {whole} {damaged}"), table, tx.now()))
        .await?;
    tx.run(sql!(format!("DELETE {damaged}"))).await?;
    read().await
}

/// Keeps a copy of a row that is about to be rewritten or removed.
pub(super) async fn keep_original(
    tx: &Tx,
    OriginTable { table, columns }: &OriginTable,
    key: impl ToCell + Display + Clone,
    message: Option<MessageId>,
) -> Result<(), StoreError> {
    let whole = as_json_on_sqlite(columns);
    let copy = format!(
        "{INSERT} SELECT ?, ?, ?, ?, ?, {} FROM {table} found WHERE {} = ? {}",
        tx.dialect(&*whole, "CAST(to_json(found) AS text)"),
        columns.split(',').next().unwrap_or_default(),
        // A callback is met again each time that it is tried.
        "AND NOT EXISTS (SELECT 1 FROM remito_set_aside WHERE origin = 'remito_owed_callbacks' AND row_key = ?)"
    );
    tracing::error!(table, %key, "a row could not be read, and is set aside");
    tx.run(sql!(copy, tx.new_id(), *table, key.to_string(), message, tx.now(), key.clone(), key.to_string()))
        .await
        .map(drop)
}

/// Notes that a message's content cannot be read. Its rows stay as they are.
pub(super) async fn keep_content(tx: &Tx, id: MessageId) -> Result<(), StoreError> {
    tracing::error!(message_id = %id, "a message's content could not be read, and is set aside");
    let insert = format!("{INSERT} VALUES (?, 'remito_contents', ?, ?, ?, NULL)");
    tx.run(sql!(insert, tx.new_id(), id.to_string(), id, tx.now())).await.map(drop)
}

/// Keeps the damaged row that says where a message stands, and returns what its other rows say of its progress.
pub(super) async fn keep_state(tx: &Tx, id: MessageId, place: Place) -> Result<Progress, StoreError> {
    let columns = place.stored_columns();
    keep_original(tx, &OriginTable { table: place.table(), columns }, id, Some(id)).await?;
    let query = "SELECT (SELECT recipient_key FROM remito_messages WHERE id = ?), \
        (SELECT CAST(sum(octet_length(data)) AS bigint) FROM remito_contents WHERE message_id = ?), \
        max(position), max(attempt), (SELECT sensitive FROM remito_messages WHERE id = ?), \
        (SELECT batch FROM remito_messages WHERE id = ?) FROM remito_events WHERE message_id = ?";
    let found = tx.first(sql!(query, id, id, id, id, id), |row| {
        let (recipient, size) = (row.or_none(), row.or_none().unwrap_or(0));
        let (events, attempts) = (row.or_none().unwrap_or(0), row.or_none().unwrap_or(0));
        let (sensitive, batch) = (row.or_none().unwrap_or(false), row.or_none());
        Ok(Progress { recipient, size, events, attempts, sensitive, batch, ..Progress::default() })
    });
    Ok(found.await?.unwrap_or_default())
}

pub(super) async fn count_in(tx: &Tx) -> Result<u64, StoreError> {
    tx.count_capped(sql!("remito_set_aside")).await
}

pub(crate) async fn count(database: &Database) -> Result<u64, StoreError> {
    count_in(&database.read().await?).await
}

words! {
    /// What a damaged row was about.
    pub(crate) enum Damaged {
        State = "state",
        Content = "content",
        Step = "step",
        Provider = "provider",
        Callback = "callback",
        Event = "event",
        Other = "other",
    }
}

impl Damaged {
    fn found_in(table: &str) -> Self {
        match table {
            "remito_open" | "remito_history" => Self::State,
            "remito_contents" => Self::Content,
            "remito_steps" => Self::Step,
            "remito_provider_states" => Self::Provider,
            "remito_owed_callbacks" => Self::Callback,
            "remito_unmatched_events" => Self::Event,
            _ => Self::Other,
        }
    }
}

/// An entry, without the row itself, which may hold content.
pub(crate) struct SetAside {
    pub(crate) position: Position,
    pub(crate) damaged: Damaged,
    pub(crate) table: String,
    pub(crate) row_key: String,
    pub(crate) message: Option<MessageId>,
    pub(crate) source: Option<Source>,
    pub(crate) channel: Option<Channel>,
}

/// An entry's place in the list. Its ID alone says nothing of its age.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) at: Timestamp,
    pub(crate) id: Uuid,
}

impl Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}_{}", self.at.millis(), self.id)
    }
}

impl FromStr for Position {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (at, id) = text.split_once('_').ok_or(())?;
        Ok(Self { at: Timestamp::from_millis(at.parse().map_err(drop)?), id: id.parse().map_err(drop)? })
    }
}

/// Which entries to list. Only a message's row has a source and a channel.
pub(crate) struct SetAsideFilter {
    pub(crate) since: Option<Timestamp>,
    /// The first instant that is left out.
    pub(crate) until: Option<Timestamp>,
    pub(crate) source: Option<Source>,
    pub(crate) channel: Option<Channel>,
    pub(crate) before: Option<Position>,
}

/// Newest first.
pub(crate) async fn page(
    database: &Database,
    filter: &SetAsideFilter,
    limit: usize,
) -> Result<Vec<SetAside>, StoreError> {
    let columns = "a.set_aside_at, a.id, a.origin, a.row_key, a.message_id, m.source, m.channel";
    let rows = "remito_set_aside a LEFT JOIN remito_messages m ON m.id = a.message_id";
    let before = |it: Position| sql!("AND (a.set_aside_at, a.id) < (?, ?)", it.at, it.id);
    let query = sql!(format!("SELECT {columns} FROM {rows} WHERE true"))
        .and("a.set_aside_at >= ?", filter.since)
        .and("a.set_aside_at < ?", filter.until)
        // The `||` keeps the planner from starting at the messages.
        .and("coalesce(m.source, '') || '' = ?", filter.source.as_ref())
        .and("coalesce(m.channel, '') || '' = ?", filter.channel)
        .then(filter.before.map_or(sql!(""), before))
        .then(sql!("ORDER BY a.set_aside_at DESC, a.id DESC LIMIT ?", limit));
    let entry = |row: &mut Row| {
        let (position, table) = (Position { at: row.get()?, id: row.get()? }, row.or(String::new()));
        let (row_key, message, source, channel) = (row.or(String::new()), row.or_none(), row.or_none(), row.or_none());
        Ok(SetAside { position, damaged: Damaged::found_in(&table), table, row_key, message, source, channel })
    };
    database.begin_for(Purpose::Search).await?.readable(query, entry).await
}
