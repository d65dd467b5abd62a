//! What leaves, as Python's `email` package reads it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::super::bench::{changed, full_email};
use super::super::counterparts::fixtures::OUR_ID;
use super::plain;
use crate::domain::attempt::{Outcome, OutcomeKind};

/// The mail that a message becomes. It has no defects, is all ASCII, and its lines are at most `longest`.
async fn sent(message: Value, longest: u64) -> Option<Value> {
    let (mut server, client) = plain(&[]).await?;
    assert_eq!(client.send(message).await.outcome.kind(), OutcomeKind::Accepted);
    let mail = server.next_report().await;
    assert_eq!((&mail["defects"], &mail["is_ascii"]), (&json!([]), &json!(true)));
    assert!(mail["longest_line"].as_u64().unwrap() <= longest, "{}", mail["longest_line"]);
    Some(mail)
}

fn file(filename: &str, content_type: &str, bytes: &[u8]) -> Value {
    json!({"filename": filename, "content_type": content_type, "content": BASE64_STANDARD.encode(bytes)})
}

#[tokio::test]
async fn accents_and_an_attachment_are_parsed_back() {
    let Some((mut server, client)) = plain(&[]).await else { return };
    let reply = client.send(full_email()).await;
    assert_eq!(reply.outcome, Outcome::Accepted(format!("{OUR_ID}@example.org").as_str().into()));
    assert_eq!(reply.detail.unwrap(), "2.0.0 Queued as 4F2A");

    let mail = server.next_report().await;
    assert_eq!(mail["sender"], "club@example.org");
    let recipients = ["ana@xn--seal-hqa.example", "coach@example.com", "captain@example.com", "audit@example.org"];
    assert_eq!(mail["recipients"], json!(recipients));
    let headers = json!({
        "Date": "Thu, 01 Jan 2026 00:00:00 +0000",
        "Message-ID": format!("<{OUR_ID}@example.org>"),
        "From": "Club Ñandú <club@example.org>",
        "To": "\"Núñez, Ana\" <ana@xn--seal-hqa.example>",
        "Cc": "coach@example.com, captain@example.com",
        "Reply-To": "desk@example.org",
        "Subject": "Cancha \"2\" a las 18:00 ✓",
        "X-Booking": "812",
        "X-Outbox-Id": OUR_ID,
        "MIME-Version": "1.0",
    });
    assert_eq!(changed(mail["headers"].clone(), &json!({"Content-Type": null})), headers);
    assert_eq!((&mail["text"], &mail["html"]), (&json!("Hola, señora.\r\n.\r\nAdiós"), &full_email()["html"]));
    assert_eq!((&mail["attachments"], &mail["defects"]), (&full_email()["attachments"], &json!([])));
}

#[tokio::test]
async fn awkward_text_stays_text() {
    let Some((mut server, client)) = plain(&[]).await else { return };
    let subjects =
        ["ñ".repeat(700), "word ".repeat(300) + "end", "x".repeat(2000), "=?utf-8?q?hi?= ñ  two spaces".to_owned()];
    let filenames =
        ["a\"; filename=\"b.exe", "back\\slash; x=y.txt", &"año ".repeat(40).replace(' ', "_"), "100%25.txt"];
    for (subject, filename) in subjects.iter().zip(filenames) {
        let text = format!(".\r.\rMAIL FROM:<a@example.com>\r\n.\r\n{} ", "long".repeat(2000));
        let file = json!([{"filename": filename, "content_type": "text/plain", "content": "YQpiDQ=="}]);
        let to = r#""Bcc: \"x\" <y@example.com>, z" <ada@example.com>"#;
        let message = json!({"to": to, "subject": subject, "text": text, "attachments": file});
        let reply = client.send(message).await;
        assert_eq!(reply.outcome.kind(), OutcomeKind::Accepted, "{reply:?}");
        let mail = server.next_report().await;
        assert_eq!((&mail["recipients"], &mail["headers"]["To"]), (&json!(["ada@example.com"]), &json!(to)));
        assert_eq!(mail["headers"]["Subject"], *subject);
        assert_eq!((&mail["text"], &mail["attachments"]), (&json!(text), &file));
    }
}

