//! The budgets for bodies and answers, with the router inside another server.

use futures_util::future::join_all;
use reqwest::Method;
use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use super::MEGABYTE;
use crate::harness::{ADMIN_TOKEN, Answer, App, Database, email, eventually, hours, lay_over, seconds};

fn email_with(fields: Value) -> Value {
    let mut message = email("ana@example.com");
    lay_over(&mut message, &fields);
    message
}

/// Sends the head of a request, from a socket that takes little until it is read.
async fn ask(app: &App, request: &str, headers: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(64 * 1024).unwrap();
    let mut stream = socket.connect(app.url["http://".len()..].parse().unwrap()).await.unwrap();
    let head = format!("{request} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {ADMIN_TOKEN}\r\n{headers}\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

/// Reads no further than the status.
async fn status(stream: &mut TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).await.unwrap();
    std::str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

async fn stalled_reader(app: &App, request: &str) -> TcpStream {
    let mut stream = ask(app, request, "connection: close\r\n").await;
    assert_eq!(status(&mut stream).await, 200, "{request}");
    stream
}

async fn bytes_left(mut stream: TcpStream) -> usize {
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.unwrap() as usize
}

async fn counted(app: &App, metric: &str) -> usize {
    let page = app.get("/metrics").await.text;
    page.lines().find_map(|line| line.strip_prefix(metric)).unwrap().trim().parse().unwrap()
}

on_both_databases! {
    async fn slow_readers_hold_up_only_large_answers_and_only_for_a_while(database: &Database) {
        let app = App::start(database).await;
        let later = app.time_in(hours(1));
        // Four of these leave less room than any large answer takes.
        let size = 16 * MEGABYTE - 100_000;
        let large = app.submit(email_with(json!({"html": "x".repeat(size), "send_at": later}))).await;
        let medium = app.submit(email_with(json!({"text": "x".repeat(MEGABYTE), "send_at": later}))).await;
        let heavy = email_with(json!({"to": "x@invalid", "external_id": "heavy", "metadata": {"a": "x".repeat(16_000)}}));
        let batch = json!({"messages": vec![heavy; 140]});
        app.post("/v1/messages/batch", batch.clone()).await.expect(200);

        let (message, frame) = (format!("/v1/messages/{large}"), format!("/console/messages/{large}/html"));
        let mut readers = Vec::new();
        for (method, path) in [("GET", &message), ("GET", &frame), ("POST", &format!("{message}/cancel")), ("GET", &message)] {
            readers.push(stalled_reader(&app, &format!("{method} {path}")).await);
        }
        let refused = [
            (Method::GET, message.clone()),
            (Method::POST, format!("{message}/cancel")),
            (Method::POST, format!("{message}/resend")),
            (Method::GET, "/v1/messages?limit=1000".into()),
            (Method::GET, "/v1/trace?q=heavy&limit=1000".into()),
            (Method::GET, format!("/console/messages/{large}")),
            (Method::GET, frame),
            (Method::GET, "/console/dead-letters/export".into()),
        ];
        let asked = refused.iter().map(|(method, path)| Answer::to(app.request(method.clone(), path)));
        for (answer, (_, path)) in join_all(asked).await.iter().zip(&refused) {
            assert_eq!(answer.status, 503, "{path}");
            assert_eq!(answer.text.contains("too busy"), path.starts_with("/console"), "{path}");
        }
        assert_eq!(counted(&app, "remito_http_requests_shed_total").await, refused.len());
        assert_eq!(database.count("remito_messages").await, 142, "the refused resend made no copy");

        app.message(&medium).await;
        app.get("/v1/messages").await.expect(200);
        app.get("/v1/messages?limit=1000&state=PENDING").await.expect(200);
        app.post("/v1/messages/batch", batch).await.expect(200);

        // Room comes back when an answer has been read, and when its client has gone.
        assert!(bytes_left(readers.remove(0)).await > size);
        drop(stalled_reader(&app, &format!("GET {message}")).await);
        readers.push(stalled_reader(&app, &format!("GET {message}")).await);
        assert_eq!(counted(&app, "remito_http_answers_cut_total").await, 0);

        app.clock.advance(seconds(11));
        assert_eq!(app.get("/v1/messages?limit=1000").await.expect(200)["messages"].as_array().unwrap().len(), 282);
        assert_eq!(counted(&app, "remito_http_answers_cut_total").await, 4);
        assert!(bytes_left(readers.remove(0)).await < size);
    }
}

#[tokio::test]
async fn an_export_of_several_large_pages_arrives_whole() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let invalid = |number| email_with(json!({"to": "x@invalid", "external_id": format!("{number:0200}")}));
    for numbers in [0..1000, 1000..1400] {
        app.post("/v1/messages/batch", json!({"messages": numbers.map(invalid).collect::<Vec<_>>()})).await.expect(200);
    }
    let export = app.get("/console/dead-letters/export").await.text;
    let ids = export.lines().skip(1).map(|line| line.split(',').nth(7).unwrap().parse::<u32>().unwrap());
    assert!(ids.eq((0..1400).rev()));
}

/// Announces a body, and waits to be asked for it, which happens once it has room.
async fn announce(app: &App, length: usize) -> TcpStream {
    ask(app, "POST /v1/messages", &format!("content-length: {length}\r\nexpect: 100-continue\r\n")).await
}

async fn is_asked_for_its_body(stream: &mut TcpStream) {
    assert_eq!(status(stream).await, 100);
    stream.read_exact(&mut [0; " Continue\r\n\r\n".len()]).await.unwrap();
}

#[tokio::test]
async fn a_body_keeps_its_room_after_its_client_hangs_up_until_it_is_stored() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let lock = database.connection().await.begin().await.unwrap();
    lock.execute_unprepared("DELETE FROM pending_notifications").await.unwrap();
    let body = email_with(json!({"text": "x".repeat(400 * 1024), "send_at": app.time_in(hours(1))})).to_string();
    let fit = 16 * MEGABYTE / body.len();
    let mut clients = 0..2 * fit;
    let mut waiting = loop {
        assert!(clients.next().is_some(), "there was room for twice as many as fit");
        let mut client = announce(&app, body.len()).await;
        if tokio::time::timeout(seconds(1), client.peek(&mut [0])).await.is_err() {
            break client;
        }
        is_asked_for_its_body(&mut client).await;
        client.write_all(body.as_bytes()).await.unwrap();
        // A request that is dropped before it is parsed holds nothing, so this one is given the time.
        for _ in 0..3 {
            app.get("/healthz").await.expect(200);
        }
        client.shutdown().await.unwrap();
        bytes_left(client).await;
    };
    lock.rollback().await.unwrap();
    is_asked_for_its_body(&mut waiting).await;
}

