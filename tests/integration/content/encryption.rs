//! What `[encryption]` and `remito encrypt` cover.

use base64::prelude::{BASE64_STANDARD, Engine};
use remito::Channel;
use serde_json::{Value, json};

use super::{DAY, columns_holding, email_with, files_hold, key_id, keys, run_with};
use crate::harness::{App, Database, email, lay_over};
use crate::production::subscriber::Subscriber;
use crate::smtp_in::{Served, through_relay};

const MARK: &str = "ZQXMARK";
const PHONE: &str = "+12025550123";

/// The messages that [`plant`] leaves.
struct Planted {
    /// It waits for a day, and then bounces and falls back.
    letter: (String, Value),
    rendered: String,
    quoted: String,
    invalid: Value,
}

fn settings(database: &Database, mut more: Value) -> Value {
    std::fs::create_dir_all(database.folder().join("templates/note")).unwrap();
    database.write_file("templates/note/en.toml", "[sms]\ntext = \"Hola {{ name }}\"");
    lay_over(&mut more, &json!({"templates": {"dir": database.folder().join("templates")}}));
    more
}

/// Puts the marker in each kind of content that comes by HTTP.
async fn plant(app: &App) -> Planted {
    let later = app.time_in(DAY);
    let step = json!({"channel": "whatsapp", "to": PHONE, "template": {"name": "cita", "language": "es", "variables": [MARK]}});
    let file = json!({"filename": format!("{MARK}.txt"), "content": BASE64_STANDARD.encode(MARK)});
    let letter = email_with(
        "bounce@example.com",
        json!({
            "subject": MARK, "text": MARK, "html": MARK, "headers": {"X-Note": MARK}, "attachments": [file], "cc": ["bea@example.com"],
            "fallback": [step], "send_at": later, "idempotency_key": "letter",
        }),
    );
    let note = json!({"channel": "sms", "to": PHONE, "template": {"name": "note", "variables": {"name": MARK}}});
    let (rendered, (quoted, _)) = (app.submit(note).await, app.queued("quoted").await);
    app.reaches(&rendered, "SENT").await;
    let bounce =
        |by: &str, id: &str| json!({"type": "message.bounced", "data": {by: id, "bounce": "soft", "detail": MARK}});
    let events = json!([bounce("reference", &quoted), bounce("correlation_id", "theirs"), {"unknown": MARK}]);
    app.webhook(events).await.expect(200);
    app.sandbox.reply(Channel::Sms, PHONE, MARK).await;
    let invalid = email_with("nobody", json!({"text": MARK, "idempotency_key": "invalid"}));
    app.post("/v1/messages", invalid.clone()).await.expect(422);
    Planted { letter: (app.submit(letter.clone()).await, letter), rendered, quoted, invalid }
}

async fn assert_all_works(app: &App, database: &Database, planted: Planted) {
    let Planted { letter: (id, letter), rendered, quoted, invalid } = planted;
    let shown = app.message(&rendered).await;
    assert_eq!(
        json!([shown["text"], shown["content_sha256"].as_str().map(str::len)]),
        json!([format!("Hola {MARK}"), 64])
    );
    assert_eq!(app.message(&quoted).await["events"][2]["detail"], MARK);
    assert_eq!(app.get("/v1/replies").await.expect(200)["replies"][0]["text"], MARK);

    let stored = database.count("remito_messages").await;
    app.post("/v1/messages", invalid).await.expect(422);
    assert_eq!(app.post("/v1/messages", letter).await.expect(200)["id"], id);
    app.post("/v1/messages", email_with("bounce@example.com", json!({"idempotency_key": "letter"}))).await.expect(409);
    assert_eq!(database.count("remito_messages").await, stored);

    app.jump(DAY).await;
    let step = app.reaches(&id, "BOUNCED/hard").await["fell_back_to"].as_str().unwrap().to_owned();
    assert!(app.reaches(&step, "SENT").await["content_sha256"].is_string());
    let sent = |id: &str| app.sandbox.ledger().into_iter().find(|entry| entry.reference == id).unwrap().request;
    assert_eq!([&sent(&id)["html"], &sent(&id)["attachments"][0]["content"]], [MARK, &BASE64_STANDARD.encode(MARK)]);
    assert!(sent(&step).to_string().contains(MARK));
}

