//! `remito templates`, and what a broken template does to other commands.

use serde_json::json;

use super::{Cli, assert_says, line_with};
use crate::harness::Database;
use crate::templates::SAMPLES;

#[tokio::test]
async fn check_and_render_need_no_database() {
    let database = Database::sqlite();
    let cli = Cli::with(&database, json!({"database_url": "sqlite://unused.db", "templates": {"dir": SAMPLES}}));
    let checked = cli.run(&["templates", "check"]).await;
    assert_says(&checked.stderr, &["warning: [whatsapp.providers.meta] is not used"]);
    assert_says(line_with(&checked.succeeded(), "login_code"), &["en", "sms", "whatsapp", "meta, twilio"]);

    let render = async |flags: &[&str]| {
        let usual = ["templates", "render", "booking_confirmed", "--language", "es_MX", "--variable", "court=2"];
        cli.run(&[&usual, flags].concat()).await
    };
    let rest = r#"{"name": "Ana", "starts_at": "2030-01-31T18:00:00-06:00"}"#;
    let all = render(&["--variable", rest]).await.succeeded();
    assert_says(
        &all,
        &["Subject: Cancha 2", "<html", "[sms] es: 1 segment", "Through meta: booking_confirmed (es_MX)"],
    );
    let long = ["--variable", rest, "--variable", "name=María Fernanda Núñez", "--channel", "sms"];
    assert_says(&render(&long).await.succeeded(), &["2 segments", "UCS-2 because of 'í'"]);
    assert_eq!(render(&[&long[..], &["--json"]].concat()).await.json()["renderings"][0]["segments"], 2);
    assert_says(&render(&["--channel", "sms"]).await.failed(), &["template.variables.name: is required"]);
    assert_says(&cli.run(&["templates", "render", "login_code", "--channel", "email"]).await.failed(), &["no [email]"]);
    assert_says(&cli.run(&["templates", "render", "welcome"]).await.failed(), &["no template welcome"]);
    assert!(!database.folder().join("unused.db").exists());
}

#[tokio::test]
async fn a_broken_template_stops_the_start_and_doctor_says_where() {
    let database = Database::sqlite();
    let cli = Cli::with(&database, json!({"listen": "127.0.0.1:0", "templates": {"default_language": "es"}}));
    assert_says(&cli.run(&["serve"]).await.failed(), &["templates.dir cannot be read"]);
    cli.write("templates/note/en.toml", "[sms]\n\ntext = 'Hi {{ name'");
    let place = "templates/note/en.toml, line 3: syntax error";
    assert_says(&cli.run(&["serve"]).await.failed(), &[place]);
    assert_says(&cli.run(&["templates", "check"]).await.failed(), &[place, "1 fault"]);
    let doctor = cli.run(&["doctor"]).await;
    assert!(!doctor.success);
    assert_says(line_with(&doctor.stdout, "BROKEN"), &[place]);

    cli.write("templates/note/en.toml", "sms.text = 'Hi'");
    cli.write("templates/welcome.toml", "sms.text = 'Hi'");
    let mended = cli.run(&["doctor"]).await.succeeded();
    assert_says(&mended, &["the files are in order (1)", "note has no es.toml", "welcome.toml is not read"]);
}
