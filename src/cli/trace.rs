//! `remito trace`, each matching message as a timeline that a person can read, and `remito export`.

use super::LIMIT;
use super::output::{Output, print, remark, state_and_reason, table};
use crate::domain::access::Caller;
use crate::domain::ids::MessageId;
use crate::domain::view::{EventView, Trace};
use crate::service::Outbox;
use crate::service::messages::{Notice, Traced};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A correlation ID, message ID, external ID, address or phone number
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// Show at most this many, newest first
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(LIMIT))]
    limit: u16,
}

pub(super) async fn run(arguments: Arguments, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let traced = outbox.trace(&Caller::command_line(), &arguments.query, arguments.limit.into()).await?;
    output.show(&traced, describe_all)?;
    if traced.more {
        remark("Older messages match too; raise --limit to see them.");
    }
    Ok(())
}

pub(super) async fn export(id: MessageId, outbox: &Outbox) -> anyhow::Result<()> {
    print(serde_json::to_string_pretty(&outbox.evidence(&Caller::command_line(), id).await?)?)
}

fn describe_all(Traced { messages, notices, .. }: &Traced) -> String {
    let nothing = messages.is_empty().then(|| "No message matches.".to_owned());
    let row = |notice: &Notice| [notice.at.to_string(), notice.external_id.clone(), notice.detail.clone()];
    let notices =
        (!notices.is_empty()).then(|| table(["TIME", "EXTERNAL ID OR BATCH", "NOTICE"], notices.iter().map(row)));
    let chains = messages.chunk_by(|later, earlier| later.message.fallback_of == Some(earlier.message.id));
    chains.map(describe_chain).chain(nothing).chain(notices).collect::<Vec<_>>().join("\n\n\n")
}

/// A fallback chain is told from its first message, under a line that sums it up.
fn describe_chain(newest_first: &[Trace]) -> String {
    let step = |Trace { message: m, .. }: &Trace| format!("{} {}", m.channel, state_and_reason(m.state, m.reason));
    let steps: Vec<_> = newest_first.iter().rev().map(step).collect();
    let summary = (steps.len() > 1).then(|| format!("Fallback chain: {}", steps.join(", then ")));
    summary.into_iter().chain(newest_first.iter().rev().map(describe)).collect::<Vec<_>>().join("\n\n")
}

fn describe(Trace { message: m, events, attempts, events_left_out, .. }: &Trace) -> String {
    let in_flight = attempts.iter().find(|attempt| attempt.outcome.is_none());
    let facts = [
        ("Message", Some(m.id.to_string())),
        ("State", Some(state_and_reason(m.state, m.reason))),
        ("Cause", m.cause.map(|cause| cause.to_string())),
        ("To", Some(format!("{} ({}, {} priority)", m.to.as_deref().unwrap_or("erased"), m.channel, m.priority))),
        ("External ID", m.external_id.clone()),
        ("Batch", m.batch.as_ref().map(ToString::to_string)),
        ("List", m.list.as_ref().map(ToString::to_string)),
        ("Fallback of", m.fallback_of.map(|id| id.to_string())),
        ("Fell back to", m.fell_back_to.map(|id| id.to_string())),
        ("Steps waiting", (m.steps_waiting > 0).then(|| m.steps_waiting.to_string())),
        ("Provider", m.provider.as_ref().map(ToString::to_string)),
        ("Correlation ID", m.correlation_id.as_ref().map(ToString::to_string)),
        ("In flight since", in_flight.map(|attempt| attempt.started_at.to_string())),
        ("Next attempt", m.next_attempt_at.map(|at| at.to_string())),
        ("Expires", m.expires_at.map(|at| at.to_string())),
        ("Duplicate", m.possible_duplicate.then(|| "the recipient may have got it more than once".to_owned())),
        ("Unreadable", m.unreadable.then(|| "part of what is stored about it cannot be read".to_owned())),
        ("Left out", (*events_left_out > 0).then(|| format!("{events_left_out} of the events in the middle"))),
    ];
    let facts = facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
    let timeline = events.iter().map(|event| {
        let what = event.kind.as_str().replace('_', " ");
        [
            event.at.to_string(),
            state_and_reason(event.state, event.reason),
            what,
            event.actor.to_string(),
            details(event),
        ]
    });
    format!("{}\n\n{}", table(["", ""], facts), table(["TIME", "STATE", "EVENT", "BY", "DETAIL"], timeline))
}

fn details(event: &EventView) -> String {
    let attempt = event.attempt.zip(event.provider.as_ref());
    let parts = [
        attempt.map(|(number, provider)| format!("attempt {number} on {provider}")),
        event.status.map(|status| format!("status {status}")),
        event.correlation_id.as_ref().map(|id| format!("as {id}")),
        event.code.as_ref().map(|code| format!("code {code}")),
        event.cause.map(|cause| format!("cause {cause}")),
        // With neither, the detail only repeats the status, code and cause.
        event.detail.clone().filter(|_| event.words.is_some() || event.note.is_some()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
