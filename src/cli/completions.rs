//! `remito completions`.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command};
use clap_complete::Shell;

use super::output::print;
use crate::domain::access::Role;
use crate::domain::cause::Cause;
use crate::domain::vocabulary::{Channel, Priority};

pub(super) fn run(command: Command, shell: Shell) -> anyhow::Result<()> {
    // The generator panics if it cannot write, so it is not given standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut with_words(command), "remito", &mut script);
    print(String::from_utf8(script)?.trim_end())
}

/// The flags read their words in any letter case and with their own errors, so clap is told of them only here.
fn with_words(command: Command) -> Command {
    let offer = |flag: Arg| {
        let words: Vec<_> = match flag.get_long() {
            Some("role") => Role::ALL.iter().map(|it| it.as_str()).collect(),
            Some("channel" | "channels") => Channel::ALL.iter().map(|it| it.as_str()).collect(),
            Some("priority" | "max-priority") => Priority::ALL.iter().map(|it| it.as_str()).collect(),
            Some("cause") => Cause::ALL.iter().map(|it| it.as_str()).collect(),
            _ => return flag,
        };
        flag.value_parser(PossibleValuesParser::new(words))
    };
    command.mut_args(offer).mut_subcommands(with_words)
}
