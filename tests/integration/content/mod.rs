//! What is kept of a message's content, for how long, and in what form.

mod by_source;
mod encryption;
mod hash;
mod leaks;
mod missing_keys;
mod sensitive;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Database, Ran, email, hours, lay_over, remito, to_toml};

const DAY: std::time::Duration = hours(24);

fn email_with(to: &str, fields: Value) -> Value {
    let mut message = email(to);
    lay_over(&mut message, &fields);
    message
}

/// The columns in which `text` appears, as `table.column`.
async fn columns_holding(database: &Database, text: &str) -> Vec<String> {
    let columns = if database.is_postgres() {
        "SELECT table_name || ' ' || column_name || ' ' || data_type FROM information_schema.columns \
         WHERE table_schema = 'public'"
    } else {
        "SELECT t.name || ' ' || c.name || ' any' FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    };
    let search = |entry: &String| {
        let [table, column, kind] = entry.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{entry}") };
        let value = if kind == "bytea" {
            format!("encode(\"{column}\", 'escape')")
        } else {
            format!("CAST(\"{column}\" AS text)")
        };
        let place = if database.is_postgres() { "strpos" } else { "instr" };
        format!("SELECT '{table}.{column}' WHERE EXISTS (SELECT 1 FROM {table} WHERE {place}({value}, '{text}') > 0)")
    };
    let searches: Vec<_> = database.column::<String>(columns).await.iter().map(search).collect();
    let mut found = database.column::<String>(&searches.join(" UNION ALL ")).await;
    found.sort();
    found
}

/// The settings for keys that are each one byte, repeated.
fn keys(bytes: &[u8]) -> Value {
    json!({"encryption": {"keys": bytes.iter().map(|byte| BASE64_STANDARD.encode([*byte; 32])).collect::<Vec<_>>()}})
}

fn key_id(byte: u8) -> String {
    hex::encode(&Sha256::digest([byte; 32])[..6])
}

/// Whether SQLite's file or its log holds `text`. Another process reads them: closing them here would drop our locks.
fn files_hold(database: &Database, text: &str) -> bool {
    let mut grep = std::process::Command::new("grep");
    let grep = grep.args(["-qsF", text, "test.db", "test.db-wal"]).current_dir(database.folder());
    !database.is_postgres() && grep.status().unwrap().success()
}

/// Runs a command on these settings alone.
async fn run_with(database: &Database, mut settings: Value, arguments: &[&str]) -> Ran {
    lay_over(&mut settings, &json!({"database_url": database.url, "listen": "127.0.0.1:0"}));
    Ran::of(remito().arg("--config").arg(database.write_file("command.toml", to_toml(&settings))).args(arguments)).await
}