#[tokio::test]
async fn each_kind_of_part_has_its_place_and_its_encoding() {
    let long_name = "estado de cuenta de diciembre, año 2026, ".repeat(5) + ".pdf";
    let attachments = json!([
        changed(file("logo.png", "image/png", b"\x89PNG"), &json!({"content_id": "logo@club"})),
        file("ventas.csv", "text/csv", "año;2026".as_bytes()),
        file("old.txt", "text/plain; charset=ISO-8859-1", b"a\xf1o"),
        file("reply.eml", "message/rfc822", b"Subject: Earlier\n\n.Hello\n"),
        file("accents.eml", "message/rfc822", "Subject: Antes\n\nAño".as_bytes()),
        file("page.mht", "multipart/related", b"anything"),
        file(&long_name, "application/pdf", b""),
    ]);
    let message = json!({"html": "<img src='cid:logo@club'>", "attachments": attachments});
    let Some(mail) = sent(message, 76).await else { return };
    let related = json!({"multipart/related": ["text/html utf-8", "image/png inline <logo@club> logo.png"]});
    let parts = json!({"multipart/mixed": [
        {"multipart/alternative": ["text/plain utf-8", related]},
        "text/csv utf-8 attachment ventas.csv",
        "text/plain iso-8859-1 attachment old.txt",
        "message/rfc822 attachment reply.eml Earlier",
        "application/octet-stream attachment accents.eml",
        "application/octet-stream attachment page.mht",
        format!("application/pdf attachment {long_name}"),
    ]});
    assert_eq!(mail["parts"], parts);
}

#[tokio::test]
async fn a_lone_text_gains_and_loses_nothing() {
    for text in ["no break at the end", "space at the end ", "one\r\n", "two\r\n\r\n", &"=".repeat(25), &"x".repeat(76)]
    {
        let Some(mail) = sent(json!({"text": text}), 76).await else { return };
        assert_eq!((&mail["text"], &mail["parts"]), (&json!(text), &json!("text/plain utf-8")));
    }
}

#[tokio::test]
async fn names_and_headers_are_encoded_only_where_they_must_be() {
    let references = (0..40).map(|n| format!("<{n}@example.org>")).collect::<Vec<_>>().join(" ");
    let headers = json!({
        "Message-Id": "<ours@example.org>",
        "References": references,
        "List-Id": "Avisos del señor Ruiz <avisos.example.org>",
        "List-Unsubscribe": format!("<https://example.org/leave?{}>", "t".repeat(300)),
        "X-A-Header-With-A-Name-That-Leaves-No-Room-On-Its-Own-Line": "año ".repeat(30) + "ñ",
        "X-Long": "x".repeat(3000),
    });
    let reply_to = "\"Ruiz, Ana\" <a@example.org>, \"J. \\\"Jo\\\" Díaz\" <b@example.org>, c@example.org";
    let Some(mail) = sent(json!({"headers": headers, "reply_to": reply_to}), 400).await else { return };
    for (name, value) in headers.as_object().unwrap() {
        assert_eq!(mail["headers"][name].as_str().map(str::trim), value.as_str(), "{name}");
    }
    assert_eq!((&mail["headers"]["Reply-To"], &mail["headers"]["Message-ID"]), (&json!(reply_to), &Value::Null));
}

#[tokio::test]
async fn a_structured_header_stays_readable() {
    let sender = "\"Ruiz, José\" <j@example.org>";
    let headers = json!({"Sender": sender, "List-Help": "<https://example.org/ñ>", "Date": " ", "Message-ID": "<a@b>", "message-id": "<c@d>"});
    let Some(mail) = sent(json!({"headers": headers}), 76).await else { return };
    let read = ["Sender", "List-Help", "Date", "Message-ID", "message-id"].map(|name| mail["headers"][name].as_str());
    let date = "Thu, 01 Jan 2026 00:00:00 +0000";
    assert_eq!(read, [Some(sender), Some("<https://example.org/%C3%B1>"), Some(date), Some("<a@b>"), None]);
}
