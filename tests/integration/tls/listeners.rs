//! HTTPS, renewal, and what `doctor` says of a certificate.

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::CertificateDer;

use super::authority::Authority;
use super::{Served, install};
use crate::harness::{ADMIN_TOKEN, Answer, Client, Database, Ran, email, eventually, remito, seconds, to_toml};

impl Served {
    async fn socket(&self) -> TcpStream {
        TcpStream::connect(self.admin.url.trim_start_matches("https://")).await.unwrap()
    }

    async fn shown(&self) -> CertificateDer<'static> {
        self.authority.connect(self.socket().await).await.get_ref().1.peer_certificates().unwrap()[0].clone()
    }
}

#[tokio::test]
async fn both_http_listeners_speak_only_https_and_cookies_are_secure() {
    let mut served = Served::start(json!({})).await;
    let admin = served.admin.clone();
    let mut large = email("ana@example.com");
    large["text"] = "Court 2. ".repeat(50_000).into();
    admin.message(&admin.submit(large).await).await;

    let webhooks = format!("https://{}", served.process.word_after("listening for webhooks address=").await);
    let webhooks = Client { url: webhooks, ..admin.clone() };
    webhooks.get("/v1/stats").await.expect(404);
    for client in [&admin, &webhooks] {
        let plain = Client::new(&client.url.replace("https:", "http:"), ADMIN_TOKEN).get("/healthz").await;
        assert_eq!((plain.status, plain.text.as_str()), (400, "This port takes only https URLs.\n"));
    }

    let form = admin.http.post(format!("{}/console/sign-in", admin.url)).form(&[("key", ADMIN_TOKEN)]);
    let cookie = Answer::to(form).await.headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(cookie.starts_with("remito_session=") && cookie.contains("; Secure"), "{cookie}");
    let _mid_handshake = served.socket().await;
    assert!(tokio::time::timeout(seconds(8), served.process.terminate()).await.unwrap());
}

#[tokio::test]
async fn a_stalled_handshake_holds_up_nobody_and_is_closed() {
    let served = Served::start(json!({})).await;
    let mut stalled = [served.socket().await, served.socket().await];
    stalled[1].write_all(&[0x16, 3, 1, 2, 0, 1]).await.unwrap();
    served.admin.get("/healthz").await.expect(200);
    for socket in &mut stalled {
        let closed = tokio::time::timeout(seconds(25), socket.read(&mut [0])).await.unwrap();
        assert!(!matches!(closed, Ok(1..)), "{closed:?}");
    }
}

#[tokio::test]
async fn a_renewal_is_taken_up_once_it_is_whole() {
    let served = Served::start(json!({})).await;
    let (old, new) = (&served.issued, served.authority.issue());
    let logged = |words: &str| served.process.output().matches(words).count();
    let cut_short = format!("{}{}", new.certificate, &served.authority.pem()[..100]);
    for (certificate, key, fault) in
        [(&cut_short, &new.key, "expected whole certificates"), (&new.certificate, &old.key, "does not match")]
    {
        install(&served.database, certificate, key);
        let noticed = async || {
            assert_eq!(served.shown().await, old.der);
            (logged(fault) > 0).then_some(())
        };
        eventually("the fault is logged", noticed).await;
    }
    // Long enough for the files to be read once more.
    tokio::time::sleep(seconds(1)).await;
    assert_eq!(served.shown().await, old.der);

    install(&served.database, &new.certificate, &new.key);
    let renewed = async || (served.shown().await == new.der && logged("was renewed") == 1).then_some(());
    eventually("the new certificate is shown", renewed).await;
    assert_eq!((logged("expected whole certificates"), logged("does not match")), (1, 1));
}

#[tokio::test]
async fn doctor_and_the_start_name_what_is_wrong_with_a_certificate() {
    let (database, authority) = (Database::sqlite(), Authority::new());
    let [good, expiring, expired, early] =
        [(-1, 90), (-80, 10), (-90, -1), (1, 90)].map(|(from, until)| authority.issue_for(from, until));
    let tls = install(&database, "", "");
    let settings = to_toml(&json!({"database_url": database.url, "listen": "127.0.0.1:0", "tls": tls}));
    let config_file = database.write_file("remito.toml", settings);
    let run = async |words: &[&str]| Ran::of(remito().arg("--config").arg(&config_file).args(words)).await;
    for (certificate, key, verdict, setting, words) in [
        (&good.certificate, &good.key, "ok", "tls.certificate_file", "is valid until"),
        (&expiring.certificate, &expiring.key, "warning", "tls.certificate_file", "expires soon"),
        (&expired.certificate, &expired.key, "broken", "tls.certificate_file", "expired at"),
        (&early.certificate, &early.key, "broken", "tls.certificate_file", "not valid until"),
        (&good.certificate, &early.key, "broken", "tls.key_file", "does not match"),
        (&good.key, &good.key, "broken", "tls.certificate_file", "expected whole certificates"),
        (&good.certificate, &good.certificate, "broken", "tls.key_file", "private key"),
    ] {
        install(&database, certificate, key);
        let report: serde_json::Value = serde_json::from_str(&run(&["doctor", "--json"]).await.stdout).unwrap();
        let found = report["findings"].as_array().unwrap().iter().find(|found| found["subject"] == "tls").unwrap();
        let detail = found["detail"].as_str().unwrap();
        assert!(found["verdict"] == verdict && detail.starts_with(setting) && detail.contains(words), "{found}");
    }
    std::fs::remove_file(database.folder().join("key.pem")).unwrap();
    assert!(run(&["serve"]).await.failed().contains("tls.key_file: "));
    // Whoever runs a command may have no right to read the key.
    run(&["migrate"]).await.succeeded();
}
