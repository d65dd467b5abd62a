//! `remito bounce`.

use std::io::{self, Read};

use super::output::Output;
use crate::domain::mail::report::LONGEST_READ;
use crate::domain::vocabulary::ReportResult;
use crate::service::Outbox;

/// `EX_TEMPFAIL`, on which a mail server keeps the report and tries again.
pub(super) const TRY_AGAIN: u8 = 75;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The address that the report was sent to [default: the signed one that the report holds]
    #[arg(long, value_name = "ADDRESS")]
    to: Option<String>,
}

/// A report that is forged or unreadable is no failure: the mail server would only bounce it in turn.
pub(super) async fn run(arguments: Arguments, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    anyhow::ensure!(outbox.takes_reports(), "no provider has a bounce_address, so no report can be matched");
    let mut report = Vec::new();
    io::stdin().take(LONGEST_READ as u64).read_to_end(&mut report)?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let reported = outbox.receive_piped_report(arguments.to.as_deref().unwrap_or_default(), &report).await?;
    let id = reported.message_id.map(|id| id.to_string()).unwrap_or_default();
    output.show(&reported, |reported| match reported.result {
        ReportResult::Applied => format!("The report is recorded on message {id}."),
        ReportResult::Duplicate => format!("Message {id} has this report already."),
        ReportResult::Unmatched => format!("Message {id} is not in this database. The report changed nothing."),
        ReportResult::Unreadable => format!("The report about message {id} could not be read, and changed nothing."),
        ReportResult::Forged => "The report has no address that Remito signed, and changed nothing.".to_owned(),
    })
}
