//! Three instances under traffic, while PostgreSQL's primary is killed and switched over.
//!
//! `make failover` runs it and sets the sizes.

mod cluster;
mod node;
mod programs;

use remito::sandbox::Sandbox;
use remito::{Clock, Timestamp};

use self::cluster::Cluster;
use super::load::{Fleet, Keys, Traffic, audit, provider, settings};
use super::{config_file, variable};
use crate::harness::{Database, eventually, minutes, seconds};

struct Service<'a> {
    fleet: &'a Fleet<'a>,
    traffic: &'a Traffic<'a>,
    sandbox: &'a Sandbox,
}

impl Service<'_> {
    fn sends(&self) -> Vec<Timestamp> {
        self.sandbox.calls().iter().map(|call| call.at).collect()
    }

    /// Waits until every instance is ready, and messages come in and go out.
    async fn working(&self) {
        for client in self.fleet.all() {
            eventually("each instance is ready", async || (client.get("/readyz").await.status == 200).then_some(()))
                .await;
        }
        let (answers, sends) = (self.traffic.api_answers().len(), self.sends().len());
        eventually("submissions are acknowledged", async || {
            (self.traffic.api_answers().len() > answers + 50).then_some(())
        })
        .await;
        eventually("messages are sent", async || (self.sends().len() > sends + 50).then_some(())).await;
    }

    fn report(&self, event: &str, at: Timestamp) {
        println!("  {event}:");
        for (what, times) in [("submissions", self.traffic.api_answers()), ("sending", self.sends())] {
            let (stopped, resumed) = longest_pause(at, &times);
            println!("    {what} resumed after {resumed:.1} s, with a pause of {:.1} s", resumed - stopped);
        }
    }
}

/// Its start and its end, in seconds after `event`. Work goes on for a moment after a switchover is asked for,
/// so the first time after the event would not do.
fn longest_pause(event: Timestamp, times: &[Timestamp]) -> (f64, f64) {
    let mut after: Vec<_> = times.iter().map(|time| (time.millis() - event.millis()).max(0)).collect();
    after.sort_unstable();
    let pause = after.windows(2).max_by_key(|pair| pair[1] - pair[0]).unwrap();
    (pause[0] as f64 / 1000.0, pause[1] as f64 / 1000.0)
}

async fn kill_the_primary(cluster: &mut Cluster, service: &Service<'_>, database: &Database) {
    let roles = cluster.whole().await;
    service.working().await;
    cluster.stall_replication(database).await;
    let at = Clock::system().now();
    cluster.kill(roles.primary).await;
    cluster.promoted(roles.synchronous).await;
    // Before the dead node returns, since the service must not need it.
    service.working().await;
    service.report("primary killed", at);
    cluster.restart(roles.primary);
}

async fn switch_over(cluster: &Cluster, service: &Service<'_>) {
    let roles = cluster.whole().await;
    service.working().await;
    let at = Clock::system().now();
    cluster.switch_over(roles).await;
    cluster.promoted(roles.synchronous).await;
    // Until HAProxy's next checks, an answer may still come from a connection to the former primary.
    tokio::time::sleep(seconds(2)).await;
    service.working().await;
    service.report("switchover", at);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a long run that needs Patroni, etcd and HAProxy: make failover"]
async fn three_instances_lose_nothing_and_resume_when_the_primary_changes() {
    let (rounds, rate) = (variable("FAILOVER_ROUNDS").unwrap_or(1), variable("FAILOVER_RATE").unwrap_or(50));
    let (mut cluster, database) = Cluster::with_database().await;
    let sandbox = provider(Keys::Ignored).await;
    let fleet = Fleet::start(config_file(&database, &sandbox, &settings(Keys::Ignored)), &sandbox, 3).await;
    let traffic = Traffic::new(&fleet, &database);
    let service = Service { fleet: &fleet, traffic: &traffic, sandbox: &sandbox };

    println!("\nThree instances on PostgreSQL under Patroni, {rate} messages a second");
    let (ended, end) = tokio::sync::oneshot::channel();
    let events = async {
        for _ in 0..rounds {
            kill_the_primary(&mut cluster, &service, &database).await;
            switch_over(&cluster, &service).await;
        }
        ended.send(()).unwrap();
    };
    let whole_run = async {
        let (messages, ()) = tokio::join!(traffic.flow_until(rate, end), events);
        audit::wait_until_closed(&fleet.any(), &database).await;
        messages
    };
    let limit = minutes(variable("FAILOVER_MINUTES").unwrap_or(10) as u64);
    let Ok(messages) = tokio::time::timeout(limit, Box::pin(whole_run)).await else {
        panic!("not all closed within {limit:?}:\n{}", fleet.last_words());
    };

    let found = audit::compare(&fleet.any(), &traffic.acknowledged(), &sandbox.ledger()).await;
    println!("  {found:?}");
    assert_eq!((found.accepted, found.lost, found.not_sent, found.unasked_for), (messages, 0, 0, 0));
    assert_eq!((found.duplicated_unmarked, found.over_the_cap), (0, 0));
    database.finish().await;
}
