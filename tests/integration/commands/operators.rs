//! The commands that act on a running service: trace, keys, providers, suppressions, erase and reconcile.

use serde_json::json;

use super::{Cli, assert_says, line_with};
use crate::harness::{App, email, hours};

on_both_databases! {
    async fn trace_shows_a_timeline_by_any_id_or_the_recipient(database: &Database) {
        let app = App::start(database).await;
        let mut message = email("Ana <ana@example.com>");
        message["external_id"] = "-812".into();
        let id = app.submit(message).await;
        let sent = app.reaches(&id, "SENT").await;
        app.settle().await;
        let correlation_id = sent["correlation_id"].as_str().unwrap();
        for query in [correlation_id, &id.to_uppercase(), "-812", " ANA@example.com "] {
            let timeline = app.command(&["trace", query]).await.succeeded();
            assert_says(&timeline, &[&id, correlation_id, "PENDING", "SENT", "webhook:main"]);
        }
        assert_eq!(app.command(&["trace", &id, "--json"]).await.json()["messages"], json!(app.trace(&id).await));
        assert_eq!(app.command(&["trace", "nobody@example.com"]).await.succeeded(), "No message matches.\n");
    }

    async fn trace_shows_causes_cancels_that_missed_and_what_is_unreadable(database: &Database) {
        let app = App::start(database).await;
        let (id, _) = app.queued("full").await;
        let bounce = json!({"reference": id, "detail": "552 5.2.2 mailbox full"});
        app.webhook(json!({"type": "message.bounced", "data": bounce})).await.expect(200);
        let timeline = app.command(&["trace", &id]).await.succeeded();
        assert_says(line_with(&timeline, "Cause"), &["mailbox_full"]);
        assert_says(line_with(&timeline, "webhook:main"), &["cause mailbox_full", "552 5.2.2 mailbox full"]);
        assert!(!timeline.contains("Unreadable"), "{timeline}");

        app.post("/v1/messages/cancel", json!({"external_id": "812"})).await.expect(200);
        let missed = app.command(&["trace", "812"]).await.succeeded();
        assert_says(&missed, &["No message matches.", "a cancel from admin matched nothing"]);

        let mut later = email("ana@example.com");
        later["send_at"] = json!(app.time_in(hours(1)));
        let id = app.submit(later).await;
        database.run("UPDATE remito_open SET progress = '{' WHERE state = 'PENDING'").await;
        app.jump(hours(2)).await;
        app.reaches(&id, "DEAD_LETTER/unreadable").await;
        assert_says(&app.command(&["trace", &id]).await.succeeded(), &["Unreadable", "set aside"]);
        assert_says(&app.command(&["dead-letters", "list", "--reason=unreadable"]).await.succeeded(), &[&id]);
    }

    async fn a_key_works_from_its_creation_until_it_is_revoked(database: &Database) {
        let app = App::start(database).await;
        let printed = app.command(&["keys", "create", "shop", "--role", "send"]).await.succeeded();
        let shop = app.with_token(printed.strip_suffix('\n').unwrap());
        assert_eq!(shop.post("/v1/messages", email("ana@example.com")).await.expect(202)["source"], "shop");
        assert_says(&app.command(&["keys", "create", "shop", "--role", "admin"]).await.failed(), &["exists"]);
        let listed = app.command(&["keys", "list"]).await.succeeded();
        assert!(line_with(&listed, "shop").contains("send") && !listed.contains(&shop.token), "{listed}");

        app.command(&["keys", "revoke", "shop"]).await.succeeded();
        shop.post("/v1/messages", email("ana@example.com")).await.expect(401);
        assert!(app.command(&["keys", "list", "--json"]).await.json()["keys"][0]["revoked_at"].is_string());
        assert_says(&app.command(&["keys", "revoke", "shop"]).await.failed(), &["no such key"]);
    }

    async fn a_paused_provider_gets_no_call_until_it_is_resumed(database: &Database) {
        let app = App::start(database).await;
        app.command(&["providers", "pause", "main", "--reason", "moving accounts"]).await.succeeded();
        let id = app.submit(email("ana@example.com")).await;
        app.settle().await;
        assert_eq!(app.outcomes(&id).await, "");
        let table = app.command(&["providers", "list"]).await.succeeded();
        assert_says(line_with(&table, "main"), &["gateway", "email,whatsapp,sms", "paused by cli", "moving accounts"]);
        assert_eq!(app.command(&["providers", "list", "--json"]).await.json()["providers"][0], app.provider("main").await);

        assert_eq!(app.command(&["providers", "resume", "main", "--json"]).await.json()["state"], "healthy");
        app.reaches(&id, "SENT").await;
        assert_says(&app.command(&["providers", "pause", "mian"]).await.failed(), &["no such provider", "main"]);
    }

    async fn a_suppression_stops_messages_until_it_is_removed(database: &Database) {
        let app = App::start(database).await;
        let add = ["suppressions", "add", "Ana <ANA@example.com>", "--note", "asked by phone"];
        assert_says(&app.command(&add).await.succeeded(), &["now suppressed on every channel"]);
        assert_says(&app.command(&add).await.succeeded(), &["already suppressed"]);
        let added = app.command(&["suppressions", "add", "+52 55 0000 0101", "--channel=sms", "--json"]).await.json();
        assert_eq!(json!([added["recipient"], added["channel"]]), json!(["+525500000101", "sms"]));
        assert_eq!(app.standing(&app.submit(email("ana@example.com")).await).await, "SUPPRESSED/list");
        let found = app.command(&["suppressions", "list", "example"]).await.succeeded();
        assert_says(found.lines().last().unwrap(), &["ANA@example.com", "manual", "cli", "asked by phone"]);
        assert_eq!(found.lines().count(), 2);
        assert_says(&app.command(&["suppressions", "list", "--limit=1"]).await.stderr, &["--cursor"]);

        app.command(&["suppressions", "remove", "ana@example.com"]).await.succeeded();
        app.reaches(&app.submit(email("ana@example.com")).await, "SENT").await;
        assert_says(&app.command(&["suppressions", "remove", "ana@example.com"]).await.failed(), &["no such"]);
        assert_says(&app.command(&["suppressions", "add", "ana"]).await.failed(), &["recipient: expected"]);
    }

    async fn erase_asks_nothing_and_leaves_no_way_to_find_the_recipient(database: &Database) {
        let cli = Cli::on(database);
        cli.run(&["send", "--channel=email", "--to=Ana <ana@example.com>", "--text=Hi"]).await.succeeded();
        cli.run(&["send", "--channel=email", "--to=luis@example.com", "--cc=ana@example.com", "--text=Hi"]).await.succeeded();
        cli.run(&["suppressions", "add", "ana@example.com"]).await.succeeded();
        let erased = cli.run(&["erase", "ANA@example.com", "--json"]).await.json();
        assert_eq!(erased, json!({"messages": 1, "cancelled": 1, "being_sent": 0, "copies": 1, "suppressed": true}));
        assert_eq!(cli.run(&["trace", "ana@example.com"]).await.succeeded(), "No message matches.\n");
        assert_says(&cli.run(&["suppressions", "list"]).await.succeeded(), &["(erased)"]);
        assert_says(&cli.run(&["erase", "ana@example.com"]).await.succeeded(), &["Erased 0 messages", "stay suppressed"]);
    }

    async fn reconcile_closes_what_expired_while_no_service_ran(database: &Database) {
        let cli = Cli::on(database);
        let send = ["send", "--channel=sms", "--to=+525500000101", "--text=123456", "--expires-at=2090-01-01T00:00Z"];
        cli.run(&send).await.succeeded();
        database.run("UPDATE remito_open SET expires_at = 1000").await;
        assert_eq!(cli.run(&["reconcile", "--json"]).await.json()["expired"], 1);
        assert_says(&cli.run(&["trace", "+525500000101"]).await.succeeded(), &["DEAD_LETTER/expired"]);
        assert_says(line_with(&cli.run(&["reconcile"]).await.succeeded(), "expired"), &["0"]);
    }
}
