//! Nobody is suppressed without evidence, and every spelling of a recipient is one person.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::counterparts::account::Account::Sendgrid;
use super::rig::{Rig, suppressed};
use crate::harness::{App, Database, email};
use crate::releases::install_first_release;

/// The key that the first release gave a normalised recipient, as SQL and as its JSON had it.
fn old_key(database: &Database, recipient: &str) -> (String, String) {
    let key = uuid::Uuid::from_slice(&Sha256::digest(format!("{recipient}\0"))[..16]).unwrap();
    (if database.is_postgres() { format!("'{key}'") } else { format!("x'{}'", key.simple()) }, key.to_string())
}

fn doubts(page: &Value) -> Vec<String> {
    let entries = page["suppressions"].as_array().unwrap().iter();
    let mut doubts: Vec<_> =
        entries.map(|it| format!("{} {}", it["recipient"], it["doubt"]).replace('"', "")).collect();
    doubts.sort();
    doubts
}

on_both_databases! {
    async fn a_complaint_suppresses_only_who_is_known_to_have_complained(database: &Database) {
        let rig = Rig::start(database, Sendgrid).await;
        let mut copied = email("ada@example.com");
        copied["cc"] = json!(["coach@example.com"]);
        for (who, expected) in [(Value::Null, 0), (json!("redacted"), 0), (json!("Coach@example.com"), 1)] {
            let message = rig.once_queued(&rig.submit(copied.clone()).await).await;
            rig.report(&json!([{"event": "spamreport", "outbox_id": message.id, "email": who}]).to_string(), &message).await;
            assert_eq!(suppressed(&rig).await.len(), expected, "{who}");
        }
        assert_eq!(suppressed(&rig).await[0]["recipient"], "Coach@example.com");
    }

    async fn an_unknown_sender_is_not_taken_for_an_unknown_recipient(database: &Database) {
        let rig = Rig::start(database, Sendgrid).await;
        for (named, expected) in [("notify@example.org", 0), ("ada@example.com", 1)] {
            let message = rig.once_queued(&rig.submit(email("ada@example.com")).await).await;
            let reason = format!("550 5.1.1 <{named}>: user unknown");
            let bounce = json!([{"event": "bounce", "type": "bounce", "outbox_id": message.id, "reason": reason}]);
            rig.report(&bounce.to_string(), &message).await;
            assert_eq!(suppressed(&rig).await.len(), expected, "{named}");
        }
    }

    async fn those_that_the_old_rule_made_without_evidence_are_found_and_lifted(database: &Database) {
        let rig = Rig::start(database, Sendgrid).await;
        for name in ["gone", "spam", "full", "forgotten", "again", "new"] {
            let message = rig.queue_for(&format!("{name}@example.com")).await;
            let bounce = json!([{"event": "bounce", "outbox_id": message.id, "reason": format!("550 5.1.1 no user {}.", &name[..3])}]);
            assert_eq!(rig.report(&bounce.to_string(), &message).await, "BOUNCED/hard");
        }
        database.run("UPDATE remito_suppressions SET confirmed = 0 WHERE recipient <> 'new@example.com'").await;
        for (name, words) in [("full", "'552 over quota'"), ("forgotten", "NULL"), ("again", "'554 spam'"), ("new", "NULL")] {
            database.run(&format!("UPDATE remito_events SET detail = {words} WHERE detail LIKE '% {}.'", &name[..3])).await;
        }
        database.run("UPDATE remito_events SET detail = '554 on a block list' WHERE detail LIKE '% spa.'").await;
        rig.post("/v1/suppressions", json!({"recipient": "again@example.com", "channel": "email"})).await.expect(200);
        rig.post("/v1/suppressions", json!({"recipient": "spam@example.com"})).await.expect(201);

        let found = ["forgotten@example.com unrecorded", "full@example.com mailbox_full", "spam@example.com spam_policy"];
        let support = rig.key("desk", "support").await;
        assert_eq!(doubts(&support.get("/v1/doubtful-suppressions").await.expect(200)), found);
        support.post("/v1/doubtful-suppressions/lift", json!({})).await.expect(403);
        assert_eq!(doubts(&rig.post("/v1/doubtful-suppressions/lift", json!({})).await.expect(200)), found[1..]);
        rig.queue_for("full@example.com").await;
        assert_eq!(rig.standing(&rig.send_to("spam@example.com").await).await, "SUPPRESSED/list");

        let rest = rig.command(&["suppressions", "doubtful", "--lift", "--unrecorded", "--json"]).await.json();
        assert_eq!((doubts(&rest), suppressed(&rig).await.len()), (vec![found[0].to_owned()], 4));
    }

    async fn what_the_first_release_keyed_by_a_misspelling_is_found_by_every_spelling(database: &Database) {
        install_first_release(database).await;
        let (to, key) = ("+4407700900123", old_key(database, "+4407700900123"));
        let theirs = "recipient = (SELECT min(recipient) FROM remito_messages WHERE channel = 'sms')";
        let before: Vec<String> = database.column(&format!("SELECT recipient FROM remito_messages WHERE {theirs}")).await;
        let (_, replaced) = old_key(database, &before[0]);
        database.run(&format!(
            "UPDATE remito_states SET progress = replace(progress, '{replaced}', '{}'); \
             UPDATE remito_messages SET recipient = '{to}', recipient_key = {} WHERE {theirs}",
            key.1, key.0
        )).await;
        for recipient in [to, "\u{200b}bea@example.com"] {
            database.run(&format!(
                "INSERT INTO remito_suppressions (recipient_key, channel, recipient, cause, actor, created_at) \
                 VALUES ({}, 'any', '{recipient}', 'manual', 'cli', 1)",
                old_key(database, recipient).0
            )).await;
        }

        let app = App::start(database).await;
        assert_eq!(app.trace("+44 7700 900123").await.len(), before.len());
        for table in ["remito_open", "remito_history"] {
            assert_eq!(database.count(&format!("{table} WHERE progress LIKE '%{}%'", key.1)).await, 0);
        }
        for (channel, to) in [("sms", "+44 07700 900123"), ("sms", "+447700900123"), ("email", "bea@example.com\u{feff}")] {
            let id = app.submit(json!({"channel": channel, "to": to, "text": "Hi"})).await;
            assert_eq!(app.standing(&id).await, "SUPPRESSED/list", "{to}");
        }
        app.command(&["erase", "0044 (0)7700 900123"]).await.succeeded();
        assert_eq!(database.count("remito_messages WHERE recipient LIKE '%7700900123'").await, 0);
        assert_eq!(database.count("remito_rekeying").await, 0);
    }
}
