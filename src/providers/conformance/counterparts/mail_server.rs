//! A real SMTP server: Python's aiosmtpd, running `fixtures/providers/smtp/server.py`.

use std::ffi::OsStr;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::fixtures;

pub(crate) struct MailServer {
    pub(crate) port: u16,
    output: Lines<BufReader<ChildStdout>>,
    process: Child,
}

impl MailServer {
    /// `None`, after saying that the test is skipped, if aiosmtpd is not installed.
    pub(crate) async fn start(options: &[&OsStr]) -> Option<Self> {
        let Some(python) = python_with_aiosmtpd().await else {
            return skip("Python's aiosmtpd is not installed (Debian: python3-aiosmtpd)");
        };
        let mut process = Command::new(python)
            .arg(fixtures::path("smtp/server.py"))
            .args(options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut server = Self { port: 0, output, process };
        server.port = serde_json::from_value(server.next_report().await).unwrap();
        Some(server)
    }

    /// Lets it answer the messages to `slow@`.
    pub(crate) async fn finish_scanning(&mut self) {
        self.process.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
    }

    /// The next message that it received, as Python's `email` package read it.
    pub(crate) async fn next_report(&mut self) -> Value {
        let line = tokio::time::timeout(Duration::from_secs(60), self.output.next_line()).await;
        serde_json::from_str(&line.expect("the server is silent").unwrap().expect("the server has stopped")).unwrap()
    }
}

/// The system's packages are hidden from a Python that a version manager puts on the path.
async fn python_with_aiosmtpd() -> Option<&'static str> {
    for python in ["/usr/bin/python3", "python3"] {
        if Command::new(python).args(["-c", "import aiosmtpd"]).output().await.is_ok_and(|run| run.status.success()) {
            return Some(python);
        }
    }
    None
}

/// Says that a test is skipped for want of something that CI must have.
pub(super) fn skip<T>(missing: &str) -> Option<T> {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{missing}");
    let notice = format!("SKIPPED {}: {missing}\n", std::thread::current().name().unwrap_or("a test"));
    // Not eprintln, which the test runner would swallow.
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
    None
}
