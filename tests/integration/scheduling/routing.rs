//! `[[routing]]` chooses providers by priority, source and country.

use serde_json::{Value, json};

use crate::fault_scopes::with_backup;
use crate::harness::{App, Client, minutes};

fn sms(to: &str, priority: &str) -> Value {
    json!({"channel": "sms", "to": to, "text": "Hi", "priority": priority})
}

async fn provider_of(app: &App, client: &Client, message: Value) -> Value {
    app.reaches(&client.submit(message).await, "SENT").await["provider"].clone()
}

on_both_databases! {
    async fn the_first_rule_that_matches_is_used_and_otherwise_the_route(database: &Database) {
        let routing = json!([
            {"channel": "sms", "priorities": ["critical"], "countries": ["CA"], "providers": ["main"]},
            {"channel": "sms", "countries": ["CA", "MX"], "providers": ["backup", "main"]},
            {"channel": "sms", "sources": ["shop"], "providers": ["backup"]},
        ]);
        let (app, _backup) = with_backup(database, json!({"routing": routing, "routes": {"sms": ["main"]}})).await;
        let (admin, shop) = (Client::clone(&app), app.key("shop", "send").await);
        for (client, to, priority, expected) in [
            (&admin, "+14165550143", "critical", "main"),
            (&admin, "+14165550143", "normal", "backup"),
            (&admin, "+5215500000101", "critical", "backup"),
            (&admin, "+12025550143", "normal", "main"),
            (&shop, "+12025550143", "normal", "backup"),
        ] {
            assert_eq!(provider_of(&app, client, sms(to, priority)).await, expected, "{to} {priority}");
        }

        // A rule's own list is all that its messages may fail over to.
        app.post("/v1/providers/backup/pause", json!({})).await.expect(200);
        assert_eq!(provider_of(&app, &app, sms("+525500000101", "low")).await, "main");
        let held = shop.submit(sms("+12025550143", "normal")).await;
        app.jump(minutes(1)).await;
        assert_eq!(app.standing(&held).await, "PENDING");
    }

    async fn a_new_rule_moves_the_messages_that_wait(database: &Database) {
        let (app, backup) = with_backup(database, json!({"routes": {"sms": ["main"]}})).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        let ids = app.submit_all([sms("+525500000101", "normal"), sms("+12025550143", "normal")]).await;
        backup.send_webhooks_to(Vec::new());
        let app = app.restart(json!({"routing": [{"channel": "sms", "countries": ["MX"], "providers": ["backup"]}]})).await;
        assert_eq!(app.reaches(&ids[0], "QUEUED").await["provider"], "backup");
        assert_eq!(app.standing(&ids[1]).await, "PENDING");

        let app = app.restart(json!({"routes": {"sms": null}})).await;
        assert!(app.command(&["doctor"]).await.stdout.contains("no provider, such as normal sms from admin"));
    }

    async fn a_message_that_no_rule_or_route_takes_is_refused(database: &Database) {
        let routing = json!([{"channel": "sms", "countries": ["MX"], "providers": ["backup"]}]);
        let (app, _backup) = with_backup(database, json!({"routing": routing})).await;
        assert_eq!(app.post("/v1/messages", sms("+12025550143", "normal")).await.field_at_fault(422), "channel");
        assert_eq!(provider_of(&app, &app, sms("+525500000101", "normal")).await, "backup");
    }
}
