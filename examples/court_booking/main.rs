//! A sports club's booking service that notifies by WhatsApp or else by SMS, with Remito inside its own process.
//!
//! ```sh
//! cargo run --example court_booking
//! curl localhost:3000/bookings -H 'content-type: application/json' \
//!     -d '{"court": 2, "starts_at": "2035-06-01T18:00:00-06:00", "name": "Ana", "phone": "+525500000101", "language": "es"}'
//! ```
//!
//! As it is, it prints each message. To send them, fill in `whatsapp.toml`, which is beside this
//! file, and name it with `--notifications`.

mod bookings;

use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use remito::{Config, Service};
use sea_orm::{ConnectOptions, Database};
use tokio::net::TcpListener;

const TEMPLATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/court_booking/templates");

/// Books courts, and tells the players.
#[derive(Parser)]
struct Arguments {
    /// The address to serve on
    #[arg(long, default_value = "127.0.0.1:3000")]
    listen: String,
    /// The one database for bookings and notices: sqlite://FILE or postgres://...
    #[arg(long, default_value = "sqlite://bookings.db")]
    database_url: String,
    /// Remito's settings, less `database_url` and `[templates]`
    #[arg(long, value_name = "FILE")]
    notifications: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { listen, database_url, notifications } = Arguments::parse();
    tracing_subscriber::fmt().with_env_filter("remito=info").with_writer(std::io::stderr).init();

    let settings = notifications.map(std::fs::read_to_string).transpose().context("--notifications")?;
    let own = format!("database_url = {database_url:?}\ntemplates.dir = {TEMPLATES:?}");
    let config = Config::from_toml(&format!("{own}\n{}", settings.unwrap_or_default()))?;
    // This creates the tables that `remito::enqueue` writes to, so it comes first.
    let remito = Service::start(config).await?;

    let mut options = ConnectOptions::new(database_url);
    options.sqlx_logging(false);
    let database = Database::connect(options).await?;
    // Remito's routes bring the provider's webhooks in, and give support its console.
    let app = bookings::router(database).await?.merge(remito.router());

    let listener = TcpListener::bind(listen).await?;
    println!("Taking bookings at http://{}", listener.local_addr()?);
    axum::serve(listener, app).with_graceful_shutdown(async { drop(tokio::signal::ctrl_c().await) }).await?;
    remito.shutdown().await;
    Ok(())
}
