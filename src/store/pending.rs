//! `pending_notifications`, the table that applications write to in their own transactions.
//!
//! Rows are taken under their own locks alone, so a row or an instance that is stuck holds up only
//! the rows that must come after it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sea_orm::{ConnectionTrait, DbErr};

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, Table, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::domain::message::content::LARGEST_MESSAGE;
use crate::domain::message::pending_order::{self, Reference, RowOutline};
use crate::domain::message::pending_row::{COLUMNS, PendingRow};
use crate::domain::time::Timestamp;

/// Rows in one transaction: on SQLite the application waits while it lasts.
pub(crate) const MOST_ROWS: usize = 200;
/// How far past rows that are all held back one turn looks.
const MOST_PAGES: usize = 25;
/// How many rows after a critical one are searched for its cancel.
const CANCEL_WITHIN: i64 = 10_000;
const MOST_EARLIER: usize = 1000;

/// The expression of the index on sources, letter for letter.
const SOURCE: &str = "coalesce(substr(trim(source), 1, 200), '')";

/// A source, known by the ID of its newest row, since its name may be any bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PendingSource(i64);

impl PendingSource {
    fn name(self) -> Sql {
        sql!(format!("(SELECT {SOURCE} FROM pending_notifications WHERE id = ?)"), self.0)
    }
}

/// The source whose name follows that of `after`, or else the first. `None` past the last.
pub(crate) async fn next_source(tx: &Tx, after: Option<PendingSource>) -> Result<Option<PendingSource>, StoreError> {
    let later = after.map_or(sql!(""), |after| sql!(format!("WHERE {SOURCE} >")).then(after.name()));
    let query = sql!(format!(
        "SELECT id FROM pending_notifications WHERE {SOURCE} <= (SELECT {SOURCE} FROM pending_notifications"
    ))
    .then(later)
    .then(sql!(format!("ORDER BY {SOURCE} LIMIT 1) ORDER BY {SOURCE} DESC, id DESC LIMIT 1")));
    Ok(tx.value(query).await?.map(PendingSource))
}

/// As [`lock`], for the oldest rows of one source. Only a source's own rows can depend on each other.
pub(crate) async fn lock_of(
    tx: &Tx,
    source: PendingSource,
    postponed: &[i64],
    limit: usize,
) -> Result<Vec<RowOutline>, StoreError> {
    let own = || sql!(format!("{SOURCE} =")).then(source.name());
    let query = RowSql(tx).select_outlines().then(own()).then(sql!(
        "AND id NOT IN ? ORDER BY id LIMIT ?",
        Table::of(postponed),
        MOST_ROWS
    ));
    let rows = tx.all(tx.locking_free_rows(query), outline).await?;
    Ok(pending_order::choose(&rows, &earlier_rows(tx, &rows, own()).await?, limit))
}

/// The pieces of SQL that describe a row.
struct RowSql<'a>(&'a Tx);

impl RowSql<'_> {
    fn texts(&self) -> [String; COLUMNS.len()] {
        COLUMNS.map(|column| match column {
            "send_at" | "expires_at" => self.0.dialect(column.to_owned(), format!("(to_json({column}) #>> '{{}}')")),
            _ => column.to_owned(),
        })
    }

    fn size(&self) -> String {
        self.texts().map(|text| format!("coalesce(CAST(octet_length({text}) AS bigint), 0)")).join(" + ")
    }

    /// SQLite lets any value into any column, and a SQL_ASCII database any bytes.
    fn as_bytes(&self, text: &str) -> String {
        const AS_KEPT: &str =
            "CASE current_setting('server_encoding') WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END";
        self.0.dialect(format!("CAST({text} AS BLOB)"), format!("convert_to({text}, CAST({AS_KEPT} AS name))"))
    }

    /// The condition of the index on critical rows, letter for letter.
    fn critical(&self) -> String {
        let named = self.0.dialect(r#"GLOB '*"priority"*"critical"*'"#, r#"LIKE '%"priority"%"critical"%'"#);
        format!("(lower(trim(priority)) = 'critical' OR extra {named})")
    }

    /// A large `extra` is taken to name anything, which saves reading it.
    fn extra_may_name(&self, field: &str) -> String {
        format!("CASE WHEN octet_length(extra) > 65536 THEN true ELSE coalesce(extra LIKE '%\"{field}\"%', false) END")
    }

    fn withdraws(&self) -> String {
        format!("(lower(trim(coalesce(action, ''))) NOT IN ('', 'send') OR {})", self.extra_may_name("replace"))
    }

    fn reference_unknown(&self) -> String {
        format!("(trim(coalesce(external_id, '')) = '' AND {})", self.extra_may_name("external_id"))
    }

    fn select_outlines(&self) -> Sql {
        let flag = |condition: String| format!("CAST(CASE WHEN {condition} THEN 1 ELSE 0 END AS bigint)");
        let reference = self.as_bytes("substr(trim(external_id), 1, 1000)");
        let (unknown, withdraws) = (flag(self.reference_unknown()), flag(self.withdraws()));
        sql!(format!(
            "SELECT id, {}, {reference}, {unknown}, {withdraws} FROM pending_notifications WHERE",
            self.size()
        ))
    }
}

