//! The main paths, in a real browser.

use std::time::Duration;

use serde_json::json;

use super::chromium::{Chromium, ENTER, TAB, with_chromium};
use super::visitor::Visitor;
use crate::harness::{App, Client, Database, Process, email, remito};

pub async fn sign_in(browser: &Chromium, client: &Client, page: &str) {
    browser.open(&format!("{}{page}", client.url)).await;
    browser.fill("key", &format!("{}{ENTER}", client.token)).await;
}

#[tokio::test]
async fn support_answers_a_ticket() {
    with_chromium(json!({"intl.accept_languages": "es-MX,es"}), async |browser| {
        let database = Database::sqlite();
        let app = App::start(&database).await;
        let id = app.submit(email("softbounce@example.com")).await;
        app.reaches(&id, "BOUNCED/soft").await;
        sign_in(browser, &app.key("marta", "support").await, "/console").await;
        browser.fill("q", &format!(" SoftBounce@example.com {ENTER}")).await;
        browser.shows("no llegó a su buzón").await;
        browser.click("#language").await;
        let there = jiff::Timestamp::from_millisecond(app.clock.now().millis()).unwrap().in_tz("America/Mexico_City");
        browser.shows(&format!("It bounced today at {}", there.unwrap().strftime("%H:%M"))).await;

        let permissions = ["clipboardReadWrite", "clipboardSanitizedWrite"];
        browser.devtools("Browser.grantPermissions", json!({"permissions": permissions})).await;
        browser.click("[data-copy]").await;
        let pasted = async || {
            browser
                .evaluate("navigator.clipboard.readText()")
                .await
                .as_str()
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        let summary = crate::harness::eventually("the summary is copied", pasted).await;
        assert!(summary.contains("State: BOUNCED/soft") && !summary.contains("today"), "{summary}");
        assert!(summary.ends_with(&format!("\n{}/console/messages/{id}", app.url)), "{summary}");

        // The new message waits, and its page follows it to its end with no reload.
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        browser.click("[popovertarget=resend]").await;
        browser.press(&format!("{TAB}{ENTER}")).await;
        browser.shows("sending through main is paused").await;
        app.post("/v1/providers/main/resume", json!({})).await.expect(200);
        browser.shows("Bounce reported by main").await;
        assert_eq!(browser.errors().await, [json!(null); 0]);
    })
    .await;
}

#[tokio::test]
async fn an_admin_works_without_scripts_on_a_phone() {
    with_chromium(json!({"profile.managed_default_content_settings.javascript": 2}), async |browser| {
        let database = Database::sqlite();
        let app = App::start(&database).await;
        let mut message = email(&format!("reject+{}@example.com", "long".repeat(14)));
        message["external_id"] = json!("x".repeat(255));
        let id = app.submit(message).await;
        app.reaches(&id, "DEAD_LETTER/rejected").await;
        let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        browser.devtools("Emulation.setDeviceMetricsOverride", phone).await;
        sign_in(browser, &app, "/console/overview").await;
        browser.shows("Times are in UTC").await;
        browser.click("[popovertarget=pause-main]").await;
        browser.fill("reason", &format!("maintenance{ENTER}")).await;
        browser.shows("admin paused main").await;

        browser.click("nav a[href$=dead-letters]").await;
        browser.click("a[href*='replay?']").await;
        browser.shows("Nothing is being sent through main now").await;
        browser.click("main button.primary").await;
        browser.shows("A replay is waiting").await;
        browser.click("#running button").await;
        browser.shows("The replay is stopped").await;

        for page in ["", &format!("/messages/{id}"), "/overview", "/dead-letters", "/replays", "/suppressions"] {
            browser.open(&format!("{}/console{page}", app.url)).await;
            let overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth";
            assert_eq!(browser.evaluate(overflow).await, 0, "{page} is wider than a phone");
        }
    })
    .await;
}

#[tokio::test]
async fn html_mail_is_shown_but_runs_and_loads_nothing() {
    with_chromium(json!({}), async |browser| {
        let database = Database::sqlite();
        let app = App::start(&database).await;
        let tracker = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let remote = format!("http://{}", tracker.local_addr().unwrap());
        let mut message = email("ana@example.com");
        message["html"] = json!(format!(
            "<meta http-equiv=refresh content='0;url={remote}'><link rel=preconnect href={remote}>\
             <style>@import '{remote}/a.css'; p {{ color: rgb(1, 2, 3); background: url({remote}/b.png) }}</style>\
             <p>See you at six</p><a href={remote}>Your booking</a><img src={remote}/c.png>\
             <script>document.body.append('The script ran')</script><iframe src={remote}></iframe>"
        ));
        let id = app.submit(message).await;
        app.reaches(&id, "SENT").await;
        sign_in(browser, &app, &format!("/console/messages/{id}")).await;
        browser.shows("Timeline").await;
        browser.command("/frame", json!({"id": 0})).await;
        browser.shows("See you at six").await;
        assert_eq!(browser.evaluate("getComputedStyle(document.querySelector('p')).color").await, "rgb(1, 2, 3)");
        assert_eq!(browser.evaluate("document.body.innerText.includes('The script ran')").await, false);
        browser.click("a").await;
        browser.shows("See you at six").await;
        assert!(tokio::time::timeout(Duration::from_millis(300), tracker.accept()).await.is_err(), "it connected");
    })
    .await;
}

#[tokio::test]
async fn the_demo_prints_a_link_that_opens_its_console_signed_in() {
    let empty = tempfile::tempdir().unwrap();
    let mut demo = Process::spawn(remito().args(["demo", "--listen", "127.0.0.1:0"]).current_dir(empty.path()));
    let link: url::Url = demo.word_after("Open the console, already signed in:\n\n  ").await.parse().unwrap();
    let mut visitor = Visitor::stranger(&Client::new(&link.origin().ascii_serialization(), ""));
    visitor.open("/").await.says("Sign in to Remito");
    visitor.open("/console/demo/a-guess").await.says("Sign in to Remito");
    visitor.open(link.path()).await.says("Latest messages").says("Sign out");
    visitor
        .open("/console/batches/spring-league")
        .await
        .says("36 messages")
        .says("Waiting: 12")
        .says("Cancel the rest");
    visitor.open("/console/sources").await.says("accounts").says("Used now: 38. Left: 12.");
    visitor.open("/console/admin/templates").await.says("booking_confirmed").says("login_code");
    visitor.open("/console/admin/audit?action=list_left").await.says("ana@example.com (club-news)");
    for asset in ["console.css", "console.js", "icon.svg"] {
        visitor.open(&format!("/console/assets/{asset}")).await.has_status(200);
    }
    assert!(demo.terminate().await);
}
