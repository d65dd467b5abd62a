//! The real binary: a command run to its end, or a server kept running.

use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};

use super::{ADMIN_TOKEN, Client, eventually};

/// The binary, with none of the developer's own settings.
pub fn remito() -> Command {
    remito_at(Path::new(env!("CARGO_BIN_EXE_remito")))
}

/// As [`remito`], for another version's binary.
pub fn remito_at(binary: &Path) -> Command {
    let mut command = Command::new(binary);
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("REMITO_") || name.starts_with("OTEL_") || name == "RUST_LOG")
    {
        command.env_remove(name);
    }
    command.current_dir(std::env::temp_dir()).stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub async fn of(command: &mut Command) -> Self {
        let output = command.output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { success: output.status.success(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Its standard output.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert!(self.success, "{self:?}");
        self.stdout
    }

    /// Its standard error.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.success, "{self:?}");
        self.stderr
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.succeeded()).unwrap()
    }
}

/// A process that is killed when this is dropped.
pub struct Process {
    pub child: Child,
    /// Both of its streams, as the lines came.
    output: Arc<Mutex<String>>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let output = Arc::<Mutex<String>>::default();
        tokio::spawn(collect(child.stdout.take().unwrap(), output.clone()));
        tokio::spawn(collect(child.stderr.take().unwrap(), output.clone()));
        Self { child, output }
    }

    /// `remito serve`, and a client with the admin key once it listens.
    pub async fn serve(config_file: &Path) -> (Self, Client) {
        Self::serve_with(remito(), config_file).await
    }

    pub async fn serve_with(mut binary: Command, config_file: &Path) -> (Self, Client) {
        let mut process = Self::spawn(binary.arg("serve").arg("--config").arg(config_file));
        let address = process.word_after("listening address=").await;
        (process, Client::new(&format!("http://{address}"), ADMIN_TOKEN))
    }

    pub fn output(&self) -> String {
        self.output.lock().unwrap().clone()
    }

    /// Waits until it prints `text`, and returns the word that follows.
    pub async fn word_after(&mut self, text: &str) -> String {
        let mut looks_since_exit = 0;
        let printed = async || {
            looks_since_exit += u32::from(self.child.try_wait().unwrap().is_some());
            assert!(looks_since_exit < 20, "it ended without printing {text:?}:\n{}", self.output());
            Some(self.output().split_once(text)?.1.split_whitespace().next().unwrap_or_default().to_owned())
        };
        eventually(&format!("it prints {text:?}"), printed).await
    }

    /// `name` is such as `STOP`.
    pub async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id().unwrap());
        Ran::of(Command::new("sh").args(["-c", &kill])).await.succeeded();
    }

    /// The size, in bytes or `unlimited`, past which it can write to no file. Linux only.
    pub fn limit_files_to(&self, size: &str) {
        let arguments = [format!("--pid={}", self.child.id().unwrap()), format!("--fsize={size}:")];
        assert!(std::process::Command::new("prlimit").args(arguments).status().unwrap().success());
    }

    /// Sends SIGTERM, and says whether it then ended well.
    pub async fn terminate(&mut self) -> bool {
        self.signal("TERM").await;
        self.child.wait().await.unwrap().success()
    }
}

async fn collect(stream: impl AsyncRead + Unpin, output: Arc<Mutex<String>>) {
    let mut lines = BufReader::new(stream).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        output.lock().unwrap().extend([&line, "\n"]);
    }
}
