//! Servers of a test's own, which it may crash.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{Database, Ran, skip};

const NOBODY: u32 = 65534;

/// A folder, and a user to run servers in it as: they refuse to run as root.
pub struct Home {
    folder: TempDir,
    user: Option<u32>,
}

impl Home {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let user = (folder.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
        chown(&folder, user, user).unwrap();
        Self { folder, user }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command.current_dir(self.path());
        command
    }
}

/// It is below the ports that the system hands out, so it stays free while its server is down.
pub fn spare_port() -> u16 {
    std::iter::repeat_with(|| fastrand::u16(10_000..20_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// The folder of PostgreSQL's server programs, if they are installed.
pub fn postgres_binaries() -> Option<PathBuf> {
    let found = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/postgres-bin")).output().unwrap();
    found.status.success().then(|| String::from_utf8(found.stdout).unwrap().trim().into())
}

/// A PostgreSQL server with its usual, full durability. Dropping it stops it.
pub struct Postgres {
    binaries: PathBuf,
    home: Home,
    port: u16,
}

impl Postgres {
    /// The server and a database on it. `None`, and a notice, if it is not installed.
    pub async fn with_database() -> Option<(Self, Database)> {
        let Some(binaries) = postgres_binaries() else {
            skip("PostgreSQL's server is not installed");
            return None;
        };
        let server = Self { binaries, home: Home::new(), port: spare_port() };
        server.run("initdb", &["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]).await;
        server.start().await;
        let database = Database::on_server(format!("postgres://postgres@127.0.0.1:{}/postgres", server.port)).await;
        Some((server, database))
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = self.home.command(&self.binaries.join(program));
        command.args(["-D", "data"]).args(arguments);
        command
    }

    async fn run(&self, program: &str, arguments: &[&str]) {
        Ran::of(&mut self.command(program, arguments).into()).await.succeeded();
    }

    pub async fn start(&self) {
        let settings = format!("-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories=", self.port);
        self.run("pg_ctl", &["start", "--wait", "--timeout=300", "-l", "log", "-o", &settings]).await;
    }

    /// Every server process quits on the spot, and the next start must recover from the log.
    pub async fn crash(&self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]).await;
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl", &["stop", "--mode=immediate"]).output();
    }
}
