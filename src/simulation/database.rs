//! An empty database for each seed.

use remito_migration::{Migrator, MigratorTrait};
use sea_orm::ConnectionTrait;
use tempfile::TempDir;
use tokio::sync::OnceCell;

pub(super) enum Backend {
    Sqlite,
    /// The server's URL.
    Postgres(String),
}

pub(super) struct Database<'a> {
    pub(super) url: String,
    backend: &'a Backend,
    name: String,
    _folder: TempDir,
}

/// Every seed starts from a copy, so that none spends time migrating.
async fn migrated_file() -> &'static [u8] {
    static FILE: OnceCell<Vec<u8>> = OnceCell::const_new();
    let migrate = async || {
        let file = tempfile::NamedTempFile::new().unwrap();
        let database = sea_orm::Database::connect(format!("sqlite://{}", file.path().display())).await.unwrap();
        Migrator::up(&database, None).await.unwrap();
        database.close().await.unwrap();
        std::fs::read(file).unwrap()
    };
    FILE.get_or_init(migrate).await
}

/// Tells whether anyone has written to a database, since most steps write nothing.
pub(super) struct WriteWatch {
    /// `None` for PostgreSQL, which is always taken to have changed.
    sqlite: Option<rusqlite::Connection>,
    version: Option<i64>,
}

impl WriteWatch {
    pub(super) fn on(url: &str) -> Self {
        Self {
            sqlite: url.strip_prefix("sqlite://").map(|file| rusqlite::Connection::open(file).unwrap()),
            version: None,
        }
    }

    /// Since it was last asked.
    pub(super) fn has_changed(&mut self) -> bool {
        let Some(sqlite) = &self.sqlite else { return true };
        let version = sqlite.query_row("PRAGMA data_version", [], |row| row.get(0)).unwrap();
        self.version.replace(version) != Some(version)
    }
}

impl Backend {
    pub(super) async fn create(&self) -> Database<'_> {
        // A simulated crash never loses the page cache, so waiting for a disk would prove nothing.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let name = format!("remito_simulation_{}", uuid::Uuid::new_v4().simple());
        let url = match self {
            Self::Sqlite => {
                std::fs::write(folder.path().join(&name), migrated_file().await).unwrap();
                format!("sqlite://{}", folder.path().join(&name).display())
            }
            Self::Postgres(server) => url::Url::parse(server).unwrap().join(&name).unwrap().into(),
        };
        self.on_server(&format!("CREATE DATABASE {name}")).await;
        Database { url, backend: self, name, _folder: folder }
    }

    async fn on_server(&self, statement: &str) {
        if let Self::Postgres(server) = self {
            sea_orm::Database::connect(server).await.unwrap().execute_unprepared(statement).await.unwrap();
        }
    }
}

impl Database<'_> {
    pub(super) async fn remove(self) {
        self.backend.on_server(&format!("DROP DATABASE {} WITH (FORCE)", self.name)).await;
    }
}
