//! Clients that others wrote, unchanged.

use std::path::Path;

use serde_json::json;
use tokio::process::Command;

use super::{Served, Session};
use crate::harness::{Database, Ran, eventually, skip};
use crate::providers::counterparts::postfix::Postfix;

const NODEMAILER: &str = "nodemailer@11.2.1";

/// Each client sends this subject and text, with the key `shop`, to Ana and a hidden copy.
async fn assert_arrived(served: &Served) {
    for to in ["ana@example.com", "coach@example.com"] {
        let message = eventually("it is stored", async || served.trace(to).await.pop()).await;
        let id = message["id"].as_str().unwrap();
        assert_eq!(served.reaches(id, "SENT").await["source"], "shop");
        let request = served.request_for(id).await;
        assert_eq!(
            [request["subject"].as_str().unwrap(), request["text"].as_str().unwrap().trim_end()],
            ["Señal", ".Adiós"]
        );
        assert_eq!(request.to_string().contains("coach"), to.starts_with("coach"));
    }
}

async fn is_installed(program: &str) -> bool {
    let found = Command::new(program).arg("--version").output().await.is_ok();
    found || {
        skip(&format!("{program} is not installed"));
        false
    }
}

async fn run(command: &mut Command) {
    let database = Database::sqlite();
    let served = Served::start(&database, json!({})).await;
    Ran::of(command.env("PORT", served.port.to_string()).env("TOKEN", &served.token)).await.succeeded();
    assert_arrived(&served).await;
}

#[tokio::test]
async fn pythons_smtplib() {
    let program = "
import email.message, os, smtplib
mail = email.message.EmailMessage()
mail['From'], mail['To'], mail['Bcc'], mail['Subject'] = 'club@example.org', 'ana@example.com', 'coach@example.com', 'Señal'
mail.set_content('.Adiós')
mail.add_attachment(bytes(range(256)) * 4000, 'application', 'pdf', filename='año.pdf')
with smtplib.SMTP('127.0.0.1', int(os.environ['PORT']), 'client.example.org') as server:
    server.login('anyone', os.environ['TOKEN'])
    server.send_message(mail)";
    if is_installed("python3").await {
        run(Command::new("python3").args(["-c", program])).await;
    }
}

#[tokio::test]
async fn swaks() {
    let line = "swaks --server 127.0.0.1:$PORT --auth LOGIN --auth-user anyone --auth-password $TOKEN --pipeline \
        --helo client.example.org --from club@example.org --to ana@example.com,coach@example.com \
        --header 'Subject: Señal' --body .Adiós";
    if is_installed("swaks").await {
        run(Command::new("sh").args(["-c", line])).await;
    }
}

#[tokio::test]
async fn nodemailer() {
    let program = "require('nodemailer')
        .createTransport({host: '127.0.0.1', port: +process.env.PORT, auth: {user: 'anyone', pass: process.env.TOKEN}})
        .sendMail({from: 'club@example.org', to: 'ana@example.com', bcc: 'coach@example.com', subject: 'Señal',
                   text: '.Adiós', html: '<p>Adiós</p>'})";
    if is_installed("npm").await {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(NODEMAILER);
        let install = ["install", "--prefer-offline", "--no-audit", "--no-fund", NODEMAILER, "--prefix"];
        Ran::of(Command::new("npm").args(install).arg(&folder)).await.succeeded();
        run(Command::new("node").args(["-e", program]).current_dir(folder)).await;
    }
}

#[tokio::test]
async fn a_postfix_with_remito_as_its_relayhost() {
    let database = Database::sqlite();
    let served = Served::start(&database, json!({"smtp": {"networks": {"127.0.0.1": "shop"}}})).await;
    let lenient = "strict_7bit_headers=no\nstrict_8bitmime_body=no\nrelay_recipient_maps=";
    let Some(postfix) = Postfix::with(served.port, lenient).await else { return };
    let mut module = Session::open(postfix.port).await;
    module.expect("", "220").await;
    module.expect("EHLO client.example.org\r\n", "250").await;
    let mail = b"Subject: Se\xf1al\r\n\r\n..Adi\xf3s";
    assert!(module.offer(&["ana@example.com", "coach@example.com"], mail).await.starts_with("250"));
    assert_arrived(&served).await;
}
