//! `remito schema pending`, and a table that an application made from it.

use super::on;
use crate::harness::{App, Database, Ran, eventually, remito};

async fn ddl(database: &Database) -> String {
    Ran::of(on(database, remito()).args(["schema", "pending"])).await.succeeded()
}

async fn migrate(database: &Database) -> Ran {
    Ran::of(on(database, remito()).arg("migrate")).await
}

/// The database's own account of the table and its indexes.
async fn shape(database: &Database) -> Vec<String> {
    const ON_SQLITE: &str = "SELECT sql FROM sqlite_master WHERE tbl_name = 'pending_notifications' ORDER BY name";
    const ON_POSTGRES: &str = "SELECT concat_ws(' ', ordinal_position, column_name, data_type, is_nullable, \
        column_default, identity_generation, collation_name) FROM information_schema.columns \
        WHERE table_name = 'pending_notifications' \
        UNION ALL SELECT indexdef FROM pg_indexes WHERE tablename = 'pending_notifications' ORDER BY 1";
    database.column(if database.is_postgres() { ON_POSTGRES } else { ON_SQLITE }).await
}

on_both_databases! {
    async fn the_ddl_makes_what_the_migrations_make_and_can_run_after_them(database: &Database) {
        migrate(database).await.succeeded();
        let migrated = shape(database).await;
        assert!(migrated.iter().any(|part| part.contains("remito_pending_sources")), "{migrated:?}");
        database.run(&ddl(database).await).await;
        database.run("DROP TABLE pending_notifications").await;
        database.run(&ddl(database).await).await;
        assert_eq!(shape(database).await, migrated);
    }

    async fn migrate_keeps_a_table_that_came_first(database: &Database) {
        database.run(&ddl(database).await).await;
        database.run("INSERT INTO pending_notifications (channel) VALUES ('sms')").await;
        let before = shape(database).await;
        migrate(database).await.succeeded();
        assert_eq!((shape(database).await, database.count("pending_notifications").await), (before, 1));
    }

    async fn the_service_sends_its_rows_and_adds_any_index_that_was_left_out(database: &Database) {
        database.run(ddl(database).await.split_once(';').unwrap().0).await;
        database.run("ALTER TABLE pending_notifications ADD COLUMN note text").await;
        database.run("INSERT INTO pending_notifications (channel, recipient, text_body) VALUES ('sms', '+525500000101', 'Hi')").await;
        let app = App::start(database).await;
        eventually("the row is sent", async || (app.count("SENT").await == 1).then_some(())).await;
        assert_eq!(shape(database).await.iter().filter(|part| part.contains("remito_pending_")).count(), 2);
    }

    async fn a_table_that_only_has_the_name_is_refused(database: &Database) {
        let ours = ddl(database).await;
        for (theirs, fault) in [
            (ours.replace("html_body", "html"), "has no column html_body"),
            (ours.replace("INTEGER PRIMARY KEY", "text").replace("bigint", "integer"), "has id as"),
        ] {
            database.run(&format!("DROP TABLE IF EXISTS pending_notifications; {theirs}")).await;
            let refusal = migrate(database).await.failed();
            assert!(refusal.contains(fault) && refusal.contains("remito schema pending"), "{refusal}");
        }
    }
}

#[tokio::test]
async fn on_postgres_the_table_may_belong_to_the_applications_role() {
    let Some(database) = Database::postgres().await else { return };
    let role = format!("{}_outbox", database.name());
    database.run(&ddl(&database).await).await;
    let grants = format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'test'; GRANT CREATE ON SCHEMA public TO {role}; \
         GRANT SELECT, UPDATE, DELETE ON pending_notifications TO {role}"
    );
    database.run(&grants).await;
    let mut url: url::Url = database.url.parse().unwrap();
    url.set_username(&role).and(url.set_password(Some("test"))).unwrap();
    let migrated = Ran::of(remito().env("REMITO_DATABASE_URL", url.as_str()).arg("migrate")).await;
    database.run(&format!("DROP OWNED BY {role}; DROP ROLE {role}")).await;
    database.finish().await;
    assert!(migrated.succeeded().contains("m0001_outbox"));
}

#[tokio::test]
async fn it_opens_no_database_and_a_dialect_overrides_the_settings() {
    let folder = tempfile::tempdir().unwrap();
    let run = async |url: &str, flags: &[&str]| {
        Ran::of(remito().current_dir(&folder).env("REMITO_DATABASE_URL", url).args(["schema", "pending"]).args(flags))
            .await
    };
    assert!(run("", &[]).await.succeeded().contains("INTEGER PRIMARY KEY"));
    assert_eq!(run("postgres://:no port", &["--json"]).await.json()["dialect"], "postgres");
    assert!(run("unknown://", &["--dialect", "postgresql"]).await.succeeded().contains("timestamptz"));
    assert!(run("unknown://", &[]).await.failed().contains("database_url"));
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}
