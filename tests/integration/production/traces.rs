//! OpenTelemetry traces, from the real binary.

use std::path::PathBuf;
use std::time::Instant;

use remito::sandbox::{Options, Sandbox};
use remito::{Channel, NewMessage};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::process::Command;

use super::collector::Collector;
use crate::guarantees::{all_sent, config_file, emails, webhook_url};
use crate::harness::{ADMIN_TOKEN, Answer, Client, Database, Process, Ran, email, eventually, remito, seconds};
use crate::smtp_in::{Session, login};

const CALLERS_SPAN: &str = "00f067aa0ba902b7";
const MARKER: &str = "zqmarker";

fn trace_id(number: u8) -> String {
    format!("{number:02x}").repeat(16)
}

fn traceparent(number: u8) -> String {
    format!("00-{}-{CALLERS_SPAN}-01", trace_id(number))
}

/// The sandbox, and settings that send to it.
struct Rig {
    sandbox: Sandbox,
    settings: PathBuf,
}

impl Rig {
    async fn new(database: &Database) -> Self {
        let sandbox = Sandbox::start(Options::default()).await.unwrap();
        let changes = json!({"retry": {"transport_retries": 0}, "smtp": {"listen": "127.0.0.1:0"}});
        Self { settings: config_file(database, &sandbox, &changes), sandbox }
    }

    async fn serve(&self, binary: Command) -> (Process, Client) {
        let (process, client) = Process::serve_with(binary, &self.settings).await;
        self.sandbox.send_webhooks_to(vec![webhook_url(&client)]);
        (process, client)
    }
}

async fn post_under(client: &Client, traceparent: &str, path: &str, body: &Value) -> Answer {
    Answer::to(client.request(Method::POST, path).header("traceparent", traceparent).json(body)).await
}

async fn submit_under(client: &Client, traceparent: &str, message: &Value) -> String {
    post_under(client, traceparent, "/v1/messages", message).await.expect(202)["id"].as_str().unwrap().to_owned()
}

fn named<'a>(spans: &'a [Value], name: &str) -> Vec<&'a Value> {
    spans.iter().filter(|span| span["name"] == name).collect()
}

on_both_databases! {
    async fn a_callers_trace_continues_after_a_restart_and_holds_nothing_that_was_submitted(database: &Database) {
        let (rig, collector) = (Rig::new(database).await, Collector::start(true).await);
        // Only the stop will export this one's spans.
        let mut first = collector.remito();
        first.env("OTEL_BSP_SCHEDULE_DELAY", "600000");
        let (mut process, client) = rig.serve(first).await;
        client.post("/v1/providers/main/pause", json!({})).await.expect(200);
        let message = json!({
            "channel": "email", "to": format!("{MARKER} <bounce+{MARKER}@example.com>"), "cc": [format!("{MARKER}@example.com")],
            "subject": MARKER, "text": MARKER, "external_id": MARKER, "idempotency_key": MARKER, "batch": MARKER,
            "metadata": {MARKER: MARKER}, "priority": "high", "fallback": [{"channel": "sms", "to": "+525500000101", "text": MARKER}],
        });
        let id = submit_under(&client, &traceparent(1), &message).await;
        assert_eq!(post_under(&client, &traceparent(2), "/v1/messages", &message).await.expect(200)["id"], id);
        assert!(process.terminate().await);
        let submit = collector.spans_of(&id, 1).await.remove(0);
        assert_eq!([&submit["name"], &submit["parent"], &submit["service.name"]], ["remito.submit", CALLERS_SPAN, "remito"]);

        let mut second = collector.remito();
        second.env("OTEL_SERVICE_NAME", "outbox").env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=club");
        let (_process, client) = rig.serve(second).await;
        rig.sandbox.change_faults(|faults| faults.fail = 1.0).await;
        client.post("/v1/providers/main/resume", json!({})).await.expect(200);
        collector.spans_of(&id, 2).await;
        rig.sandbox.change_faults(|faults| faults.fail = 0.0).await;
        let step = client.reaches(&id, "BOUNCED/hard").await["fell_back_to"].as_str().unwrap().to_owned();
        let (of_step, spans) = (collector.spans_of(&step, 3).await, collector.spans_of(&id, 5).await);

        let (attempts, receipt) = (named(&spans, "remito.attempt"), named(&spans, "remito.receipt")[0]);
        let told = |span: &Value| ["remito.outcome", "remito.status", "remito.provider", "error"].map(|key| span[key].clone());
        assert_eq!(told(attempts[0]), [json!("failed"), json!(500), json!("main"), json!("provider_error")]);
        assert_eq!(told(attempts.last().unwrap()), [json!("accepted"), json!(202), json!("main"), json!("")]);
        assert_eq!([&receipt["remito.state"], &receipt["remito.via"], &receipt["error"]], ["BOUNCED", "webhook", "no_such_recipient"]);
        for span in spans[1..].iter().chain(&of_step) {
            assert_eq!((&span["parent"], &span["service.name"]), (&submit["id"], &json!("outbox")), "{span}");
        }
        assert!(collector.spans().iter().all(|span| span["trace"] == trace_id(1)));
        assert_eq!(collector.requests().last().unwrap().0["x-tenant"], "club");
        for secret in [MARKER, "example.com", "5500000101", "no such user", "127.0.0.1", ADMIN_TOKEN] {
            assert!(!collector.text().contains(secret), "{secret} was exported");
        }
    }
}

