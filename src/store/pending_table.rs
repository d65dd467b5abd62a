//! The shape of `pending_notifications`, which an application may have made before Remito first ran.

use std::collections::BTreeMap;

use super::db::StoreError;
use super::db::sql::sql;
use super::db::transaction::Tx;
use crate::domain::message::pending_row::COLUMNS;

/// Its columns and their types, in the schema where the migrations would make it. Empty if there is no such table.
pub(super) async fn columns(tx: &Tx) -> Result<BTreeMap<String, String>, StoreError> {
    let query = tx.dialect(
        "SELECT lower(name), lower(type) || CASE WHEN pk > 0 THEN ' primary key' ELSE '' END \
         FROM pragma_table_info('pending_notifications')",
        "SELECT CAST(attname AS text), format_type(atttypid, NULL) FROM pg_attribute \
         WHERE attrelid = to_regclass(quote_ident(current_schema()) || '.pending_notifications') \
         AND attnum > 0 AND NOT attisdropped",
    );
    Ok(tx.all(sql!(query), |row| Ok((row.get()?, row.get()?))).await?.into_iter().collect())
}

/// Refuses a table that only shares the name, since the drain would delete its rows.
pub(super) async fn check_existing(tx: &Tx) -> Result<(), StoreError> {
    let found = columns(tx).await?;
    if found.is_empty() {
        return Ok(());
    }
    for column in ["id"].into_iter().chain(COLUMNS) {
        // SQLite takes any value in any other column, whatever its type.
        let wanted: &[&str] = match column {
            "id" => tx.dialect(&["integer primary key"], &["bigint"]),
            _ if !tx.is_postgres() => &[],
            "send_at" | "expires_at" => &["timestamp with time zone"],
            _ => &["text", "character varying"],
        };
        let fault = match (found.get(column), wanted.first()) {
            (None, _) => format!("has no column {column}"),
            (Some(its), Some(usual)) if !wanted.contains(&its.as_str()) => {
                format!("has {column} as {its}, not {usual}")
            }
            _ => continue,
        };
        return Err(StoreError::OtherPendingTable(fault));
    }
    Ok(())
}
