//! Templates and their preview.

use serde_json::json;

use crate::console::visitor::Visitor;
use crate::harness::{App, Database};
use crate::templates::SAMPLES;

const PAGE: &str = "/console/admin/templates";

#[tokio::test]
async fn a_preview_says_what_would_be_sent_and_stores_nothing() {
    let database = Database::sqlite();
    let app = App::with(&database, json!({"templates": {"dir": SAMPLES}})).await;
    let mut admin = Visitor::signed_in(&app).await;
    let list = admin.open(PAGE).await;
    list.says("booking_confirmed Email WhatsApp SMS Languages: en, es Variables: court, name, starts_at");
    let booking = list.link("booking_confirmed");
    admin.open(&booking).await.says("Give a value for court").lacks("<iframe");

    let values = "language=es&var.name=%3Cb%3EAnd%C3%BA&var.court=2&var.starts_at=2030-02-01T00:00:00Z";
    let page = admin.open(&format!("{booking}?{values}")).await;
    page.says("Cancha 2 reservada").says("Where meta carries it").lacks("<b>");
    page.says("The character “ú” makes each segment");
    let frame = page.html.split("<iframe sandbox=\"\"").nth(1).unwrap().split("src=\"").nth(1).unwrap();
    let frame = admin.open(&frame.split('"').next().unwrap().replace("&#38;", "&")).await;
    assert!(frame.headers["content-security-policy"].to_str().unwrap().starts_with("sandbox;"));
    frame.says("Tu cancha está reservada").lacks("<b>");

    for odd in ["var.starts_at=soon", "language=%3Cb%3E", "var.starts_at=[[[]]]"] {
        admin.open(&format!("{booking}?{odd}&{values}")).await.has_status(200).says("would be refused").lacks("<b>");
        admin.open(&format!("{booking}/html?{odd}&{values}")).await.has_status(404);
    }
    for missing in ["none", "layout.html", "login_code/html?var.code=1", "%00"] {
        admin.open(&format!("{PAGE}/{missing}")).await.has_status(404);
    }
    assert_eq!(database.count("remito_messages").await, 0);

    let variables = json!({"name": "<b>Andú", "court": 2, "starts_at": "2030-02-01T00:00:00Z"});
    let template = json!({"name": "booking_confirmed", "language": "es", "variables": variables});
    app.reaches(&app.submit(json!({"channel": "sms", "to": "+525500000101", "template": template})).await, "SENT")
        .await;
    let sent =
        app.sandbox.ledger()[0].request["text"].as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    page.says(&sent);
}

#[tokio::test]
async fn with_no_folder_the_page_says_where_templates_go() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    Visitor::signed_in(&app).await.open("/console/admin").await.says("No templates").says("templates.dir");
}
