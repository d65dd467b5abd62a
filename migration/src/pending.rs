//! `pending_notifications`, which an application's own migrations may make before ours do.

use sea_orm_migration::prelude::*;
use sea_orm_migration::sea_orm::{DbBackend, Statement};

/// How the first migration begins its last statement.
const CREATE: &str = "CREATE TABLE pending_notifications";
const CREATE_IF_MISSING: &str = "CREATE TABLE IF NOT EXISTS pending_notifications";

/// These let a critical row, and another source's, go ahead of a backlog. A source is cut short so that no insert
/// can be too long for the index.
const INDEXES: [(&str, &str); 2] = [
    ("remito_pending_critical", "(id) WHERE lower(trim(priority)) = 'critical' OR extra {names critical}"),
    ("remito_pending_sources", "((coalesce(substr(trim(source), 1, 200), '')), id)"),
];

/// The statements that make `pending_notifications` as the migrations do. They may run before those, or after.
pub fn pending_notifications_ddl(backend: DbBackend) -> String {
    let columns = include_str!("m0001_outbox.sql").split_once(CREATE).map_or("", |(_, rest)| rest.trim_end());
    let indexes = INDEXES.map(|(name, on)| create_index(name, on)).join("\n");
    crate::spelt_for(backend, &format!("{CREATE_IF_MISSING}{columns}\n{indexes}"))
}

/// A migration that leaves the table as it is if it finds one.
pub(crate) fn keeping_existing_table(sql: &str) -> String {
    sql.replace(CREATE, CREATE_IF_MISSING)
}

fn create_index(name: &str, on: &str) -> String {
    format!("CREATE INDEX IF NOT EXISTS {name} ON pending_notifications\n    {on};")
}

/// On PostgreSQL even `IF NOT EXISTS` is only for the table's owner, who may be the application.
pub(crate) async fn add_missing_indexes(manager: &SchemaManager<'_>) -> Result<(), DbErr> {
    const ON_POSTGRES: &str = "SELECT 1 FROM pg_indexes WHERE schemaname = current_schema() AND indexname = $1";
    for (name, on) in INDEXES {
        let query = Statement::from_sql_and_values(DbBackend::Postgres, ON_POSTGRES, [name.into()]);
        let is_postgres = manager.get_database_backend() == DbBackend::Postgres;
        if !is_postgres || manager.get_connection().query_one_raw(query).await?.is_none() {
            crate::run(manager, &create_index(name, on)).await?;
        }
    }
    Ok(())
}
