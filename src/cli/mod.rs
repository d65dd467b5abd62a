//! The command line. Results go to standard output; logs and progress go to standard error.

mod demo;
mod keys;
mod logging;
mod output;
mod sandbox;
mod serve;
mod trace;
mod upkeep;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::output::Output;
use crate::clock::Clock;
use crate::config::Config;
use crate::service::Outbox;

/// A notification outbox: every accepted message ends delivered, or recorded with the reason why not.
#[derive(Parser)]
#[command(name = "remito", version)]
struct Arguments {
    /// The settings [default: remito.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print results as JSON
    #[arg(long, global = true)]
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
    /// Create or upgrade the tables
    Migrate,
    #[command(flatten)]
    OnDatabase(DatabaseCommand),
}

/// The commands that work on the database directly, whether or not a service is running.
#[derive(Subcommand)]
enum DatabaseCommand {
    /// Show the messages that match an ID or a recipient, with their timelines
    Trace(trace::Arguments),
    /// Run one reconciliation
    Reconcile,
    /// Create, list and revoke API keys
    #[command(subcommand)]
    Keys(keys::Command),
}

/// Runs the `remito` command that the process's arguments name.
pub fn run() -> ExitCode {
    let arguments = Arguments::parse();
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    match runtime.and_then(|runtime| runtime.block_on(execute(arguments))) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading, such as `head`, has all that it wanted.
        Err(error) if output::is_closed(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::remark(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

async fn execute(Arguments { config, json, command }: Arguments) -> anyhow::Result<()> {
    let config = Config::load(config.as_deref())?;
    logging::start(config.settings.log_format, matches!(command, Command::Serve));
    let output = Output { json };
    match command {
        Command::Serve => serve::run(config).await,
        Command::Demo(arguments) => demo::run(arguments, &config).await,
        Command::Sandbox(arguments) => sandbox::run(arguments).await,
        Command::Migrate => upkeep::migrate(config, output).await,
        Command::OnDatabase(command) => {
            let outbox = Outbox::open(config, Clock::system()).await?;
            let done = command.execute(&outbox, output).await;
            outbox.close().await;
            done
        }
    }
}

impl DatabaseCommand {
    async fn execute(self, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Trace(arguments) => trace::run(arguments, outbox, output).await,
            Self::Reconcile => upkeep::reconcile(outbox, output).await,
            Self::Keys(command) => keys::run(command, outbox, output).await,
        }
    }
}
