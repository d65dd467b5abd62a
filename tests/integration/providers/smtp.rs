//! A mail server that takes its time.

use super::counterparts::mail_server::MailServer;
use super::rig::app_with;
use crate::harness::{email, eventually, seconds};

on_both_databases! {
    async fn a_scan_that_outlasts_the_lease_makes_no_second_copy(database: &Database) {
        let Some(mut server) = MailServer::start(&[]).await else { return };
        let settings = format!("kind = 'smtp'\nurl = 'smtp://127.0.0.1:{}'\nfrom = 'notify@example.org'", server.port);
        let app = app_with(database, &settings).await;
        let id = app.submit(email("slow@example.com")).await;
        server.next_report().await;
        // Four minutes, under a lease of one.
        for _ in 0..6 {
            app.clock.advance(seconds(40));
            let extended = format!("remito_open WHERE due_at >= {}", app.time_in(seconds(60)).millis());
            eventually("the lease is extended", async || (database.count(&extended).await == 1).then_some(())).await;
            app.reconcile().await;
        }
        server.finish_scanning().await;
        let message = app.reaches(&id, "SENT/handed_over").await;
        assert_eq!((&*app.outcomes(&id).await, message["possible_duplicate"].as_bool()), ("accepted", Some(false)));
    }
}
