//! The command line, run as the real binary.

mod attachments;
mod bad_rows;
mod batches;
mod dead_letters;
mod doctor;
mod file_formats;
mod headings;
mod operators;
mod replace;
mod send;
mod send_file;
mod set_up;
mod suppression_files;
mod templates;

use std::path::Path;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::{App, Database, Ran, Setup, remito, to_toml};

/// The commands on one database, with no service running.
struct Cli<'a> {
    database: &'a Database,
    /// The name of its settings file, in the database's folder.
    settings: String,
}

impl<'a> Cli<'a> {
    /// With the `console` provider.
    fn on(database: &'a Database) -> Self {
        Self::with(database, json!({}))
    }

    fn with(database: &'a Database, mut settings: Value) -> Self {
        settings.as_object_mut().unwrap().entry("database_url").or_insert(database.url.clone().into());
        let name = format!("{}.toml", uuid::Uuid::new_v4());
        database.write_file(&name, to_toml(&settings));
        Self { database, settings: name }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = remito();
        command.current_dir(self.database.folder()).args(["--config", &self.settings]).args(arguments);
        command
    }

    async fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments)).await
    }

    /// Runs `send --file` on a file with these contents.
    async fn send_file(&self, contents: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
        self.database.write_file("messages.txt", contents);
        self.run(&[&["send", "--file", "messages.txt"], flags].concat()).await
    }

    /// Makes the folders that it is in, too.
    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.database.folder().join(name).parent().unwrap()).unwrap();
        self.database.write_file(name, contents);
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.database.folder().join(name)).unwrap()
    }

    async fn stored(&self) -> i64 {
        self.database.count("remito_messages").await
    }

    /// What each stored message says, oldest first.
    async fn contents(&self) -> Vec<Value> {
        let part = async |part| {
            self.database
                .column::<Vec<u8>>(&format!("SELECT data FROM remito_contents WHERE {part} ORDER BY message_id, part"))
                .await
        };
        let mut files = part("part <> 'body'").await.into_iter();
        let whole = |json: &Vec<u8>| {
            let mut body: Value = serde_json::from_slice(json).unwrap();
            for attachment in body.get_mut("attachments").and_then(Value::as_array_mut).into_iter().flatten() {
                attachment["content"] = remito::Attachment::new("", "", &files.next().unwrap()).content.into();
            }
            body
        };
        part("part = 'body'").await.iter().map(whole).collect()
    }
}

/// A service whose clock runs, so that what a command stores is not in its future.
async fn in_real_time(database: &Database, settings: Value) -> App {
    let mut setup = Setup::new(settings);
    setup.sandbox.clock = remito::Clock::system();
    setup.start(database).await
}

/// A file of the project's own.
fn project_file(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

#[track_caller]
fn assert_says(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "expected {piece:?} in:\n{text}");
    }
}

/// The line of a table that holds `text`.
#[track_caller]
fn line_with<'a>(table: &'a str, text: &str) -> &'a str {
    table.lines().find(|line| line.contains(text)).unwrap_or_else(|| panic!("expected {text:?} in:\n{table}"))
}
