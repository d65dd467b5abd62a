//! A server under test, as a process of its own.

use std::fs::File;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::database::Database;
use crate::http::Connection;
use crate::provider::{Provider, WEBHOOK_SECRET};

/// All that is changed from Remito's defaults, when nothing is to hold it back.
pub const UNLIMITED: &str = "rate = 1000000\nburst = 1000000\nconcurrency = 256";

pub struct Server {
    pub address: String,
    token: String,
    process: Child,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn free_address() -> Result<std::net::SocketAddr> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

impl Server {
    /// `settings` go on from the provider's table. The key is a stored one, and the log goes to a file.
    pub async fn remito(database: &Database, provider: &Provider, settings: &str) -> Result<Self> {
        let address = free_address()?;
        let config = database.folder.path().join(format!("{}.toml", address.port()));
        let (database_url, base_url) = (&database.url, &provider.url);
        let toml = format!(
            "listen = \"{address}\"\ndatabase_url = {database_url:?}\nenvironment = \"production\"\n[providers.gateway]\n\
             kind = \"gateway\"\nbase_url = {base_url:?}\napi_key = \"key\"\nwebhook_secrets = [{WEBHOOK_SECRET:?}]\n{settings}"
        );
        std::fs::write(&config, toml)?;
        let remito = || {
            let mut command = Command::new(std::env::var("REMITO").unwrap_or(env!("CARGO_BIN_EXE_remito").to_owned()));
            command.arg("--config").arg(&config);
            command
        };
        let name = format!("bench-{}", uuid::Uuid::new_v4().simple());
        let key = remito().args(["keys", "create", &name, "--role", "admin"]).output()?;
        ensure!(key.status.success(), "{}", String::from_utf8_lossy(&key.stderr));
        Self::start(remito().arg("serve"), database, address.to_string(), String::from_utf8(key.stdout)?.trim()).await
    }

    /// `queue` is `pgboss` or `graphile`.
    pub async fn baseline(database: &Database, provider: &Provider, queue: &str) -> Result<Self> {
        let (address, mut node) = (free_address()?, Command::new("node"));
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/baseline/server.mjs"));
        node.env("DATABASE_URL", &database.url)
            .env("PROVIDER_URL", &provider.url)
            .env("WEBHOOK_SECRET", WEBHOOK_SECRET);
        node.env("QUEUE", queue).env("PORT", address.port().to_string());
        Self::start(&mut node, database, address.to_string(), "").await
    }

    async fn start(command: &mut Command, database: &Database, address: String, token: &str) -> Result<Self> {
        let log = database.folder.path().join(format!("{address}.log"));
        let process = command.stderr(File::create(&log)?).spawn().with_context(|| format!("{command:?}"))?;
        let mut server = Self { address, token: token.to_owned(), process };
        while server.count("SENT").await.is_err() {
            if server.process.try_wait()?.is_some() {
                bail!("the server ended: {}", std::fs::read_to_string(log)?);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(server)
    }

    pub async fn connect(&self) -> Result<Connection> {
        Connection::open(&self.address, &self.token).await
    }

    pub async fn count(&self, state: &str) -> Result<usize> {
        Ok(self.connect().await?.get("/v1/stats").await?["states"][state].as_u64().context("no count")? as usize)
    }

    /// The most that it has had resident, in MB.
    pub fn peak_memory(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    /// What its present threads have used.
    pub fn processor_time(&self) -> Result<Duration> {
        let mut nanos = 0;
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.process.id()))? {
            let times = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            nanos += times.split(' ').next().context("no time")?.parse::<u64>()?;
        }
        Ok(Duration::from_nanos(nanos))
    }
}
