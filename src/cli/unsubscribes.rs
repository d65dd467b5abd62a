//! `remito unsubscribes`.

use serde_json::json;
use uuid::Uuid;

use super::LIMIT;
use super::output::{Output, counted, or_dash, remark_on_next_page, table_or};
use crate::domain::access::Caller;
use crate::service::Outbox;
use crate::service::unsubscribes::Unsubscribe;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List who has left which list, newest first
    List {
        /// Only this email address, in any spelling
        recipient: Option<String>,
        /// Only this list
        #[arg(long, value_name = "NAME")]
        list: Option<String>,
        /// Show at most this many
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(LIMIT))]
        limit: u16,
        /// Go on from where an earlier list stopped
        #[arg(long)]
        cursor: Option<Uuid>,
    },
    /// Put someone back on a list
    Remove {
        /// An email address
        recipient: String,
        /// Only this list [default: every list that they left]
        #[arg(long, value_name = "NAME")]
        list: Option<String>,
    },
}

pub(super) async fn run(command: Command, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let caller = &Caller::command_line();
    match command {
        Command::List { recipient, list, limit, cursor } => {
            let page =
                outbox.unsubscribes(caller, (recipient.as_deref(), list.as_deref()), cursor, limit.into()).await?;
            let header = ["RECIPIENT", "LIST", "SINCE", "MESSAGE"];
            output.show(&page, |page| table_or("No unsubscribes.", header, page.unsubscribes.iter().map(row)))?;
            remark_on_next_page(page.next_cursor);
            Ok(())
        }
        Command::Remove { recipient, list } => {
            let undone = outbox.rejoin_lists(caller, &recipient, list.as_deref(), None).await?;
            let count = counted(undone.len() as u64, "list");
            output.show(&json!({"undone": undone}), |_| format!("Back on {count}. What was stopped is not sent again."))
        }
    }
}

fn row(entry: &Unsubscribe) -> [String; 4] {
    [or_dash(entry.recipient.as_ref()), entry.list.to_string(), entry.created_at.to_string(), or_dash(entry.message_id)]
}
