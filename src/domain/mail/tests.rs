use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::domain::cause::Cause;
use crate::domain::message::checks;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::receipt::ReceiptKind::{self, Complained, HardBounce, Note, SoftBounce};
use crate::domain::seeded;

fn mail(bytes: impl AsRef<[u8]>) -> Mail {
    let lines: Vec<_> = bytes.as_ref().split(|byte| *byte == b'\n').collect();
    Mail::read(&lines.join(&b"\r\n"[..]), "envelope@example.org")
}

fn fields(bytes: impl AsRef<[u8]>) -> Value {
    let mail = mail(bytes);
    assert_eq!(mail.fault, None);
    serde_json::to_value(mail.message).unwrap()
}

const NESTED: &str = "From: =?iso-8859-1?Q?Club_=D1and=FA?= <club@example.org>
To: ana@example.com
Bcc: hidden@example.com
X-SMTPAPI: {\"to\": [\"hidden@example.com\"]}
X-Remito-Priority: High
X-Booking: 812
Message-ID: <812@club>
Subject: Cancha
 dos
Content-Type: multipart/mixed; boundary=outer

--outer
Content-Type: multipart/alternative; boundary=\"outer-inner\"

--outer-inner
Content-Type: text/plain; charset=ISO-8859-1
Content-Transfer-Encoding: Quoted-Printable

Adi=F3s, a=b
--outer-inner
Content-Type: multipart/related; boundary=r

--r
Content-Type: text/html

<img src=\"cid:logo@club\">
--r
Content-Type: image/png
Content-ID: <logo@club>
Content-Transfer-Encoding: base64

AAE
--r--
--outer-inner
Content-Type: text/calendar; method=REQUEST; charset=utf-8

BEGIN
--outer-inner--
--outer
Content-Type: text/csv; charset=windows-1252
Content-ID: <unused>
Content-Disposition: attachment; filename*=utf-8''a%C3%B1o.csv
Content-Transfer-Encoding: base64

8Q!==
--outer--
";

#[test]
fn nested_parts_become_text_html_and_files_with_their_own_bytes() {
    let expected = json!({
        "channel": "email", "to": "", "from": "Club Ñandú <club@example.org>", "subject": "Cancha dos", "priority": "high",
        "text": "Adiós, a=b", "html": "<img src=\"cid:logo@club\">",
        "headers": {"Message-ID": "<812@club>", "X-Booking": "812"},
        "attachments": [
            {"filename": "attachment.png", "content_type": "image/png", "content": "AAE=", "content_id": "logo@club"},
            {"filename": "invite.ics", "content_type": "text/calendar; charset=utf-8; method=REQUEST", "content": "QkVHSU4="},
            {"filename": "año.csv", "content_type": "text/csv; charset=windows-1252", "content": "8Q=="},
        ],
    });
    assert_eq!(fields(NESTED), expected);
    let raw = mail(NESTED).raw.unwrap();
    assert!(
        raw.head.contains("Subject: Cancha\r\n dos\r\n")
            && !raw.head.contains("hidden")
            && !raw.head.contains("Remito")
    );
    assert_eq!(raw.body, NESTED.split_once("\n\n").unwrap().1.replace('\n', "\r\n").as_bytes());
}

#[test]
fn mail_of_old_systems_is_read_and_kept_as_written_only_if_that_is_readable() {
    for (bytes, subject, text, kept) in [
        (&b"Subject: Se\xf1al\n\nAdi\xf3s\n"[..], "Señal", "Adiós\n", false),
        (b"Subject: Se\xc3\xb1al\nContent-Type: text/plain; charset=us-ascii\n\n\xc3\xb3\n", "Señal", "ó\n", false),
        (b"Subject: \xe4\xc1\nContent-Type: text/plain; charset=koi8-r\n\n\xe4\xc1\n", "Да", "Да\n", true),
        (b"Subject: a\nContent-Type: text/plain; charset=Shift_JIS\n\n\x82\xa0\n", "a", "あ\n", true),
        (b"Subject: a\nContent-Type: text/plain; charset=utf-8\n\n\xf3\n", "a", "ó\n", false),
        (b"Subject: a\nContent-Transfer-Encoding: quoted-printable\n\n\xf3=\n=F3\n", "a", "óó\n", false),
        (b"Subject : a\nNo empty line\n", "a", "No empty line\n", true),
        (b"From club Mon Jan  1\nSubject: a\n\nb\n", "a", "b\n", true),
        (b"Subject: a\nContent-Type: multipart/mixed; boundary=absent\n\nb\n", "a", "b\n", true),
        (b"Subject: a\n\nb\r.\rc\0\n", "a", "b\r.\rc\n", false),
        (b"Subject: =?utf-8?q?a=0D=0ABcc:_b?=\n\nb\n", "a  Bcc: b", "b\n", true),
        (b"Subject: =?cp932?B?kL8=?=\nContent-Type: text/plain; charset=cp932\n\n\x90\xbf\n", "請", "請\n", true),
        (b"Subject: =?utf-8?q?A=C3?=\n =?utf-8?q?=B1o?=\n\nse\xc3\xb1or \xc3\n", "Año", "señor ?\n", false),
        (b"Subject: \x1b$B@A\x1b(B\nContent-Type: text/plain charset=latin1\n\n\xf3\n", "請", "ó\n", true),
        (b"\xef\xbb\xbfSubject: a\nBcc: hidden@example.com\n\nb\n", "a", "b\n", true),
        (b"\nSubject: a\nbadly wrapped\nBcc: hidden@example.com\n\nb\n", "a badly wrapped", "b\n", true),
        (b"Subject: a\rBcc: hidden@example.com\r\rb\n", "a", "b\n", true),
    ] {
        let Mail { message, raw, .. } = mail(bytes);
        let found = (message.subject.as_deref(), message.text.as_deref(), raw.is_some());
        assert_eq!(found, (Some(subject), Some(text), kept), "{}", bytes.escape_ascii());
    }
    assert_eq!(fields("Hello, with no header\n")["text"], "Hello, with no header\n");
    assert!(mail(format!("Subject: a\n\n{}\n", "x".repeat(999))).raw.is_none());
}

#[test]
fn a_binary_file_keeps_its_bytes_and_what_cannot_be_decoded_goes_only_as_it_is() {
    let binary =
        Mail::read(b"Content-Type: application/pdf\r\nContent-Transfer-Encoding: binary\r\n\r\n\n\xff\r\n", "");
    assert_eq!((binary.message.attachments[0].bytes().unwrap(), binary.raw), (b"\n\xff\r\n".to_vec(), None));
    for head in ["Content-Type: text/plain; charset=cp437", "Content-Transfer-Encoding: x-uuencode"] {
        let Mail { unsupported, raw, .. } =
            mail(format!("{head}\n\n{}\n", if head.contains("437") { "ñ" } else { "n" }));
        assert!(unsupported.is_some() && raw.is_some(), "{head}");
    }
}

#[test]
fn the_envelope_stands_in_for_a_sender_that_cannot_be_used() {
    for (header, from) in [
        ("From: Cron <root>", "envelope@example.org"),
        ("Subject: none", "envelope@example.org"),
        ("From: Ruiz, Ana <ana@example.org>", "Ruiz, Ana <ana@example.org>"),
        ("From: ana@example.org (Ana), desk@example.org", "\"Ana\" <ana@example.org>"),
    ] {
        assert_eq!(fields(format!("{header}\n\nb\n"))["from"], from);
    }
    assert!(!mail("From: Cron <root>\n\nb\n").raw.unwrap().head.contains("From"));
}

#[test]
fn our_headers_set_fields_and_a_wrong_one_is_named() {
    let ours = "X-Remito-Send-At: Thu, 31 Jan 2030 12:00:00 -0600\nx-remito-expires-at: 2030-02-01T00:00:00Z\n\
        X-Remito-Metadata: {\"order\":\n 7}\nX-Remito-External-Id: 812\n\nb\n";
    let read = fields(ours);
    let expected =
        [json!("2030-01-31T18:00:00.000Z"), json!("2030-02-01T00:00:00.000Z"), json!({"order": 7}), json!("812")];
    assert_eq!(["send_at", "expires_at", "metadata", "external_id"].map(|name| read[name].clone()), expected);
    for name in ["X-Remito-Priority", "X-Remito-Send-At", "X-Remito-Metadata", "X-Remito-Send-After"] {
        let Mail { fault, message, .. } = mail(format!("{name}: soon\nX-Remito-External-Id: 812\n\nb\n"));
        assert_eq!((fault.unwrap().field(), message.external_id.as_deref()), (name, Some("812")));
    }
}

#[test]
fn too_many_parts_or_headers_are_a_fault() {
    let nested: String = (0..25).map(|n| format!("Content-Type: multipart/mixed; boundary=b{n}\n\n--b{n}\n")).collect();
    let wide = |parts| format!("Content-Type: multipart/mixed; boundary=b\n\n{}--b--\n", "--b\n\nx\n".repeat(parts));
    for bytes in [nested + "\nb\n", wide(501), "A: b\n".repeat(501), format!("A: {}\n", "b".repeat(140_000))] {
        assert_eq!(mail(bytes).fault.unwrap().field(), "body");
    }
    assert_eq!(mail(wide(500)).fault, None);
}

#[test]
fn the_fingerprint_is_of_what_a_reader_sees() {
    let first = mail(NESTED).fingerprint;
    let rewritten = NESTED.replace("outer", "other").replace("Adi=F3s", "=41di=F3s");
    assert_eq!(mail(format!("Received: by a relay\nDate: today\n{rewritten}")).fingerprint, first);
    for (from, to) in [("Adi", "Edi"), ("AAE", "AAI"), (" dos", " tres"), ("High", "Low")] {
        assert_ne!(mail(NESTED.replace(from, to)).fingerprint, first, "{from}");
    }
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/fixtures/providers/smtp/reports/{name}.eml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn verdicts(name: &str, recipients: &[&str]) -> Vec<(ReceiptKind, Option<Cause>, Option<String>)> {
    let keys: Vec<_> = recipients.iter().map(|name| RecipientKey::of_text(&format!("{name}@example.com"))).collect();
    let receipts = report::read(&sample(name)).into_iter().map(|entry| entry.receipt_for(&keys));
    receipts.map(|receipt| (receipt.kind, receipt.cause(), receipt.recipient)).collect()
}

const REPORTS: [(&str, ReceiptKind, Option<Cause>); 23] = [
    ("status-unknown-user", HardBounce, Some(Cause::NoSuchRecipient)),
    ("status-alone", HardBounce, Some(Cause::NoSuchRecipient)),
    ("status-full", SoftBounce, Some(Cause::MailboxFull)),
    ("status-spam", SoftBounce, Some(Cause::SpamPolicy)),
    ("status-gave-up", SoftBounce, Some(Cause::RecipientUnreachable)),
    ("status-about-the-sender", SoftBounce, Some(Cause::SenderRefused)),
    ("status-with-words-apart", HardBounce, Some(Cause::NoSuchRecipient)),
    ("status-as-text", HardBounce, Some(Cause::NoSuchRecipient)),
    ("complaint-attached", Complained, None),
    ("status-delayed", Note, None),
    ("status-forwarded", SoftBounce, Some(Cause::Undeliverable)),
    ("status-someone-else", SoftBounce, Some(Cause::Undeliverable)),
    ("plain-exim", HardBounce, Some(Cause::NoSuchRecipient)),
    ("plain-exim-delayed", Note, None),
    ("plain-qmail", HardBounce, Some(Cause::NoSuchRecipient)),
    ("plain-sendmail", HardBounce, Some(Cause::NoSuchRecipient)),
    ("plain-postfix", SoftBounce, Some(Cause::SpamPolicy)),
    ("plain-exchange", HardBounce, Some(Cause::NoSuchRecipient)),
    ("plain-one-sentence", HardBounce, Some(Cause::NoSuchRecipient)),
    ("plain-no-reason", SoftBounce, Some(Cause::Undeliverable)),
    ("automatic-reply", Note, None),
    ("complaint", Complained, None),
    ("not-spam", Note, None),
];

#[test]
fn each_report_has_its_verdict() {
    for (name, kind, cause) in REPORTS {
        assert_eq!(verdicts(name, &["ana"]).first().map(|found| (found.0, found.1)), Some((kind, cause)), "{name}");
    }
    assert_eq!(verdicts("from-a-person", &["ana"]), []);
}

#[test]
fn a_report_speaks_only_for_the_recipients_of_its_message() {
    let named = |name: &str| Some(format!("{name}@example.com"));
    let expected = [(HardBounce, Some(Cause::NoSuchRecipient), named("coach")), (Note, None, named("ana"))];
    assert_eq!(verdicts("status-two", &["ana", "coach"]), expected);
    assert_eq!(verdicts("plain-qmail", &["ana", "coach"])[1], (SoftBounce, Some(Cause::MailboxFull), named("coach")));
    assert_eq!(verdicts("status-someone-else", &["ana", "coach"]), [(Note, None, None)]);
}

/// Pieces of good mail and of its syntax, put together anyhow.
fn garbled() -> impl Strategy<Value = Vec<u8>> {
    let whole: Vec<_> = REPORTS.iter().map(|(name, ..)| sample(name)).chain(vec![NESTED.into(); 20]).collect();
    let syntax =
        ["\n", "\n\n", " ", "\r", "\0", "=?", "?=", "?B?", "*0*=", "\"", "\\", "<", "(", ";", ":", "--", "=", "%", "✓"];
    let piece = prop_oneof![
        prop::sample::select(syntax.to_vec()).prop_map(Vec::from),
        prop::collection::vec(any::<u8>(), 0..4)
    ];
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..12usize, piece), 0..12);
    (prop::sample::select(whole), edits).prop_map(|(mut bytes, edits)| {
        for (place, length, piece) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..(start + length).min(bytes.len()), piece);
        }
        bytes
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: ProptestConfig::default().cases.max(2000), ..seeded() })]

    #[test]
    fn whatever_comes_is_a_fault_or_passes_the_checks(bytes in garbled()) {
        for entry in report::read(&bytes) {
            let receipt = entry.receipt_for(&[RecipientKey::of_text("ana@example.com")]);
            prop_assert!(receipt.recipient.is_none_or(|named| RecipientKey::of_text(&named) == RecipientKey::of_text("ana@example.com")));
        }
        let Mail { message, fault, raw, .. } = mail(&bytes);
        let checked = checks::well_formed(NewMessage { to: "ana@example.com".into(), ..message });
        prop_assert!(fault.is_some() || checked.as_ref().map_or_else(|error| error.field() == "text", |_| true), "{checked:?}");
        for raw in raw.iter() {
            prop_assert!(lines(raw.head.as_bytes()).chain(lines(&raw.body)).all(|line| line.ends_with(b"\r\n")));
            prop_assert!(Part::read(raw.head.as_bytes()).unwrap().fields.iter().all(|field| !field.is_among("bcc")));
        }
    }
}
