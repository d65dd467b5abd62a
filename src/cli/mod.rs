//! The command line. Results go to standard output; logs and progress go to standard error.

mod audit;
mod batches;
mod bounce;
mod completions;
mod database;
mod dead_letters;
mod demo;
mod doctor;
mod encrypt;
mod erase;
mod file;
mod keys;
mod listen;
mod logging;
mod migrate;
mod output;
mod providers;
mod reconcile;
mod replays;
mod restore;
mod sandbox;
mod schema;
mod send;
mod serve;
mod signals;
mod suppression_files;
mod suppressions;
mod templates;
mod test_server;
mod trace;
mod unsubscribes;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use self::database::Creation;
use self::output::Output;
use crate::config::Config;
use crate::domain::ids::MessageId;
use crate::service::Outbox;

/// How long a list can be asked to be, as in the API.
const LIMIT: RangeInclusive<i64> = 1..=crate::service::LONGEST_PAGE as i64;

/// A notification outbox: every accepted message ends delivered, or recorded with the reason why not.
#[derive(Parser)]
#[command(name = "remito", version)]
struct Arguments {
    /// The settings [default: remito.toml, if there is one]
    #[arg(long, global = true, help_heading = "Every command", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print results as JSON
    #[arg(long, global = true, help_heading = "Every command")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the API, the console, the dispatcher and the reconciler
    Serve,
    /// Serve with the sandbox provider and sample traffic, on a throwaway database
    Demo(demo::Arguments),
    /// Run the stand-in provider alone
    Sandbox(sandbox::Arguments),
    /// Serve with the sandbox in place of every provider, and a clock that moves, for an application's tests
    TestServer(test_server::Arguments),
    /// Create or upgrade the tables
    Migrate,
    /// Encrypt what is stored already with the first of encryption.keys, and say which keys may then be removed
    Encrypt(encrypt::Arguments),
    /// Print tables for an application's own migrations
    #[command(subcommand)]
    Schema(schema::Command),
    #[command(flatten)]
    OnDatabase(DatabaseCommand),
    /// Check and preview the template files, without a database
    Templates(templates::Arguments),
    /// Check the settings, the database, the clock and each provider, without changing or sending anything
    Doctor,
    /// Print a script that completes these commands in a shell
    Completions {
        /// Whose language to write it in
        shell: Shell,
    },
}

/// The commands that work on the database directly, whether or not a service is running.
#[derive(Subcommand)]
enum DatabaseCommand {
    /// Store one message, or a file of them, for a running `remito serve` to send
    Send(Box<send::Arguments>),
    /// Count, follow and cancel the messages that share a batch label
    #[command(subcommand)]
    Batches(batches::Command),
    /// Show the messages that match an ID or a recipient, with their timelines
    Trace(trace::Arguments),
    /// Read a bounce or a complaint from standard input, as a mail server pipes it
    Bounce(bounce::Arguments),
    /// Run one reconciliation
    Reconcile,
    /// Run first on a restored database, so that what has left since the backup is not sent again unmarked
    AfterRestore(restore::Arguments),
    /// Create, rotate, list and revoke API keys
    #[command(subcommand)]
    Keys(keys::Command),
    /// List, export and replay the messages that were given up
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    /// List, pause and resume providers
    #[command(subcommand)]
    Providers(providers::Command),
    /// List, add, lift, import and export suppressions
    #[command(subcommand)]
    Suppressions(suppressions::Command),
    /// See who has left a list, and put them back on it
    #[command(subcommand)]
    Unsubscribes(unsubscribes::Command),
    /// Remove someone's address and messages' content for good, and cancel what is waiting for them
    Erase(erase::Arguments),
    /// Print all that is known of one message as JSON, attachments included, for a dispute
    Export {
        /// The message's ID
        id: MessageId,
    },
    /// List, export and verify the audit trail
    #[command(subcommand)]
    Audit(audit::Command),
}

