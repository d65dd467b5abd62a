//! Checks settings against each other, and turns them into the domain's [`Rules`].

use std::collections::BTreeMap;
use std::time::Duration;

use secrecy::ExposeSecret;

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

fn require(holds: bool, key: &str, problem: &str) -> Result<(), ConfigError> {
    if holds { Ok(()) } else { Err(ConfigError::at(key, problem)) }
}

fn has_host_and_port(address: &str) -> bool {
    address
        .rsplit_once(':')
        .is_some_and(|(host, port)| !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok())
}

impl Config {
    /// The checks that need no provider to be built.
    pub(super) fn check(&self) -> Result<(), ConfigError> {
        let s = &self.settings;
        let url = s.database_url.expose_secret();
        let known_database = ["sqlite:", "postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme));
        require(known_database, "database_url", "must start with sqlite:// or postgres://")?;
        let in_memory = url.starts_with("sqlite:") && (url.contains(":memory:") || url.contains("mode=memory"));
        require(!in_memory, "database_url", "must name a file: an outbox in memory would lose messages")?;
        let sends = self.providers.values().any(|provider| provider.shared.kind != "console");
        require(
            !sends || s.environment.as_ref().is_some_and(|name| !name.trim().is_empty()),
            "environment",
            "is required with a real provider: \"production\" sends to anyone, any other name only to facade.allow",
        )?;
        let blank_token = s.admin_token.as_ref().is_some_and(|token| token.expose_secret().trim().is_empty());
        require(!blank_token, "admin_token", "must not be empty")?;
        for (key, address) in [("listen", Some(&s.listen)), ("webhook_listen", s.webhook_listen.as_ref())] {
            require(address.is_none_or(|it| has_host_and_port(it)), key, "expected HOST:PORT, such as 127.0.0.1:8080")?;
        }
        let same_port = s.webhook_listen.as_ref() == Some(&s.listen) && !s.listen.ends_with(":0");
        require(!same_port, "webhook_listen", "must differ from listen")?;
        for (key, count) in [("retry.max_attempts", s.retry.max_attempts), ("breaker.failures", s.breaker.failures)] {
            require(count > 0, key, "must be at least 1")?;
        }
        require((1..=10_000).contains(&s.replay.batch_size), "replay.batch_size", "must be from 1 to 10000")?;
        for (key, span) in [
            ("retry.max_age", Some(s.retry.max_age)),
            ("retry.base", s.retry.base),
            ("retry.cap", s.retry.cap),
            ("breaker.probe_every", Some(s.breaker.probe_every)),
            ("reconcile.give_up_after", Some(s.reconcile.give_up_after)),
        ] {
            require(span.is_none_or(|span| span.0 >= Duration::from_millis(1)), key, "must be longer than zero")?;
        }
        let ordered = s.retry.base.zip(s.retry.cap).is_none_or(|(base, cap)| base <= cap);
        require(ordered, "retry.base", "must not exceed retry.cap")?;
        self.providers.values().try_for_each(|provider| self.check_provider(provider))?;
        self.screen().map(drop)
    }

    fn check_provider(&self, provider: &ProviderConfig) -> Result<(), ConfigError> {
        let shared = &provider.shared;
        let faults = [
            ("rate", shared.rate.is_some_and(|rate| !(1e-5..=1e9).contains(&rate)), "must be above zero"),
            ("burst", shared.burst == Some(0), "must be at least 1"),
            ("concurrency", shared.concurrency == Some(0), "must be at least 1"),
            ("timeout", shared.timeout().is_zero(), "must be longer than zero"),
        ];
        if let Some((key, _, problem)) = faults.iter().find(|(_, at_fault, _)| *at_fault) {
            return Err(provider.fault(key, problem));
        }
        // Printing takes no time, so the console's default timeout is no reason to refuse a short lease.
        let instant = shared.kind == "console" && shared.timeout.is_none();
        let problem = format!("must exceed providers.{}.timeout ({:?})", provider.name, shared.timeout());
        require(instant || self.settings.reconcile.lease.0 > shared.timeout(), "reconcile.lease", &problem)
    }

    fn screen(&self) -> Result<Screen, ConfigError> {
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
            production: self
                .settings
                .environment
                .as_ref()
                .is_some_and(|name| name.trim().eq_ignore_ascii_case("production")),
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
        let sends = self.providers.values().any(|provider| provider.shared.kind != "console");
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
