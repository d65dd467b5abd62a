//! TLS on the real binary's listeners, and on its outgoing connections.

pub mod authority;
mod listeners;
pub mod outgoing;
mod starttls;

use serde_json::{Value, json};

use self::authority::{Authority, Issued};
use crate::harness::{ADMIN_TOKEN, Client, Database, Process, lay_over, to_toml};

/// `remito serve` with `[tls]`, all three listeners, and its admin token in a file.
struct Served {
    process: Process,
    admin: Client,
    authority: Authority,
    issued: Issued,
    database: Database,
}

/// Writes the pair's files, and gives the `[tls]` table that names them.
fn install(database: &Database, certificate: &str, key: &str) -> Value {
    json!({"certificate_file": database.write_file("cert.pem", certificate), "key_file": database.write_file("key.pem", key)})
}

impl Served {
    async fn start(changes: Value) -> Self {
        let (database, authority) = (Database::sqlite(), Authority::new());
        let issued = authority.issue();
        let mut settings = json!({
            "database_url": database.url,
            "listen": "127.0.0.1:0",
            "webhook_listen": "127.0.0.1:0",
            "admin_token_file": database.write_file("token", format!("{ADMIN_TOKEN}\n")),
            "smtp": {"listen": "127.0.0.1:0"},
            "tls": install(&database, &issued.certificate, &issued.key),
        });
        lay_over(&mut settings, &changes);
        let (process, mut admin) = Process::serve(&database.write_file("remito.toml", to_toml(&settings))).await;
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy();
        admin.http = http.tls_backend_preconfigured(authority.client()).build().unwrap();
        admin.url = admin.url.replace("http:", "https:");
        Self { process, admin, authority, issued, database }
    }
}
