//! Mail that comes in by SMTP, to the real binary.

mod bounces;
mod clients;
mod keys;
mod limits;
mod messages;

use std::ops::Deref;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use remito::sandbox::{Options, Sandbox};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::harness::{ADMIN_TOKEN, Client, Database, Process, Ran, eventually, gateway, lay_over, remito, to_toml};

/// `remito serve` with a listener, the key `shop`, and the sandbox as provider `main`. It derefs to the admin's client.
pub struct Served {
    process: Process,
    admin: Client,
    sandbox: Sandbox,
    config_file: PathBuf,
    port: u16,
    token: String,
}

impl Deref for Served {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}

impl Served {
    pub async fn start(database: &Database, changes: Value) -> Self {
        let sandbox = Sandbox::start(Options::default()).await.unwrap();
        let mut settings = json!({
            "database_url": database.url,
            "listen": "127.0.0.1:0",
            "environment": "production",
            "admin_token": ADMIN_TOKEN,
            "smtp": {"listen": "127.0.0.1:0"},
            "providers": {"main": gateway(&sandbox)},
        });
        lay_over(&mut settings, &changes);
        let config_file = database.write_file("remito.toml", to_toml(&settings));
        let (process, admin) = Process::serve(&config_file).await;
        let mut served = Self { process, admin, sandbox, config_file, port: 0, token: String::new() };
        served.find_listener().await;
        served.token =
            served.command(&["keys", "create", "shop", "--role", "send"]).await.succeeded().trim().to_owned();
        served
    }

    async fn find_listener(&mut self) {
        self.port = self.process.word_after("listening for SMTP address=127.0.0.1:").await.parse().unwrap();
        self.sandbox.send_webhooks_to(vec![format!("{}/v1/webhooks/main", self.url)]);
    }

    async fn kill_and_start(&mut self) {
        self.process.child.kill().await.unwrap();
        (self.process, self.admin) = Process::serve(&self.config_file).await;
        self.find_listener().await;
    }

    async fn command(&self, arguments: &[&str]) -> Ran {
        Ran::of(remito().arg("--config").arg(&self.config_file).args(arguments)).await
    }

    async fn stranger(&self) -> Session {
        let mut session = Session::open(self.port).await;
        session.expect("", "220").await;
        session.expect("EHLO client.example.org\r\n", "250").await;
        session
    }

    pub async fn shop(&self) -> Session {
        let mut session = self.stranger().await;
        session.expect(login(&self.token), "235 2.7.0").await;
        session
    }

    /// What the sandbox was given for a message.
    pub async fn request_for(&self, id: &str) -> Value {
        let taken = async || self.sandbox.ledger().into_iter().find(|entry| entry.reference == id);
        eventually("the sandbox has the message", taken).await.request
    }

    async fn metric(&self, name: &str) -> u64 {
        let page = self.get("/metrics").await.text;
        page.lines().find_map(|line| line.strip_prefix("remito_")?.strip_prefix(name)).unwrap().trim().parse().unwrap()
    }
}

/// The settings for a provider `main` that is the mail server on this port.
pub fn through_relay(port: u16) -> Value {
    json!({"providers": {"main": {
        "kind": "smtp", "url": format!("smtp://127.0.0.1:{port}"), "from": "notify@example.org", "base_url": null, "api_key": null,
        "bounce_address": "bounces@notify.example.org", "webhook_secrets": ["the new secret", "the old secret"],
    }}})
}

pub fn login(token: &str) -> String {
    format!("AUTH PLAIN {}\r\n", BASE64_STANDARD.encode(format!("\0anyone\0{token}")))
}

/// A client that says exactly what it is told to.
pub struct Session(BufReader<TcpStream>);

impl Session {
    pub async fn open(port: u16) -> Self {
        Self(BufReader::new(TcpStream::connect(("127.0.0.1", port)).await.unwrap()))
    }

    /// The next whole reply, which is empty once the connection has closed.
    async fn say(&mut self, bytes: impl AsRef<[u8]>) -> String {
        let _ = self.0.write_all(bytes.as_ref()).await;
        let (mut reply, mut start) = (String::new(), 0);
        while self.0.read_line(&mut reply).await.is_ok_and(|read| read > 3) && reply.as_bytes()[start + 3] == b'-' {
            start = reply.len();
        }
        reply.trim_end().to_owned()
    }

    pub async fn expect(&mut self, bytes: impl AsRef<[u8]>, start: &str) -> String {
        let reply = self.say(&bytes).await;
        let said = &bytes.as_ref()[..bytes.as_ref().len().min(200)];
        assert!(reply.starts_with(start), "{reply:?}, and not {start}, after {}", said.escape_ascii());
        reply
    }

    /// Pipelines the envelope, up to the go-ahead.
    async fn address(&mut self, recipients: &[&str]) {
        let named: String = recipients.iter().map(|to| format!("RCPT TO:<{to}>\r\n")).collect();
        self.expect(format!("MAIL FROM:<club@example.org>\r\n{named}DATA\r\n"), "250 2.1.0").await;
        for _ in recipients {
            self.expect("", "250 2.1.5").await;
        }
        self.expect("", "354").await;
    }

    /// The answer to the data.
    async fn offer(&mut self, recipients: &[&str], mail: impl AsRef<[u8]>) -> String {
        self.address(recipients).await;
        self.say([mail.as_ref(), b"\r\n.\r\n"].concat()).await
    }

    /// The first message's ID.
    pub async fn send(&mut self, recipients: &[&str], mail: impl AsRef<[u8]>) -> String {
        let reply = self.offer(recipients, mail).await;
        reply.strip_prefix("250 2.0.0 queued as ").expect(&reply).to_owned()
    }
}
