//! Checks settings against each other.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;

use super::{Config, ConfigError, ProviderConfig};

fn require(holds: bool, key: &str, problem: &str) -> Result<(), ConfigError> {
    if holds { Ok(()) } else { Err(ConfigError::at(key, problem)) }
}

fn has_host_and_port(address: &str) -> bool {
    address
        .rsplit_once(':')
        .is_some_and(|(host, port)| !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok())
}

impl Config {
    pub(super) fn has_real_provider(&self) -> bool {
        self.providers.values().any(|provider| provider.shared.kind != "console")
    }

    /// Whether a SQLite URL has any of these words, however they are escaped.
    fn sqlite_url_has(&self, words: &[&str]) -> bool {
        let url = percent_decode_str(self.settings.database_url.expose_secret()).decode_utf8_lossy();
        url.starts_with("sqlite:") && words.iter().any(|word| url.contains(word))
    }

    /// For a service. A command may open a database only to read it.
    pub(crate) fn check_writable(&self) -> Result<(), ConfigError> {
        let read_only = self.sqlite_url_has(&["mode=ro", "immutable=1", "immutable=true"]);
        require(!read_only, "database_url", "must not have mode=ro or immutable: a service has to store messages")
    }

    /// The checks that need no provider to be built.
    pub(super) fn check(&self) -> Result<(), ConfigError> {
        let s = &self.settings;
        let url = s.database_url.expose_secret();
        let known_database = ["sqlite:", "postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme));
        require(known_database, "database_url", "must start with sqlite:// or postgres://")?;
        let has_no_file = |rest: &str| rest.trim_start_matches('/').split('?').next() == Some("");
        let in_memory = url.strip_prefix("sqlite:").is_some_and(has_no_file)
            || self.sqlite_url_has(&[":memory:", "mode=memory", "vfs=memdb"]);
        require(!in_memory, "database_url", "must name a file: an outbox in memory would lose messages")?;
        let unlocked = self.sqlite_url_has(&["vfs=unix-none", "vfs=win32-none", "vfs=win32-longpath-none", "nolock="]);
        require(!unlocked, "database_url", "must not turn off SQLite's locks: messages would be lost")?;
        let sends = self.has_real_provider();
        require(
            !sends || s.environment.as_ref().is_some_and(|name| !name.trim().is_empty()),
            "environment",
            "is required with a real provider: \"production\" sends to anyone, any other name only to facade.allow",
        )?;
        let blank_token = s.admin_token.as_ref().is_some_and(|token| token.expose_secret().trim().is_empty());
        require(!blank_token, "admin_token", "must not be empty")?;
        let broken_token = s.admin_token.as_ref().is_some_and(|token| token.expose_secret().trim().contains('\n'));
        require(!broken_token, "admin_token", "must not contain a line break")?;
        for (key, address) in [("listen", Some(&s.listen)), ("webhook_listen", s.webhook_listen.as_ref())] {
            require(address.is_none_or(|it| has_host_and_port(it)), key, "expected HOST:PORT, such as 127.0.0.1:8080")?;
        }
        if let Some(smtp) = &s.smtp {
            require(has_host_and_port(&smtp.listen), "smtp.listen", "expected HOST:PORT, such as 127.0.0.1:2525")?;
            require((1..=4096).contains(&smtp.max_connections), "smtp.max_connections", "must be from 1 to 4096")?;
            let idle = Duration::from_millis(1)..=Duration::from_hours(24);
            require(idle.contains(&smtp.idle_timeout.0), "smtp.idle_timeout", "must be above zero, and at most 24h")?;
        }
        s.oidc.iter().try_for_each(|oidc| oidc.check())?;
        let same_port = s.webhook_listen.as_ref() == Some(&s.listen) && !s.listen.ends_with(":0");
        require(!same_port, "webhook_listen", "must differ from listen")?;
        for (key, count) in [("retry.max_attempts", s.retry.max_attempts), ("breaker.failures", s.breaker.failures)] {
            require(count > 0, key, "must be at least 1")?;
        }
        require((1..=100).contains(&s.retry.max_copies), "retry.max_copies", "must be from 1 to 100")?;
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
        self.keyring()?;
        self.facade_rules().map(drop)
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
}
