//! The instances, behind a list that stands in for a load balancer.

use std::cell::RefCell;
use std::path::PathBuf;

use remito::sandbox::Sandbox;
use tokio::process::Command;

use crate::guarantees::webhook_url;
use crate::harness::{ADMIN_TOKEN, Client, Process, Ran, eventually, remito};

pub struct Fleet<'a> {
    config_file: PathBuf,
    sandbox: &'a Sandbox,
    running: RefCell<Vec<(Process, Client)>>,
}

impl<'a> Fleet<'a> {
    pub async fn start(config_file: PathBuf, sandbox: &'a Sandbox, instances: usize) -> Self {
        let fleet = Self { config_file, sandbox, running: RefCell::default() };
        futures_util::future::join_all((0..instances).map(|_| fleet.add())).await;
        fleet
    }

    async fn add(&self) {
        // With this signal ignored, a write past the file-size limit fails, as on a full disk.
        let (plain, mut command) = (remito().into_std(), Command::new("sh"));
        command.args(["-c", "trap '' XFSZ; exec \"$@\"", "sh"]).arg(plain.get_program());
        for (name, _) in plain.get_envs() {
            command.env_remove(name);
        }
        let mut process = Process::spawn(command.args(["serve", "--config"]).arg(&self.config_file));
        let address = process.word_after("listening address=").await;
        self.running.borrow_mut().push((process, Client::new(&format!("http://{address}"), ADMIN_TOKEN)));
        self.direct_webhooks();
    }

    fn direct_webhooks(&self) {
        self.sandbox.send_webhooks_to(self.running.borrow().iter().map(|(_, client)| webhook_url(client)).collect());
    }

    fn pick(&self) -> Option<Client> {
        fastrand::choice(self.running.borrow().iter()).map(|(_, client)| client.clone())
    }

    pub fn any(&self) -> Client {
        self.pick().expect("no instance is running")
    }

    pub async fn any_once_up(&self) -> Client {
        eventually("an instance is up", async || self.pick()).await
    }

    pub async fn kill_and_restart_one(&self) {
        let place = fastrand::usize(..self.running.borrow().len());
        let (mut victim, _) = self.running.borrow_mut().remove(place);
        self.direct_webhooks();
        assert!(victim.child.try_wait().unwrap().is_none(), "an instance died by itself:\n{}", victim.output());
        victim.child.kill().await.unwrap();
        self.add().await;
    }

    /// The size, in bytes, past which the instances can write to no file.
    pub async fn limit_files_to(&self, size: &str) {
        let ids: Vec<_> = self.running.borrow().iter().map(|(process, _)| process.child.id().unwrap()).collect();
        for id in ids {
            Ran::of(Command::new("prlimit").args([format!("--pid={id}"), format!("--fsize={size}:")]))
                .await
                .succeeded();
        }
    }

    /// The end of each instance's log.
    pub fn last_words(&self) -> String {
        let ending = |log: String| log.lines().rev().take(10).map(|line| format!("{line}\n")).collect::<String>();
        self.running.borrow().iter().map(|(process, _)| ending(process.output())).collect()
    }
}
