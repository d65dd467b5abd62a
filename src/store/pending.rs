//! `pending_notifications`, the table that applications write to in their own transactions.

use sea_orm::{ConnectionTrait, DbErr};

use super::sql::{Table, sql};
use super::transaction::{Job, Row};
use super::{Store, StoreError, Unit};
use crate::domain::content::LARGEST_MESSAGE;
use crate::domain::pending_row::{COLUMNS, PendingRow};

/// Rows, and bytes, in one transaction: on SQLite the application waits while it lasts.
const MOST_ROWS: usize = 200;
const MOST_BYTES: usize = 4 * 1024 * 1024;

impl Store {
    /// Asked without a write lock, since the answer is nearly always no.
    pub(crate) async fn has_pending_rows(&self) -> Result<bool, StoreError> {
        Ok(self.read().await?.value::<i64>(sql!("SELECT min(id) FROM pending_notifications")).await?.is_some())
    }
}

impl Unit<'_> {
    /// Removes the oldest rows and returns them in order. Instances take turns, so that a cancel
    /// never overtakes the row that it cancels.
    pub(crate) async fn take_pending_rows(&mut self) -> Result<Vec<PendingRow>, StoreError> {
        self.tx.exclude_others(Job::PendingRows).await?;
        let texts = COLUMNS.map(|column| match column {
            "send_at" | "expires_at" => self.tx.dialect(column.to_owned(), format!("(to_json({column}) #>> '{{}}')")),
            _ => column.to_owned(),
        });
        let size =
            texts.each_ref().map(|text| format!("coalesce(CAST(octet_length({text}) AS bigint), 0)")).join(" + ");
        let query = sql!(format!("SELECT id, {size} FROM pending_notifications ORDER BY id LIMIT ?"), MOST_ROWS);
        let mut sizes: Vec<(i64, usize)> = self.tx.all(query, |row| Ok((row.get()?, row.get()?))).await?;
        let mut bytes = 0;
        sizes.retain(|(_, size)| {
            let room = bytes < MOST_BYTES;
            bytes += size;
            room
        });

        // As bytes, since SQLite lets any value into any column. Of a row past the limit, only
        // enough is read for support to recognise it.
        let as_bytes =
            |text: &String| self.tx.dialect(format!("CAST({text} AS BLOB)"), format!("convert_to({text}, 'UTF8')"));
        let bounded = texts.each_ref().map(|text| {
            as_bytes(&format!("CASE WHEN {size} > {LARGEST_MESSAGE} THEN substr({text}, 1, 1000) ELSE {text} END"))
        });
        let take =
            format!("DELETE FROM pending_notifications WHERE id IN ? RETURNING id, {size}, {}", bounded.join(", "));
        let mut rows = self.tx.all(sql!(take, Table::of(sizes.iter().map(|(id, _)| *id))), pending_row).await?;
        rows.sort_by_key(|(id, _)| *id);
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }
}

fn pending_row(row: &mut Row) -> Result<(i64, PendingRow), StoreError> {
    let (id, size): (i64, usize) = (row.get()?, row.get()?);
    let mut pending = PendingRow { too_large: size > LARGEST_MESSAGE, ..PendingRow::default() };
    for value in &mut pending.values {
        *value = row.optional()?;
    }
    Ok((id, pending))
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
