//! `remito trace`: each matching message, as a timeline that a person can read.

use super::LIMIT;
use super::output::{Output, remark, table};
use crate::domain::key::Caller;
use crate::domain::view::{EventView, Trace};
use crate::domain::vocabulary::{Reason, State};
use crate::service::Outbox;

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
    output.show(&traced, |traced| match traced.messages.as_slice() {
        [] => "No message matches.".to_owned(),
        messages => messages.iter().map(describe).collect::<Vec<_>>().join("\n\n\n"),
    })?;
    if traced.more {
        remark("Older messages match too; raise --limit to see them.");
    }
    Ok(())
}

/// Such as `DEAD_LETTER/expired`.
pub(super) fn standing(state: State, reason: Option<Reason>) -> String {
    reason.map_or_else(|| state.to_string(), |reason| format!("{state}/{reason}"))
}

fn describe(Trace { message: m, events, attempts, .. }: &Trace) -> String {
    let in_flight = attempts.iter().find(|attempt| attempt.outcome.is_none());
    let facts = [
        ("Message", Some(m.id.to_string())),
        ("State", Some(standing(m.state, m.reason))),
        ("To", Some(format!("{} ({}, {} priority)", m.to.as_deref().unwrap_or("erased"), m.channel, m.priority))),
        ("External ID", m.external_id.clone()),
        ("Provider", m.provider.as_ref().map(ToString::to_string)),
        ("Correlation ID", m.correlation_id.as_ref().map(ToString::to_string)),
        ("In flight since", in_flight.map(|attempt| attempt.started_at.to_string())),
        ("Next attempt", m.next_attempt_at.map(|at| at.to_string())),
        ("Expires", m.expires_at.map(|at| at.to_string())),
        ("Duplicate", m.possible_duplicate.then(|| "the recipient may have got it more than once".to_owned())),
    ];
    let facts = facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
    let timeline = events.iter().map(|event| {
        let what = event.kind.as_str().replace('_', " ");
        [event.at.to_string(), standing(event.state, event.reason), what, event.actor.to_string(), details(event)]
    });
    format!("{}\n\n{}", table(["", ""], facts), table(["TIME", "STATE", "EVENT", "BY", "DETAIL"], timeline))
}

fn details(event: &EventView) -> String {
    let attempt = event.attempt.zip(event.provider.as_ref());
    let parts = [
        attempt.map(|(number, provider)| format!("attempt {number} on {provider}")),
        event.status.map(|status| format!("status {status}")),
        event.correlation_id.as_ref().map(|id| format!("as {id}")),
        event.detail.clone(),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