#[tokio::test]
async fn every_way_in_takes_a_traceparent() {
    let (database, collector) = (Database::sqlite(), Collector::start(true).await);
    let rig = Rig::new(&database).await;
    let (mut process, client) = rig.serve(collector.remito()).await;
    let mut own = email("ana@example.com");
    own["traceparent"] = traceparent(2).into();
    post_under(&client, &traceparent(1), "/v1/messages/batch", &json!({"messages": [email("b@example.com"), own]}))
        .await
        .expect(200);
    let extra = json!({"text": "Hola", "traceparent": traceparent(3)});
    let row = format!(
        "INSERT INTO pending_notifications (channel, recipient, extra) VALUES ('sms', '+525500000101', '{extra}')"
    );
    database.run(&row).await;
    let mut message = NewMessage::text(Channel::Sms, "+525500000102", "Hola");
    message.traceparent = Some(traceparent(4));
    remito::enqueue(database.connection().await, message).await.unwrap();
    let mut smtp = Session::open(process.word_after("SMTP address=127.0.0.1:").await.parse().unwrap()).await;
    smtp.expect("", "220").await;
    smtp.expect("EHLO client.example.org\r\n", "250").await;
    smtp.expect(login(ADMIN_TOKEN), "235").await;
    for (header, number) in [("Traceparent", 5), ("X-Remito-Traceparent", 6)] {
        smtp.send(&["c@example.com"], format!("{header}: {}\r\nSubject: Hola\r\n\r\nHola", traceparent(number))).await;
    }
    // This command exports nothing itself.
    let flags =
        ["send", "--channel", "sms", "--to", "+525500000103", "--text", "Hola", "--traceparent", &traceparent(7)];
    Ran::of(remito().arg("--config").arg(&rig.settings).args(flags)).await.succeeded();

    let seven = async || Some(collector.spans()).filter(|spans| named(spans, "remito.attempt").len() == 7);
    let spans = eventually("each has been tried", seven).await;
    let attempts = named(&spans, "remito.attempt");
    let in_trace = |number| attempts.iter().find(|span| span["trace"] == trace_id(number));
    assert!((1..=7).all(|number| in_trace(number).is_some()), "{attempts:?}");
    assert_eq!(in_trace(7).unwrap()["parent"], CALLERS_SPAN);
}

#[tokio::test]
async fn an_unsampled_trace_has_no_spans_and_a_malformed_one_is_as_good_as_none() {
    let (database, collector) = (Database::sqlite(), Collector::start(true).await);
    let rig = Rig::new(&database).await;
    let (mut process, client) = rig.serve(collector.remito()).await;
    let mut message = email("ana@example.com");
    submit_under(&client, &format!("00-{}-{CALLERS_SPAN}-00", trace_id(1)), &message).await;
    message["traceparent"] = json!({"not": "text"});
    let id = submit_under(&client, "00-nonsense", &message).await;
    all_sent(&client, 2).await;
    assert!(process.terminate().await);

    let spans = collector.spans_of(&id, 3).await;
    assert_eq!((collector.spans().len(), &spans[0]["parent"]), (3, &json!("")));
    assert!(spans.iter().all(|span| span["trace"] == spans[0]["trace"]));
}

#[tokio::test]
async fn variables_can_turn_traces_off_and_stop_nothing_else() {
    let (database, collector) = (Database::sqlite(), Collector::start(true).await);
    let rig = Rig::new(&database).await;
    let send = async |name, value| {
        let flags = ["send", "--channel", "sms", "--to", "+525500000103", "--text", "Hola"];
        let ran = Ran::of(collector.remito().env(name, value).arg("--config").arg(&rig.settings).args(flags)).await;
        assert!(ran.success, "{ran:?}");
        ran.stderr
    };
    for (name, value, is_fault) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "", false),
        ("OTEL_SDK_DISABLED", "TRUE", false),
        ("OTEL_TRACES_EXPORTER", "none", false),
        ("OTEL_TRACES_SAMPLER", "parentbased_always_off", false),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", true),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "not a URL", true),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "no-such-file.pem", true),
    ] {
        let said = send(name, value).await;
        assert_eq!(said.contains("traces are off") && said.contains(name), is_fault, "{said}");
    }
    assert_eq!((collector.requests().len(), database.count("remito_open WHERE progress LIKE '%trace%'").await), (0, 0));
    send("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip").await;
    let request = eventually("the command's span is sent", async || collector.requests().pop()).await;
    assert_eq!(request.0["content-encoding"], "gzip");
}

#[tokio::test]
async fn a_collector_that_hangs_delays_neither_messages_nor_the_stop() {
    let (database, collector) = (Database::sqlite(), Collector::start(false).await);
    let (rig, mut binary) = (Rig::new(&database).await, collector.remito());
    binary.env("OTEL_EXPORTER_OTLP_TIMEOUT", "600000").env("OTEL_BSP_MAX_QUEUE_SIZE", "8");
    let (mut process, client) = rig.serve(binary).await;
    client.submit(email("ana@example.com")).await;
    eventually("the export hangs", async || collector.requests().pop()).await;
    client.submit_all(emails(50)).await;
    all_sent(&client, 51).await;

    let stopping = Instant::now();
    assert!(process.terminate().await);
    assert!(stopping.elapsed() < seconds(4), "{:?}", stopping.elapsed());
    assert_eq!(collector.requests().len(), 1);
}
