//! Chromium signs in through oidc-provider.

use std::process::Stdio;

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::console::chromium::{Chromium, ENTER, TAB, with_chromium};
use crate::harness::{App, Database, Process, Ran, email, hours, skip};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The issuer takes any password, and then asks for consent.
async fn sign_in(browser: &Chromium, login: &str) {
    browser.click("#single-sign-on").await;
    browser.fill("login", &format!("{login}{TAB}password{ENTER}")).await;
    browser.shows("Authorize").await;
    browser.click("button[type=submit]").await;
}

#[tokio::test]
async fn a_person_signs_in_and_is_named_and_one_with_no_group_is_refused() {
    let installed = Ran::of(&mut Command::new(format!("{ROOT}/scripts/install-oidc-server"))).await;
    if !installed.success {
        return skip(&format!("scripts/install-oidc-server failed: {}", installed.stderr.trim()));
    }
    let script = format!("{ROOT}/fixtures/oidc/server.mjs");
    let mut issuer =
        Process::spawn(Command::new("node").args([&script, installed.stdout.trim()]).stdin(Stdio::piped()));
    let database = Database::sqlite();
    let oidc = json!({
        "issuer": issuer.word_after("issuer=").await,
        "client_id": "remito",
        "client_secret_file": database.write_file("secret", "a secret: with+symbols\n"),
        "roles": {"helpdesk": "support", "platform": "admin"},
    });
    let app = App::with(&database, json!({"oidc": oidc})).await;
    let redirect = format!("{}/console/oidc/callback", app.url);
    issuer.child.stdin.take().unwrap().write_all(redirect.as_bytes()).await.unwrap();
    issuer.word_after("ready=").await;
    let mut later = email("ada@example.com");
    later["send_at"] = json!(app.time_in(hours(1)));
    let id = app.submit(later).await;

    with_chromium(json!({"intl.accept_languages": "es-MX,es"}), async |browser| {
        let page = format!("{}/console/messages/{id}", app.url);
        browser.open(&page).await;
        browser.shows("Entrar con inicio de sesión único").await;
        sign_in(browser, "eve").await;
        browser.shows("Tu cuenta no tiene acceso a Remito").await;

        browser.devtools("Network.clearBrowserCookies", json!({})).await;
        browser.open(&page).await;
        sign_in(browser, "ana").await;
        browser.shows("oidc:ana@example.com soporte").await;
        assert_eq!(browser.evaluate("location.href").await, page);
        browser.click("[popovertarget=cancel]").await;
        browser.press(&format!("{TAB}{ENTER}")).await;
        browser.shows("Por ana@example.com (inicio de sesión único)").await;
        browser.click("form[action$=sign-out] button").await;
        browser.shows("Entrar con inicio de sesión único").await;
    })
    .await;
}
