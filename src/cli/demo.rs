//! `remito demo`: the service, the sandbox, and sample data for every page of the console.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::listen::{bind, local_url};
use super::output::{or_dash, print, remark, state_and_reason, table};
use super::serve::serve;
use super::signals::stop_on_signal;
use crate::config::Config;
use crate::domain::access::{Caller, Role};
use crate::domain::ids::{MessageId, Source};
use crate::domain::message::recipient::Recipient;
use crate::domain::message::submission::NewMessage;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::unsubscribe::UnsubscribeLink;
use crate::domain::view::Trace;
use crate::domain::vocabulary::Channel;
use crate::sandbox::{Faults, Options, Sandbox};
use crate::service::messages::Submitted;
use crate::service::suppressions::NewSuppression;
use crate::service::{Outbox, Service};

const SETTINGS: &str = include_str!("../../fixtures/demo/settings.toml");
const SAMPLES: &str = include_str!("../../fixtures/demo/messages.json");
const TEMPLATES: [(&str, &str); 5] = [
    ("layout.html", include_str!("../../fixtures/templates/layout.html")),
    ("booking_confirmed/en.toml", include_str!("../../fixtures/templates/booking_confirmed/en.toml")),
    ("booking_confirmed/es.toml", include_str!("../../fixtures/templates/booking_confirmed/es.toml")),
    ("login_code/en.toml", include_str!("../../fixtures/templates/login_code/en.toml")),
    ("login_code/es.toml", include_str!("../../fixtures/templates/login_code/es.toml")),
];
/// The applications that the samples come from, each with its quota.
const SOURCES: [(&str, Option<&str>); 4] =
    [("bookings", None), ("shop", Some("500/day")), ("accounts", Some("20/hour")), ("newsletter", Some("50/day"))];
/// The mailing's messages that leave at once, and those that wait for tomorrow, so that there is something to cancel.
const MAILING: (usize, usize) = (24, 12);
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
    source: Source,
    message: NewMessage,
    /// Put its recipient on the suppression list first.
    #[serde(default)]
    suppress: bool,
    #[serde(default)]
    cancel: bool,
    /// Its story is not over until it has been replayed.
    #[serde(default)]
    replayed: bool,
    /// What its recipient writes back.
    reply: Option<String>,
    /// Its recipient leaves its list.
    #[serde(default)]
    unsubscribe: bool,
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
    for (name, text) in TEMPLATES {
        let file = templates.join(name);
        std::fs::create_dir_all(file.parent().unwrap_or(&templates))?;
        std::fs::write(file, text)?;
    }
    let provider = super::sandbox::settings(&sandbox, &options);
    let settings = format!(
        "database_url = {database_url:?}\npublic_url = {url:?}\ntemplates.dir = {templates:?}\n{SETTINGS}\n{provider}"
    );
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
        let tour = tour(&outbox, &sandbox, &url, &token, &entrance, &settings_file);
        let toured = stop.run_until_cancelled(tour).await.unwrap_or(Ok(()));
        toured.inspect_err(|_| stop.cancel())
    };
    tokio::join!(serve(service, vec![(listener, router)], None, None, stop.clone()), tour).1
}

async fn tour(
    outbox: &Outbox,
    sandbox: &Sandbox,
    url: &str,
    token: &str,
    entrance: &str,
    settings_file: &Path,
) -> anyhow::Result<()> {
    let samples: Vec<Sample> = serde_json::from_str(SAMPLES)?;
    remark(format_args!("Sending {} sample messages through the sandbox provider...", samples.len()));
    let (caller, mut ids) = (Caller::new("demo".into(), Role::Admin), Vec::new());
    let sources = create_sources(outbox, &caller).await?;
    let source = |name: &str| sources.iter().find(|it| it.name.as_str() == name).context("a sample has no source");
    outbox.submit(source("newsletter")?, mailing(outbox.now()).map(Ok)).await?;
    for sample in &samples {
        ids.push(submit(outbox, &caller, source(sample.source.as_str())?, sample).await?);
    }
    let (deadline, mut traces) = (Instant::now() + LONGEST_WAIT, Vec::new());
    for (sample, id) in samples.iter().zip(ids) {
        let (mut story, mut next) = (sample.story.clone(), Some(id));
        while let Some(id) = next {
            let Trace { message, .. } = await_ending(outbox, &caller, sample, id, deadline).await?;
            next = message.fell_back_to;
            traces.push((std::mem::replace(&mut story, "  so its fallback step is sent".to_owned()), message));
        }
        play_recipient(outbox, sandbox, sample, id).await?;
    }
    let rows = traces.iter().map(|(story, message)| {
        let state = state_and_reason(message.state, message.reason);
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

There, search for ana@example.com or +52 55 0000 0101 to see a person, and for booking-814 to see a fallback chain.

Ctrl-C stops the demo and deletes its database."#
    ))
}

/// A path as a shell needs it.
fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

async fn create_sources(outbox: &Outbox, caller: &Caller) -> anyhow::Result<Vec<Caller>> {
    let mut sources = Vec::new();
    for (name, quota) in SOURCES {
        let source = Caller { quota: quota.map(str::parse).transpose()?, ..Caller::new(name.into(), Role::Send) };
        outbox.create_key(caller, source.clone(), None).await?;
        sources.push(source);
    }
    Ok(sources)
}

/// One batch, in which a few bounce.
fn mailing(now: Timestamp) -> impl Iterator<Item = NewMessage> {
    (1..=MAILING.0 + MAILING.1).map(move |number| {
        let name = match number {
            7 | 19 => "softbounce+player",
            13 => "bounce+player",
            _ => "player",
        };
        NewMessage {
            subject: Some("The spring league is open".to_owned()),
            text: Some("Sign up by Friday.".to_owned()),
            batch: Some("spring-league".to_owned()),
            list: Some("club-news".to_owned()),
            send_at: (number > MAILING.0).then(|| now + Duration::from_hours(24)),
            ..NewMessage::new(Channel::Email, format!("{name}{number}@example.com"))
        }
    })
}

async fn play_recipient(outbox: &Outbox, sandbox: &Sandbox, sample: &Sample, id: MessageId) -> anyhow::Result<()> {
    let NewMessage { channel, to, list, .. } = &sample.message;
    let Ok(recipient) = Recipient::parse(*channel, to) else { return Ok(()) };
    if let Some(text) = &sample.reply {
        sandbox.reply(*channel, recipient.address(), text).await;
    }
    if let Some(list) = list.as_deref().filter(|_| sample.unsubscribe) {
        outbox.leave_list(&UnsubscribeLink { message: id, recipient: recipient.key(), list: list.into() }).await?;
    }
    Ok(())
}

async fn submit(outbox: &Outbox, caller: &Caller, source: &Caller, sample: &Sample) -> anyhow::Result<MessageId> {
    if sample.suppress {
        let note = Some(sample.story.clone());
        outbox.suppress(caller, NewSuppression { recipient: sample.message.to.clone(), channel: None, note }).await?;
    }
    let id = match outbox.submit(source, [Ok(sample.message.clone())]).await?.pop() {
        Some(Submitted::Accepted(record, _)) => record.envelope.id,
        Some(Submitted::Invalid(id, _)) => id,
        other => bail!("a sample was not stored: {other:?}"),
    };
    if sample.cancel {
        outbox.cancel(source, id).await?;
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
