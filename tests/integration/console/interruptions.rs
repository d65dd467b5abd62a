//! Off the main path, in a real browser: Back, reload, a double click, two tabs, an expired sign-in and an outage.

use remito::sandbox::Outage;
use serde_json::json;

use super::chromium::{ENTER, TAB, with_chromium};
use super::journeys::sign_in;
use crate::harness::{App, Database, email, hours, minutes, seconds};

#[tokio::test]
async fn a_double_click_back_reload_and_another_tab_make_one_resend() {
    with_chromium(json!({}), async |browser| {
        let database = Database::sqlite();
        let app = App::start(&database).await;
        let id = app.submit(email("ana@example.com")).await;
        app.reaches(&id, "SENT").await;
        let page = format!("/console/messages/{id}");
        sign_in(browser, &app.key("marta", "support").await, &page).await;
        browser.shows("Times are in America/Mexico_City").await;
        let first_tab = browser.open_tab(&format!("{}{page}", app.url)).await;

        browser.click("[popovertarget=resend]").await;
        for _ in 0..5 {
            browser.press(TAB).await;
            assert_eq!(browser.evaluate("document.activeElement.closest('dialog')?.id").await, "resend");
        }
        browser.double_click("#resend .primary").await;
        browser.shows("Made by a resend").await;
        browser.command("/refresh", json!({})).await;
        browser.shows("Made by a resend").await;
        assert_eq!(browser.evaluate("document.getElementById('notice') === null").await, true);
        browser.command("/back", json!({})).await;
        browser.shows("It has been resent as a new message").await;

        app.jump(minutes(5)).await;
        browser.command("/window", json!({"handle": first_tab})).await;
        browser.click("[popovertarget=resend]").await;
        browser.click("#resend .primary").await;
        browser.shows("No further copy was made. It was resent by marta").await;
        assert_eq!(database.count("remito_messages").await, 2);
        assert_eq!(browser.errors().await, [json!(null); 0]);
    })
    .await;
}

#[tokio::test]
async fn an_action_that_an_expired_sign_in_lost_is_said_to_be_lost() {
    with_chromium(json!({}), async |browser| {
        let database = Database::sqlite();
        let app = App::start(&database).await;
        let (id, marta) = (app.submit(email("ana@example.com")).await, app.key("marta", "support").await);
        app.reaches(&id, "SENT").await;
        sign_in(browser, &marta, &format!("/console/messages/{id}")).await;
        browser.shows("Times are in America/Mexico_City").await;
        app.jump(hours(13)).await;
        browser.click("[popovertarget=resend]").await;
        browser.click("#resend .primary").await;
        browser.shows("what you just asked for was not done").await;
        browser.fill("key", &format!("{}{ENTER}", marta.token)).await;
        browser.shows("What you asked for before signing in was not done").await;
        browser.shows(&id).await;
        assert_eq!(database.count("remito_messages").await, 1);
    })
    .await;
}

#[tokio::test]
async fn an_open_page_follows_a_provider_that_goes_down_and_comes_back() {
    with_chromium(json!({}), async |browser| {
        let database = Database::sqlite();
        let app = App::with(&database, json!({"retry": {"transport_retries": 0}, "breaker": {"failures": 1}})).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Unavailable)).await;
        let id = app.submit(email("ana@example.com")).await;
        app.settle().await;
        sign_in(browser, &app.key("marta", "support").await, &format!("/console/messages/{id}")).await;
        browser.shows("because the provider main is failing").await;
        app.sandbox.change_faults(|faults| faults.outage = None).await;
        app.pass(minutes(1), seconds(10)).await;
        browser.shows("Their mail server accepted it").await;
    })
    .await;
}
