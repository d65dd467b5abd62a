//! Turns settings into the domain's [`Rules`].

use std::collections::BTreeMap;

use super::settings::Unconfirmed;
use super::{Config, ConfigError, ProviderConfig};
use crate::domain::address::Mailbox;
use crate::domain::backoff::Backoff;
use crate::domain::flow::{BreakerRules, Rate};
use crate::domain::ids::ProviderName;
use crate::domain::needs::Abilities;
use crate::domain::rules::{ProviderRules, ReplayRules, RetentionRules, RetryRules, Rules, Subscriber};
use crate::domain::screening::Screen;
use crate::domain::vocabulary::Channel;

impl Config {
    pub(super) fn screen(&self) -> Result<Screen, ConfigError> {
        let facade = &self.settings.facade;
        let domains = |key: &str, listed: &[String]| {
            let ascii = |domain: &String| {
                idna::domain_to_ascii_strict(domain.trim().trim_start_matches(['@', '.']))
                    .map_err(|_| ConfigError::at(key, format_args!("{domain:?} is not a domain")))
            };
            listed.iter().map(ascii).collect::<Result<Vec<_>, _>>()
        };
        let pattern = |text: &String| {
            text.parse().map_err(|expected| ConfigError::at("facade.allow", format_args!("{text:?}: {expected}")))
        };
        Ok(Screen {
            production: self.settings.is_production(),
            allow: facade.allow.iter().map(pattern).collect::<Result<_, _>>()?,
            blocked_domains: domains("facade.blocked_domains", &facade.blocked_domains)?,
            internal_domains: domains("facade.internal_domains", &facade.internal_domains)?,
        })
    }

    /// The policy, given what each configured provider turned out to be able to do.
    pub(crate) fn rules(&self, abilities: BTreeMap<ProviderName, Abilities>) -> Result<Rules, ConfigError> {
        let s = &self.settings;
        let mut providers = BTreeMap::new();
        for (provider, abilities) in self.providers.values().zip(abilities.into_values()) {
            providers.insert(provider.name.clone(), provider_rules(provider, abilities)?);
        }
        let routes = Channel::ALL.iter().map(|channel| Ok((*channel, self.route(*channel, &providers)?)));
        let subscribers = s.callbacks.iter().map(|(name, callback)| Subscriber {
            name: name.clone(),
            sources: callback
                .sources
                .as_ref()
                .map(|sources| sources.iter().map(|source| source.as_str().into()).collect()),
        });
        Ok(Rules {
            screen: self.screen()?,
            routes: routes.collect::<Result<_, ConfigError>>()?,
            providers,
            retry: RetryRules {
                max_attempts: s.retry.max_attempts,
                max_copies: s.retry.max_copies,
                max_age: s.retry.max_age.0,
                transport_retries: s.retry.transport_retries,
                unknown_grace: s.retry.unknown_grace.0,
                backoff: Backoff { base: s.retry.base.map(|span| span.0), cap: s.retry.cap.map(|span| span.0) },
            },
            breaker: BreakerRules { failures: s.breaker.failures, probe_every: s.breaker.probe_every.0 },
            lease: s.reconcile.lease.0,
            queued_after: s.reconcile.queued_after.0,
            give_up_after: s.reconcile.give_up_after.0,
            replay: ReplayRules {
                batch_size: s.replay.batch_size,
                stagger: s.replay.stagger.0,
                max_replays: s.replay.max_replays,
            },
            retention: RetentionRules { content: s.retention.content.0, messages: s.retention.messages.0 },
            subscribers: subscribers.collect(),
        })
    }

    fn route(
        &self,
        channel: Channel,
        providers: &BTreeMap<ProviderName, ProviderRules>,
    ) -> Result<Vec<ProviderName>, ConfigError> {
        let key = format!("routes.{channel}");
        let able: Vec<_> = providers.iter().filter(|(_, rules)| rules.abilities.channels.contains(&channel)).collect();
        let Some(listed) = self.settings.routes.get(&channel) else {
            return self.unlisted_route(&key, &able);
        };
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
            _ if !self.settings.routes.is_empty() => Ok(Vec::new()),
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

fn provider_rules(provider: &ProviderConfig, abilities: Abilities) -> Result<ProviderRules, ConfigError> {
    let shared = &provider.shared;
    if let (Some(from), [Channel::Email]) = (&shared.from, abilities.channels) {
        from.parse::<Mailbox>().map_err(|error| provider.fault("from", error))?;
    }
    let per_second = shared.rate.unwrap_or(abilities.default_rate);
    Ok(ProviderRules {
        rate: Rate { per_second, burst: shared.burst.unwrap_or(per_second.ceil() as u32) },
        concurrency: shared.concurrency.unwrap_or(32) as usize,
        timeout: shared.timeout(),
        resends_unconfirmed: shared.unconfirmed == Unconfirmed::Resend,
        abilities,
    })
}
