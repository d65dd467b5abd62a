//! The real binary, with clients that are slow, many or too large.

use futures_util::future::join_all;
use remito::sandbox::WEBHOOK_SECRET;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;

use super::{MEGABYTE, serve};
use crate::harness::{ADMIN_TOKEN, Answer, App, Client, Database, Process, email, eventually, seconds};

const WEBHOOK: &str = "/v1/webhooks/main";

/// Posts a webhook with `app`'s signature to another instance, on a new connection.
async fn signed(app: &App, to: &Client, padding: usize) -> Answer {
    let body = format!("[]{}", " ".repeat(padding));
    let mut request = app.signed_webhook(WEBHOOK_SECRET, &body).body(body).build().unwrap();
    *request.url_mut() = format!("{}{WEBHOOK}", to.url).parse().unwrap();
    Answer::to(reqwest::RequestBuilder::from_parts(reqwest::Client::new(), request)).await
}

async fn open(to: &Client, start: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&to.url["http://".len()..]).await.unwrap();
    stream.write_all(start.as_bytes()).await.unwrap();
    stream
}

fn head(path: &str, token: &str, length: usize) -> String {
    format!("POST {path} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {token}\r\ncontent-length: {length}\r\n\r\n")
}

/// All that the server says before it closes the connection.
async fn last_words(stream: &mut TcpStream) -> String {
    let mut words = String::new();
    tokio::time::timeout(seconds(90), stream.read_to_string(&mut words)).await.expect("it is still open").unwrap();
    words
}

async fn has_counted(client: &Client, metric: &str) -> bool {
    let page = client.get("/metrics").await.text;
    page.lines().find_map(|line| line.strip_prefix(metric)).unwrap() != " 0"
}

#[tokio::test]
async fn a_client_that_sends_everything_before_it_reads_gets_its_refusal() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let (_server, client) = Process::serve(&app.config_file).await;
    for (path, token, length, status) in [
        ("/v1/messages", ADMIN_TOKEN, 30 * MEGABYTE + 1, "413"),
        ("/v1/messages", "unknown", 20 * MEGABYTE, "401"),
        (WEBHOOK, "", 10 * MEGABYTE + 1, "413"),
        ("/v1/webhooks/invented", "", 10 * MEGABYTE, "404"),
    ] {
        let mut stream = open(&client, &head(path, token, length)).await;
        stream.write_all(&vec![b' '; length]).await.unwrap();
        assert!(last_words(&mut stream).await.starts_with(&format!("HTTP/1.1 {status}")), "{path}");
    }
    let chunk = format!("{MEGABYTE:x}\r\n{}\r\n", " ".repeat(MEGABYTE));
    let chunked = format!("POST {WEBHOOK} HTTP/1.1\r\nhost: test\r\ntransfer-encoding: chunked\r\n\r\n");
    let mut stream = open(&client, &format!("{chunked}{}0\r\n\r\n", chunk.repeat(20))).await;
    assert!(last_words(&mut stream).await.starts_with("HTTP/1.1 413"));
    let mut stream = open(&client, &format!("GET /{} HTTP/1.1\r\n\r\n", "a".repeat(MEGABYTE))).await;
    assert!(last_words(&mut stream).await.starts_with("HTTP/1.1 431"));
}

/// Deadlines go by the real time, so this takes ten seconds.
#[tokio::test]
async fn slow_heads_and_bodies_are_cut_off() {
    let database = Database::sqlite();
    let (_server, client) = serve(&database, json!({})).await;
    let mut silent = open(&client, "").await;
    let mut half_a_head = open(&client, "POST /v1/messages HTTP/1.1\r\nhost:").await;
    let mut stalled = open(&client, &head("/v1/messages", ADMIN_TOKEN, 1000)).await;
    let mut dripping = open(&client, &head("/v1/webhooks/console", "", 1000)).await;
    while tokio::time::timeout(seconds(1), dripping.peek(&mut [0])).await.is_err() {
        dripping.write_all(b" ").await.unwrap();
    }
    assert_eq!([last_words(&mut silent).await, last_words(&mut half_a_head).await], ["", ""]);
    for stream in [&mut stalled, &mut dripping] {
        assert!(last_words(stream).await.starts_with("HTTP/1.1 408"));
    }
}

#[tokio::test]
async fn unsigned_bodies_that_fill_the_budget_stop_neither_webhooks_nor_submissions() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let (_server, client) = Process::serve(&app.config_file).await;
    let nearly_all = format!("{}{}", head(WEBHOOK, "", 8 * MEGABYTE), " ".repeat(8 * MEGABYTE - 1));
    let _stalled = join_all((0..12).map(|_| open(&client, &nearly_all))).await;
    let is_full = async || has_counted(&client, "remito_http_requests_shed_total").await.then_some(());
    eventually("the budget has run out", is_full).await;
    for padding in [0, MEGABYTE, 10 * MEGABYTE - 2] {
        signed(&app, &client, padding).await.expect(200);
    }
    client.submit(email("ana@example.com")).await;
}

#[cfg(unix)]
#[tokio::test]
async fn more_idle_connections_than_open_files_stop_neither_webhooks_nor_submissions() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let limited = ["-c", r#"ulimit -n 128 && exec "$0" serve --config "$1""#, env!("CARGO_BIN_EXE_remito")];
    let mut server = Process::spawn(Command::new("sh").args(limited).arg(&app.config_file).env_remove("RUST_LOG"));
    let client = Client::new(&format!("http://{}", server.word_after("listening address=").await), ADMIN_TOKEN);
    let mut idle = Vec::new();
    for _ in 0..200 {
        idle.push(open(&client, "POST /v1/webhooks/main HTTP/1.1\r\n").await);
    }
    signed(&app, &client, 0).await.expect(200);
    client.reaches(&client.submit(email("ana@example.com")).await, "SENT").await;
    assert!(has_counted(&client, "remito_http_connections_shed_total").await);
}

#[tokio::test]
async fn refused_webhooks_are_all_counted_and_a_few_logged() {
    let database = Database::sqlite();
    let (mut server, client) = serve(&database, json!({})).await;
    for _ in 0..100 {
        client.post("/v1/webhooks/console", json!({})).await.expect(401);
    }
    assert!(client.get("/metrics").await.text.contains("signature_failures_total{provider=\"console\"} 100\n"));
    assert!(server.terminate().await);
    server.word_after("stopped").await;
    assert!((10..=30).contains(&server.output().matches("webhook refused").count()));
}

#[tokio::test]
async fn the_webhook_port_serves_webhooks_and_nothing_else() {
    let database = Database::sqlite();
    let (mut server, _) = serve(&database, json!({"webhook_listen": "127.0.0.1:0"})).await;
    let public = Client::new(&format!("http://{}", server.word_after("for webhooks address=").await), ADMIN_TOKEN);
    public.post("/v1/webhooks/console", json!({})).await.expect(401);
    for path in ["/v1/stats", "/metrics", "/openapi.json", "/docs", "/console", "/healthz"] {
        public.get(path).await.expect(404);
    }
}
