//! `remito test-server`.

use std::sync::Arc;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::listen::{bind, bind_smtp, local_url};
use super::output::{Output, print};
use super::signals::stop_on_signal;
use crate::api::server::{HttpServer, connections_for_each};
use crate::api::test_server::TestServer;
use crate::config::Config;
use crate::service::test_server::{TestSettings, kinds};

/// How long requests in progress get to finish after a signal.
const TIME_TO_ANSWER: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = "\
Once it is ready it prints url= and token=, a line each, or with --json one line of JSON.

POST /sandbox/reset                      Start again with nothing
POST /sandbox/clock {\"advance\": \"2h\"}    Move the clock, and wait for what comes due
GET /sandbox/ledger, /sandbox/calls      What the sandbox accepted, and every call to it
GET or PUT /sandbox/faults               Outages and other faults

`remito sandbox --help` lists the recipients that choose a fate.")]
pub(super) struct Arguments {
    /// The address to serve on; port 0 takes a free one [default: the listen setting]
    #[arg(long)]
    listen: Option<String>,
    /// Refuse what this kind of provider cannot carry; give several to cover more channels
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = PossibleValuesParser::new(kinds()))]
    like: Vec<String>,
}

pub(super) async fn run(arguments: Arguments, config: Config, output: Output) -> anyhow::Result<()> {
    let stop = stop_on_signal()?;
    let listener = bind("listen", arguments.listen.as_ref().unwrap_or(&config.settings.listen)).await?;
    let (address, folder) = (listener.local_addr()?, tempfile::Builder::new().prefix("remito-test-").tempdir()?);
    let smtp = bind_smtp(&config).await?.map(|listener| listener.into_std()).transpose()?;
    let smtp_address = smtp.as_ref().map(|socket| socket.local_addr()).transpose()?.map(|at| at.to_string());
    let (url, settings) = (local_url(address), TestSettings::new(config, &arguments.like, folder.path())?);
    let facts = [
        ("url", Some(&url)),
        ("token", Some(&settings.token)),
        ("database_url", settings.own_database_url.as_ref()),
        ("smtp", smtp_address.as_ref()),
    ];
    let ready = announcement(&facts, output);

    let server = TestServer::start(settings, url, smtp).await?;
    tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening");
    let printed = print(ready).inspect_err(|_| stop.cancel());
    let serving = HttpServer::new(server.router(), connections_for_each(1), Arc::default()).run(listener, stop.clone());
    let out_of_time = async {
        stop.cancelled().await;
        tokio::time::sleep(TIME_TO_ANSWER).await;
    };
    tokio::select! {
        () = serving => {}
        () = out_of_time => {}
    }
    server.stop().await;
    printed
}

/// As JSON it is one line, since a script cannot read to the end of a server's output.
fn announcement(facts: &[(&str, Option<&String>)], output: Output) -> String {
    let known = facts.iter().filter_map(|(name, value)| Some((*name, (*value)?)));
    match output.json {
        true => serde_json::Value::from_iter(known.map(|(name, value)| (name, json!(value)))).to_string(),
        false => known.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("\n"),
    }
}
