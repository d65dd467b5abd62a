//! `--channels`, `--max-priority` and `--from`.

use serde_json::json;

use super::{key, listed, metric, with};
use crate::harness::{App, email};

on_both_databases! {
    async fn what_is_outside_the_scope_is_refused_by_field_and_not_stored(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"from": "bank@example.com"}}})).await;
        let flags = "--channels email,sms --max-priority high --from Shop@example.com,@shop.example.com,MiBanco";
        let shop = key(&app, &format!("create shop --role send {flags}")).await;
        let own = |fields| with(with(email("ana@example.com"), json!({"from": "Shop <shop@example.com>"})), fields);
        let step = |fields| json!({"fallback": [with(json!({"channel": "sms", "to": "+525500000101", "text": "Hi", "from": "MiBanco"}), fields)]});
        let outside = [
            (json!({"channel": "whatsapp", "to": "+525500000101"}), "channel"),
            (json!({"priority": "critical"}), "priority"),
            (json!({"from": "ceo@example.com"}), "from"),
            (json!({"from": "ceo@example.com", "to": "nobody"}), "from"),
            (json!({"from": "\"ceo@example.com\" <shop@example.com>"}), "from"),
            (json!({"from": null}), "from"),
            (json!({"headers": {"From": "ceo@example.com"}}), "headers.From"),
            (json!({"headers": {"SENDER": "ceo@example.com"}}), "headers.SENDER"),
            (json!({"provider_options": {"main": {"sms": {"Sender-ID": "Other"}}}}), "provider_options.main.sms.Sender-ID"),
            (step(json!({"channel": "whatsapp"})), "fallback[0].channel"),
            (step(json!({"from": "Other"})), "fallback[0].from"),
            (step(json!({"from": null})), "fallback[0].from"),
        ];
        for (fields, field) in &outside {
            assert_eq!(shop.post("/v1/messages", own(fields.clone())).await.field_at_fault(403), *field, "{fields}");
        }
        assert_eq!(database.count("remito_messages").await, 0);
        assert_eq!(metric(&app, "submissions_refused_total{reason=\"out_of_scope\"}").await, outside.len() as u64);

        let inside = json!({"priority": "high", "headers": {"Sender": "a@shop.example.com"}});
        let messages = [own(inside), own(json!({"priority": "critical"})), own(step(json!({})))];
        let results = shop.post("/v1/messages/batch", json!({"messages": messages})).await.expect(200)["results"].take();
        assert_eq!([0, 1, 2].map(|place| &results[place]["status"]), [202, 403, 202], "{results}");
        assert_eq!(results[1]["field"], "priority");

        let shown = listed(&app).await;
        assert_eq!((&shown["channels"], &shown["max_priority"]), (&json!(["email", "sms"]), &json!("high")));
        let table = app.command(&["keys", "list"]).await.succeeded();
        assert!(table.contains("channels=email,sms max-priority=high from=shop@example.com,@shop.example.com,MiBanco"), "{table}");
    }

    async fn a_scope_that_cannot_be_read_allows_nothing(database: &Database) {
        let app = App::start(database).await;
        let shop = key(&app, "create shop --role send --channels sms").await;
        database.run("UPDATE remito_keys SET channels = 'pigeon'").await;
        shop.post("/v1/messages", email("ana@example.com")).await.expect(401);
    }
}
