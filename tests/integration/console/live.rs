//! The overview in a real browser, while things change under it.

use serde_json::json;

use super::chromium::with_chromium;
use super::journeys::sign_in;
use crate::harness::{App, Database, eventually};

#[tokio::test]
async fn an_open_page_is_true_or_says_that_it_is_stale() {
    with_chromium(json!({}), async |browser| {
        let database = Database::sqlite();
        let app = App::start(&database).await;
        let omar = app.key("omar", "admin").await;
        let holds = async |expression: &str| {
            eventually(expression, async || (browser.evaluate(expression).await == true).then_some(())).await;
        };
        sign_in(browser, &app, "/console/overview").await;
        browser.shows("Times are in America/Mexico_City").await;
        browser.click("[popovertarget=pause-main]").await;
        browser.fill("reason", "maintenance\u{e007}").await;
        browser.shows("You paused main").await;

        browser.evaluate("getSelection().selectAllChildren(document.querySelector('#providers dd'))").await;
        omar.post("/v1/providers/main/resume", json!({})).await.expect(200);
        browser.shows("Nothing is holding messages up").await;
        holds("document.querySelector('#providers').dataset.stale.startsWith('This part is out of date')").await;
        holds(
            "!document.body.innerText.includes('You paused main') && getSelection().toString().includes('maintenance')",
        )
        .await;

        browser.evaluate("getSelection().removeAllRanges()").await;
        holds("!document.querySelector('[data-stale]') && !document.body.innerText.includes('maintenance')").await;
        assert_eq!(browser.errors().await, [json!(null); 0]);
    })
    .await;
}

#[tokio::test]
async fn on_a_phone_every_arrow_has_its_label_inside_the_diagram() {
    with_chromium(json!({"intl.accept_languages": "es"}), async |browser| {
        let database = Database::sqlite();
        let app = App::start(&database).await;
        let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        browser.devtools("Emulation.setDeviceMetricsOverride", phone).await;
        sign_in(browser, &app, "/console/overview").await;
        browser.shows("America/Mexico_City").await;
        let inside = "[...document.querySelectorAll('.diagram.narrow .labels text')].filter((label) => { \
            const [own, all] = [label, label.closest('svg')].map((it) => it.getBoundingClientRect()); \
            return own.width > 0 && own.left >= all.left && own.right <= all.right }).length";
        assert_eq!(browser.evaluate(inside).await, 7);
    })
    .await;
}
