//! `content_sha256`.

use serde_json::{Value, json};
use tokio::process::Command;

use super::{DAY, email_with};
use crate::harness::{App, Database, Ran};

/// What the manual's own script gives for a submission.
async fn by_the_manual(database: &Database, message: &Value) -> Value {
    let section = include_str!("../../../docs/integrating.md").split_once("### Proving what was sent").unwrap().1;
    let script = section.split_once("```python\n").unwrap().1.split_once("```").unwrap().0;
    let files = [database.write_file("hash.py", script), database.write_file("message.json", message.to_string())];
    Ran::of(Command::new("python3").args(files)).await.succeeded().trim().into()
}

on_both_databases! {
    async fn the_manuals_script_gives_the_same_for_every_kind_of_content(database: &Database) {
        let app = App::start(database).await;
        let files = json!([{"filename": "año.pdf", "content": "AP8KJVBERg=="}, {"filename": "b.txt", "content": "aGk="}]);
        let template = json!({"name": "cita", "language": "es_MX", "variables": {"z": [1, 2.5, null], "a": {"y": "ñ\n\"", "b": true}}});
        let step = json!({"channel": "sms", "to": "+12025550123", "text": "Mira", "media": [{"url": "https://example.com/a.png"}]});
        let letter = email_with("bounce@example.com", json!({"html": "<p>Añil</p>\r\n", "attachments": files, "fallback": [step]}));
        let whatsapp = json!({"channel": "whatsapp", "to": "+12025550123", "template": template});
        let ids = app.submit_all([letter.clone(), whatsapp.clone()]).await;
        let released = app.reaches(&ids[0], "BOUNCED/hard").await["fell_back_to"].as_str().unwrap().to_owned();
        for (id, message) in [(&ids[0], letter), (&ids[1], whatsapp), (&released, step)] {
            assert_eq!(app.message(id).await["content_sha256"], by_the_manual(database, &message).await, "{message}");
        }
    }

    async fn it_outlasts_the_content_is_kept_from_support_and_goes_with_an_erasure(database: &Database) {
        // printf 'text 4\nHola\n' | sha256sum
        const HASH: &str = "1ddb53e7234daa087861e5fad333298c8f9894abcb46710c2cc795e5667c36bc";
        let app = App::start(database).await;
        let id = app.submit(json!({"channel": "sms", "to": "+12025550123", "text": "Hola"})).await;
        app.jump(8 * DAY).await;
        app.jump(8 * DAY).await;
        let swept = app.message(&id).await;
        assert_eq!(json!([swept["text"], swept["content_sha256"]]), json!([null, HASH]));
        let desk = app.key("desk", "support").await;
        for path in [format!("/v1/messages/{id}"), format!("/console/messages/{id}")] {
            assert_eq!([app.get(&path).await.text.contains(HASH), desk.get(&path).await.text.contains(HASH)], [true, false]);
        }
        app.command(&["erase", "+12025550123"]).await.succeeded();
        assert_eq!(database.count("remito_messages WHERE content_sha256 IS NOT NULL").await, 0);
    }
}
