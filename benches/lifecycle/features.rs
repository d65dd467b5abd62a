//! What templates, encryption, a scoped key with a quota, and TLS cost together.

use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::comparison::{Contender, Measured, medians};
use crate::contender::{Server, UNLIMITED};
use crate::database::{Database, Engine};
use crate::figures::{print_table, titles};
use crate::provider::Provider;
use crate::{load, setting};

const SCOPE_AND_QUOTA: [&str; 8] =
    ["--channels", "email", "--max-priority", "normal", "--from", "@example.org", "--quota", "10000000/day"];

pub async fn run() -> Result<()> {
    let (count, rounds, mut rows) = (setting("MESSAGES", 10_000), setting("ROUNDS", 3), Vec::new());
    for engine in Engine::chosen() {
        let (mut plain, mut all_on) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            plain.push(Contender::Remito(engine).measure(count).await?);
            all_on.push(measure(engine, count).await?);
        }
        let ((plain, ..), (rate, p99, megabytes)) = (medians(&plain), medians(&all_on));
        rows.push(vec![
            engine.name().to_owned(),
            format!("{plain:.0}"),
            format!("{rate:.0}"),
            format!("{:.2}", rate / plain),
            format!("{p99:.1} ms"),
            format!("{megabytes:.0} MB"),
        ]);
    }
    print_table(
        &format!("{count} lifecycles with templates, encryption, a scope, a quota and TLS, medians of {rounds}"),
        &titles(&["", "Plain, a second", "All on, a second", "All on over plain", "Submit p99", "Peak memory"]),
        &rows,
    );
    Ok(())
}

/// The template renders the same 1 KB that a plain run submits.
fn settings(database: &Database) -> Result<String> {
    let templates = database.folder.path().join("templates");
    let text = format!("Court {{{{ court }}}} is yours at {{{{ hour }}}} tonight. {}", load::SENTENCE.repeat(30));
    std::fs::create_dir_all(templates.join("booking"))?;
    std::fs::write(
        templates.join("booking/en.toml"),
        format!("[email]\nsubject = \"For {{{{ name }}}}\"\ntext = {text:?}"),
    )?;
    let key = BASE64_STANDARD.encode([7; 32]);
    Ok(format!("{UNLIMITED}\n[templates]\ndir = {templates:?}\n[encryption]\nkeys = [{key:?}]"))
}

fn message() -> String {
    let template = r#"{"name":"booking","variables":{"name":"Ana","court":2,"hour":"six"}}"#;
    format!(r#"{{"channel":"email","to":"{}","from":"club@example.org","template":{template}}}"#, load::new_address())
}

async fn measure(engine: Engine, count: usize) -> Result<Measured> {
    let (database, mut provider) = (Database::create(engine).await?, Provider::start(Duration::ZERO)?);
    let server = Server::remito_with_tls(&database, &provider, &settings(&database)?).await?;
    provider.report_to(&[server.address]).await?;
    let token = server.create_key("club", &SCOPE_AND_QUOTA)?;
    let run = load::lifecycles_of(message, &token, &server, &mut provider, count).await?;
    let megabytes = server.peak_memory()?;

    ensure!(server.count("SENT").await? == count, "not every message ended SENT");
    let encrypted = database.number("SELECT count(*) FROM remito_contents WHERE key_id IS NOT NULL").await?;
    ensure!(encrypted == count, "{encrypted} of {count} messages were encrypted");
    ensure!(database.number("SELECT count(*) FROM remito_counters").await? > 0, "the quota counted nothing");
    drop(server);
    database.remove().await?;
    Ok(Measured { per_second: run.per_second, submit_p99: run.submit_p99, megabytes })
}
