//! An empty database for each run.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sea_orm::{ConnectOptions, ConnectionTrait, DatabaseConnection, Statement, TransactionTrait};
use tempfile::TempDir;

use crate::figures::{median, millis};
use crate::relay::Relay;

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Postgres,
    Sqlite,
}

impl Engine {
    /// Both, unless `ENGINE` names one.
    pub fn chosen() -> impl Iterator<Item = Self> {
        let wanted = std::env::var("ENGINE").unwrap_or_default().to_lowercase();
        [Self::Postgres, Self::Sqlite]
            .into_iter()
            .filter(move |engine| engine.name().to_lowercase().starts_with(&wanted))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Sqlite => "SQLite",
        }
    }
}

pub struct Database {
    pub url: String,
    /// On the build's own disk, since a temporary folder may be in memory.
    pub folder: TempDir,
    name_on_server: Option<String>,
    _relay: Option<Relay>,
}

fn server_url() -> Result<String> {
    std::env::var("TEST_DATABASE_URL").context("there is no PostgreSQL: run `make bench`, or set TEST_DATABASE_URL")
}

async fn connect(url: &str) -> Result<DatabaseConnection> {
    let mut options = ConnectOptions::new(url);
    options.max_connections(1).sqlx_logging(false);
    Ok(sea_orm::Database::connect(options).await?)
}

impl Database {
    pub async fn create(engine: Engine) -> Result<Self> {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        if engine == Engine::Sqlite {
            let url = format!("sqlite://{}", folder.path().join("remito.db").display());
            return Ok(Self { url, folder, name_on_server: None, _relay: None });
        }
        let (name, mut url) = (format!("bench_{}", uuid::Uuid::new_v4().simple()), server_url()?.parse::<url::Url>()?);
        connect(url.as_str()).await?.execute_unprepared(&format!("CREATE DATABASE {name}")).await?;
        url.set_path(&name);
        Ok(Self { url: url.into(), folder, name_on_server: Some(name), _relay: None })
    }

    /// On PostgreSQL, behind a relay that adds `round_trip`.
    pub async fn at_a_distance(round_trip: Duration) -> Result<Self> {
        let database = Self::create(Engine::Postgres).await?;
        let mut url = database.url.parse::<url::Url>()?;
        let relay = Relay::start(url.socket_addrs(|| Some(5432))?, round_trip)?;
        url.set_ip_host(relay.address.ip()).and(url.set_port(Some(relay.address.port()))).ok().context("no host")?;
        Ok(Self { url: url.into(), _relay: Some(relay), ..database })
    }

    /// The median time of the simplest query, in milliseconds.
    pub async fn round_trip(&self) -> Result<f64> {
        // A transaction keeps its connection, so the pool adds no test of it.
        let (connection, mut times) = (self.connect().await?, Vec::new());
        let transaction = connection.begin().await?;
        for _ in 0..21 {
            let asked = Instant::now();
            transaction.execute_unprepared("SELECT 1").await?;
            times.push(millis(asked.elapsed()));
        }
        Ok(median(times))
    }

    pub async fn connect(&self) -> Result<DatabaseConnection> {
        connect(&self.url).await
    }

    pub async fn number(&self, query: &str) -> Result<usize> {
        let connection = self.connect().await?;
        let row = connection.query_one_raw(Statement::from_string(connection.get_database_backend(), query)).await?;
        Ok(row.context("no row")?.try_get_by_index::<i64>(0)?.try_into()?)
    }

    /// The bytes that a table and its indexes take, dead rows included.
    pub async fn size_of(&self, table: &str) -> Result<usize> {
        let names = format!("SELECT name FROM sqlite_schema WHERE tbl_name = '{table}'");
        let query = match self.name_on_server {
            Some(_) => format!("SELECT pg_total_relation_size('{table}')"),
            None => format!("SELECT sum(pgsize) FROM dbstat WHERE name IN ({names})"),
        };
        self.number(&query).await
    }

    /// Has PostgreSQL do now the upkeep that it owes for a burst of writes, as it would have over their months.
    pub async fn catch_up(&self) -> Result<()> {
        if self.name_on_server.is_some() {
            let connection = self.connect().await?;
            connection.execute_unprepared("VACUUM ANALYZE").await?;
            connection.execute_unprepared("CHECKPOINT").await?;
        }
        Ok(())
    }

    pub async fn remove(self) -> Result<()> {
        if let Some(name) = self.name_on_server {
            connect(&server_url()?).await?.execute_unprepared(&format!("DROP DATABASE {name} WITH (FORCE)")).await?;
        }
        Ok(())
    }
}