#[tokio::test]
async fn a_large_body_is_not_passed_by_later_ones_and_holds_up_no_short_one() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let mut uploads = Vec::new();
    for length in [MEGABYTE; 16].into_iter().chain([20 * MEGABYTE; 2]) {
        let mut upload = announce(&app, length).await;
        is_asked_for_its_body(&mut upload).await;
        uploads.push(upload);
    }
    let mut largest = announce(&app, 30 * MEGABYTE).await;
    app.submit(email_with(json!({"priority": "critical", "html": "x".repeat(100_000)}))).await;
    assert!(uploads.iter().all(|upload| upload.try_read(&mut [0]).is_err()), "it waited until an upload timed out");
    let later = announce(&app, 5 * MEGABYTE).await;
    assert!(tokio::time::timeout(seconds(1), later.peek(&mut [0])).await.is_err(), "it went ahead");
    is_asked_for_its_body(&mut announce(&app, 4 * MEGABYTE).await).await;
    uploads.pop();
    is_asked_for_its_body(&mut largest).await;
}

/// The database is locked, so only a refusal can be answered, and that comes once the body is parsed.
#[tokio::test]
async fn a_critical_message_is_parsed_while_bulk_ones_hold_all_the_room_for_trees() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let lock = database.connection().await.begin().await.unwrap();
    lock.execute_unprepared("DELETE FROM pending_notifications").await.unwrap();
    let bulk = email_with(json!({"text": ",".repeat(20_000)}));
    let malformed = |priority| email_with(json!({"priority": priority, "text": ",".repeat(1000), "colour": "red"}));
    let meanwhile = async {
        let waits = async || tokio::time::timeout(seconds(1), app.post("/v1/messages", malformed("low"))).await.err();
        eventually("the room is taken", waits).await;
        assert_eq!(app.post("/v1/messages", malformed("critical")).await.field_at_fault(422), "colour");
        let batch = app.post("/v1/messages/batch", json!({"messages": [malformed("critical")]})).await.expect(200);
        assert_eq!(batch["results"][0]["status"], 422);
        lock.rollback().await.unwrap();
    };
    tokio::join!(join_all((0..5).map(|_| app.submit(bulk.clone()))), meanwhile);
}
