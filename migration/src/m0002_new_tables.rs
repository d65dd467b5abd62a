//! Makes the tables that messages move into, and takes away the names that the first release writes by.

use sea_orm_migration::prelude::*;
use sea_orm_migration::sea_orm::DbBackend;

/// One ID may have any number of messages, and only the newest is wanted. SQLite's index ends in the primary
/// key already. Every row of the open table dies young, whatever the table's size.
const ON_POSTGRES: &str = "DROP INDEX remito_events_correlation; \
    CREATE INDEX remito_events_correlation ON remito_events (correlation_id, message_id) \
        WHERE correlation_id IS NOT NULL; \
    ALTER TABLE remito_open SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000)";

pub(crate) struct Migration;

impl MigrationName for Migration {
    fn name(&self) -> &str {
        "m0002_new_tables"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        crate::run(manager, include_str!("m0002_new_tables.sql")).await?;
        if manager.get_database_backend() == DbBackend::Postgres {
            crate::run(manager, ON_POSTGRES).await?;
        }
        // These come last, since inserts wait from here until the commit.
        crate::pending::add_missing_indexes(manager).await
    }
}
