//! Headless Chromium, driven through chromedriver's WebDriver API.

use std::path::PathBuf;
use std::process::Command;

use futures_util::FutureExt;
use serde_json::{Value, json};

use crate::harness::{Answer, Process, eventually, skip};

/// WebDriver's codes for keys.
pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";

pub struct Chromium {
    http: reqwest::Client,
    /// The URL of the WebDriver session.
    session: String,
}

fn on_path(names: &[&str]) -> Option<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))).find(|path| path.is_file())
}

/// Runs `test` in a new browser with these preferences, and closes it however the test ends.
pub async fn with_chromium(preferences: Value, test: impl AsyncFnOnce(&Chromium)) {
    let (Some(driver), Some(browser)) = (on_path(&["chromedriver"]), on_path(&["chromium", "chromium-browser"])) else {
        return skip("chromium and chromedriver are not both on PATH");
    };
    let mut driver =
        Process::spawn(tokio::process::Command::new(driver).arg("--port=0").env("TZ", "America/Mexico_City"));
    let port = driver.word_after("started successfully on port ").await;
    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--window-size=1280,900",
    ];
    // Chromium refuses to start its sandbox as root.
    if Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n") {
        flags.push("--no-sandbox");
    }
    let session = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
    let mut chromium = Chromium { http: reqwest::Client::new(), session };
    let capabilities = json!({
        "goog:chromeOptions": {"binary": browser, "args": flags, "prefs": preferences},
        "goog:loggingPrefs": {"browser": "SEVERE"},
    });
    let opened = chromium.command("", json!({"capabilities": {"alwaysMatch": capabilities}})).await;
    chromium.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
    let outcome = std::panic::AssertUnwindSafe(test(&chromium)).catch_unwind().await;
    Answer::to(chromium.http.delete(&chromium.session)).await;
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

impl Chromium {
    async fn attempt(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.http.post(format!("{}{path}", self.session)).json(&body)).await
    }

    pub async fn command(&self, path: &str, body: Value) -> Value {
        self.attempt(path, body).await.expect(200)["value"].take()
    }

    /// A command of Chromium's own DevTools protocol.
    pub async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.command("/goog/cdp/execute", json!({"cmd": command, "params": parameters})).await
    }

    pub async fn open(&self, url: &str) {
        self.command("/url", json!({"url": url})).await;
    }

    /// Null while a page is being replaced.
    pub async fn evaluate(&self, expression: &str) -> Value {
        let answer = self.attempt("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await;
        if answer.status == 200 { answer.json["value"].clone() } else { Value::Null }
    }

    /// Waits until the page shows these words.
    pub async fn shows(&self, words: &str) {
        let text = "document.readyState === 'complete' ? document.body.innerText : ''";
        let shown = async || self.evaluate(text).await.as_str()?.contains(words).then_some(());
        eventually(&format!("the page shows {words:?}"), shown).await;
    }

    /// Clicks an element as a person would. A live refresh may replace it meanwhile, so this keeps trying.
    pub async fn click(&self, selector: &str) {
        let clicked = async || {
            let found = self.attempt("/element", json!({"using": "css selector", "value": selector})).await.json;
            let element = found["value"]["element-6066-11e4-a52e-4f735466cecf"].as_str()?;
            (self.attempt(&format!("/element/{element}/click"), json!({})).await.status == 200).then_some(())
        };
        eventually(&format!("{selector} can be clicked"), clicked).await;
    }

    pub async fn double_click(&self, selector: &str) {
        let element = self.command("/element", json!({"using": "css selector", "value": selector})).await;
        let clicks = ["pointerDown", "pointerUp"].repeat(2).into_iter().map(|kind| json!({"type": kind, "button": 0}));
        let aim = json!({"type": "pointerMove", "origin": element, "x": 0, "y": 0});
        let actions: Vec<_> = [aim].into_iter().chain(clicks).collect();
        let mouse = json!({"type": "pointer", "id": "mouse", "actions": actions});
        self.command("/actions", json!({"actions": [mouse]})).await;
    }

    /// Goes on in a new tab, and returns the handle of the one before.
    pub async fn open_tab(&self, url: &str) -> Value {
        let before = Answer::to(self.http.get(format!("{}/window", self.session))).await.expect(200)["value"].take();
        let tab = self.command("/window/new", json!({"type": "tab"})).await;
        self.command("/window", json!({"handle": tab["handle"]})).await;
        self.open(url).await;
        before
    }

    /// Presses keys, wherever the focus is.
    pub async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.command("/actions", json!({"actions": [keyboard]})).await;
    }

    /// Waits for the page to put the focus in this field, and types there.
    pub async fn fill(&self, name: &str, keys: &str) {
        let focused = async || (self.evaluate("document.activeElement.name").await == name).then_some(());
        eventually(&format!("the field {name} has the focus"), focused).await;
        self.press(keys).await;
    }

    /// Script errors, policy violations and failed loads since this was last asked.
    pub async fn errors(&self) -> Vec<Value> {
        self.command("/se/log", json!({"type": "browser"})).await.as_array().unwrap().clone()
    }
}
