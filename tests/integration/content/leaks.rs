//! A marker in each kind of content, and where it must not turn up. The tests of traces and of encryption search those.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use remito::Channel;
use remito::sandbox::{Options, Sandbox, WEBHOOK_SECRET};
use serde_json::json;

use super::email_with;
use crate::guarantees::{config_file, webhook_url};
use crate::harness::{Answer, Database, Process, Ran, remito};

const MARK: &str = "ZQXMARK";

#[tokio::test]
async fn no_log_metric_export_or_page_for_support_holds_content() {
    let (database, sandbox) = (Database::sqlite(), Sandbox::start(Options::default()).await.unwrap());
    let templates = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/templates");
    let settings = config_file(&database, &sandbox, &json!({"templates": {"dir": templates}}));
    let mut verbose = remito();
    verbose.env("RUST_LOG", "error,remito=trace");
    let (mut server, admin) = Process::serve_with(verbose, &settings).await;
    sandbox.send_webhooks_to(vec![webhook_url(&admin)]);
    let command =
        async |line: &str| Ran::of(remito().arg("--config").arg(&settings).args(line.split(' '))).await.succeeded();

    let file = json!({"filename": format!("{MARK}.txt"), "content": BASE64_STANDARD.encode(MARK)});
    let step = json!({"channel": "sms", "to": "+12025550123", "template": {"name": "login_code", "variables": {"code": MARK}}});
    let content = json!({"subject": MARK, "text": MARK, "html": MARK, "headers": {"X-Note": MARK}, "attachments": [file], "fallback": [step]});
    let [quoted, rejected] = ["silent@example.com", "reject@example.com"].map(|to| email_with(to, content.clone()));
    let (quoted, rejected) = (admin.submit(quoted).await, admin.submit(rejected).await);
    admin.post("/v1/messages", email_with("nobody", content)).await.expect(422);
    admin.reaches(&quoted, "QUEUED").await;
    let events = json!([{"type": "message.bounced", "data": {"reference": quoted, "bounce": "hard", "detail": MARK}}, {"unknown": MARK}]).to_string();
    Answer::to(admin.webhook_signed_at(SystemTime::now().into(), WEBHOOK_SECRET, &events).body(events))
        .await
        .expect(200);
    let step = admin.reaches(&rejected, "DEAD_LETTER/rejected").await["fell_back_to"].take();
    admin.reaches(step.as_str().unwrap(), "SENT").await;
    sandbox.reply(Channel::Sms, "+12025550123", MARK).await;
    assert!(
        admin.get("/v1/replies").await.text.contains(MARK) && command(&format!("trace {quoted}")).await.contains(MARK)
    );

    let desk = admin.with_token(command("keys create desk --role support").await.trim());
    let mut shown = Vec::new();
    for line in
        ["dead-letters export", "dead-letters export --json", "suppressions export", "audit export", "doctor --json"]
    {
        shown.push((line.to_owned(), command(line).await));
    }
    let of_admin = ["/metrics", "/v1/stats", "/v1/messages", "/v1/audit", "/console/dead-letters/export"]
        .map(|path| (&admin, path.to_owned()));
    let of_desk =
        ["/v1/messages/", "/v1/trace?q=", "/console/messages/"].map(|path| (&desk, format!("{path}{quoted}")));
    for (client, path) in of_admin.into_iter().chain(of_desk).chain([(&desk, "/v1/replies".to_owned())]) {
        let answer = client.get(&path).await;
        assert_eq!(answer.status, 200, "{path}");
        shown.push((path, answer.text));
    }
    assert!(server.terminate().await);
    server.word_after("stopped").await;
    for (place, text) in shown.into_iter().chain([("the log".to_owned(), server.output())]) {
        assert!(!text.contains(MARK) && !text.contains(&BASE64_STANDARD.encode(MARK)[..8]), "{place}: {text}");
    }
    database.finish().await;
}
