//! The instances, behind a list that stands in for a load balancer.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use remito::sandbox::Sandbox;

use crate::guarantees::webhook_url;
use crate::harness::{Client, Process, eventually};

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
        let instance = Process::serve(&self.config_file).await;
        self.enlist(instance);
    }

    fn enlist(&self, instance: (Process, Client)) {
        self.running.borrow_mut().push(instance);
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

    pub fn all(&self) -> Vec<Client> {
        self.running.borrow().iter().map(|(_, client)| client.clone()).collect()
    }

    pub async fn any_once_up(&self) -> Client {
        eventually("an instance is up", async || self.pick()).await
    }

    /// Takes an instance off the list, as a failed health check would.
    fn take_one(&self) -> (Process, Client) {
        let place = fastrand::usize(..self.running.borrow().len());
        let (mut victim, client) = self.running.borrow_mut().remove(place);
        self.direct_webhooks();
        assert!(victim.child.try_wait().unwrap().is_none(), "an instance died by itself:\n{}", victim.output());
        (victim, client)
    }

    pub async fn kill_and_restart_one(&self) {
        self.take_one().0.child.kill().await.unwrap();
        self.add().await;
    }

    /// It wakes with whatever it held: connections, locks, leases and requests.
    pub async fn freeze_one_for(&self, time: Duration) {
        let (victim, client) = self.take_one();
        victim.signal("STOP").await;
        tokio::time::sleep(time).await;
        victim.signal("CONT").await;
        self.enlist((victim, client));
    }

    /// The size, in bytes, past which the instances can write to no file.
    pub fn limit_files_to(&self, size: &str) {
        self.running.borrow().iter().for_each(|(process, _)| process.limit_files_to(size));
    }

    /// The end of each instance's log.
    pub fn last_words(&self) -> String {
        let ending = |log: String| log.lines().rev().take(10).map(|line| format!("{line}\n")).collect::<String>();
        self.running.borrow().iter().map(|(process, _)| ending(process.output())).collect()
    }
}
