//! The pages for admins.

mod audit;
mod erasure;
mod keys;
mod templates;

use serde_json::json;

use super::batches::email_with;
use super::chromium::{ENTER, with_chromium};
use super::visitor::Visitor;
use crate::harness::{ADMIN_TOKEN, App, Database, hours};
use crate::templates::SAMPLES;

const SENDING: [&str; 4] = ["batches", "batches/sale", "sources", "set-aside"];
const ADMIN: [&str; 5] =
    ["admin/templates", "admin/templates/booking_confirmed", "admin/keys", "admin/audit", "admin/erasure"];

async fn with_samples(database: &Database) -> App {
    let app = App::with(database, json!({"templates": {"dir": SAMPLES}})).await;
    app.submit(email_with("ana@example.com", json!({"batch": "sale", "send_at": app.time_in(hours(9))}))).await;
    app.key(&"long".repeat(25), "send").await;
    app
}

#[tokio::test]
async fn support_is_offered_sending_and_only_an_admin_the_rest_in_both_languages() {
    let database = Database::sqlite();
    let app = with_samples(&database).await;
    let (mut marta, mut admin) = (Visitor::support(&app).await, Visitor::signed_in(&app).await);
    for (language, sending) in [("en", "Sending"), ("es", "Envíos")] {
        for visitor in [&mut marta, &mut admin] {
            visitor.open(&format!("/console/language?to={language}")).await;
        }
        for page in SENDING {
            marta.open(&format!("/console/{page}")).await.has_status(200).says(sending).lacks("/console/admin");
        }
        for page in ADMIN {
            marta.open(&format!("/console/{page}")).await.has_status(403);
        }
        for page in SENDING.iter().chain(&ADMIN) {
            admin.open(&format!("/console/{page}")).await.has_status(200).says(&format!("{sending} Admin"));
        }
    }
}

#[tokio::test]
async fn the_pages_fit_a_phone_and_a_double_click_still_shows_the_new_token() {
    with_chromium(json!({}), async |browser| {
        let database = Database::sqlite();
        let app = with_samples(&database).await;
        let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        browser.devtools("Emulation.setDeviceMetricsOverride", phone).await;
        browser.open(&format!("{}/console/admin/keys", app.url)).await;
        browser.fill("key", &format!("{ADMIN_TOKEN}{ENTER}")).await;
        browser.shows("Times are in America/Mexico_City").await;
        browser.click("[data-once] [name=name]").await;
        browser.fill("name", "shop").await;
        browser.evaluate("document.querySelector('[data-once] .primary').scrollIntoView()").await;
        browser.double_click("[data-once] .primary").await;
        browser.shows("The token of shop").await;

        for page in SENDING.iter().chain(&ADMIN) {
            browser.open(&format!("{}/console/{page}", app.url)).await;
            let overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth";
            assert_eq!(browser.evaluate(overflow).await, 0, "{page} is wider than a phone");
        }
        assert_eq!(browser.errors().await, [json!(null); 0]);
    })
    .await;
}
