//! Three PostgreSQL nodes under Patroni, with etcd, behind HAProxy.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::process::Child;

use super::node::{Node, PASSWORD, signal};
use super::programs::{Programs, fill_in, last_words, launch};
use crate::guarantees::servers::{Home, spare_port};
use crate::harness::{Answer, Database, eventually, seconds};

pub struct Cluster {
    programs: Programs,
    http: reqwest::Client,
    nodes: Vec<Node>,
    /// etcd and HAProxy.
    others: Vec<(Child, Home)>,
}

/// Places in the list of nodes.
#[derive(Clone, Copy)]
pub struct Roles {
    pub primary: usize,
    pub synchronous: usize,
}

fn start_etcd(programs: &Programs, address: &str) -> (Child, Home) {
    let (home, clients, peers) =
        (Home::new(), format!("http://{address}"), format!("http://127.0.0.1:{}", spare_port()));
    let arguments = [
        ["--data-dir", "data"],
        ["--listen-client-urls", &clients],
        ["--advertise-client-urls", &clients],
        ["--listen-peer-urls", &peers],
        ["--initial-advertise-peer-urls", &peers],
        ["--initial-cluster", &format!("default={peers}")],
    ];
    (launch(&home, &programs.etcd, arguments.as_flattened()), home)
}

fn start_haproxy(programs: &Programs, address: &str, nodes: &[Node]) -> (Child, Home) {
    let (home, mut values) = (Home::new(), vec![("LISTEN".to_owned(), address.to_owned())]);
    for (number, node) in (1..).zip(nodes) {
        values.push((format!("HOST_{number}"), "127.0.0.1".into()));
        values.push((format!("POSTGRES_PORT_{number}"), node.postgres_port.to_string()));
        values.push((format!("REST_PORT_{number}"), node.rest_port.to_string()));
    }
    fill_in(&home, "haproxy.cfg", &values);
    (launch(&home, &programs.haproxy, &["-db", "-f", "haproxy.cfg"]), home)
}

impl Cluster {
    /// The cluster, and a database on it whose URL is HAProxy's.
    pub async fn with_database() -> (Self, Database) {
        let programs = Programs::find();
        let [etcd, haproxy] = [(); 2].map(|()| format!("127.0.0.1:{}", spare_port()));
        let mut nodes: Vec<_> = (1..=3).map(|number| Node::new(&programs, format!("node{number}"), &etcd)).collect();
        let others = vec![start_etcd(&programs, &etcd), start_haproxy(&programs, &haproxy, &nodes)];
        nodes.iter_mut().for_each(|node| node.start(&programs));
        let http = reqwest::Client::builder().no_proxy().timeout(seconds(60)).build().unwrap();
        let cluster = Self { programs, http, nodes, others };
        cluster.whole().await;
        let server = format!("postgres://postgres:{PASSWORD}@{haproxy}/postgres");
        (cluster, Database::on_server(server).await)
    }

    async fn passes(&self, node: usize, check: &str) -> bool {
        self.http.get(self.nodes[node].url(check)).send().await.is_ok_and(|answer| answer.status().is_success())
    }

    async fn first_that_passes(&self, check: &str) -> Option<usize> {
        for node in 0..self.nodes.len() {
            if self.passes(node, check).await {
                return Some(node);
            }
        }
        None
    }

    /// Waits until there is a primary, and two standbys that stream from it, one of them synchronous.
    pub async fn whole(&self) -> Roles {
        let whole = async || {
            // Each check costs Patroni a query.
            tokio::time::sleep(Duration::from_millis(500)).await;
            let primary = self.first_that_passes("/primary").await?;
            let status: Value =
                self.http.get(self.nodes[primary].url("/patroni")).send().await.ok()?.json().await.ok()?;
            let streaming = status["replication"].as_array()?.iter().filter(|standby| standby["state"] == "streaming");
            (streaming.count() == 2).then_some(())?;
            Some(Roles { primary, synchronous: self.first_that_passes("/synchronous").await? })
        };
        eventually("the cluster has a primary and two standbys", whole).await
    }

    pub async fn promoted(&self, node: usize) {
        let promoted = async || {
            tokio::time::sleep(Duration::from_millis(200)).await;
            self.passes(node, "/primary").await.then_some(())
        };
        eventually("the synchronous standby is promoted", promoted).await;
    }

    /// Holds back the primary's log from the standbys. On loopback they are never behind otherwise,
    /// and a commit that did not wait for them would go unnoticed.
    pub async fn stall_replication(&self, database: &Database) {
        let senders = database.column::<String>("SELECT pid::text FROM pg_stat_replication").await;
        assert_eq!(senders.len(), 2);
        signal("STOP", &senders.join(" ")).await;
        tokio::time::sleep(Duration::from_millis(500)).await;
    }

    pub async fn kill(&mut self, node: usize) {
        self.nodes[node].kill().await;
    }

    pub fn restart(&mut self, node: usize) {
        self.nodes[node].start(&self.programs);
    }

    /// What `patronictl switchover` asks for.
    pub async fn switch_over(&self, roles: Roles) {
        let (from, to) = (&self.nodes[roles.primary], &self.nodes[roles.synchronous]);
        let request = self.http.post(from.url("/switchover")).basic_auth("patroni", Some(PASSWORD));
        Answer::to(request.json(&json!({"leader": from.name, "candidate": to.name}))).await.expect(200);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let homes = self.nodes.iter().map(|node| &node.home).chain(self.others.iter().map(|(_, home)| home));
            homes.for_each(|home| eprintln!("\n{}", last_words(home)));
        }
    }
}
