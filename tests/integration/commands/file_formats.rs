//! Files as people really save and type them.

use serde_json::json;

use super::{Cli, assert_says, project_file};
use crate::harness::Database;

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn windows_1252(text: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(text).0.into_owned()
}

fn separated_by(separator: u8, clean: &str) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
    for record in csv::ReaderBuilder::new().has_headers(false).from_reader(clean.as_bytes()).records() {
        writer.write_record(&record.unwrap()).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

/// A row's key is a digest of every field, so a row that is left out as a repeat was read alike.
#[tokio::test]
async fn however_a_file_was_saved_it_holds_the_same_messages() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let [csv, jsonl, as_saved] = ["bookings.csv", "bookings.jsonl", "bookings-as-saved.csv"]
        .map(|name| project_file(&format!("fixtures/send/{name}")));
    cli.send_file(&csv, &[]).await.succeeded();
    let expected = json!([
        {"cc": ["desk@example.com"], "subject": "Your booking", "text": "Court 2 is yours, Ana.\nBring a \"green\" ball."},
        {"text": "Mañana a las 9; pista 1"},
        {"text": "Your court is ready"},
    ]);
    assert_eq!(json!(cli.contents().await), expected);

    let (header, tabbed) = (csv.lines().next().unwrap(), separated_by(b'\t', &csv).replace('\n', "\r\n"));
    let variants: [(&str, Vec<u8>, &[&str]); 14] = [
        ("JSON Lines", jsonl.clone().into(), &[]),
        ("JSON Lines from Windows", format!("\u{feff}\r\n{}", jsonl.replace('\n', "\r\n\r\n")).into(), &[]),
        ("JSON in other case", jsonl.replace("external_id", "externalId").replace("\"sms\"", "\"SMS\"").into(), &[]),
        ("a byte-order mark", format!("\u{feff}{csv}").into(), &[]),
        ("a mark that outranks the flag", format!("\u{feff}{csv}").into(), &["--encoding=latin1"]),
        ("Excel's Unicode text", utf16(&format!("\u{feff}{tabbed}"), u16::to_le_bytes), &[]),
        ("big-endian UTF-16", utf16(&format!("\u{feff}{csv}"), u16::to_be_bytes), &[]),
        ("windows-1252", windows_1252(&csv), &["--encoding=Windows-1252"]),
        ("CR alone", csv.trim_end().replace('\n', "\r").into(), &[]),
        ("a sep= line", format!("sep=|\n{}", separated_by(b'|', &csv)).into(), &[]),
        ("titles that look like fields", format!("To,Players\nSubject,Bookings\n{csv}").into(), &[]),
        ("typed with spaces", csv.replace(",\"Court", ", \"Court").replace(",booking", " , booking").into(), &[]),
        ("two files joined", csv.replace("whatsapp,", &format!("\u{feff}{header}\nwhatsapp,")).into(), &[]),
        ("from a Mexican desk", as_saved.into(), &["--time-zone=America/Mexico_City", "--date-order=dmy"]),
    ];
    for (name, contents, flags) in variants {
        let report = cli.send_file(contents, &[flags, &["--json"]].concat()).await.json();
        assert_eq!(json!([report["rows"], report["repeats"]]), json!([3, 3]), "{name}");
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_read_for_certain_says_why() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let (csv, row) =
        (project_file("fixtures/send/bookings.csv"), r#"{"channel":"sms","to":"+525500000101","text":"Hi"}"#);
    let files: [(Vec<u8>, &[&str]); 14] = [
        (windows_1252(&csv), &["line 2", "--encoding"]),
        (utf16(&csv, u16::to_le_bytes), &["line 1", "--encoding"]),
        (project_file("fixtures/send/bookings-as-saved.csv").into(), &["line 4: send_at", "--time-zone"]),
        ("channel,to,text\nsms,+525500000101,H\0i".into(), &["line 2: text", "NUL"]),
        ("sms,+525500000101,Hi".into(), &["no header"]),
        ("email;message\nana@example.com;Hi".into(), &["no header", "email;message"]),
        ("channel,to,text,Surname\n".into(), &["line 1", "--ignore-column \"Surname\"", "metadata.Surname"]),
        ("channel,to,text,To\n".into(), &["two columns for to"]),
        ("channel,text\nsms,Hi".into(), &["line 2: to: is required"]),
        ("sms,+525500000101,Hi\nchannel,to,text\n".into(), &["line 1", "above the header"]),
        (format!("[\n{row}\n]").into(), &["JSON array"]),
        (format!("{row}\n\n{row},\n{}", &row[..20]).into(), &["line 3: row", "line 4: row", "2 bad lines"]),
        (row.replace("\"text\"", "\"body\"").into(), &["line 1", "\"body\" is not one of"]),
        (row.replace("\"text\"", "\"to\"").into(), &["line 1: to: is given twice"]),
    ];
    for (contents, cause) in files {
        assert_says(&cli.send_file(contents, &[]).await.failed(), cause);
    }
    assert_says(&cli.run(&["send", "--file", "list.XLSX"]).await.failed(), &["save the sheet as CSV"]);
    assert_says(&cli.run(&["send", "--file", "absent.csv"]).await.failed(), &["absent.csv"]);
    assert_eq!(cli.stored().await, 0);
}

#[tokio::test]
async fn a_row_past_the_limit_is_refused_where_it_starts() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let half = "x".repeat(16 * 1024 * 1024);
    let file = format!("channel,to,text\nsms,+525500000101,\"{half}\n{half}\"");
    assert_says(&cli.send_file(&file, &[]).await.failed(), &["line 2", "30 MB"]);
    assert_says(&cli.send_file(format!("channel,to\n{}", ",".repeat(20_000)), &[]).await.failed(), &["16384 cells"]);
}

#[tokio::test]
async fn flags_fill_what_a_row_leaves_empty_and_columns_build_a_template() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let file = "Name;To;Template.Language;template.variables.2;template.variables.1\n\
                Ana Núñez;+525500000101;;18:00;Ana\n\
                Luis;\"=\"\"+525500000102\"\"\";en;9:30;Luis";
    let flags = ["--channel=whatsapp", "--template=booked", "--template-language=es_MX", "--ignore-column=name"];
    cli.send_file(file, &flags).await.succeeded();
    let expected = json!([
        {"template": {"name": "booked", "language": "es_MX", "variables": ["Ana", "18:00"]}},
        {"template": {"name": "booked", "language": "en", "variables": ["Luis", "9:30"]}},
    ]);
    assert_eq!(json!(cli.contents().await), expected);
}

#[tokio::test]
async fn a_header_alone_is_no_failure_but_an_empty_file_is() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    assert_eq!(cli.send_file("channel,to,text\n,,\n", &[]).await.succeeded(), "The file holds no messages.\n");
    assert_says(&cli.send_file("\n\n", &[]).await.failed(), &["it is empty"]);
}
