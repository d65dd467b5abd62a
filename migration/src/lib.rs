//! Remito's database schema: one set of migrations for SQLite and PostgreSQL.
//!
//! A released migration is never edited. Change the schema by adding another.
//!
//! A migration is one transaction. Rows that must be rewritten are moved between two migrations, by a
//! [`Move`] that takes many short ones.

mod m0001_outbox;
mod m0002_new_tables;
mod m0003_moved_messages;
mod pending;

use sea_orm_migration::prelude::*;
use sea_orm_migration::sea_orm::DbBackend;

pub use self::m0003_moved_messages::Move;
pub use self::pending::pending_notifications_ddl;

/// The table that lists the migrations applied. The database may be an application's own, with a
/// `seaql_migrations` of its own.
pub const MIGRATION_TABLE: &str = "remito_migrations";

/// Every migration, in order.
pub struct Migrator;

pub use sea_orm_migration::MigratorTrait;

#[async_trait::async_trait]
impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![
            Box::new(m0001_outbox::Migration),
            Box::new(m0002_new_tables::Migration),
            Box::new(m0003_moved_messages::Migration),
        ]
    }

    fn migration_table_name() -> DynIden {
        MIGRATION_TABLE.into_iden()
    }
}

/// Writes out the few words in braces that stand for what the two databases spell differently.
fn spelt_for(backend: DbBackend, sql: &str) -> String {
    let spellings = [
        ("{uuid}", "BLOB", "uuid"),
        ("{time}", "TEXT", "timestamptz"),
        ("{bytes}", "BLOB", "bytea"),
        ("{key}", "text", r#"text COLLATE "C""#),
        ("{serial}", "INTEGER PRIMARY KEY", "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
        ("{clustered}", "WITHOUT ROWID", ""),
        ("{start of id}", "lower(hex(substr(id, 1, 3)))", "left(CAST(id AS text), 6)"),
        ("{newline}", "char(10)", "chr(10)"),
        ("{content as bytes}", "CAST(content AS BLOB)", "convert_to(content, 'UTF8')"),
        ("{names critical}", r#"GLOB '*"priority"*"critical"*'"#, r#"LIKE '%"priority"%"critical"%'"#),
    ];
    spellings.iter().fold(sql.to_owned(), |sql, (word, on_sqlite, on_postgres)| {
        sql.replace(word, if backend == DbBackend::Postgres { on_postgres } else { on_sqlite })
    })
}

async fn run(manager: &SchemaManager<'_>, sql: &str) -> Result<(), DbErr> {
    let sql = spelt_for(manager.get_database_backend(), &pending::keeping_existing_table(sql));
    manager.get_connection().execute_unprepared(&sql).await.map(drop)
}
