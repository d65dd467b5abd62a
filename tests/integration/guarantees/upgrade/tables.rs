//! A digest of every row that Remito holds, whatever its tables are called.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, query_scalar};

use crate::harness::Database;

/// By table.
pub async fn digests(database: &Database) -> BTreeMap<String, u64> {
    let catalogue = if database.is_postgres() {
        "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()"
    } else {
        "SELECT name FROM sqlite_schema WHERE type = 'table'"
    };
    let mut digests = BTreeMap::new();
    for table in database.column::<String>(catalogue).await.into_iter().filter(|name| name.starts_with("remito_")) {
        let digest = digest(database, &table).await;
        digests.insert(table, digest);
    }
    assert!(digests.contains_key("remito_events"), "{digests:?}");
    digests
}

/// A sum, so that the order of the rows does not matter and they need not fit in memory.
async fn digest(database: &Database, table: &str) -> u64 {
    let connection = database.connection().await;
    let rows = if database.is_postgres() {
        let rows = format!("SELECT whole::text FROM {table} AS whole");
        query_scalar(AssertSqlSafe(rows)).fetch(connection.get_postgres_connection_pool())
    } else {
        let columns = format!("SELECT 'quote(\"' || name || '\")' FROM pragma_table_info('{table}')");
        let rows = format!("SELECT {} FROM {table}", database.column::<String>(&columns).await.join(" || ',' || "));
        query_scalar(AssertSqlSafe(rows)).fetch(connection.get_sqlite_connection_pool())
    };
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    rows.try_fold(0, |sum: u64, row: String| std::future::ready(Ok(sum.wrapping_add(hasher.hash_one(row)))))
        .await
        .unwrap()
}
