//! A key that is missing, wrong, malformed or lost.

use remito::Channel;
use serde_json::json;

use super::{DAY, email_with, key_id, keys, run_with};
use crate::harness::{App, email, eventually, seconds};

#[test]
fn a_malformed_key_is_named_by_its_place_and_not_quoted() {
    let good = &keys(&[1])["encryption"]["keys"][0];
    for (list, named) in [("[]", "encryption.keys: "), (&format!("[{good}, 'c2VjcmV0']"), "encryption.keys[1]: ")] {
        let fault = remito::Config::from_toml(&format!("encryption.keys = {list}")).unwrap_err().to_string();
        assert!(fault.starts_with(named) && !fault.contains("c2VjcmV0"), "{fault}");
    }
}

on_both_databases! {
    async fn the_start_and_the_doctor_name_it_and_change_nothing(database: &Database) {
        let send = ["send", "--channel", "sms", "--to", "+12025550123", "--text", "Hola"];
        run_with(database, keys(&[1]), &["trace", "x"]).await;
        run_with(database, keys(&[2, 1]), &send).await.succeeded();
        for (settings, missing) in [(json!({}), 2), (keys(&[3]), 2), (keys(&[1]), 2)] {
            let refusal = run_with(database, settings.clone(), &["serve"]).await.failed();
            assert!(refusal.contains("encryption.keys") && refusal.contains(&key_id(missing)), "{refusal}");
            let found = run_with(database, settings, &["doctor"]).await;
            assert!(!found.success && found.stdout.contains(&key_id(missing)), "{found:?}");
        }
        assert_eq!(database.count("remito_encryption_keys").await, 2);
        // Nothing was ever encrypted with the other one.
        let app = App::with(database, keys(&[2])).await;
        eventually("it is sent", async || (app.count("SENT").await == 1).then_some(())).await;
    }

    async fn a_running_instance_leaves_what_it_cannot_read_to_one_that_can(database: &Database) {
        let mut settings = keys(&[1]);
        settings["retry"] = json!({"max_attempts": 1});
        let old = App::with(database, settings).await;
        let new = old.another(keys(&[2, 1])).await;
        let later = json!({"cc": ["bea@example.com"], "send_at": old.time_in(DAY)});
        let id = new.submit(email_with("ana@example.com", later)).await;
        new.sandbox.send_webhooks_to(vec![format!("{}/v1/webhooks/main", new.url)]);
        new.sandbox.reply(Channel::Sms, "+12025550123", "Gracias").await;
        new.sandbox.send_webhooks_to(vec![format!("{}/v1/webhooks/main", old.url)]);
        new.service.shutdown().await;

        old.clock.advance(DAY);
        let put_back = async || old.message(&id).await["error"].as_str().filter(|it| it.ends_with(&key_id(2))).map(drop);
        eventually("it has been put back", put_back).await;
        let own = old.submit(email("cora@example.com")).await;
        old.pass(seconds(5), seconds(1)).await;
        old.reaches(&own, "SENT").await;
        assert_eq!([old.standing(&id).await, old.timeline(&id).await], ["PENDING", "submitted"]);
        assert!(old.get("/v1/replies").await.expect(503)["detail"].to_string().contains(&key_id(2)));
        assert_eq!(database.count("remito_set_aside").await, 0);

        let new = old.another(keys(&[2, 1])).await;
        assert!(new.command(&["encrypt"]).await.stdout.contains(&format!("Keep the key {}", key_id(1))));
        old.clock.advance(seconds(1) / 2);
        let sent = new.reaches(&id, "SENT").await;
        assert_eq!(json!([sent["attempts"][0]["number"], sent["possible_duplicate"], sent["error"]]), json!([1, false, null]));
    }

    async fn a_lost_key_can_be_given_up_and_its_content_comes_back_with_it(database: &Database) {
        let send = ["send", "--channel", "sms", "--to", "+12025550123", "--text", "Hola", "--json"];
        let id = run_with(database, keys(&[1]), &send).await.json()["id"].as_str().unwrap().to_owned();
        let forget = ["encrypt", "--forget-key", &key_id(1)];
        assert!(run_with(database, keys(&[1]), &forget).await.failed().contains("not lost"));
        run_with(database, keys(&[2]), &forget).await.succeeded();
        let app = App::with(database, keys(&[2])).await;
        app.reaches(&id, "DEAD_LETTER/unreadable").await;

        let app = app.restart(keys(&[2, 1])).await;
        app.post("/v1/dead-letters/replay", json!({"reasons": ["unreadable"]})).await.expect(202);
        assert_eq!(app.reaches(&id, "SENT").await["text"], "Hola");
    }
}
