//! Remito's database schema: one set of migrations for SQLite and PostgreSQL.
//!
//! A released migration is never edited. Change the schema by adding another.

mod m0001_outbox;
mod m0002_fault_scopes;

use sea_orm_migration::prelude::*;

/// The table that lists the migrations applied. The database may be an application's own, with a
/// `seaql_migrations` of its own.
pub const MIGRATION_TABLE: &str = "remito_migrations";

/// Every migration, in order.
pub struct Migrator;

pub use sea_orm_migration::MigratorTrait;

#[async_trait::async_trait]
impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![Box::new(m0001_outbox::Migration), Box::new(m0002_fault_scopes::Migration)]
    }

    fn migration_table_name() -> DynIden {
        MIGRATION_TABLE.into_iden()
    }
}

/// Runs SQL in which a few words in braces stand for what the two databases spell differently.
async fn run(manager: &SchemaManager<'_>, sql: &str) -> Result<(), DbErr> {
    let spellings = [
        ("{uuid}", "BLOB", "uuid"),
        ("{time}", "TEXT", "timestamptz"),
        ("{serial}", "INTEGER PRIMARY KEY", "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
        ("{clustered}", "WITHOUT ROWID", ""),
        ("{newline}", "char(10)", "chr(10)"),
        ("{names critical}", r#"GLOB '*"priority"*"critical"*'"#, r#"LIKE '%"priority"%"critical"%'"#),
    ];
    let postgres = manager.get_database_backend() == sea_orm_migration::sea_orm::DbBackend::Postgres;
    let sql = spellings.iter().fold(sql.to_owned(), |sql, (word, on_sqlite, on_postgres)| {
        sql.replace(word, if postgres { on_postgres } else { on_sqlite })
    });
    manager.get_connection().execute_unprepared(&sql).await.map(drop)
}
