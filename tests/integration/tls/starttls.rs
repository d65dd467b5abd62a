//! STARTTLS, as RFC 3207 has it.

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::Served;
use crate::harness::{ADMIN_TOKEN, seconds};
use crate::smtp_in::login;

const HELLO: &str = "EHLO client.example.org\r\n";
const MAIL: &str = "MAIL FROM:<club@example.org>\r\n";
const RECIPIENT: &str = "RCPT TO:<ana@example.com>\r\n";

/// The whole reply, which must start so.
async fn say(stream: &mut BufReader<impl AsyncRead + AsyncWrite + Unpin>, words: &str, start: &str) -> String {
    stream.write_all(words.as_bytes()).await.unwrap();
    let (mut reply, mut last_line) = (String::new(), 0);
    while stream.read_line(&mut reply).await.unwrap() > 3 && reply.as_bytes()[last_line + 3] == b'-' {
        last_line = reply.len();
    }
    assert!(reply.starts_with(start), "{reply:?}, and not {start}, after {words:?}");
    reply
}

async fn open(served: &mut Served) -> BufReader<TcpStream> {
    let address = served.process.word_after("listening for SMTP address=").await.replace("0.0.0.0", "127.0.0.1");
    let mut plain = BufReader::new(TcpStream::connect(address).await.unwrap());
    say(&mut plain, "", "220").await;
    plain
}

#[tokio::test]
async fn off_loopback_a_login_needs_starttls() {
    let mut served = Served::start(json!({"smtp": {"listen": "0.0.0.0:0"}})).await;
    let mut plain = open(&mut served).await;
    let offered = say(&mut plain, HELLO, "250").await;
    assert!(offered.contains("STARTTLS") && !offered.contains("AUTH"), "{offered}");
    say(&mut plain, &login(ADMIN_TOKEN), "538 5.7.11 give STARTTLS").await;
    say(&mut plain, "STARTTLS now\r\n", "501").await;
    say(&mut plain, "STARTTLS\r\n", "220").await;

    let mut secure = BufReader::new(served.authority.connect(plain.into_inner()).await);
    let offered = say(&mut secure, HELLO, "250").await;
    assert!(!offered.contains("STARTTLS") && offered.contains("AUTH PLAIN LOGIN"), "{offered}");
    say(&mut secure, "STARTTLS\r\n", "554").await;
    for (words, reply) in [(&*login(ADMIN_TOKEN), "235"), (MAIL, "250"), (RECIPIENT, "250"), ("DATA\r\n", "354")] {
        say(&mut secure, words, reply).await;
    }
    let queued = say(&mut secure, "Subject: Hi\r\n\r\nCourt 2\r\n.\r\n", "250 2.0.0 queued as").await;
    let id = queued.split_whitespace().last().unwrap();
    assert_eq!(served.admin.message(id).await["to"], "ana@example.com");
    say(&mut secure, "QUIT\r\n", "221").await;
}

#[tokio::test]
async fn nothing_from_before_the_handshake_counts_after_it() {
    let mut served = Served::start(json!({})).await;
    let mut plain = open(&mut served).await;
    for (words, reply) in [(HELLO, "250"), (&login(ADMIN_TOKEN), "235"), (MAIL, "250")] {
        say(&mut plain, words, reply).await;
    }
    say(&mut plain, &format!("STARTTLS\r\n{}{MAIL}", login(ADMIN_TOKEN)), "220").await;
    let mut secure = BufReader::new(served.authority.connect(plain.into_inner()).await);
    say(&mut secure, RECIPIENT, "503 5.5.1 give MAIL first").await;
    say(&mut secure, MAIL, "530").await;
}

#[tokio::test]
async fn a_client_that_is_silent_after_starttls_is_closed() {
    let mut served = Served::start(json!({"smtp": {"idle_timeout": "2s"}})).await;
    let mut plain = open(&mut served).await;
    say(&mut plain, "STARTTLS\r\n", "220").await;
    assert_eq!(tokio::time::timeout(seconds(20), plain.read(&mut [0])).await.unwrap().unwrap(), 0);
}
