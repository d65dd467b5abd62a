//! `remito demo`: the service, the sandbox, and a sample message for each fate.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::output::{or_dash, print, remark, table};
use super::serve::{bind, serve, stop_on_signal};
use super::trace::standing;
use crate::config::Config;
use crate::domain::access::{Caller, Role};
use crate::domain::ids::MessageId;
use crate::domain::message::submission::NewMessage;
use crate::domain::timeline::event::EventKind;
use crate::domain::view::Trace;
use crate::sandbox::{Faults, Options, Sandbox};
use crate::service::messages::Submitted;
use crate::service::suppressions::NewSuppression;
use crate::service::{Outbox, Service};

const SETTINGS: &str = include_str!("../../fixtures/demo/settings.toml");
const SAMPLES: &str = include_str!("../../fixtures/demo/messages.json");
const TEMPLATES: [(&str, &str); 3] = [
    ("layout.html", include_str!("../../fixtures/templates/layout.html")),
    ("booking_confirmed/en.toml", include_str!("../../fixtures/templates/booking_confirmed/en.toml")),
    ("booking_confirmed/es.toml", include_str!("../../fixtures/templates/booking_confirmed/es.toml")),
];
/// After this, the samples are shown as they stand.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The address to serve on [default: the listen setting]
    #[arg(long)]
    listen: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sample {
    story: String,
    message: NewMessage,
    /// Put its recipient on the suppression list first.
    #[serde(default)]
    suppress: bool,
    #[serde(default)]
    cancel: bool,
    /// Its story is not over until it has been replayed.
    #[serde(default)]
    replayed: bool,
}

/// Of the user's own settings it takes only `listen` and `admin_token`, never a database or a provider.
pub(super) async fn run(arguments: Arguments, own: &Config) -> anyhow::Result<()> {
    let stop = stop_on_signal()?;
    let listener = bind("listen", arguments.listen.as_ref().unwrap_or(&own.settings.listen)).await?;
    let url = local_url(listener.local_addr()?);
    let options = Options {
        webhook_urls: vec![format!("{url}/v1/webhooks/sandbox")],
        faults: Faults { delivery_ms: 1000, ..Faults::default() },
        ..Options::default()
    };
    let sandbox = Sandbox::start(options.clone()).await?;
    let folder = tempfile::Builder::new().prefix("remito-demo-").tempdir()?;
    let database_url = format!("sqlite://{}", folder.path().join("remito.db").display());
    let templates = folder.path().join("templates");
    std::fs::create_dir_all(templates.join("booking_confirmed"))?;
    TEMPLATES.iter().try_for_each(|(name, text)| std::fs::write(templates.join(name), text))?;
    let provider = super::sandbox::settings(&sandbox, &options);
    let settings = format!("database_url = {database_url:?}\ntemplates.dir = {templates:?}\n{SETTINGS}\n{provider}");
    let settings_file = folder.path().join("remito.toml");
    std::fs::write(&settings_file, &settings)?;

    let mut config = Config::from_toml(&settings)?;
    config.settings.admin_token = own.settings.admin_token.clone();
    let service = Service::start(config).await?;
    let outbox = service.outbox.clone();
    let token = match &outbox.config.settings.admin_token {
        Some(token) => token.expose_secret().to_owned(),
        None => outbox.create_key(&Caller::command_line(), Caller::new("demo".into(), Role::Admin), None).await?,
    };
    let (entrance, entrance_route) = crate::console::entrance(&token);
    let router = super::serve::main_router(&service).merge(entrance_route.with_state(outbox.clone()));
    let tour = async {
        let tour = tour(&outbox, &url, &token, &entrance, &settings_file);
        let toured = stop.run_until_cancelled(tour).await.unwrap_or(Ok(()));
        toured.inspect_err(|_| stop.cancel())
    };
    tokio::join!(serve(service, vec![(listener, router)], None, None, stop.clone()), tour).1
}

pub(super) fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    format!("http://{address}")
}

async fn tour(outbox: &Outbox, url: &str, token: &str, entrance: &str, settings_file: &Path) -> anyhow::Result<()> {
    let samples: Vec<Sample> = serde_json::from_str(SAMPLES)?;
    remark(format_args!("Sending {} sample messages through the sandbox provider...", samples.len()));
    let (caller, mut ids) = (Caller::new("demo".into(), Role::Admin), Vec::new());
    for sample in &samples {
        ids.push(submit(outbox, &caller, sample).await?);
    }
    let (deadline, mut traces) = (Instant::now() + LONGEST_WAIT, Vec::new());
    for (sample, id) in samples.iter().zip(ids) {
        let (mut story, mut next) = (sample.story.clone(), Some(id));
        while let Some(id) = next {
            let Trace { message, .. } = await_ending(outbox, &caller, sample, id, deadline).await?;
            next = message.fell_back_to;
            traces.push((std::mem::replace(&mut story, "  so its fallback step is sent".to_owned()), message));
        }
    }
    let rows = traces.iter().map(|(story, message)| {
        let state = standing(message.state, message.reason);
        [story.clone(), or_dash(message.to.as_ref()), state, or_dash(message.correlation_id.as_ref())]
    });
    print(format_args!("\n{}\n", table(["WHAT HAPPENED", "TO", "STATE", "CORRELATION ID"], rows)))?;

    let remito = format!("{} --config {}", quoted(&std::env::current_exe()?), quoted(settings_file));
    let example = traces.iter().find_map(|(_, message)| message.correlation_id.as_ref()).context("nothing was sent")?;
    print(format_args!(
        r#"Remito is serving on {url}. Send a message:

  curl -s {url}/v1/messages -H 'Authorization: Bearer {token}' -H 'Content-Type: application/json' -d '{{"channel":"email","to":"you@example.com","subject":"Hello","text":"My first message"}}'

Trace one, by its correlation ID, message ID, external ID or recipient:

  {remito} trace {example}
  {remito} trace you@example.com

Open the console, already signed in:

  {url}{entrance}

Ctrl-C stops the demo and deletes its database."#
    ))
}

/// A path as a shell needs it.
fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

async fn submit(outbox: &Outbox, caller: &Caller, sample: &Sample) -> anyhow::Result<MessageId> {
    if sample.suppress {
        let note = Some(sample.story.clone());
        outbox.suppress(caller, NewSuppression { recipient: sample.message.to.clone(), channel: None, note }).await?;
    }
    let id = match outbox.submit(caller, [Ok(sample.message.clone())]).await?.pop() {
        Some(Submitted::Accepted(record, _)) => record.envelope.id,
        Some(Submitted::Invalid(id, _)) => id,
        other => bail!("a sample was not stored: {other:?}"),
    };
    if sample.cancel {
        outbox.cancel(caller, id).await?;
    }
    Ok(id)
}

async fn await_ending(
    outbox: &Outbox,
    caller: &Caller,
    sample: &Sample,
    id: MessageId,
    deadline: Instant,
) -> anyhow::Result<Trace> {
    loop {
        let trace = outbox.message(caller, id).await?;
        let replayed = trace.events.iter().any(|event| event.kind == EventKind::Replayed);
        if trace.message.state.is_closed() && (replayed || !sample.replayed) || Instant::now() > deadline {
            return Ok(trace);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
