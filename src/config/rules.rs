//! Turns settings into the domain's [`Rules`].

use std::collections::BTreeMap;

use super::settings::{RetentionSettings, SourceRetention, Unconfirmed};
use super::values::List;
use super::{Config, ConfigError, ProviderConfig};
use crate::domain::ids::ProviderName;
use crate::domain::message::address::Mailbox;
use crate::domain::message::needs::Abilities;
use crate::domain::rules::backoff::Backoff;
use crate::domain::rules::facade::FacadeRules;
use crate::domain::rules::{BreakerRules, KeptFor, Rate};
use crate::domain::rules::{ProviderRules, ReplayRules, RetentionRules, RetryRules, Rules, Subscriber};
use crate::domain::vocabulary::Channel;

impl Config {
    pub(super) fn facade_rules(&self) -> Result<FacadeRules, ConfigError> {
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
        let countries = |listed: &List<String>| match listed.is_empty() {
            true => Err("is empty, so no number could be written to; leave it out to allow all".to_owned()),
            false => listed.iter().map(|code| super::routes::country(code)).collect(),
        };
        let countries = facade.countries.as_ref().map(countries).transpose();
        let limit = |(channel, limit): (&String, &_)| match channel.parse::<Channel>() {
            Ok(channel) => Ok((channel, *limit)),
            Err(expected) => Err(ConfigError::at(format_args!("facade.per_recipient.{channel}"), expected)),
        };
        Ok(FacadeRules {
            countries: countries.map_err(|problem| ConfigError::at("facade.countries", problem))?,
            per_recipient: facade.per_recipient.iter().map(limit).collect::<Result<_, _>>()?,
            production: self.settings.is_production(),
            allow: facade.allow.iter().map(pattern).collect::<Result<_, _>>()?,
            blocked_domains: domains("facade.blocked_domains", &facade.blocked_domains)?,
            internal_domains: domains("facade.internal_domains", &facade.internal_domains)?,
        })
    }

    /// The policy, given what each configured provider turned out to be able to do. It reads no template file.
    pub(crate) fn rules(&self, abilities: BTreeMap<ProviderName, Abilities>) -> Result<Rules, ConfigError> {
        let s = &self.settings;
        let mut providers = BTreeMap::new();
        for (provider, abilities) in self.providers.values().zip(abilities.into_values()) {
            providers.insert(provider.name.clone(), provider_rules(provider, abilities)?);
        }
        let routes = Channel::ALL.iter().map(|channel| Ok((*channel, self.route(*channel, &providers)?)));
        let subscribers = s.callbacks.iter().map(|(name, callback)| Subscriber {
            name: name.clone(),
            also: callback.also.to_vec(),
            sources: callback
                .sources
                .as_ref()
                .map(|sources| sources.iter().map(|source| source.as_str().into()).collect()),
        });
        Ok(Rules {
            facade: self.facade_rules()?,
            templates: None,
            routes: routes.collect::<Result<_, ConfigError>>()?,
            routing: self.routing(&providers)?,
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
            retention: retention(&s.retention)?,
            subscribers: subscribers.collect(),
            audit_kept_for: s.retention.audit.map(|span| span.0),
            public_url: s.public_url.as_ref().map(|url| url.join("")),
        })
    }
}

fn retention(settings: &RetentionSettings) -> Result<RetentionRules, ConfigError> {
    let usual = KeptFor { content: settings.content.0, messages: settings.messages.0 };
    let own = |(name, own): (&String, &SourceRetention)| {
        let (content, messages) = (own.content.map(|span| span.0), own.messages.map(|span| span.0));
        // Content goes with its message, so asking for the one is asking for the other.
        let messages = messages.unwrap_or(usual.messages.max(content.unwrap_or_default()));
        let source = super::routes::source(name).map_err(|problem| ConfigError::at("retention.sources", problem))?;
        Ok((source, KeptFor { content: content.unwrap_or(usual.content), messages }))
    };
    Ok(RetentionRules { usual, sources: settings.sources.iter().map(own).collect::<Result<_, ConfigError>>()? })
}

fn provider_rules(provider: &ProviderConfig, abilities: Abilities) -> Result<ProviderRules, ConfigError> {
    let shared = &provider.shared;
    if let (Some(from), [Channel::Email]) = (&shared.from, abilities.channels) {
        from.parse::<Mailbox>().map_err(|error| provider.fault("from", error))?;
    }
    let per_second = shared.rate.unwrap_or(abilities.default_rate);
    Ok(ProviderRules {
        from: shared.from.clone(),
        rate: Rate { per_second, burst: shared.burst.unwrap_or(per_second.ceil() as u32) },
        concurrency: shared.concurrency.unwrap_or(32) as usize,
        timeout: shared.timeout(),
        resends_unconfirmed: shared.unconfirmed == Unconfirmed::Resend,
        abilities,
    })
}
