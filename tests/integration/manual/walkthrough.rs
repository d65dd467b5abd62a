//! Follows the README, the start and the recipes as a reader does, with the real binary in an empty folder.
//!
//! An `sh` block is run. A `text` block says what the one before it prints, where `...` stands for anything. A `toml`
//! block that names its file is added to that file, and the service is restarted. Only the ports are changed.

use std::path::Path;
use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::post;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Block, Page, append};
use crate::guarantees::servers::spare_port;
use crate::harness::{Process, Ran, remito_at, skip};

const SERVICE: &str = "127.0.0.1:8080";
const SANDBOX: &str = "127.0.0.1:8090";
const SMTP: &str = "127.0.0.1:2525";
const APPLICATION: &str = "127.0.0.1:3000";

struct Reader {
    folder: TempDir,
    /// Each address in the manual, and the one in its place.
    addresses: [(&'static str, String); 4],
    service: Option<Process>,
    sandbox: Option<Process>,
}

impl Reader {
    /// `None`, and a notice, if a program that the pages use is missing.
    async fn new(application: String) -> Option<Self> {
        for program in ["bash", "curl", "sqlite3"] {
            if Command::new(program).arg("--version").output().await.is_err() {
                skip(&format!("{program} is not installed"));
                return None;
            }
        }
        let folder = TempDir::new().unwrap();
        append(&folder.path().join(".curlrc"), "fail-with-body\nsilent\nshow-error\nnoproxy = \"*\"\n");
        append(&folder.path().join(".variables"), "");
        let spare = |address| (address, format!("127.0.0.1:{}", spare_port()));
        let addresses = [spare(SERVICE), spare(SANDBOX), spare(SMTP), (APPLICATION, application)];
        Some(Self { folder, addresses, service: None, sandbox: None })
    }

    fn local(&self, text: &str) -> String {
        self.addresses.iter().fold(text.to_owned(), |text, (written, used)| text.replace(written, used))
    }

    /// A shell with the binary on its path, and the variables that earlier blocks set.
    fn shell(&self, script: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_remito")).parent().unwrap();
        let script = self.local(&format!("set -a; . ./.variables; PATH=$1:$PATH\n{script}\ndeclare -px >.variables"));
        let mut shell = remito_at(Path::new("bash"));
        shell.args(["-euo", "pipefail", "-c", &script, "bash"]).arg(binaries).current_dir(&self.folder);
        shell.env("REMITO_LISTEN", self.local(SERVICE)).env("CURL_HOME", self.folder.path());
        shell
    }

    async fn serve(&mut self) -> String {
        if let Some(mut running) = self.service.take() {
            assert!(running.terminate().await);
        }
        let mut service = Process::spawn(&mut self.shell("exec remito serve 2>&1"));
        service.word_after("listening address=").await;
        self.service.insert(service).output()
    }

    async fn run(&mut self, script: &str) -> String {
        match script.split(" #").next().unwrap().trim() {
            "remito serve" if script.lines().count() == 1 => self.serve().await,
            "remito sandbox" if script.lines().count() == 1 => {
                let flags = format!("--listen {SANDBOX} --webhook-url http://{SERVICE}/v1/webhooks/sandbox");
                let mut sandbox = Process::spawn(&mut self.shell(&format!("exec remito sandbox {flags}")));
                sandbox.word_after("is listening").await;
                self.sandbox.insert(sandbox).output()
            }
            _ => {
                let ran = Ran::of(&mut self.shell(&format!("exec 2>&1\n{script}"))).await;
                assert!(ran.success, "{script}\n{}", ran.stdout);
                ran.stdout
            }
        }
    }

    async fn follow(&mut self, page: &str) {
        let (mut script, mut printed) = (String::new(), String::new());
        for block @ Block { language, text } in &Page::read(page).blocks() {
            match (language.as_str(), block.file()) {
                ("sh", _) => {
                    // `make check-install` covers the commands that build it.
                    let lines = text.lines().filter(|line| !line.starts_with("cargo ") && !line.starts_with("make "));
                    script = lines.collect::<Vec<_>>().join("\n");
                    printed = self.run(&script).await;
                }
                ("text", _) => {
                    let started = Instant::now();
                    while !shows(&printed, &self.local(text)) {
                        // A reader who is quicker than the service looks again.
                        let only_looks = script.starts_with("remito trace ") || script.ends_with(" list");
                        let waits = only_looks && started.elapsed() < Duration::from_secs(60);
                        assert!(waits, "{page}: {script}\nprinted:\n{printed}\nand not:\n{text}");
                        tokio::time::sleep(Duration::from_millis(50)).await;
                        printed = self.run(&script).await;
                    }
                }
                (_, Some(file)) => {
                    append(&self.folder.path().join(file), &self.local(text));
                    self.serve().await;
                }
                _ => {}
            }
        }
    }
}

/// Whether the output has each piece of `expected` in order, however it is spaced.
fn shows(output: &str, expected: &str) -> bool {
    let unspaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut pieces = expected.lines().flat_map(|line| line.split("...")).map(unspaced);
    let output = unspaced(output);
    pieces.try_fold(&*output, |rest, piece| Some(rest.split_once(&piece)?.1)).is_some()
}

#[test]
fn output_must_have_every_piece_in_order() {
    assert!(shows("State    SENT\nTo ana", "State SENT\n... ana"));
    assert!(!shows("State    SENT\nTo ana", "To ana\nState SENT") && !shows("State PENDING", "State SENT"));
}

#[tokio::test]
async fn the_readme_works_as_written() {
    let Some(mut reader) = Reader::new(String::new()).await else { return };
    reader.follow("README.md").await;
    assert!(reader.run("remito trace booking-812").await.contains("ana@example.com"));
}

#[tokio::test]
async fn the_start_and_the_recipes_work_as_written() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let Some(mut reader) = Reader::new(listener.local_addr().unwrap().to_string()).await else { return };
    let (heard, mut callbacks) = mpsc::unbounded_channel();
    let hear = move |body: String| async move { heard.send(body).unwrap() };
    let application = Router::new().route("/hooks/remito", post(hear));
    let _application = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, application).into_future()));

    reader.follow("docs/start.md").await;
    reader.follow("docs/recipes.md").await;
    let callback = tokio::time::timeout(Duration::from_secs(60), callbacks.recv()).await.unwrap().unwrap();
    assert!(callback.contains(r#""type":"message."#), "{callback}");
}