fn outline(row: &mut Row) -> Result<RowOutline, StoreError> {
    let (id, size, given) = (row.get()?, row.get()?, row.optional::<Vec<u8>>()?.unwrap_or_default());
    let reference = match (String::from_utf8_lossy(&given).trim().replace('\0', ""), row.get()?) {
        (_, true) => Reference::Unknown,
        (id, _) if id.is_empty() => Reference::None,
        (id, _) => Reference::Is(id),
    };
    Ok(RowOutline { id, size, reference, withdraws: row.get()?, critical: false })
}

fn known_references<'a>(rows: impl Iterator<Item = &'a RowOutline>) -> Table {
    Table::of(rows.filter_map(|row| match &row.reference {
        Reference::Is(id) => Some(id),
        _ => None,
    }))
}

/// Locks up to `limit` rows that may be dealt with now, in order: the critical ones and the oldest.
pub(crate) async fn lock(tx: &Tx, postponed: &[i64], limit: usize) -> Result<Vec<RowOutline>, StoreError> {
    let free = async |condition: Sql| {
        let query = RowSql(tx).select_outlines().then(condition);
        let query = query.then(sql!("AND id NOT IN ? ORDER BY id LIMIT ?", Table::of(postponed), MOST_ROWS));
        tx.all(tx.locking_free_rows(query), outline).await
    };
    let urgent = |row: RowOutline| (row.id, RowOutline { critical: true, ..row });
    let mut critical: BTreeMap<_, _> = free(sql!(RowSql(tx).critical())).await?.into_iter().map(urgent).collect();
    if let Some(last) = critical.keys().next_back().copied() {
        // What must come before a critical row goes ahead with it.
        let rows: Vec<_> = critical.values().cloned().collect();
        let chosen = pending_order::choose(&rows, &earlier_rows(tx, &rows, sql!("true")).await?, MOST_ROWS);
        let held = rows.iter().filter(|row| !chosen.contains(row));
        if chosen.len() < rows.len() {
            let related = free(sql!("id < ? AND trim(external_id) IN ?", last, known_references(held))).await?;
            critical.extend(related.into_iter().map(urgent));
        }
        // So does a later cancel of it, which would otherwise come too late.
        if rows.iter().any(|row| matches!(row.reference, Reference::Is(_))) {
            let (first, withdraws) = (rows.first().map_or(last, |row| row.id), RowSql(tx).withdraws());
            let later = format!("id > ? AND id <= ? AND trim(external_id) IN ? AND {withdraws}");
            let later =
                free(sql!(later, first, last.saturating_add(CANCEL_WITHIN), known_references(rows.iter()))).await?;
            critical.extend(later.into_iter().map(urgent));
        }
    }
    let mut after = i64::MIN;
    for _ in 0..MOST_PAGES {
        let oldest = free(sql!("id > ?", after)).await?;
        let last = oldest.last().map(|row| row.id).filter(|_| oldest.len() == MOST_ROWS);
        let rows: BTreeMap<_, _> = oldest.into_iter().map(|row| (row.id, row)).chain(critical.clone()).collect();
        let rows: Vec<_> = rows.into_values().collect();
        let chosen = pending_order::choose(&rows, &earlier_rows(tx, &rows, sql!("true")).await?, limit);
        match last.filter(|_| chosen.is_empty()) {
            Some(last) => after = last,
            None => return Ok(chosen),
        }
    }
    Ok(Vec::new())
}

/// The other rows `among` some that come before one of `rows`, and may have to be dealt with before it.
async fn earlier_rows(tx: &Tx, rows: &[RowOutline], among: Sql) -> Result<Vec<RowOutline>, StoreError> {
    let referring = || rows.iter().filter(|row| row.reference != Reference::None);
    let Some(last) = referring().next_back() else { return Ok(Vec::new()) };
    let terms = RowSql(tx);
    let related = |rows: Vec<&RowOutline>| match rows.iter().any(|row| row.reference == Reference::Unknown) {
        _ if rows.is_empty() => sql!("false"),
        true => sql!("true"),
        false => {
            sql!(
                format!("(trim(external_id) IN ? OR {})", terms.reference_unknown()),
                known_references(rows.into_iter())
            )
        }
    };
    let query = terms
        .select_outlines()
        .then(among)
        .then(sql!(format!("AND id < ? AND ({} AND", terms.withdraws()), last.id))
        .then(related(referring().collect()))
        .then(sql!("OR"))
        .then(related(referring().filter(|row| row.withdraws).collect()))
        .then(sql!(") AND id NOT IN ? ORDER BY id LIMIT ?", Table::of(rows.iter().map(|row| row.id)), MOST_EARLIER));
    let mut earlier = tx.all(query, outline).await?;
    // There may be more, about anything.
    if let Some(cut) = earlier.get_mut(MOST_EARLIER - 1) {
        (cut.reference, cut.withdraws) = (Reference::Unknown, true);
    }
    Ok(earlier)
}

