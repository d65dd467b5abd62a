//! Databases that a released binary wrote open whole, and the work that it left goes on.

use std::path::{Path, PathBuf};

use remito::Clock;
use remito::sandbox::{Options, Sandbox};
use serde_json::{Value, json};

use crate::harness::{Answer, App, Client, Database, Setup, email, eventually, lay_over, minutes, seconds};
use crate::production::subscriber::Subscriber;

/// Today's code on a copy of a release's database, at the instant when that release was killed.
struct Upgraded {
    app: App,
    /// What the fixture's `make.py` noted.
    record: Value,
    /// Every provider but `main`. It sends no webhooks.
    others: Sandbox,
    subscriber: Subscriber,
}

/// A login code that a provider quoted back.
const QUOTED: &str = "QX7KZP";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/releases/m0001_outbox").join(name)
}

/// Fills an empty database with the first release's, and returns what its `make.py` noted.
pub async fn install_first_release(database: &Database) -> String {
    let read = |name| std::fs::read_to_string(fixture(name)).unwrap();
    if database.is_postgres() {
        database.run(&read("postgres.sql")).await;
        read("postgres.json")
    } else {
        database.write_file("test.db", std::fs::read(fixture("sqlite.db")).unwrap());
        read("sqlite.json")
    }
}

impl Upgraded {
    async fn start(database: &Database) -> Self {
        let record = install_first_release(database).await;
        let others = Sandbox::start(Options::default()).await.unwrap();
        let record: Value = record.replace("{url}", &others.url()).parse().unwrap();
        let subscriber = Subscriber::answering(Some(200)).await;
        let mut setup = Setup::new(record["settings"].clone());
        setup.settings["providers"].as_object_mut().unwrap().remove("main");
        let callbacks = json!({"shop": subscriber.settings(), "billing": subscriber.settings()});
        lay_over(&mut setup.settings["callbacks"], &callbacks);
        setup.sandbox.clock = Clock::stopped_at(serde_json::from_value(record["now"].clone()).unwrap());
        let app = setup.start(database).await;
        eventually("the waiting row is taken", async || app.trace("row@example.com").await.pop()).await;
        Self { app, record, others, subscriber }
    }

    fn id(&self, message: &str) -> &str {
        self.record["messages"][message].as_str().unwrap()
    }

    fn key(&self, name: &str) -> Client {
        self.app.with_token(self.record["tokens"][name].as_str().unwrap())
    }

    async fn replay(&self, name: &str) -> Value {
        self.app.get(&format!("/v1/replays/{}", self.record["replays"][name].as_str().unwrap())).await.expect(200)
    }

    /// Waits for an acknowledged callback, and returns its body.
    async fn callback(&self, webhook_id: &Value) -> Value {
        let arrived = async || self.subscriber.calls(1).await.into_iter().find(|call| *webhook_id == call.id);
        eventually(&format!("callback {webhook_id} has come"), arrived).await.body
    }
}

/// Where `new` lacks or changes something of `old`. It may have more fields.
fn differences(path: &str, old: &Value, new: Option<&Value>) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), Some(Value::Object(new))) => {
            old.iter().flat_map(|(key, old)| differences(&format!("{path}.{key}"), old, new.get(key))).collect()
        }
        (Value::Array(old), Some(Value::Array(new))) if old.len() == new.len() => {
            let items = old.iter().enumerate();
            items.flat_map(|(place, old)| differences(&format!("{path}[{place}]"), old, new.get(place))).collect()
        }
        (old, Some(new)) if old == new => Vec::new(),
        (old, Some(new)) => vec![format!("{path} was {old}, and is {new}")],
        (_, None) => vec![format!("{path} is gone")],
    }
}

/// Takes out of an answer what the start itself added: a reconciliation, and the waiting row's message.
fn undo_the_start(path: &str, old: &Value, new: &mut Value) {
    match path {
        "/v1/messages" => new["messages"].as_array_mut().unwrap().retain(|message| message["external_id"] != "row"),
        // The test's own reads, and its reconciliation.
        "/v1/audit" => new["actions"].as_array_mut().unwrap().retain(|entry| entry["via"].is_null()),
        "/v1/stats" => {
            new["last_reconciliation"]["actor"] = old["last_reconciliation"]["actor"].clone();
            for count in ["/states/PENDING", "/queues/normal/depth"] {
                let count = new.pointer_mut(count).unwrap();
                *count = json!(count.as_i64().unwrap() - 1);
            }
        }
        _ => {}
    }
}

