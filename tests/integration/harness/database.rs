//! An empty database for each test.

use std::path::{Path, PathBuf};

use sea_orm::{ConnectOptions, ConnectionTrait, DatabaseConnection, Statement};
use tempfile::TempDir;
use tokio::sync::OnceCell;

pub struct Database {
    pub url: String,
    folder: TempDir,
    /// The server's own URL and this database's name, on PostgreSQL.
    server: Option<(String, String)>,
    connection: OnceCell<DatabaseConnection>,
}

/// A new pool, for a test that minds when its connections were opened.
pub async fn connect(url: &str) -> DatabaseConnection {
    let mut options = ConnectOptions::new(url);
    options.sqlx_logging(false).max_connections(4).acquire_timeout(super::seconds(60));
    options.map_sqlx_sqlite_opts(|sqlite| sqlite.create_if_missing(true).busy_timeout(super::seconds(30)));
    sea_orm::Database::connect(options).await.unwrap()
}

fn test_server() -> Option<String> {
    let server = std::env::var("TEST_DATABASE_URL").ok().filter(|url| !url.is_empty());
    if server.is_none() {
        super::skip("there is no PostgreSQL (run `make test`, or set TEST_DATABASE_URL)");
    }
    server
}

impl Database {
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite://{}", folder.path().join("test.db").display());
        Self { url, folder, server: None, connection: OnceCell::new() }
    }

    /// A new database on the server at `TEST_DATABASE_URL`. `None`, and a notice, without one.
    pub async fn postgres() -> Option<Self> {
        Some(Self::on_server(test_server()?).await)
    }

    /// As [`Database::postgres`], in another encoding.
    pub async fn postgres_in(encoding: &str) -> Option<Self> {
        Some(Self::create(test_server()?, &format!("ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")).await)
    }

    /// A new database on the PostgreSQL server at this URL.
    pub async fn on_server(server: String) -> Self {
        Self::create(server, "").await
    }

    async fn create(server: String, options: &str) -> Self {
        let name = format!("remito_test_{}", uuid::Uuid::new_v4().simple());
        connect(&server).await.execute_unprepared(&format!("CREATE DATABASE {name} {options}")).await.unwrap();
        let mut url: url::Url = server.parse().unwrap();
        url.set_path(&name);
        Self { url: url.into(), server: Some((server, name)), ..Self::sqlite() }
    }

    pub fn is_postgres(&self) -> bool {
        self.server.is_some()
    }

    /// Its name on its PostgreSQL server.
    pub fn name(&self) -> &str {
        &self.server.as_ref().expect("a SQLite database has no name").1
    }

    /// A folder that lasts as long as the test.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// A connection of the application's own.
    pub async fn connection(&self) -> &DatabaseConnection {
        self.connection.get_or_init(|| connect(&self.url)).await
    }

    pub async fn run(&self, sql: &str) {
        self.connection().await.execute_unprepared(sql).await.unwrap();
    }

    /// The first column of each row.
    pub async fn column<T: sea_orm::TryGetable>(&self, sql: &str) -> Vec<T> {
        let connection = self.connection().await;
        let rows = connection.query_all_raw(Statement::from_string(connection.get_database_backend(), sql)).await;
        rows.unwrap().iter().map(|row| row.try_get_by_index(0).unwrap()).collect()
    }

    /// `rows` is a table's name, and any condition.
    pub async fn count(&self, rows: &str) -> i64 {
        self.column(&format!("SELECT count(*) FROM {rows}")).await[0]
    }

    /// A condition on `remito_contents`: its bytes, read as text, are like `pattern`.
    pub fn data_like(&self, pattern: &str) -> String {
        let text = if self.is_postgres() { "encode(data, 'escape')" } else { "CAST(data AS text)" };
        format!("{text} LIKE '{pattern}'")
    }

    /// Sets a message's body to `change`, in which `body` is its JSON so far.
    pub async fn edit_body(&self, id: &str, change: &str) {
        let (text, id) = match self.is_postgres() {
            true => (
                format!("convert_to({}, 'UTF8')", change.replace("body", "convert_from(data, 'UTF8')")),
                format!("'{id}'"),
            ),
            false => (
                format!("CAST({} AS BLOB)", change.replace("body", "CAST(data AS text)")),
                format!("x'{}'", id.replace('-', "")),
            ),
        };
        self.run(&format!("UPDATE remito_contents SET data = {text} WHERE part = 'body' AND message_id = {id}")).await;
    }

    /// Checks what must hold after any test, and removes the database.
    pub async fn finish(self) {
        if self.connection().await.execute_unprepared("SELECT 1 FROM remito_history").await.is_ok() {
            let tallied = "SELECT coalesce(sum(amount), 0) FROM remito_tallies \
                WHERE minute = 0 AND (name LIKE '{\"in\"%' OR name LIKE '{\"pending\"%')";
            let stored = "(SELECT count(*) FROM remito_open) + (SELECT count(*) FROM remito_history)";
            let drift = format!("(SELECT 1 AS one) AS probe WHERE ({tallied}) <> {stored}");
            assert_eq!(self.count(&drift).await, 0, "the statistics have drifted from the messages");
            let grouped = "SELECT coalesce(sum(amount), 0) FROM remito_group_counts WHERE scope LIKE 'dead/%'";
            let dead = "SELECT count(*) FROM remito_history WHERE state = 'DEAD_LETTER'";
            let drift = format!("(SELECT 1 AS one) AS probe WHERE ({grouped}) <> ({dead})");
            assert_eq!(self.count(&drift).await, 0, "the groups' counts have drifted from the dead letters");
        }
        if let Some((server, name)) = &self.server {
            connect(server).await.execute_unprepared(&format!("DROP DATABASE {name} WITH (FORCE)")).await.unwrap();
        }
    }
}
