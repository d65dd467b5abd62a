//! Every TOML block loads. A page's blocks are parts of one file, so each is loaded together with the others.

use std::collections::BTreeSet;
use std::path::Path;

use config::{File, FileFormat};
use remito::sandbox::WEBHOOK_SECRET;
use serde_json::{Value, json};

use super::{Page, append, pages};
use crate::harness::{Ran, lay_over, remito, to_toml};

/// Puts real values in place of those that the reader has to supply, and the files that it names in `folder`.
fn filled_in(text: &str, folder: &Path) -> String {
    let folder = format!("{}/", folder.display());
    let text = text.replace("/etc/remito/", &folder).replace("/run/secrets/", &folder);
    text.replace("whsec_...", WEBHOOK_SECRET).replace("<32 bytes in base64>", &("A".repeat(43) + "="))
}

fn write_named_files(folder: &Path) {
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    append(&folder.join("fullchain.pem"), &own.cert.pem());
    append(&folder.join("key.pem"), &own.signing_key.serialize_pem());
    append(&folder.join("oidc"), "a client secret");
    append(&folder.join("database_url"), "sqlite://remito.db");
    std::fs::create_dir(folder.join("templates")).unwrap();
}

fn parse(toml: &str) -> Value {
    let parsed = config::Config::builder().add_source(File::from_str(toml, FileFormat::Toml)).build();
    parsed.and_then(config::Config::try_deserialize).unwrap_or_else(|error| panic!("{error}\n{toml}"))
}

/// Adds what an example leaves out for brevity: the environment, and the providers that its routes name.
fn completed(settings: &Value) -> Value {
    let mut whole = json!({"environment": "production"});
    let routes = settings["routes"].as_object().into_iter().flat_map(|routes| routes.values());
    let rules = settings["routing"].as_array().into_iter().flatten().map(|rule| &rule["providers"]);
    for name in routes.chain(rules).flat_map(|names| names.as_array().unwrap()).map(|name| name.as_str().unwrap()) {
        if settings["providers"].get(name).is_none() {
            whole["providers"][name] = json!({"kind": "gateway", "base_url": "https://gateway.example.com"});
        }
    }
    lay_over(&mut whole, settings);
    whole
}

/// The files that the page's blocks make: all of them together, with each in turn having the last word.
fn files_of(page: &Page, folder: &Path) -> BTreeSet<String> {
    let mut parts = Vec::new();
    for block in page.blocks().iter().filter(|block| block.language == "toml") {
        match block.file() {
            Some(file) if file.starts_with("templates/") => append(&folder.join(file), &block.text),
            Some("Cargo.toml") => drop(parse(&block.text)),
            _ => parts.push(parse(&filled_in(&block.text, folder))),
        }
    }
    let file = |last: &Value| {
        let mut settings = json!({});
        parts.iter().chain([last]).for_each(|part| lay_over(&mut settings, part));
        to_toml(&completed(&settings))
    };
    parts.iter().map(file).collect()
}

#[tokio::test]
async fn every_block_of_settings_and_every_template_loads() {
    let mut loaded = 0;
    for page in pages() {
        let folder = tempfile::tempdir().unwrap();
        write_named_files(folder.path());
        append(&folder.path().join("templates/layout.html"), "{% block body %}{% endblock %}");
        for settings in files_of(&page, folder.path()) {
            remito::Config::from_toml(&settings).unwrap_or_else(|error| panic!("{}: {error}", page.name()));
            // The command builds the providers, routes and templates too. It calls none, and gets a database here.
            let mut local = parse(&settings);
            lay_over(&mut local, &json!({"database_url": "sqlite://remito.db", "database_url_file": null}));
            std::fs::write(folder.path().join("remito.toml"), to_toml(&local)).unwrap();
            let mut command = remito();
            command.args(["providers", "list"]).current_dir(&folder).env("AWS_EC2_METADATA_DISABLED", "true");
            let ran = Ran::of(&mut command).await;
            assert!(ran.success, "{}: {}", page.name(), ran.stderr);
            loaded += 1;
        }
    }
    assert!(loaded > 10, "{loaded}");
}
