//! Every kind of page that the demo's links lead to, through axe-core, in both languages and themes and at both widths.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base64::prelude::*;
use serde_json::json;
use tokio::process::Command;
use url::Url;

use super::chromium::{Chromium, with_chromium};
use crate::harness::{Process, Ran, remito, skip};

const AXE: &str = "axe-core@4.14.1";
/// Each page is seen in both values of each setting, though not in every combination.
const LOOKS: [(&str, &str, u32); 2] = [("en", "light", 1280), ("es", "dark", 360)];
const MORE_LOOKS: [(&str, &str, u32); 2] = [("es", "light", 1280), ("en", "light", 360)];
/// Pages that no link leads to.
const UNLINKED: [&str; 5] = [
    "/admin/templates/booking_confirmed?var.name=Ana&var.court=2&var.starts_at=2030-01-31T18:00:00Z",
    "/trace?q=nobody",
    "/suppressions?from=x",
    "/no-such-page",
    "/sign-in?lost=1",
];
/// Messages differ so much that several are looked at.
const OF_ONE_KIND: usize = 3;

/// A mail's own HTML is not the console's, and its frame runs no script.
const FAULTS: &str = "axe.run({iframes: false}).then(({violations}) => violations.flatMap(({id, nodes}) => \
    nodes.map((node) => `${id}: ${node.html.slice(0, 160)}`))).then((faults) => faults.concat( \
    document.documentElement.scrollWidth > document.documentElement.clientWidth ? ['it is too wide'] : [], \
    document.body.innerText.includes('⟦') ? ['a text is missing'] : []))";
const LINKS: &str = "[...document.querySelectorAll('a[href]:not([download], #language)')].map((link) => \
    new URL(link.getAttribute('href'), location).href)";

/// Its path, with no IDs.
fn kind_of(page: &Url) -> String {
    let parts = page.path().split('/').skip(2).map(|part| if part.contains(char::is_numeric) { "one" } else { part });
    ["console"].into_iter().chain(parts).collect::<Vec<_>>().join("-")
}

async fn find_pages(browser: &Chromium, console: &Url) -> Vec<Url> {
    let mut pages: Vec<Url> =
        [""].iter().chain(&UNLINKED).map(|page| format!("{console}{page}").parse().unwrap()).collect();
    let (mut counts, mut place) = (BTreeMap::<_, usize>::new(), 0);
    while let Some(page) = pages.get(place) {
        browser.open(page.as_str()).await;
        for link in browser.evaluate(LINKS).await.as_array().unwrap() {
            let link: Url = link.as_str().unwrap().parse().unwrap();
            let (kind, is_page) =
                (kind_of(&link), link.as_str().starts_with(console.as_str()) && link.fragment().is_none());
            let most = if kind.ends_with("-one") { OF_ONE_KIND } else { 1 };
            let count = counts.entry(kind).or_default();
            if is_page && !link.path().ends_with("export") && *count < most && !pages.contains(&link) {
                *count += 1;
                pages.push(link);
            }
        }
        place += 1;
    }
    pages
}

/// `SCREENSHOTS` names a folder for a picture of each page, in more combinations.
#[tokio::test]
async fn every_page_passes_the_checker_and_fits_its_screen() {
    let (folder, install) = (
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(AXE),
        ["install", "--prefer-offline", "--no-audit", "--no-fund", AXE, "--prefix"],
    );
    if Command::new("npm").arg("--version").output().await.is_err() {
        return skip("npm is not installed");
    }
    Ran::of(Command::new("npm").args(install).arg(&folder)).await.succeeded();
    let axe = std::fs::read_to_string(folder.join("node_modules/axe-core/axe.min.js")).unwrap();
    let pictures = std::env::var_os("SCREENSHOTS");
    with_chromium(json!({}), async |browser| {
        let empty = tempfile::tempdir().unwrap();
        let mut demo = Process::spawn(remito().args(["demo", "--listen", "127.0.0.1:0"]).current_dir(empty.path()));
        let entrance: Url = demo.word_after("Open the console, already signed in:\n\n  ").await.parse().unwrap();
        browser.open(entrance.as_str()).await;
        browser.shows("Times are in America/Mexico_City").await;
        let console = entrance.join("/console").unwrap();
        let pages = find_pages(browser, &console).await;
        let kinds: BTreeSet<_> = pages.iter().map(kind_of).collect();
        assert!(kinds.contains("console-person") && kinds.contains("console-messages-one"), "{kinds:?}");

        let mut faults = BTreeSet::new();
        for (language, theme, width) in LOOKS.iter().chain(pictures.iter().flat_map(|_| &MORE_LOOKS)) {
            browser.open(&format!("{console}/language?to={language}")).await;
            let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
            browser.devtools("Emulation.setDeviceMetricsOverride", screen).await;
            let media = json!({"features": [{"name": "prefers-color-scheme", "value": theme}]});
            browser.devtools("Emulation.setEmulatedMedia", media).await;
            for (number, page) in pages.iter().enumerate() {
                let is_for_strangers = page.path().ends_with("sign-in");
                if is_for_strangers {
                    browser.devtools("Network.deleteCookies", json!({"name": "remito_session", "url": page})).await;
                }
                browser.open(page.as_str()).await;
                let name = format!("{}-{number}-{language}-{theme}-{width}", kind_of(page));
                if let Some(folder) = &pictures {
                    let height = browser.evaluate("document.documentElement.scrollHeight").await;
                    let clip = json!({"x": 0, "y": 0, "width": width, "height": height, "scale": 1});
                    let picture = browser
                        .devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true, "clip": clip}))
                        .await;
                    let bytes = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
                    std::fs::write(Path::new(folder).join(format!("{name}.png")), bytes).unwrap();
                }
                let script = format!(
                    "{axe}; document.querySelectorAll('details').forEach((it) => it.open = true); return {FAULTS}"
                );
                let found = browser.command("/execute/sync", json!({"script": script, "args": []})).await;
                faults.extend(found.as_array().unwrap().iter().map(|fault| format!("{name}: {fault}")));
                if is_for_strangers {
                    browser.open(entrance.as_str()).await;
                }
            }
        }
        assert!(faults.is_empty(), "{faults:#?}");
    })
    .await;
}