on_both_databases! {
    async fn everything_reads_as_the_release_gave_it(database: &Database) {
        let upgraded = Upgraded::start(database).await;
        let (app, record) = (&upgraded.app, &upgraded.record);
        app.reconcile().await;
        let (mut found, mut quotes_removed) = (Vec::new(), 0);
        for (path, old) in record["answers"].as_object().unwrap() {
            let mut new = app.get(path).await.expect(200);
            undo_the_start(path, old, &mut new);
            let mut changed = differences(path, old, Some(&new));
            // A provider's words are content, so they follow the content that the release had removed.
            if old.get("events").is_some() && old.get("text").is_none() {
                quotes_removed += changed.extract_if(.., |it| it.contains(".detail was") && it.ends_with("is null")).count();
                assert!(!new.to_string().contains(QUOTED), "{new}");
            }
            found.extend(changed);
        }
        assert!(quotes_removed > 0);
        assert!(found.is_empty(), "{}", found.join("\n"));

        let correlation_id = app.message(upgraded.id("hard")).await["correlation_id"].as_str().unwrap().to_owned();
        for (query, name) in [
            ("Hard@example.com", "hard"),
            (&correlation_id, "hard"),
            ("old-sent", "old-sent"),
            ("archive@example.com", "scheduled"),
            ("+525500000103", "paused"),
        ] {
            assert!(app.trace(query).await.iter().any(|message| message["id"] == upgraded.id(name)), "{query}");
        }
        assert!(app.trace("erased@example.com").await.is_empty());
    }

    async fn keys_sessions_and_idempotency_keys_still_hold(database: &Database) {
        let upgraded = Upgraded::start(database).await;
        let (app, record, shop) = (&upgraded.app, &upgraded.record, upgraded.key("shop"));
        for (name, message) in record["keyed_submissions"].as_object().unwrap() {
            assert_eq!(shop.post("/v1/messages", message.clone()).await.expect(200)["id"], upgraded.id(name));
            let mut other = message.clone();
            other["text"] = "Court 3 is yours".into();
            shop.post("/v1/messages", other).await.expect(409);
        }

        assert_eq!(upgraded.key("desk").message(upgraded.id("sent")).await["text"], Value::Null);
        let quoting = record["answers"].as_object().unwrap().iter().filter(|(_, old)| old["events"].to_string().contains(QUOTED));
        for (path, _) in quoting {
            let seen = upgraded.key("desk").get(path).await.expect(200);
            assert!(seen["cause"].is_string() && !seen.to_string().contains(QUOTED), "{seen}");
        }
        shop.get("/v1/audit").await.expect(403);
        upgraded.key("former").get("/v1/audit").await.expect(401);
        let page = app.http.get(format!("{}/console/messages/{}", app.url, upgraded.id("hard")));
        let page = Answer::to(page.header("cookie", record["session_cookie"].as_str().unwrap())).await;
        assert!(page.status == 200 && page.text.contains("hard@example.com"), "{page:?}");
    }

    async fn the_work_that_the_release_left_goes_on(database: &Database) {
        let upgraded = Upgraded::start(database).await;
        let app = &upgraded.app;
        app.pass(minutes(3), seconds(10)).await;

        let row = app.trace("row@example.com").await[0]["id"].as_str().unwrap().to_owned();
        let waiting = ["leased", "unknown", "backing-off", "scheduled"];
        let replayed = ["exhausted-6", "exhausted-7", "exhausted-8", "exhausted-9"];
        let mut due: Vec<_> = waiting.iter().chain(&replayed).map(|name| upgraded.id(name)).chain([&*row]).collect();
        for id in &due {
            app.reaches(id, "SENT").await;
        }
        let ledger = app.sandbox.ledger();
        let mut taken: Vec<_> = ledger.iter().map(|entry| entry.reference.as_str()).collect();
        due.sort_unstable();
        taken.sort_unstable();
        assert_eq!(taken, due);
        assert!(app.timeline(upgraded.id("leased")).await.starts_with("submitted rescued"));
        let replay = upgraded.replay("running").await;
        assert_eq!(json!([replay["status"], replay["released"]]), json!(["done", 5]));

        let sent = &ledger.iter().find(|entry| entry.reference == upgraded.id("scheduled")).unwrap().request;
        let submitted = &upgraded.record["keyed_submissions"]["scheduled"];
        for field in ["from", "reply_to", "cc", "bcc", "subject", "text", "html", "headers", "attachments"] {
            assert_eq!(differences(field, &submitted[field], sent.get(field)), [""; 0]);
        }

        app.reaches(upgraded.id("blocked"), "QUEUED").await;
        assert_eq!(app.provider("texts").await["state"], "healthy");
        let correlation_id = &app.message(upgraded.id("queued")).await["correlation_id"];
        app.webhook(json!({"type": "message.delivered", "data": {"correlation_id": correlation_id}})).await.expect(200);
        app.reaches(upgraded.id("queued"), "SENT").await;
    }

    async fn the_callbacks_that_the_release_owed_arrive(database: &Database) {
        let upgraded = Upgraded::start(database).await;
        let (app, record) = (&upgraded.app, &upgraded.record);
        app.clock.advance(seconds(2));
        let sent = upgraded.callback(&record["owed_callbacks"]["owed-sent"]).await;
        assert_eq!(json!([sent["type"], sent["data"]["metadata"]]), json!(["message.sent", {"court": "2"}]));
        let bounced = upgraded.callback(&record["owed_callbacks"]["owed-bounced"]).await;
        assert_eq!(json!([bounced["type"], bounced["data"]["reason"]]), json!(["message.bounced", "soft"]));

        assert_eq!(app.post("/v1/callbacks/retry", json!({})).await.expect(200)["count"], 1);
        let given_up = upgraded.callback(&record["answers"]["/v1/callbacks/given-up"]["callbacks"][0]["id"]).await;
        assert_eq!(given_up["data"]["id"], upgraded.id("callback-given-up"));
    }

    async fn the_pause_and_the_suppressions_of_the_release_hold(database: &Database) {
        let upgraded = Upgraded::start(database).await;
        let (app, paused) = (&upgraded.app, upgraded.id("paused"));
        let listed = ["hard", "complained", "manual", "erased"].map(|name| email(&format!("{name}@example.com")));
        let opted_out = json!({"channel": "sms", "to": "+12025550143", "text": "Court 2 is yours"});
        for message in listed.into_iter().chain([opted_out]) {
            assert_eq!(app.standing(&app.submit(message).await).await, "SUPPRESSED/list");
        }

        app.jump(minutes(1)).await;
        assert_eq!(app.timeline(paused).await, "submitted");
        app.post("/v1/providers/chat/resume", json!({})).await.expect(200);
        app.reaches(paused, "QUEUED").await;
        let sent = upgraded.others.ledger().into_iter().find(|entry| entry.reference == paused).unwrap();
        assert_eq!(sent.request["template"], upgraded.record["keyed_submissions"]["paused"]["template"]);
    }
}