/// Runs the `remito` command that the process's arguments name.
pub fn run() -> ExitCode {
    let arguments = Arguments::parse();
    let failure = match arguments.command {
        Command::OnDatabase(DatabaseCommand::Bounce(_)) => bounce::TRY_AGAIN.into(),
        _ => ExitCode::FAILURE,
    };
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    match runtime.and_then(|runtime| runtime.block_on(execute(arguments))) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading, such as `head`, has all that it wanted.
        Err(error) if output::is_closed(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::remark(format_args!("error: {error:#}"));
            failure
        }
    }
}

async fn execute(Arguments { config, json, command }: Arguments) -> anyhow::Result<()> {
    // Unhandled, a write past the limit on file size would end the process and not just fail.
    #[cfg(unix)]
    let _too_large = tokio::signal::unix::signal(libc::SIGXFSZ.into())?;
    let (config, output) = (Config::load(config.as_deref()), Output { json });
    let serving = matches!(command, Command::Serve | Command::TestServer(_));
    let _logging = config.as_ref().map(|config| logging::start(config.settings.log_format, serving)).ok();
    match command {
        Command::Serve => serve::run(config?).await,
        Command::Demo(arguments) => demo::run(arguments, &config?).await,
        Command::Sandbox(arguments) => sandbox::run(arguments).await,
        Command::TestServer(arguments) => test_server::run(arguments, config?, output).await,
        Command::Migrate => migrate::run(config?, output).await,
        Command::Encrypt(arguments) => encrypt::run(arguments, config?, output).await,
        Command::Schema(command) => schema::run(command, config, output),
        Command::Templates(arguments) => templates::run(arguments, &config?, output),
        Command::Doctor => doctor::run(config, output).await,
        Command::Completions { shell } => completions::run(Arguments::command(), shell),
        Command::OnDatabase(command) => {
            let outbox = database::open(config?, command.creation()).await?;
            let done = command.execute(&outbox, output).await;
            if done.is_ok() {
                // If this fails, a running service or the next command does it.
                let _ = outbox.chain_audit_trail().await;
            }
            outbox.close().await;
            done
        }
    }
}

impl DatabaseCommand {
    fn creation(&self) -> Creation {
        if matches!(self, Self::AfterRestore(_) | Self::Erase(_)) { Creation::Refused } else { Creation::Allowed }
    }

    async fn execute(self, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Send(arguments) => send::run(*arguments, outbox, output).await,
            Self::Batches(command) => batches::run(command, outbox, output).await,
            Self::Trace(arguments) => trace::run(arguments, outbox, output).await,
            Self::Bounce(arguments) => bounce::run(arguments, outbox, output).await,
            Self::Reconcile => reconcile::run(outbox, output).await,
            Self::AfterRestore(arguments) => restore::run(arguments, outbox, output).await,
            Self::Keys(command) => keys::run(command, outbox, output).await,
            Self::DeadLetters(command) => dead_letters::run(command, outbox, output).await,
            Self::Providers(command) => providers::run(command, outbox, output).await,
            Self::Suppressions(command) => suppressions::run(command, outbox, output).await,
            Self::Unsubscribes(command) => unsubscribes::run(command, outbox, output).await,
            Self::Erase(arguments) => erase::run(arguments, outbox, output).await,
            Self::Export { id } => trace::export(id, outbox).await,
            Self::Audit(command) => audit::run(command, outbox, output).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undescribed(command: &clap::Command) -> Vec<String> {
        let own = command.get_arguments().filter(|argument| argument.get_help().is_none());
        let own = own.map(|argument| format!("{} {}", command.get_name(), argument.get_id()));
        own.chain(command.get_subcommands().flat_map(undescribed)).collect()
    }

    #[test]
    fn the_flags_are_consistent_and_each_has_help() {
        Arguments::command().debug_assert();
        assert_eq!(undescribed(&Arguments::command()), [""; 0]);
    }
}
