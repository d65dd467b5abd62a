//! `remito suppressions`.

use std::path::PathBuf;

use serde_json::json;

use super::output::{Output, counted, or_dash, remark, remark_on_next_page, table_or};
use super::{LIMIT, suppression_files};
use crate::domain::access::Caller;
use crate::domain::vocabulary::Channel;
use crate::service::Outbox;
use crate::service::doubtful::{DoubtfulPage, LiftDoubtful};
use crate::service::suppressions::{Added, NewSuppression, Suppression, SuppressionFilter};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List who is not written to, newest first
    List {
        /// A recipient in any spelling, or part of one
        search: Option<String>,
        /// Show at most this many
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(LIMIT))]
        limit: u16,
        /// Go on from where an earlier list stopped
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Stop writing to someone, waiting messages included
    Add {
        /// An email address, or a phone number with its country code
        recipient: String,
        /// email, whatsapp or sms [default: every channel]
        #[arg(long)]
        channel: Option<Channel>,
        /// Why, for whoever finds it later
        #[arg(long, alias = "reason")]
        note: Option<String>,
    },
    /// Lift someone's suppressions, on every channel
    Remove {
        /// An email address, or a phone number with its country code
        recipient: String,
    },
    /// Add everyone in a file. The whole file is checked first, and running it again adds nobody twice
    Import(Box<suppression_files::Import>),
    /// Write the whole list as CSV, or with --json as JSON Lines, for `import` to read
    Export {
        /// Write here [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// List those that the first release made without evidence that the recipient does not exist
    Doubtful {
        /// Lift those whose bounce is on record, and is soft by today's rule
        #[arg(long)]
        lift: bool,
        /// Also lift those whose bounce is no longer on record
        #[arg(long, requires = "lift")]
        unrecorded: bool,
    },
}

pub(super) async fn run(command: Command, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let caller = &Caller::command_line();
    match command {
        Command::List { search, limit, cursor } => {
            let filter = SuppressionFilter { search, ..Default::default() };
            let page = outbox.suppressions(caller, filter, cursor.as_deref(), limit.into()).await?;
            let header = ["RECIPIENT", "CHANNEL", "REASON", "SINCE", "BY", "NOTE"];
            output.show(&page, |page| table_or("No suppressions.", header, page.suppressions.iter().map(row)))?;
            remark_on_next_page(page.next_cursor);
            Ok(())
        }
        Command::Add { recipient, channel, note } => {
            let (suppression, added) = outbox.suppress(caller, NewSuppression { recipient, channel, note }).await?;
            let [who, channel, ..] = row(&suppression);
            let since = if added == Added::Entry { "now" } else { "already" };
            let note = if added == Added::Note { " The note is added." } else { "" };
            output.show(&suppression, |_| format!("{who} is {since} suppressed on {channel}.{note}"))
        }
        Command::Remove { recipient } => {
            let lifted = outbox.lift_suppression(caller, &recipient).await?;
            if !outbox.suppressions_of(caller, &recipient).await?.is_empty() {
                remark("They had also opted out, and that still holds.");
            }
            let count = counted(lifted.len() as u64, "suppression");
            output.show(&json!({"lifted": lifted}), |_| format!("Lifted {count}. What was stopped is not sent again."))
        }
        Command::Import(arguments) => suppression_files::import(*arguments, outbox, output).await,
        Command::Export { output: path } => suppression_files::export(path, outbox, output).await,
        Command::Doubtful { lift, unrecorded } => {
            let mut all = DoubtfulPage::default();
            loop {
                let cursor = all.next_cursor.take();
                let page = match lift {
                    true => outbox.lift_doubtful(caller, LiftDoubtful { unrecorded, cursor }).await?,
                    false => outbox.doubtful_suppressions(caller, cursor.as_deref()).await?,
                };
                all.suppressions.extend(page.suppressions);
                all.next_cursor = page.next_cursor;
                if all.next_cursor.is_none() {
                    break;
                }
            }
            let rows = all.suppressions.iter().map(|entry| {
                let [who, channel, _, since, _, note] = row(&entry.suppression);
                [who, channel, entry.doubt.to_owned(), since, note]
            });
            let header = ["RECIPIENT", "CHANNEL", "DOUBT", "SINCE", "NOTE"];
            let none = match lift && !unrecorded {
                true => "No doubtful suppression has a cause on record. --unrecorded lifts any others.",
                false => "No doubtful suppressions.",
            };
            output.show(&all, |_| table_or(none, header, rows))?;
            if lift {
                let count = counted(all.suppressions.len() as u64, "suppression");
                remark(format_args!("Lifted {count}. What was stopped is not sent again."));
            }
            Ok(())
        }
    }
}

fn row(s: &Suppression) -> [String; 6] {
    [
        s.recipient.clone().unwrap_or_else(|| "(erased)".to_owned()),
        s.channel.map_or("every channel", Channel::as_str).to_owned(),
        s.cause.to_string(),
        s.created_at.to_string(),
        s.actor.to_string(),
        or_dash(s.note.clone().or(s.message_id.map(|id| format!("after message {id}")))),
    ]
}
