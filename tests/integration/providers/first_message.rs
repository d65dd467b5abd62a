//! Each provider, given only a configuration file and the real binary.

use std::net::SocketAddr;
use std::time::SystemTime;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;

use super::counterparts::account::{Account, PUBLIC_URL};
use super::counterparts::authority::Authority;
use super::counterparts::fixtures;
use super::counterparts::in_house::{self, InHouse, TICKET};
use super::counterparts::mail_server::MailServer;
use super::counterparts::signing::{Key, Post, twilio_post};
use super::counterparts::sns;
use super::counterparts::stand_in::StandIn;
use super::rig::{deliver, signed, traced};
use crate::harness::{ADMIN_TOKEN, Client, Database, Process, email, remito};

fn now() -> i64 {
    remito::Timestamp::from(SystemTime::now()).millis() / 1000
}

struct Served {
    process: Process,
    client: Client,
    _database: Database,
}

impl Served {
    async fn start(provider: &str, command: &mut Command) -> Self {
        let database = Database::sqlite();
        let settings = format!(
            "database_url = '{}'\nlisten = '127.0.0.1:0'\nenvironment = 'production'\nadmin_token = '{ADMIN_TOKEN}'\n\
             public_url = '{PUBLIC_URL}'\n[providers.main]\n{provider}",
            database.url
        );
        let mut process =
            Process::spawn(command.arg("serve").arg("--config").arg(database.write_file("remito.toml", settings)));
        let client = Client::new(&format!("http://{}", process.word_after("listening address=").await), ADMIN_TOKEN);
        Self { process, client, _database: database }
    }

    /// Submits the account's usual message, and waits until the provider has it.
    async fn queue(&self, account: Account, api: &StandIn) -> String {
        api.answer_once(account.acceptance());
        let id = self.client.submit(account.message()).await;
        assert_eq!(self.client.reaches(&id, "QUEUED").await["correlation_id"], account.correlation_id());
        assert!(api.last_request().text().contains(&id));
        id
    }

    /// The forged webhook must change nothing, and the genuine one must close the message.
    async fn close(&self, id: &str, forged: Post, genuine: Post) {
        for (post, status, standing) in [(forged, 401, "QUEUED"), (genuine, 200, "SENT")] {
            deliver(&self.client, post).await.expect(status);
            assert_eq!(self.client.standing(id).await, standing);
        }
    }
}

async fn goes_from_submission_to_sent(account: Account, command: &mut Command) -> Served {
    let api = StandIn::start(None);
    let mut served = Served::start(&account.settings(&api.url, &[Key::Current]), command).await;
    let id = served.queue(account, &api).await;
    let forged = account.sign(Key::Stranger, account.delivery(), now());
    served.close(&id, forged, signed(account, &account.delivery(), &id, now())).await;
    assert_eq!(traced(&served.client, account.correlation_id()).await, id);

    served.process.word_after("state=SENT").await;
    let (log, message) = (served.process.output(), account.message());
    let private = ["the-api-key", "throwaway-secret", Key::Current.text()];
    for private in private.into_iter().chain(["to", "text"].map(|field| message[field].as_str().unwrap())) {
        assert!(!log.contains(private), "the log shows {private}:\n{log}");
    }
    served
}

#[tokio::test]
async fn mailgun() {
    goes_from_submission_to_sent(Account::Mailgun, &mut remito()).await;
}

#[tokio::test]
async fn postmark() {
    goes_from_submission_to_sent(Account::Postmark, &mut remito()).await;
}

#[tokio::test]
async fn resend() {
    goes_from_submission_to_sent(Account::Resend, &mut remito()).await;
}

#[tokio::test]
async fn sendgrid() {
    goes_from_submission_to_sent(Account::Sendgrid, &mut remito()).await;
}

#[tokio::test]
async fn whatsapp_with_its_handshake() {
    let client = &goes_from_submission_to_sent(Account::Whatsapp, &mut remito()).await.client;
    let handshake = |token| format!("/v1/webhooks/main?hub.mode=subscribe&hub.challenge=1158&hub.verify_token={token}");
    let answer = client.get(&handshake("let+me+in")).await;
    assert_eq!((answer.status, &*answer.text), (200, "1158"));
    client.get(&handshake("guess")).await.expect(401);
}

/// The service is reached at a loopback address, as it would be behind a proxy.
#[tokio::test]
async fn twilio_signs_the_public_url_and_a_mismatch_logs_the_one_we_used() {
    let mut served = goes_from_submission_to_sent(Account::Twilio, &mut remito()).await;
    let ours = served.client.url.clone();
    for (origin, status) in [(PUBLIC_URL, 200), ("https://outbox.example.com:443", 200), (&ours, 401)] {
        let post =
            twilio_post(Key::Current, &format!("{origin}/v1/webhooks/main?a=b"), Account::Twilio.delivery().as_bytes());
        deliver(&served.client, post).await.expect(status);
    }
    served.process.word_after(&format!("{PUBLIC_URL}/v1/webhooks/main?a=b")).await;
}

/// An HTTPS proxy that leads to `server`, whatever host it is asked for.
async fn tunnel_to(server: SocketAddr) -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serving = tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut head = BufReader::new(client).lines();
                while head.next_line().await?.is_some_and(|line| !line.is_empty()) {}
                let mut client = head.into_inner();
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
            });
        }
    });
    (url, AbortOnDropHandle::new(serving))
}

/// No setting moves SNS's host, so the process is given a proxy and an authority, as in a closed
/// network. Only on Linux can a variable name the authority.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn ses_confirms_its_subscription_and_heeds_only_its_own_topic() {
    let authority = Authority::new();
    let sns = sns::host(&authority);
    let (proxy, _serving) = tunnel_to(sns.address).await;
    let mut command = remito();
    command.env_clear().env("HTTPS_PROXY", proxy).env("SSL_CERT_FILE", authority.file());
    let served = goes_from_submission_to_sent(Account::Ses, &mut command).await;

    let confirmation = Post::new([], fixtures::text("ses/sns-subscription-confirmation.json"));
    deliver(&served.client, confirmation).await.expect(200);
    assert!(sns.last_request().line.starts_with("GET /?Action=ConfirmSubscription&"));
}

#[tokio::test]
async fn a_mapped_gateway() {
    let gateway = InHouse::start();
    let served = Served::start(&gateway.settings(), &mut remito()).await;
    let id = served.client.submit(email("ada@example.com")).await;
    assert_eq!(served.client.reaches(&id, "QUEUED").await["correlation_id"], TICKET);
    let update = json!([{"ticket": 90071, "outcome": {"code": "DELIVRD"}}]);
    let [forged, genuine] = [Key::Stranger, Key::Previous].map(|key| in_house::updates(key, &update, now()));
    served.close(&id, forged, genuine).await;
}

#[tokio::test]
async fn smtp_closes_a_message_once_the_server_has_it() {
    let Some(mut server) = MailServer::start(&[]).await else { return };
    let settings = format!("kind = 'smtp'\nurl = 'smtp://127.0.0.1:{}'\nfrom = 'notify@example.org'", server.port);
    let served = Served::start(&settings, &mut remito()).await;
    let id = served.client.submit(email("Ana Núñez <ana@example.com>")).await;
    served.client.reaches(&id, "SENT/handed_over").await;
    let headers = &server.next_report().await["headers"];
    assert_eq!(headers["To"], "Ana Núñez <ana@example.com>");
    // As support would paste it from the mail.
    assert_eq!(traced(&served.client, headers["Message-ID"].as_str().unwrap()).await, id);
}
