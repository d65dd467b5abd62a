use sea_orm_migration::prelude::*;
use sea_orm_migration::sea_orm::DbBackend;

/// One ID may have any number of messages, and only the newest is wanted. SQLite's index ends in
/// the primary key already.
const CORRELATION_INDEX: &str = "DROP INDEX remito_events_correlation; \
    CREATE INDEX remito_events_correlation ON remito_events (correlation_id, message_id) \
    WHERE correlation_id IS NOT NULL";

pub(crate) struct Migration;

impl MigrationName for Migration {
    fn name(&self) -> &str {
        "m0002_fault_scopes"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        if manager.get_database_backend() == DbBackend::Postgres {
            crate::run(manager, CORRELATION_INDEX).await?;
        }
        crate::run(manager, include_str!("m0002_fault_scopes.sql")).await
    }
}
