//! One Patroni, and the PostgreSQL that it runs.

use std::path::PathBuf;

use tokio::process::{Child, Command};

use super::programs::{Programs, fill_in, launch};
use crate::guarantees::servers::{Home, spare_port};
use crate::harness::Ran;

pub const PASSWORD: &str = "failover-test";

pub struct Node {
    pub name: String,
    pub postgres_port: u16,
    pub rest_port: u16,
    patroni: Option<Child>,
    pg_ctl: PathBuf,
    pub home: Home,
}

/// A process may have ended by itself meanwhile, so the result is not checked.
pub async fn signal(name: &str, processes: &str) {
    Ran::of(Command::new("sh").args(["-c", &format!("kill -{name} {processes}")])).await;
}

impl Node {
    pub fn new(programs: &Programs, name: String, etcd: &str) -> Self {
        let (home, postgres_port, rest_port) = (Home::new(), spare_port(), spare_port());
        let values = [
            ("NAME", name.clone()),
            ("HOST", "127.0.0.1".into()),
            ("NETWORK", "127.0.0.1/32".into()),
            ("POSTGRES_PORT", postgres_port.to_string()),
            ("REST_PORT", rest_port.to_string()),
            ("ETCD_HOSTS", etcd.into()),
            ("BIN_DIR", programs.postgres.display().to_string()),
            ("FOLDER", home.path().display().to_string()),
            ("SUPERUSER_PASSWORD", PASSWORD.into()),
            ("REPLICATION_PASSWORD", PASSWORD.into()),
            ("REST_PASSWORD", PASSWORD.into()),
            ("WATCHDOG", "off".into()),
        ];
        fill_in(&home, "patroni.yml", &values);
        Self { name, postgres_port, rest_port, patroni: None, pg_ctl: programs.postgres.join("pg_ctl"), home }
    }

    pub fn start(&mut self, programs: &Programs) {
        self.patroni = Some(launch(&self.home, &programs.patroni, &["patroni.yml"]));
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.rest_port)
    }

    /// SIGKILL for Patroni and for every process of its PostgreSQL.
    pub async fn kill(&mut self) {
        let pid_file = std::fs::read_to_string(self.home.path().join("data/postmaster.pid")).unwrap();
        let server = pid_file.lines().next().unwrap();
        self.patroni.take().unwrap().kill().await.unwrap();
        // Stopped first, so that it starts no child after they are listed.
        signal("STOP", server).await;
        let children = Ran::of(Command::new("pgrep").args(["-d", " ", "-P", server])).await.stdout;
        signal("KILL", &format!("{server} {children}")).await;
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // Patroni goes first, or it would start PostgreSQL again.
        drop(self.patroni.take());
        let _ = self.home.command(&self.pg_ctl).args(["stop", "-D", "data", "--mode=immediate", "-t", "15"]).output();
    }
}
