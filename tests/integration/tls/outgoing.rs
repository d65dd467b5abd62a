//! Calls to servers that have a private authority and want a client certificate.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_util::task::AbortOnDropHandle;

use super::authority::Authority;
use crate::harness::{App, Database, Process, email, eventually, lay_over, to_toml};

/// Ends TLS in front of a plain server.
pub struct Front {
    pub address: String,
    /// The certificate of each client that it let through.
    pub clients: Arc<Mutex<Vec<CertificateDer<'static>>>>,
    _task: AbortOnDropHandle<()>,
}

impl Front {
    pub async fn start(authority: &Authority, server: String) -> Self {
        let (listener, tls) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), authority.acceptor());
        let (address, clients) = (listener.local_addr().unwrap().to_string(), Arc::<Mutex<Vec<_>>>::default());
        let seen = clients.clone();
        let task = tokio::spawn(async move {
            let mut passing = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let Ok(mut client) = tls.accept(socket).await else { continue };
                seen.lock().unwrap().push(client.get_ref().1.peer_certificates().unwrap()[0].clone());
                let mut server = TcpStream::connect(&server).await.unwrap();
                passing.spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        });
        Self { address, clients, _task: AbortOnDropHandle::new(task) }
    }
}

/// `table`, with the keys that a [`Front`] of this authority needs.
pub fn with_files(database: &Database, authority: &Authority, mut table: Value) -> Value {
    let own = authority.issue();
    let files = json!({
        "ca_file": database.write_file("authority.pem", authority.pem()),
        "client_certificate_file": database.write_file("client.pem", own.certificate),
        "client_key_file": database.write_file("client.key", own.key),
    });
    lay_over(&mut table, &files);
    table
}

/// It answers every request as Resend does a message, and keeps no connection.
async fn http_server() -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let answer = async |_: String| ([("connection", "close")], axum::Json(json!({"id": uuid::Uuid::new_v4()})));
    let serving = axum::serve(listener, axum::Router::new().fallback(answer));
    (address, AbortOnDropHandle::new(tokio::spawn(async { serving.await.unwrap() })))
}

#[tokio::test]
async fn an_http_provider_shows_its_certificate_and_then_the_renewed_one() {
    let (database, authority, (server, _server)) = (Database::sqlite(), Authority::new(), http_server().await);
    let front = Front::start(&authority, server).await;
    let url = format!("https://{}", front.address);
    let main = json!({"kind": "resend", "base_url": url, "from": "club@example.org", "rate": 1000});
    let app = App::with(&database, json!({"providers": {"main": with_files(&database, &authority, main)}})).await;
    let send = async || app.reaches(&app.submit(email("ana@example.com")).await, "QUEUED").await;
    send().await;

    let new = authority.issue();
    database.write_file("client.pem", &new.certificate);
    database.write_file("client.key", &new.key);
    let renewed = async || {
        send().await;
        front.clients.lock().unwrap().contains(&new.der).then_some(())
    };
    eventually("the new certificate is shown", renewed).await;
    let report = app.command(&["doctor", "--json"]).await.stdout;
    assert!(report.contains("providers.main.client_certificate_file: the certificate matches"), "{report}");
}

#[tokio::test]
async fn a_callback_shows_its_certificate() {
    let (database, authority, (server, _server)) = (Database::sqlite(), Authority::new(), http_server().await);
    let front = Front::start(&authority, server).await;
    let secret = database.write_file("secret", format!("{}\n", remito::sandbox::WEBHOOK_SECRET));
    let shop = json!({"url": format!("https://{}/hook", front.address), "secret_file": secret});
    let app = App::with(&database, json!({"callbacks": {"shop": with_files(&database, &authority, shop)}})).await;
    app.submit(email("ana@example.com")).await;
    eventually("the subscriber is reached", async || front.clients.lock().unwrap().pop()).await;
}

#[tokio::test]
async fn an_smtp_provider_shows_its_certificate_and_is_blocked_without_one() {
    let (database, relay_database, authority) = (Database::sqlite(), Database::sqlite(), Authority::new());
    let relay = json!({
        "database_url": relay_database.url, "listen": "127.0.0.1:0", "admin_token": "relay",
        "smtp": {"listen": "127.0.0.1:0", "networks": {"127.0.0.1": "admin"}},
    });
    let (mut relay, _) = Process::serve(&relay_database.write_file("relay.toml", to_toml(&relay))).await;
    let front = Front::start(&authority, relay.word_after("listening for SMTP address=").await).await;
    let main = json!({
        "kind": "smtp", "url_file": database.write_file("url", format!("smtps://{}\n", front.address)),
        "from": "club@example.org", "base_url": null, "api_key": null, "webhook_secrets": null,
    });
    let app = App::with(&database, json!({"providers": {"main": with_files(&database, &authority, main)}})).await;
    app.reaches(&app.submit(email("ana@example.com")).await, "SENT/handed_over").await;

    let without = json!({"client_certificate_file": null, "client_key_file": null});
    let app = app.restart(json!({"providers": {"main": without}})).await;
    let id = app.submit(email("ana@example.com")).await;
    let ended = async || Some(app.outcomes(&id).await).filter(|words| !matches!(words.as_str(), "" | "in_flight"));
    assert_eq!(eventually("the attempt has ended", ended).await, "blocked");
}
