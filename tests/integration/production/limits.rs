//! Each limit, at its edge and far past it.

use serde_json::{Value, json};

use super::MEGABYTE;
use crate::harness::{Answer, App, Database, email};

async fn post(app: &App, path: &str, body: impl Into<reqwest::Body>) -> Answer {
    Answer::to(app.request(reqwest::Method::POST, path).body(body)).await
}

/// An email with one more field, whose value is JSON text.
fn with_field(name: &str, json: &str) -> String {
    format!(r#"{{"channel": "email", "to": "ana@example.com", "text": "Hello", "{name}": {json}}}"#)
}

fn list_of(element: &str, count: usize) -> String {
    format!("[{}{element}]", format!("{element},").repeat(count - 1))
}

#[tokio::test]
async fn json_that_is_huge_as_a_tree_is_refused_by_field() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let names: Value = (0..20_000).map(|number| (format!("h{number}"), json!(""))).collect();
    for (field, json) in [
        ("metadata", format!(r#"{{"a": {}}}"#, list_of("0", MEGABYTE))),
        ("template", format!(r#"{{"name": "t", "variables": {}}}"#, list_of(r#"{"":0}"#, 10_000))),
        ("cc", list_of(r#""""#, 30_000)),
        ("attachments", list_of(r#"{"filename": "a", "content": ""}"#, 10_000)),
        ("headers", names.to_string()),
    ] {
        let message = with_field(field, &json);
        let batch = format!(r#"{{"messages": [{message}, {}]}}"#, email("ana@example.com"));
        let refusal = post(&app, "/v1/messages", message).await;
        assert!(refusal.text.contains("JSON values"), "{}", refusal.text);
        assert_eq!(refusal.field_at_fault(422), field);
        let results = post(&app, "/v1/messages/batch", batch).await.expect(200)["results"].take();
        assert_eq!((&results[0]["field"], &results[1]["status"]), (&json!(field), &json!(202)));
    }
}

#[tokio::test]
async fn a_list_is_no_object_and_null_is_no_body() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    assert_eq!(post(&app, "/v1/callbacks/retry", "[null, null]").await.field_at_fault(422), "body");
    post(&app, "/v1/callbacks/retry", "null").await.expect(200);
}

#[tokio::test]
async fn a_name_that_could_not_be_read_back_is_refused() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let poison = r#"{"a": {"b": 1, "$serde_json::private::RawValue": "{"}}"#;
    let template = format!(r#"{{"name": "t", "variables": {poison}}}"#);
    assert_eq!(post(&app, "/v1/messages", with_field("metadata", poison)).await.field_at_fault(422), "metadata");
    assert_eq!(
        post(&app, "/v1/messages", with_field("template", &template)).await.field_at_fault(422),
        "template.variables"
    );
}

on_both_databases! {
    async fn a_batch_of_the_densest_metadata_is_stored_in_pieces_and_keeps_its_keys(database: &Database) {
        let app = App::start(database).await;
        let metadata = format!(r#"{{"a":{}}}"#, list_of("0", 8188));
        assert_eq!(metadata.len(), 16 * 1024 - 1);
        let batch = format!(r#"{{"messages": {}}}"#, list_of(&with_field("metadata", &metadata), 8));
        let submit = async || {
            let request = app.request(reqwest::Method::POST, "/v1/messages/batch").header("idempotency-key", "k");
            Answer::to(request.body(batch.clone())).await.expect(200)["results"].take()
        };
        let (first, again) = (submit().await, submit().await);
        for place in 0..8 {
            assert_eq!([&first[place]["status"], &again[place]["status"]], [202, 200]);
            assert_eq!(first[place]["id"], again[place]["id"]);
        }
        assert_eq!(database.count("remito_messages").await, 8);
    }

    async fn a_signed_flood_of_junk_is_counted_but_not_all_kept(database: &Database) {
        let app = App::start(database).await;
        let (id, correlation_id) = app.queued("a").await;
        let good = json!({"type": "message.delivered", "data": {"correlation_id": correlation_id}});
        let stored = app.webhook(format!("[{}{good}]", "0,".repeat(5000))).await.expect(200);
        assert_eq!([&stored["applied"], &stored["unreadable"]], [1, 5000]);
        assert_eq!((app.standing(&id).await.as_str(), &app.stats().await["events_kept_aside"]), ("SENT", &json!(1000)));

        let dense = json!({"type": "message.delivered", "data": {"correlation_id": correlation_id}, "more": vec![0; 20_000]});
        assert_eq!(app.webhook(dense).await.expect(200)["unreadable"], 1);
    }
}

#[tokio::test]
async fn more_large_submissions_than_there_is_room_for_wait_their_turn() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let padded = format!("{}{}", email("ana@example.com"), " ".repeat(MEGABYTE - 200));
    let answers = futures_util::future::join_all((0..24).map(|_| post(&app, "/v1/messages", padded.clone()))).await;
    assert_eq!(answers.iter().map(|answer| answer.status).collect::<Vec<_>>(), [202; 24]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_limit_on_file_size_fails_the_write_and_not_the_process() {
    use crate::harness::{ADMIN_TOKEN, Client, Process, Ran, to_toml};

    let database = Database::sqlite();
    let settings = json!({"database_url": database.url, "listen": "127.0.0.1:0", "admin_token": ADMIN_TOKEN});
    let settings = database.write_file("remito.toml", to_toml(&settings));
    let limited = |arguments: &[&str]| {
        let mut command = tokio::process::Command::new("sh");
        // A block is 512 or 1,024 bytes, depending on the shell.
        command.args(["-c", r#"ulimit -f 2048 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_remito"), "--config"]);
        command.arg(&settings).args(arguments).current_dir(database.folder()).env_remove("RUST_LOG");
        command
    };
    let large = with_field("html", &format!("\"{}\"", "x".repeat(3 * MEGABYTE)));
    database.write_file("large.jsonl", &large);
    assert!(Ran::of(&mut limited(&["send", "--file", "large.jsonl"])).await.failed().contains("error: "));

    let mut server = Process::spawn(&mut limited(&["serve"]));
    let client = Client::new(&format!("http://{}", server.word_after("listening address=").await), ADMIN_TOKEN);
    Answer::to(client.request(reqwest::Method::POST, "/v1/messages").body(large)).await.expect(503);
    client.get("/healthz").await.expect(200);
    assert!(server.terminate().await);
}
