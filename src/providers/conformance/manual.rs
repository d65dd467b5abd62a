//! The examples and the two matrices of the manual agree with the adapters. Nothing is sent.

use std::collections::BTreeMap;

use super::bench;
use crate::config::Config;
use crate::domain::message::needs::{Abilities, Need};
use crate::providers::{KINDS, Providers};

const PROVIDERS: &str = include_str!("../../../docs/providers.md");
const GATEWAY: &str = include_str!("../../../docs/gateway.md");

fn examples(page: &str) -> impl Iterator<Item = &str> {
    page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next())
}

/// The abilities of each kind that a whole page's examples configure.
fn configured_by(page: &str) -> BTreeMap<String, Abilities> {
    let config = Config::from_toml(&examples(page).collect::<String>()).unwrap();
    let abilities = Providers::build(&config, &bench::clock()).unwrap().abilities();
    config.rules(abilities.clone()).unwrap();
    abilities.into_iter().map(|(name, abilities)| (config.providers[&name].shared.kind.clone(), abilities)).collect()
}

/// Each kind that reaches people, with its example's abilities and its cells in the first table of `section`.
fn rows(section: &str) -> Vec<(&'static str, Abilities, Vec<&str>)> {
    let mut configured = configured_by(PROVIDERS);
    configured.extend(configured_by(GATEWAY));
    let kinds = KINDS.iter().map(|(kind, _)| *kind).filter(|kind| *kind != "console");
    let row = |kind| {
        let cells = section.lines().find_map(|line| line.strip_prefix(&format!("| `{kind}` |"))).expect(kind);
        (kind, configured[kind].clone(), cells.trim_end().split_terminator('|').map(str::trim).collect())
    };
    kinds.map(row).collect()
}

#[test]
fn the_table_of_what_each_carries_is_true_of_the_examples() {
    let (_, section) = PROVIDERS.split_once("\n## What each carries\n").expect("the section is missing");
    for (kind, abilities, cells) in rows(section) {
        let has = |need| abilities.carries.contains(need);
        let actual = [
            has(Need::InlineParts),
            has(Need::SeveralReplyTo),
            has(Need::Media),
            has(Need::Tags),
            has(Need::NoTracking),
            abilities.reserved_fields.is_some(),
            has(Need::NoSubject),
        ];
        assert_eq!(Vec::from_iter(cells.iter().map(|cell| *cell != "no")), actual, "{kind}");
    }
}

#[test]
fn the_feature_matrix_is_true_of_the_examples() {
    for (kind, abilities, cells) in rows(PROVIDERS) {
        let [channels, whole_email, templates, _, lookup, deduplicates, rate] = cells[..] else { panic!("{cells:?}") };
        let claimed =
            [whole_email, templates, lookup, deduplicates].map(|cell| cell != "no" && !cell.contains("= true"));
        let actual = [
            abilities.carries.contains(Need::Attachments),
            abilities.carries.contains(Need::Template),
            abilities.looks_up_correlation_id,
            abilities.deduplicates_for.is_some(),
        ];
        assert_eq!((claimed, rate.parse()), (actual, Ok(abilities.default_rate)), "{kind}");
        assert!(abilities.channels.iter().all(|channel| channels.contains(channel.as_str())), "{kind}");
    }
}
