//! An empty database for each seed.

use sea_orm::ConnectionTrait;
use tempfile::TempDir;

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

impl Backend {
    pub(super) async fn create(&self) -> Database<'_> {
        // A simulated crash never loses the page cache, so waiting for a disk would prove nothing.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let name = format!("remito_simulation_{}", uuid::Uuid::new_v4().simple());
        let url = match self {
            Self::Sqlite => format!("sqlite://{}", folder.path().join(&name).display()),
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
