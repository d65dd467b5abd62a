//! `remito sandbox`.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;

use super::output::print;
use super::signals::stop_on_signal;
use crate::sandbox::{API_KEY, Faults, Options, Sandbox, WEBHOOK_SECRET};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "\
Recipients that choose a fate: bounce@, softbounce@, policy@, complain@, reject@, throttle@, fail@, flaky@, hang@,
lost@, repeat@, hurry@, silent@ and forget@ at any domain, or in that order +15005559001 to +15005559014.

While it runs: GET /sandbox/ledger and /sandbox/calls, POST /sandbox/replies, and GET or PUT /sandbox/faults.")]
pub(super) struct Arguments {
    /// The address to serve on
    #[arg(long, default_value = "127.0.0.1:8090")]
    listen: SocketAddr,
    /// Where to post webhooks; give several to have them take turns
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080/v1/webhooks/sandbox")]
    webhook_url: Vec<url::Url>,
    /// The secret to sign webhooks with
    #[arg(long, value_name = "SECRET", default_value = WEBHOOK_SECRET)]
    webhook_secret: String,
    /// The bearer token to expect
    #[arg(long, value_name = "KEY", default_value = API_KEY)]
    api_key: String,
    /// Honour Idempotency-Key
    #[arg(long)]
    idempotent: bool,
    /// Makes the choice of which messages meet a fault repeatable
    #[arg(long, default_value_t)]
    seed: u64,
    #[command(flatten)]
    faults: Faults,
    /// End the outage after this long
    #[arg(long, value_name = "SECONDS", requires = "outage")]
    outage_seconds: Option<u32>,
}

pub(super) async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let stop = stop_on_signal()?;
    let Arguments { listen, webhook_url, webhook_secret, api_key, idempotent, seed, faults, outage_seconds } =
        arguments;
    let webhook_urls = webhook_url.into_iter().map(String::from).collect();
    let options =
        Options { listen, webhook_urls, webhook_secret, api_key, idempotent, seed, faults, ..Options::default() };
    let sandbox =
        Sandbox::start(options.clone()).await.with_context(|| format!("the sandbox cannot start on {listen}"))?;
    print(format_args!("# The sandbox is listening. Its settings:\n{}", settings(&sandbox, &options)))?;
    if let Some(seconds) = outage_seconds {
        stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(seconds.into()))).await;
        sandbox.change_faults(|faults| faults.outage = None).await;
    }
    stop.cancelled().await;
    Ok(())
}

/// The TOML that points Remito at a sandbox.
pub(super) fn settings(sandbox: &Sandbox, options: &Options) -> String {
    format!(
        "[providers.sandbox]\nkind = \"gateway\"\nbase_url = {:?}\napi_key = {:?}\nwebhook_secrets = [{:?}]\nidempotent = {}\n",
        sandbox.url(),
        options.api_key,
        options.webhook_secret,
        options.idempotent
    )
}
