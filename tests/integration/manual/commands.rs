//! Every `remito` command in the manual is one that the binary takes, and every `make` target exists.

use std::collections::BTreeMap;

use pulldown_cmark::Event;
use regex::Regex;

use super::{Page, pages, root};
use crate::harness::{Ran, remito};

/// What stands for a value, where not every text will do.
const PLACEHOLDERS: [(&str, &str); 3] = [
    ("ID", "01890a5d-ac96-774b-bcce-b302099a8057"),
    ("CAUSE", "mailbox_full"),
    ("POSITION:HASH", "1:2b9a60cccc39c8fec4054c615ebdfd512191face0305f8ccdd4256756583da19"),
];

/// Each use of `program`, from its first argument on, and whether it is in a block and so must be whole.
fn uses(page: &Page, program: &str) -> Vec<(String, bool)> {
    let before = r"^\s*|^\$ |\(|\| ?|&& |-u remito |exec remito |^[A-Z_]+=[^\s(]+ ";
    let command = Regex::new(&format!(r"(?m)(?:{before})(?:\./)?{program} (.+)")).unwrap();
    let shell = page.blocks().into_iter().filter(|block| matches!(&*block.language, "sh" | "console"));
    let inline = page.events().filter_map(|event| if let Event::Code(code) = event { Some(code) } else { None });
    let texts = shell.map(|block| (block.text.replace("\\\n", ""), true));
    let texts = texts.chain(inline.map(|code| (code.replace(['[', ']'], "").trim_end_matches('"').to_owned(), false)));
    let within = |(text, whole): (String, bool)| {
        Vec::from_iter(command.captures_iter(&text).map(|found| (found[1].to_owned(), whole)))
    };
    texts.flat_map(within).collect()
}

/// The words up to the end of the command.
fn arguments(line: &str) -> Vec<String> {
    let words = shlex::split(line.trim_end_matches(')')).unwrap_or_else(|| panic!("a quote is open in: {line}"));
    let value = |word: String| PLACEHOLDERS.iter().find(|(name, _)| *name == word).map_or(word, |it| it.1.to_owned());
    words.into_iter().take_while(|word| !word.starts_with(['|', '&', '<', '>'])).map(value).collect()
}

/// The complaint about a command's arguments, if there is one. The command itself does nothing.
async fn complaint(mut arguments: Vec<String>) -> Option<String> {
    if let Some(at) = arguments.iter().position(|word| word == "--config") {
        arguments.drain(at..at + 2);
    }
    // Every other command stops for want of its settings.
    if arguments[0] == "sandbox" {
        arguments.push("--help".into());
    }
    let Ran { success, stdout, stderr } =
        Ran::of(remito().args(["--config", "no-such-settings.toml"]).args(arguments)).await;
    let reached_settings = (stdout + &stderr).contains("no-such-settings.toml: ");
    (!success && !reached_settings).then_some(stderr)
}

#[tokio::test]
async fn every_remito_command_parses() {
    assert!(complaint(arguments("keys create shop --role sender")).await.is_some());
    let (pages, mut commands, mut wrong) = (pages(), BTreeMap::new(), Vec::new());
    for page in &pages {
        commands.extend(uses(page, "remito").into_iter().map(|(line, whole)| ((arguments(&line), whole), page.name())));
    }
    assert!(commands.len() > 100, "{}", commands.len());
    for ((arguments, whole), page) in commands {
        let Some(complaint) = complaint(arguments.clone()).await else { continue };
        // A sentence may name a command or a flag without what has to follow it.
        let unfinished = ["required arguments were not", "a value is required", "\nCommands:", "requires a subcommand"];
        if whole || !unfinished.iter().any(|words| complaint.contains(words)) {
            wrong.push(format!("{page}: remito {}\n{complaint}", arguments.join(" ")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_make_target_exists() {
    let makefile = std::fs::read_to_string(root().join("Makefile")).unwrap();
    let targets: Vec<_> = makefile.lines().find(|line| line.starts_with(".PHONY:")).unwrap().split(' ').collect();
    for page in pages() {
        for (line, _) in uses(&page, "make") {
            assert!(targets.contains(&&*arguments(&line)[0]), "{}: make {line}", page.name());
        }
    }
}
