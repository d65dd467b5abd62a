//! The examples and the feature matrix of the manual agree with the adapters. Nothing is sent.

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

#[test]
fn the_feature_matrix_is_true_of_the_examples() {
    let mut configured = configured_by(PROVIDERS);
    configured.extend(configured_by(GATEWAY));
    for (kind, _) in KINDS.iter().filter(|(kind, _)| *kind != "console") {
        let row = PROVIDERS.lines().find(|line| line.starts_with(&format!("| `{kind}` |"))).expect(kind);
        let [_, _, channels, whole_email, templates, _, lookup, deduplicates, rate, _] =
            row.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        let abilities = &configured[*kind];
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
