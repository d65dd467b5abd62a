//! A file that has headings of its own.

use serde_json::json;

use super::{Cli, assert_says};
use crate::harness::Database;

const CSV: &str = "Estados de cuenta\nNombre;Teléfono;Text;Aviso;Saldo\nAna;+525500000101;interno;Hola;12\n";
const FLAGS: [&str; 4] =
    ["--channel=sms", "--column=teléfono=to", "--column=Aviso=text", "--column=Text=metadata.kind"];

#[tokio::test]
async fn headings_and_keys_are_mapped_to_fields_and_the_rest_left_out() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let ran = cli.send_file(CSV, &[&FLAGS[..], &["--ignore-other-columns"]].concat()).await;
    assert_says(&ran.stderr, &[r#"left out: "Nombre", "Saldo""#]);
    assert_eq!(json!(cli.contents().await), json!([{"text": "Hola"}]));

    let jsonl = r#"{"Nombre": "Ana", "Teléfono": "+525500000101", "Text": "interno", "Aviso": "Hola", "Saldo": 12}"#;
    let plain = "to,text,metadata.kind\n+525500000101,Hola,interno";
    for (file, flags) in [
        (CSV, [&FLAGS[..], &["--ignore-column=Nombre", "--ignore-column=saldo"]].concat()),
        (jsonl, [&FLAGS[..], &["--ignore-other-columns"]].concat()),
        (plain, FLAGS[..1].to_vec()),
    ] {
        assert_eq!(cli.send_file(file, &[&flags[..], &["--json"]].concat()).await.json()["repeats"], 1, "{file}");
    }
}

#[tokio::test]
async fn a_mapping_that_does_not_fit_the_file_says_why() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let cases: [(&[&str], &[&str]); 5] = [
        (&[], &["no header", "--column HEADING=FIELD"]),
        (&FLAGS[1..2], &["line 2", "\"Nombre\" is not one of", "--column \"Aviso=FIELD\""]),
        (&["--column=Teléfono=to", "--column=Fecha=send_at", "--ignore-other-columns"], &["has no \"Fecha\""]),
        (&["--column=Aviso=text", "--ignore-other-columns"], &["two columns for text"]),
        (&["--column=to=Teléfono"], &["expected HEADING=FIELD", "\"Teléfono\" is not one of"]),
    ];
    for (flags, cause) in cases {
        assert_says(&cli.send_file(CSV, flags).await.failed(), cause);
    }
    let flags = [&FLAGS[..], &["--ignore-other-columns"]].concat();
    let complaint = cli.send_file(CSV.replace("+52", "52"), &flags).await.failed();
    assert_says(&complaint, &["line 3: to: ", "drops the +", "(column teléfono)"]);
    assert_eq!(cli.stored().await, 0);
}
