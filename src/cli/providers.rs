//! `remito providers`.

use anyhow::anyhow;
use serde_json::json;

use super::output::{Output, or_dash, table};
use crate::domain::access::Caller;
use crate::domain::schedule::{Health, Pause};
use crate::service::providers::{ProviderView, Switched};
use crate::service::{Outbox, OutboxError};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Show how each provider is doing
    List,
    /// Stop every instance from calling a provider; its messages wait, or take the next on their route
    Pause {
        /// The provider's name in the settings
        name: String,
        /// Why, for whoever finds it paused
        #[arg(long)]
        reason: Option<String>,
    },
    /// Let a provider be called again, and probe it at once if it was failing
    Resume {
        /// The provider's name in the settings
        name: String,
    },
}

pub(super) async fn run(command: Command, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let caller = &Caller::command_line();
    let changed = match command {
        Command::List => {
            let providers = outbox.providers(caller).await?;
            let header = ["NAME", "KIND", "CHANNELS", "RATE", "STATE", "LAST ACCEPTED", "LAST WEBHOOK", "NOTE"];
            return output.show(&json!({"providers": providers}), |_| table(header, providers.iter().map(row)));
        }
        Command::Pause { name, reason } => outbox.pause_provider(caller, &name, reason.as_deref(), None).await,
        Command::Resume { name } => outbox.resume_provider(caller, &name, None).await,
    };
    let Switched { provider, changed } = changed.map_err(|error| match error {
        OutboxError::NotFound(_) => {
            let names: Vec<_> = outbox.config.providers.keys().map(|name| name.as_str()).collect();
            anyhow!("{error}; the settings have {}", names.join(", "))
        }
        error => error.into(),
    })?;
    output.show(&provider, |ProviderView { name, state, pause, last_call_failed, .. }| match pause {
        Some(Pause { reason, by, at }) if !changed => {
            format!("{name} was paused already, by {by} at {at}: {reason}. That pause stands.")
        }
        Some(_) => format!("Paused {name}. Its messages wait, or take the next provider on their route."),
        None if *state == Health::Healthy && *last_call_failed => format!("Resumed {name}, whose last call failed."),
        None => format!("Resumed {name}, which is {state}."),
    })
}

fn row(p: &ProviderView) -> [String; 8] {
    let channels: Vec<_> = p.channels.iter().map(|channel| channel.as_str()).collect();
    let notes = [
        p.pause.as_ref().map(|pause| format!("paused by {} at {}: {}", pause.by, pause.at, pause.reason)),
        p.throttled_until.map(|until| format!("no calls until {until}")),
        p.next_probe_at.map(|at| format!("next probe at {at}")),
        p.last_error.as_ref().map(|last| format!("last error {} at {}", last.error, last.at)),
    ];
    [
        p.name.to_string(),
        p.kind.clone(),
        or_dash(Some(channels.join(",")).filter(|listed| !listed.is_empty())),
        format!("{}/s", p.rate),
        if p.state == Health::Healthy && p.last_call_failed {
            "last call failed".to_owned()
        } else {
            p.state.to_string()
        },
        or_dash(p.last_accepted_at),
        or_dash(p.last_webhook_at),
        notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
    ]
}
