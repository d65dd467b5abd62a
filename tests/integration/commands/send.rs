//! `remito send`, with one message in flags.

use serde_json::json;

use super::{Cli, assert_says, in_real_time};
use crate::harness::Database;

const SMS: [&str; 7] = ["send", "--channel", "SMS", "--to", "+52 55 0000 0101", "--text", "-20% today"];

on_both_databases! {
    async fn every_field_has_a_flag_and_a_running_service_sends_the_message(database: &Database) {
        let app = in_real_time(database, json!({})).await;
        let invoice = database.write_file("invoice.pdf", b"%PDF");
        let flags = [
            ("--channel", "email"),
            ("--to", "Ana <ana@example.com>"),
            ("--from", "shop@example.com"),
            ("--reply-to", "desk@example.com"),
            ("--cc", r#""Núñez, Luis" <luis@example.com>; eva@example.com"#),
            ("--cc", "leo@example.com"),
            ("--bcc", "audit@example.com"),
            ("--subject", "Your booking"),
            ("--text", "  Court 2\n"),
            ("--html", "<p>Court 2</p>"),
            ("--header", "X-Campaign=a=b"),
            ("--attachment", invoice.to_str().unwrap()),
            ("--priority", "High"),
            ("--send-at", "2020-01-31 18:00"),
            ("--expires-at", "2090-01-31T18:00:00Z"),
            ("--time-zone", "America/Mexico_City"),
            ("--external-id", "booking-812"),
            ("--metadata", r#"{"court": 2}"#),
            ("--metadata", "club=Norte"),
        ];
        let flags: Vec<_> = flags.into_iter().flat_map(<[&str; 2]>::from).collect();
        let stored = app.command(&[&["send", "--json"], &flags[..]].concat()).await.json();
        let id = stored["id"].as_str().unwrap();

        let sent = app.reaches(id, "SENT").await;
        let facts = ["source", "priority", "external_id", "send_at", "expires_at", "metadata"].map(|name| &sent[name]);
        let expected = json!([
            "cli", "high", "booking-812", "2020-02-01T00:00:00.000Z", "2090-01-31T18:00:00.000Z",
            {"court": 2, "club": "Norte"},
        ]);
        assert_eq!(json!(facts), expected);
        let expected = json!({
            "reference": id, "channel": "email", "to": "Ana <ana@example.com>", "from": "shop@example.com",
            "reply_to": "desk@example.com", "bcc": ["audit@example.com"],
            "cc": [r#""Núñez, Luis" <luis@example.com>"#, "eva@example.com", "leo@example.com"],
            "subject": "Your booking", "text": "  Court 2\n", "html": "<p>Court 2</p>", "headers": {"X-Campaign": "a=b"},
            "attachments": [{"filename": "invoice.pdf", "content_type": "application/pdf", "content": "JVBERg=="}],
        });
        assert_eq!(app.sandbox.ledger()[0].request, expected);
    }

    async fn a_key_makes_a_repeat_harmless_and_refuses_other_content(database: &Database) {
        let cli = Cli::on(database);
        let keyed = [&SMS[..], &["--idempotency-key", "offer-1"]].concat();
        let first = cli.run(&keyed).await;
        assert_says(&first.stderr, &["`remito serve` does the sending"]);
        let first = first.succeeded();
        assert_eq!(cli.run(&keyed).await.succeeded(), first);
        let id = first.split_whitespace().next().unwrap();
        assert_says(&cli.run(&[&keyed[..], &["--dry-run"]].concat()).await.succeeded(), &["repeats", id]);
        for last in ["--json", "--dry-run"] {
            let other = cli.run(&[&keyed[..], &["--priority", "low", last]].concat()).await;
            assert_says(&other.failed(), &["idempotency_key", id]);
        }
        assert_eq!(cli.stored().await, 1);
    }
}

#[tokio::test]
async fn template_variables_go_by_number_by_name_or_as_json() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let start = ["send", "--channel=whatsapp", "--to=+525500000101", "--template=booked", "--template-language=es_MX"];
    for (variables, expected) in [
        (&["--template-variable=2=18:00", "--template-variable=1=Ana"][..], json!(["Ana", "18:00"])),
        (&["--template-variable=name=Ana"], json!({"name": "Ana"})),
        (&[r#"--template-variables=["a=b", 2]"#], json!(["a=b", 2])),
    ] {
        cli.run(&[&start[..], variables].concat()).await.succeeded();
        let template = &cli.contents().await.pop().unwrap()["template"];
        assert_eq!(*template, json!({"name": "booked", "language": "es_MX", "variables": expected}));
    }
    let gap = cli.run(&[&start[..], &["--template-variable=2=18:00"]].concat()).await;
    assert_says(&gap.failed(), &["template.variables.1"]);
}

#[tokio::test]
async fn a_dry_run_and_a_refusal_store_nothing() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    assert_says(&cli.run(&[&SMS[..], &["--dry-run"]].concat()).await.succeeded(), &["nothing was stored"]);
    for (flag, named) in [
        ("--priority=urgent", "priority"),
        ("--send-at=2030-01-31 18:00", "--time-zone"),
        ("--metadata=court", "metadata"),
        ("--cc=ana@example.com", "cc: is for email only"),
        ("--attachment=missing.pdf", "missing.pdf"),
        ("--encoding=latin1", "--file"),
    ] {
        assert_says(&cli.run(&[&SMS[..], &[flag]].concat()).await.failed(), &[named]);
    }
    assert_says(&cli.run(&SMS[..5]).await.failed(), &["some content is required"]);
    assert_eq!(cli.stored().await, 0);
}

#[tokio::test]
async fn an_undeliverable_recipient_fails_and_is_recorded_unless_it_is_a_dry_run() {
    let database = Database::sqlite();
    let cli = Cli::on(&database);
    let misspelt = ["send", "--channel=email", "--to=ana@gmial.com", "--text=Hello"];
    assert_says(&cli.run(&[&misspelt[..], &["--dry-run"]].concat()).await.failed(), &["to: ", "misspelling"]);
    assert_eq!(cli.stored().await, 0);
    let complaint = cli.run(&misspelt).await.failed();
    let traced = cli.run(&["trace", "ana@gmial.com", "--json"]).await.json();
    assert_eq!(traced["messages"][0]["reason"], "invalid");
    assert_says(&complaint, &[traced["messages"][0]["id"].as_str().unwrap()]);
}
