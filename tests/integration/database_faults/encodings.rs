//! PostgreSQL databases that are not in UTF-8.

use super::{comes_to, command, row};
use crate::harness::{App, Database, Process, email, remito};

#[tokio::test]
async fn a_sql_ascii_database_carries_any_text_and_records_bytes_that_are_none() {
    let Some(database) = Database::postgres_in("SQL_ASCII").await else { return };
    let app = App::start(&database).await;
    let rows = r"INSERT INTO pending_notifications (channel, recipient, text_body, external_id) VALUES
        ('sms', '+525500000101', convert_from('\x636166e9', 'SQL_ASCII'), 'latin-1'),
        ('sms', '+525500000101', 'Un café: 2 €', 'utf-8')";
    database.run(rows).await;
    database.run(&row("plain")).await;

    assert_eq!(comes_to(&app, "latin-1", "DEAD_LETTER").await["reason"], "invalid");
    comes_to(&app, "utf-8", "SENT").await;
    comes_to(&app, "plain", "SENT").await;
    let mut message = email("José <jose@example.com>");
    message["text"] = "Un té: 3 €".into();
    assert_eq!(app.reaches(&app.submit(message).await, "SENT").await["text"], "Un té: 3 €");
    let mut texts: Vec<_> = app.sandbox.ledger().iter().map(|entry| entry.request["text"].to_string()).collect();
    texts.sort();
    assert_eq!(texts, [r#""Court 2 is yours""#, r#""Un café: 2 €""#, r#""Un té: 3 €""#]);
    database.finish().await;
}

#[tokio::test]
async fn the_start_and_the_doctor_name_an_encoding_that_cannot_hold_every_text() {
    let Some(database) = Database::postgres_in("LATIN1").await else { return };
    let doctor = command(&database, &["doctor"]).await;
    assert!(!doctor.success && doctor.stdout.contains("LATIN1"), "{doctor:?}");

    let settings = [("REMITO_DATABASE_URL", database.url.as_str()), ("REMITO_LISTEN", "127.0.0.1:0")];
    let mut server = Process::spawn(remito().envs(settings).arg("serve"));
    server.word_after("LATIN1").await;
    assert!(!server.output().contains("listening"), "{}", server.output());
    assert!(!server.child.wait().await.unwrap().success());
    database.finish().await;
}
