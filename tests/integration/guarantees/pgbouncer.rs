//! Behind PgBouncer in transaction mode, where a session's state would land on someone else's connection.

use std::path::Path;

use futures_util::future::join_all;
use remito::sandbox::{Options, Sandbox};
use serde_json::json;

use super::servers::{Home, spare_port};
use super::{all_sent, config_file, emails, webhook_url};
use crate::harness::{Database, Process, email, skip};

/// Far fewer than the instances' own, so that every one is passed around.
const SERVER_CONNECTIONS: usize = 3;

/// The running PgBouncer, and the database's URL through it.
async fn start(program: &Path, home: &Home, database: &Database) -> (Process, url::Url) {
    let (mut url, port) = (url::Url::parse(&database.url).unwrap(), spare_port());
    let password = url.password().map(|password| format!("password={password}")).unwrap_or_default();
    let settings = format!(
        "[databases]\n* = host={} port={} user={} {password}\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
         pool_mode = transaction\ndefault_pool_size = {SERVER_CONNECTIONS}\nserver_round_robin = 1\n",
        url.host_str().unwrap(),
        url.port().unwrap_or(5432),
        url.username(),
    );
    std::fs::write(home.path().join("pgbouncer.ini"), settings).unwrap();
    let mut process = Process::spawn(tokio::process::Command::from(home.command(program)).arg("pgbouncer.ini"));
    process.word_after("process up").await;
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(port)).unwrap();
    (process, url)
}

#[tokio::test]
async fn two_instances_migrate_and_run_every_worker_through_it() {
    // Debian puts it in a folder that only root has on the PATH.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&path).chain(["/usr/sbin".into()]).map(|folder| folder.join("pgbouncer"));
    let Some(program) = places.find(|path| path.exists()) else { return skip("there is no PgBouncer") };
    let Some(database) = Database::postgres().await else { return };
    let home = Home::new();
    let (_pgbouncer, mut url) = start(&program, &home, &database).await;
    url.set_query(Some("statement-cache-capacity=0"));
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let settings = json!({"database_url": url, "reconcile": {"queued_after": "1s", "schedule": "* * * * * *"}});
    let file = config_file(&database, &sandbox, &settings);
    let instances = join_all([(); 2].map(|()| Process::serve(&file))).await;
    let (one, other) = (&instances[0].1, &instances[1].1);
    sandbox.send_webhooks_to(vec![webhook_url(one), webhook_url(other)]);

    database
        .run("INSERT INTO pending_notifications (channel, recipient, text_body) VALUES ('sms', '+525500000101', 'a')")
        .await;
    tokio::join!(one.submit_all(emails(40)), other.submit_all(emails(40)));
    one.submit(email("lost@example.com")).await;
    let rejected = other.submit(email("reject@example.com")).await;
    one.reaches(&rejected, "DEAD_LETTER/rejected").await;
    let replay = one.post("/v1/dead-letters/replay", json!({"reasons": ["rejected"]})).await;
    assert_eq!(replay.json["count"], 1, "{}", replay.text);

    all_sent(other, 82).await;
    assert_eq!(sandbox.ledger().len(), 82);
    for (process, _) in &instances {
        assert!(!process.output().contains("prepared statement"), "{}", process.output());
    }
    drop(instances);
    database.finish().await;
}
