//! A server under test, as a process of its own.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hyper::Method;
use hyper::body::Bytes;

use crate::database::Database;
use crate::figures::{median, millis};
use crate::http::{Address, Connection};
use crate::provider::{Provider, WEBHOOK_SECRET};
use crate::tls;

/// All that is changed from Remito's defaults, when nothing is to hold it back.
pub const UNLIMITED: &str = "rate = 1000000\nburst = 1000000\nconcurrency = 256";
pub const NO_RATE_LIMIT: &str = "rate = 1000000\nburst = 1000000";

pub struct Server {
    pub address: Address,
    pub token: String,
    process: Child,
    /// The baseline has none.
    config: Option<PathBuf>,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn free_address() -> Result<std::net::SocketAddr> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

/// `REMITO` names another binary to measure.
fn remito_command(config: &Path) -> Command {
    let mut command = Command::new(std::env::var("REMITO").unwrap_or(env!("CARGO_BIN_EXE_remito").to_owned()));
    command.arg("--config").arg(config);
    command
}

fn create_key(config: &Path, name: &str, role: &str, flags: &[&str]) -> Result<String> {
    let key = remito_command(config).args(["keys", "create", name, "--role", role]).args(flags).output()?;
    ensure!(key.status.success(), "{}", String::from_utf8_lossy(&key.stderr));
    Ok(String::from_utf8(key.stdout)?.trim().to_owned())
}

impl Server {
    /// `settings` go on from the provider's table. The key is a stored one, and the log goes to a file.
    pub async fn remito(database: &Database, provider: &Provider, settings: &str) -> Result<Self> {
        Self::remito_at(Address { socket: free_address()?, has_tls: false }, database, provider, settings).await
    }

    pub async fn remito_with_tls(database: &Database, provider: &Provider, settings: &str) -> Result<Self> {
        let settings = format!("{settings}\n{}", tls::settings(database.folder.path())?);
        Self::remito_at(Address { socket: free_address()?, has_tls: true }, database, provider, &settings).await
    }

    async fn remito_at(address: Address, database: &Database, provider: &Provider, settings: &str) -> Result<Self> {
        let listen = address.socket;
        let config = database.folder.path().join(format!("{}.toml", listen.port()));
        let (database_url, base_url) = (&database.url, &provider.url);
        let toml = format!(
            "listen = \"{listen}\"\ndatabase_url = {database_url:?}\nenvironment = \"production\"\n[providers.gateway]\n\
             kind = \"gateway\"\nbase_url = {base_url:?}\napi_key = \"key\"\nwebhook_secrets = [{WEBHOOK_SECRET:?}]\n{settings}"
        );
        std::fs::write(&config, toml)?;
        let key = create_key(&config, &format!("bench-{}", uuid::Uuid::new_v4().simple()), "admin", &[])?;
        let mut server = Self::start(remito_command(&config).arg("serve"), database, address, &key).await?;
        server.config = Some(config);
        Ok(server)
    }

    /// `script` is in benches/baseline, and `queue` is `pgboss` or `graphile`.
    pub async fn baseline(database: &Database, provider: &Provider, script: &str, queue: &str) -> Result<Self> {
        let (socket, mut node) = (free_address()?, Command::new("node"));
        node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/baseline").join(script));
        node.env("DATABASE_URL", &database.url)
            .env("PROVIDER_URL", &provider.url)
            .env("WEBHOOK_SECRET", WEBHOOK_SECRET);
        node.env("QUEUE", queue).env("PORT", socket.port().to_string());
        Self::start(&mut node, database, Address { socket, has_tls: false }, "").await
    }

    async fn start(command: &mut Command, database: &Database, address: Address, token: &str) -> Result<Self> {
        let log = database.folder.path().join(format!("{}.log", address.socket.port()));
        let process = command.stderr(File::create(&log)?).spawn().with_context(|| format!("{command:?}"))?;
        let mut server = Self { address, token: token.to_owned(), process, config: None };
        while server.count("SENT").await.is_err() {
            if server.process.try_wait()?.is_some() {
                bail!("the server ended: {}", std::fs::read_to_string(log)?);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(server)
    }

    pub async fn connect(&self) -> Result<Connection> {
        Connection::open(self.address, &self.token).await
    }

    /// With a new key, whose name is the source of what it submits.
    pub async fn connect_as(&self, source: &str) -> Result<Connection> {
        Connection::open(self.address, &self.create_key(source, &[])?).await
    }

    /// The token of a new `send` key. `flags` give its scope and quota.
    pub fn create_key(&self, source: &str, flags: &[&str]) -> Result<String> {
        create_key(self.config.as_ref().context("the baseline has no keys")?, source, "send", flags)
    }

    pub async fn pause(&self) -> Result<()> {
        self.connect().await?.post("/v1/providers/gateway/pause", String::new()).await.map(drop)
    }

    pub async fn resume(&self) -> Result<()> {
        self.connect().await?.post("/v1/providers/gateway/resume", String::new()).await.map(drop)
    }

    /// The median of five, in milliseconds, and the last answer.
    pub async fn time(&self, method: Method, path: &str) -> Result<(f64, Bytes)> {
        let (mut connection, mut times, mut answer) = (self.connect().await?, Vec::new(), Bytes::new());
        for _ in 0..5 {
            let asked = Instant::now();
            answer = connection.call(method.clone(), path, String::new()).await?;
            times.push(millis(asked.elapsed()));
        }
        Ok((median(times), answer))
    }

    pub async fn count(&self, state: &str) -> Result<usize> {
        Ok(self.connect().await?.get("/v1/stats").await?["states"][state].as_u64().context("no count")? as usize)
    }

    /// The most that it has had resident, in MB.
    pub fn peak_memory(&self) -> Result<f64> {
        self.megabytes("VmHWM:")
    }

    /// What it has resident now, in MB.
    pub fn memory(&self) -> Result<f64> {
        self.megabytes("VmRSS:")
    }

    fn megabytes(&self, field: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let size = status.lines().find_map(|line| line.strip_prefix(field)).context("the server has ended")?;
        Ok(size.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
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
