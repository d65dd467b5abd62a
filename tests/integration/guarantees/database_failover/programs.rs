//! The programs that make the cluster, and their settings from `deploy/patroni`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::{Child, Command};

use crate::guarantees::servers::{Home, postgres_binaries};

pub struct Programs {
    pub patroni: PathBuf,
    pub etcd: PathBuf,
    pub haproxy: PathBuf,
    /// The folder of PostgreSQL's programs.
    pub postgres: PathBuf,
}

fn on_path(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

impl Programs {
    pub fn find() -> Self {
        // `initdb` may be a link in a folder that lacks `pg_rewind`.
        let initdb = postgres_binaries().and_then(|folder| folder.join("initdb").canonicalize().ok());
        let mut missing = Vec::new();
        let mut need = |found: Option<PathBuf>, name| {
            missing.extend(found.is_none().then_some(name));
            found.unwrap_or_default()
        };
        let programs = Self {
            patroni: need(on_path("patroni"), "patroni (Debian: patroni and python3-etcd)"),
            etcd: need(on_path("etcd"), "etcd (Debian: etcd-server)"),
            haproxy: need(on_path("haproxy"), "haproxy (Debian: haproxy, in /usr/sbin)"),
            postgres: need(initdb.and_then(|path| path.parent().map(Path::to_owned)), "initdb (Debian: postgresql)"),
        };
        assert!(missing.is_empty(), "`make failover` needs these on PATH: {}", missing.join(", "));
        programs
    }
}

/// Copies a file of `deploy/patroni` into `home`, with a value for each `@WORD@`.
pub fn fill_in(home: &Home, file: &str, values: &[(impl AsRef<str>, String)]) {
    let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy/patroni").join(file));
    let text =
        values.iter().fold(text.unwrap(), |text, (word, value)| text.replace(&format!("@{}@", word.as_ref()), value));
    assert!(!text.contains('@'), "{file} has a word with no value:\n{text}");
    std::fs::write(home.path().join(file), text).unwrap();
}

/// It is killed when dropped. It gets none of the developer's variables, which could name a real cluster.
pub fn launch(home: &Home, program: &Path, arguments: &[&str]) -> Child {
    let log = File::options().create(true).append(true).open(home.path().join("log")).unwrap();
    let mut command = Command::from(home.command(program));
    command.args(arguments).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.path());
    command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).kill_on_drop(true);
    command.spawn().unwrap_or_else(|error| panic!("{} did not start: {error}", program.display()))
}

/// The end of what was launched in `home` printed.
pub fn last_words(home: &Home) -> String {
    let log = std::fs::read_to_string(home.path().join("log")).unwrap_or_default();
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(25)..].join("\n")
}