/// Of a row past the limit, only enough is read for support to recognise it.
pub(crate) async fn read(tx: &Tx, rows: &[RowOutline]) -> Result<BTreeMap<i64, PendingRow>, StoreError> {
    let terms = RowSql(tx);
    let size = terms.size();
    let bounded = terms.texts().map(|text| {
        terms.as_bytes(&format!("CASE WHEN {size} > {LARGEST_MESSAGE} THEN substr({text}, 1, 1000) ELSE {text} END"))
    });
    let query = format!("SELECT id, {size}, {} FROM pending_notifications WHERE id IN ?", bounded.join(", "));
    let ids: Vec<_> = rows.iter().map(|row| row.id).collect();
    Ok(tx.all_among(&query, &ids, pending_row).await?.into_iter().collect())
}

pub(crate) async fn remove(tx: &Tx, ids: &[i64]) -> Result<(), StoreError> {
    tx.run_among("DELETE FROM pending_notifications WHERE id IN ?", ids).await
}

fn pending_row(row: &mut Row) -> Result<(i64, PendingRow), StoreError> {
    let (id, size): (i64, usize) = (row.get()?, row.get()?);
    let mut pending = PendingRow { too_large: size > LARGEST_MESSAGE, ..PendingRow::default() };
    for value in &mut pending.values {
        *value = row.optional()?;
    }
    Ok((id, pending))
}

/// The table has no time of its own, so this instance notes when it first saw rows up to each ID.
#[derive(Default)]
pub(crate) struct FirstSeen(Mutex<VecDeque<(i64, Timestamp)>>);

impl FirstSeen {
    const MOST: usize = 1000;

    fn lock(&self) -> MutexGuard<'_, VecDeque<(i64, Timestamp)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// SQLite numbers rows from 1 again once the table is empty, so a new row could pass for one seen before.
    pub(crate) fn forget_through(&self, id: i64) {
        self.lock().retain(|(through, _)| *through > id);
    }

    fn note(&self, range: Option<(i64, i64)>, now: Timestamp) {
        let mut seen = self.lock();
        seen.retain(|(through, _)| range.is_some_and(|(oldest, _)| *through >= oldest));
        let full = seen.len() >= Self::MOST;
        match (range, seen.back_mut()) {
            (Some((_, newest)), Some((through, _))) if newest <= *through || full => *through = newest.max(*through),
            (Some((_, newest)), _) => seen.push_back((newest, now)),
            (None, _) => {}
        }
    }
}

/// The IDs of the oldest and the newest row. Asked without a write lock, since there is nearly always none.
pub(crate) async fn range(database: &Database, seen: &FirstSeen) -> Result<Option<(i64, i64)>, StoreError> {
    let query = "SELECT (SELECT min(id) FROM pending_notifications), (SELECT max(id) FROM pending_notifications)";
    let tx = database.begin_for(Purpose::Work).await?;
    let range = tx.first(sql!(query), |row| Ok(row.optional()?.zip(row.optional()?))).await?.flatten();
    seen.note(range, database.clock().now());
    if range.is_some() {
        database.pools.note_other_writer();
    }
    Ok(range)
}

/// How many rows wait, and when this instance first saw the oldest.
pub(crate) async fn backlog(database: &Database, seen: &FirstSeen) -> Result<(u64, Option<Timestamp>), StoreError> {
    range(database, seen).await?;
    let since = seen.lock().front().map(|(_, at)| *at);
    Ok((database.read().await?.count_capped(sql!("pending_notifications")).await?, since))
}

/// The columns that the library fills in. Everything else about a message goes in `extra`.
pub(crate) struct NewRow<'a> {
    pub(crate) action: &'a str,
    pub(crate) channel: Option<&'a str>,
    pub(crate) recipient: Option<&'a str>,
    pub(crate) external_id: Option<&'a str>,
    pub(crate) extra: Option<String>,
}

/// Inserts on the application's own connection or transaction.
pub(crate) async fn insert(connection: &impl ConnectionTrait, row: NewRow<'_>) -> Result<(), DbErr> {
    let insert =
        "INSERT INTO pending_notifications (action, channel, recipient, external_id, extra) VALUES (?, ?, ?, ?, ?)";
    let statement = sql!(insert, row.action, row.channel, row.recipient, row.external_id, row.extra);
    connection.execute_raw(statement.into_statement(connection.get_database_backend())).await.map(drop)
}