/// What a short code could be guessed from.
async fn hashes(database: &Database) -> Vec<String> {
    let fingerprint = if database.is_postgres() { "CAST(fingerprint AS text)" } else { "nullif(hex(fingerprint), '')" };
    let all = [fingerprint, "content_sha256", "nullif(idempotency_key, 'letter')"]
        .map(|column| format!("SELECT {column} FROM remito_messages WHERE {column} IS NOT NULL"));
    database.column(&format!("{} UNION ALL SELECT content_sha256 FROM remito_steps", all.join(" UNION ALL "))).await
}

on_both_databases! {
    async fn no_kind_of_content_is_stored_in_the_clear(database: &Database) {
        let shop = Subscriber::answering(Some(500)).await;
        let mut given = settings(database, keys(&[1]));
        given["callbacks"] = json!({"shop": shop.settings()});
        given["callbacks"]["shop"]["also"] = json!(["reply.received"]);
        let app = App::with(database, given).await;
        let planted = plant(&app).await;
        assert!(shop.calls(4).await.iter().any(|call| call.body["data"]["text"] == MARK));
        let hash = app.message(&planted.rendered).await["content_sha256"].as_str().unwrap().to_owned();
        for text in [MARK, &BASE64_STANDARD.encode(MARK)[..8], &hash] {
            assert_eq!((columns_holding(database, text).await, files_hold(database, text)), (vec![], false), "{text}");
        }
        assert_all_works(&app, database, planted).await;
        assert_eq!((columns_holding(database, MARK).await, files_hold(database, MARK)), (vec![], false));
    }

    async fn a_mail_is_encrypted_as_it_was_written_and_its_repeat_is_known(database: &Database) {
        // A relay that takes mail as it was written. It never answers.
        let relay = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut given = through_relay(relay.local_addr().unwrap().port());
        lay_over(&mut given, &keys(&[1]));
        let served = Served::start(database, given).await;
        let head = "From: club@example.org\r\nMessage-ID: <1@example.org>\r\nX-Remito-Send-At: 2999-01-01T00:00:00Z";
        let (mail, mut session) = (format!("{head}\r\nSubject: {MARK}\r\n\r\n{MARK}"), served.shop().await);
        let id = session.send(&["ana@example.com"], &mail).await;
        assert_eq!(session.send(&["ana@example.com"], &mail).await, id);
        assert_eq!((database.count("remito_contents").await, &served.message(&id).await["subject"]), (3, &json!(MARK)));
        assert_eq!((columns_holding(database, MARK).await, files_hold(database, MARK)), (vec![], false));
    }

    async fn the_command_encrypts_what_is_stored_and_moves_it_to_a_new_key(database: &Database) {
        let app = App::with(database, settings(database, json!({}))).await;
        assert!(app.command(&["encrypt"]).await.failed().contains("encryption.keys"));
        let planted = plant(&app).await;
        app.submit_all((0..520).map(|n| email_with(&format!("user{n}@example.com"), json!({"text": MARK, "send_at": app.time_in(9 * DAY)})))).await;
        database.run("INSERT INTO remito_set_aside (id, origin, row_key, original, set_aside_at) \
            SELECT id, 'remito_unmatched_events', '', raw, 0 FROM remito_unmatched_events WHERE raw IS NOT NULL").await;
        let file = database.write_file("rows.csv", format!("channel,to,text,send_at\nsms,{PHONE},{MARK},2999-01-01T00:00:00Z\n"));
        let send = ["send", "--file", file.to_str().unwrap()];
        app.command(&send).await.succeeded();
        let holders = "remito_contents.data remito_events.detail remito_replies.content remito_set_aside.original \
            remito_unmatched_events.raw remito_unmatched_events.receipt";
        assert_eq!((columns_holding(database, MARK).await.join(" "), files_hold(database, MARK)), (holders.into(), !database.is_postgres()));
        let guessable = hashes(database).await;

        let app = app.restart(keys(&[1])).await;
        let first = app.command(&["encrypt", "--json"]).await.json();
        assert_eq!(columns_holding(database, MARK).await, [""; 0]);
        assert!(hashes(database).await.iter().all(|hash| !guessable.contains(hash)));
        assert!(first["changed"].as_u64() > Some(1040), "{first}");
        if !database.is_postgres() {
            database.run("VACUUM").await;
        }
        assert_eq!(app.command(&["encrypt", "--json"]).await.json()["changed"], 0);
        assert!(!files_hold(database, MARK));

        let app = app.restart(keys(&[2, 1])).await;
        assert!(app.command(&["doctor"]).await.stdout.contains(&format!("may still need the key {}", key_id(1))));
        assert_eq!(app.command(&["encrypt", "--json"]).await.json()["removable"], json!([key_id(1)]));
        assert_eq!(columns_holding(database, &key_id(1)).await, ["remito_audit_trail.subject"]);
        let app = app.restart(keys(&[2])).await;
        let stored = database.count("remito_messages").await;
        app.command(&send).await.succeeded();
        assert_eq!(database.count("remito_messages").await, stored);
        assert_all_works(&app, database, planted).await;
    }

    async fn content_that_is_moved_to_another_row_is_not_sent(database: &Database) {
        let app = App::with(database, keys(&[1])).await;
        let later = |to| email_with(to, json!({"send_at": app.time_in(DAY)}));
        let ids = app.submit_all([later("ana@example.com"), later("bea@example.com")]).await;
        database.run("UPDATE remito_contents SET data = (SELECT data FROM remito_contents ORDER BY message_id LIMIT 1)").await;
        app.jump(DAY).await;
        assert_eq!([app.standing(&ids[0]).await, app.standing(&ids[1]).await], ["SENT", "DEAD_LETTER/unreadable"]);

        let app = app.restart(keys(&[2, 1])).await;
        let done = app.command(&["encrypt", "--json"]).await.json();
        assert_eq!(json!([done["unreadable"][key_id(1)], done["removable"]]), json!([1, []]));
    }

    async fn erasure_and_early_receipts_read_what_is_encrypted(database: &Database) {
        let app = App::with(database, keys(&[1])).await;
        let copied = app.submit(email_with("bea@example.com", json!({"cc": ["zoila@example.com"], "send_at": app.time_in(DAY)}))).await;
        let theirs = json!({"type": "message.bounced", "data": {"correlation_id": "x", "detail": "no zoila@example.com"}});
        app.webhook(json!([{"unknown": "zoila@example.com"}, {"unknown": "diana@example.com"}, theirs])).await.expect(200);
        app.command(&["erase", "zoila@example.com"]).await.succeeded();
        let shown = app.message(&copied).await;
        assert_eq!(json!([shown["cc"], shown["subject"]]), json!([null, email("")["subject"]]));
        assert_eq!(columns_holding(database, "Your booking").await, [""; 0]);
        assert_eq!(database.count("remito_unmatched_events WHERE key_id IS NOT NULL").await, 2);

        let (id, _) = app.queued("early").await;
        database.run("UPDATE remito_events SET correlation_id = 'x' WHERE correlation_id IS NOT NULL").await;
        assert_eq!(app.reconcile().await["matched"], 1);
        assert!(app.timeline(&id).await.contains("bounced") && !app.message(&id).await.to_string().contains("zoila"));
    }

    async fn the_first_releases_content_is_encrypted_too(database: &Database) {
        crate::releases::install_first_release(database).await;
        run_with(database, keys(&[1]), &["encrypt"]).await.succeeded();
        assert_eq!((columns_holding(database, "QX7KZP").await, files_hold(database, "QX7KZP")), (vec![], false));
        assert!(database.count("remito_contents").await > 0 && database.count("remito_contents WHERE key_id IS NULL").await == 0);
    }
}
