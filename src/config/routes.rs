//! `[routes]` and `[[routing]]`, checked against what each provider can do.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::settings::RoutingEntry;
use super::values::List;
use super::{Config, ConfigError};
use crate::domain::access::name_fault;
use crate::domain::ids::{ProviderName, Source};
use crate::domain::message::country::Country;
use crate::domain::rules::{ProviderRules, RoutingRule};
use crate::domain::vocabulary::{Channel, UnknownWord};

type RulesByProvider = BTreeMap<ProviderName, ProviderRules>;

impl Config {
    pub(super) fn route(
        &self,
        channel: Channel,
        providers: &RulesByProvider,
    ) -> Result<Vec<ProviderName>, ConfigError> {
        let key = format!("routes.{channel}");
        let able: Vec<_> = providers.iter().filter(|(_, rules)| rules.abilities.channels.contains(&channel)).collect();
        match self.settings.routes.get(&channel) {
            Some(listed) => listed_route(&key, listed, channel, providers),
            None => self.unlisted_route(&key, &able),
        }
    }

    /// A rule is named by its place, counted from 0 as in every other key.
    pub(super) fn routing(&self, providers: &RulesByProvider) -> Result<Vec<RoutingRule>, ConfigError> {
        let mut rules = Vec::new();
        for (place, entry) in self.settings.routing.iter().enumerate() {
            let key = format!("routing[{place}]");
            let rule = routing_rule(&key, entry, providers)?;
            if rule.is_covered_by(&rules) {
                let problem = "can never match, since the rules before it take all of its messages; put it before them";
                return Err(ConfigError::at(key, problem));
            }
            rules.push(rule);
        }
        Ok(rules)
    }

    /// The only provider that can carry a channel needs no route. With several, a configuration
    /// that has no routes at all is a mistake, while one that routes other channels has left
    /// this one out.
    fn unlisted_route(
        &self,
        key: &str,
        able: &[(&ProviderName, &ProviderRules)],
    ) -> Result<Vec<ProviderName>, ConfigError> {
        // Beside a real provider, printing is never assumed: it would pass for delivery.
        let sends = self.has_real_provider();
        let candidates: Vec<_> = able
            .iter()
            .filter(|(_, rules)| rules.abilities.reaches_people || !sends)
            .map(|(name, _)| (*name).clone())
            .collect();
        match candidates.len() {
            0 | 1 => Ok(candidates),
            _ if !self.settings.routes.is_empty() || !self.settings.routing.is_empty() => Ok(Vec::new()),
            _ => {
                let names: Vec<_> = candidates.iter().map(ProviderName::as_str).collect();
                Err(ConfigError::at(
                    key,
                    format_args!("is required, to order the providers that can carry it: {names:?}"),
                ))
            }
        }
    }
}

fn listed_route(
    key: &str,
    listed: &[String],
    channel: Channel,
    providers: &RulesByProvider,
) -> Result<Vec<ProviderName>, ConfigError> {
    let mut route = Vec::new();
    for name in listed.iter().map(|name| ProviderName::from(name.as_str())) {
        let fault = match providers.get(&name).map(|rules| &rules.abilities) {
            None => "is not a configured provider",
            Some(abilities) if !abilities.channels.contains(&channel) => "does not carry this channel",
            Some(abilities) if !abilities.reaches_people && listed.len() > 1 => {
                "only prints messages, so it cannot share a route"
            }
            Some(_) if route.contains(&name) => "is listed twice",
            Some(_) => {
                route.push(name);
                continue;
            }
        };
        return Err(ConfigError::at(key, format_args!("{name} {fault}")));
    }
    Ok(route)
}

fn routing_rule(key: &str, entry: &RoutingEntry, providers: &RulesByProvider) -> Result<RoutingRule, ConfigError> {
    let channel = word(&entry.channel).map_err(|problem| ConfigError::at(format_args!("{key}.channel"), problem))?;
    let providers_key = format!("{key}.providers");
    if entry.providers.is_empty() {
        return Err(ConfigError::at(providers_key, "must name at least one provider"));
    }
    if channel == Channel::Email && entry.countries.is_some() {
        return Err(ConfigError::at(format_args!("{key}.countries"), "can never match, since an email has no country"));
    }
    Ok(RoutingRule {
        channel,
        priorities: condition(key, "priorities", entry.priorities.as_ref(), |priority| word(priority))?,
        sources: condition(key, "sources", entry.sources.as_ref(), |name| source(name))?,
        countries: condition(key, "countries", entry.countries.as_ref(), |code| country(code))?,
        providers: listed_route(&providers_key, &entry.providers, channel, providers)?,
    })
}

fn condition<T, U>(
    key: &str,
    field: &str,
    listed: Option<&List<T>>,
    read: impl Fn(&T) -> Result<U, String>,
) -> Result<Option<Vec<U>>, ConfigError> {
    let all = |listed: &List<T>| match listed.is_empty() {
        true => Err("is empty, so the rule can never match; leave it out to match all".to_owned()),
        false => listed.iter().map(&read).collect(),
    };
    listed.map(all).transpose().map_err(|problem| ConfigError::at(format_args!("{key}.{field}"), problem))
}

fn word<T: FromStr<Err = UnknownWord>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: UnknownWord| error.to_string())
}

pub(super) fn source(name: &str) -> Result<Source, String> {
    let source = Source::from(name);
    match name_fault(name).is_none()
        || source.is_sql() && !name.ends_with([':', '*'])
        || ["cli", "admin"].contains(&name)
    {
        true => Ok(source),
        false => {
            Err(format!("{name:?} can never match: a source is a key's name, cli, sql or sql:NAME, with no wildcard"))
        }
    }
}

pub(super) fn country(code: &str) -> Result<Country, String> {
    let country: Country = code.parse().map_err(|expected| format!("{code:?}: {expected}"))?;
    if country.exists() {
        Ok(country)
    } else {
        Err(format!("{code:?} can never match: no phone number has that country; the codes are ISO's, such as GB"))
    }
}
