//! Every setting, with its default.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;

use super::encryption::EncryptionSettings;
use super::oidc::OidcSettings;
use super::smtp::SmtpSettings;
use super::templates::TemplateSettings;
use super::tls::{ClientTls, TlsSettings};
use super::values::{HttpUrl, List, Schedule, Span};
use crate::domain::limit::Limit;
use crate::domain::vocabulary::{Channel, Topic};

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) listen: String,
    pub(crate) webhook_listen: Option<String>,
    pub(crate) database_url: SecretString,
    pub(crate) public_url: Option<HttpUrl>,
    pub(crate) environment: Option<String>,
    pub(crate) admin_token: Option<SecretString>,
    pub(crate) log_format: LogFormat,
    pub(crate) tls: Option<TlsSettings>,
    pub(crate) oidc: Option<OidcSettings>,
    pub(crate) smtp: Option<SmtpSettings>,
    pub(crate) templates: Option<TemplateSettings>,
    pub(crate) encryption: Option<EncryptionSettings>,
    pub(crate) facade: Facade,
    /// Left unread here, since each kind of provider has keys of its own.
    pub(crate) providers: BTreeMap<String, config::Map<String, config::Value>>,
    pub(crate) routes: BTreeMap<Channel, List<String>>,
    pub(crate) routing: Vec<RoutingEntry>,
    pub(crate) retry: Retry,
    pub(crate) breaker: Breaker,
    pub(crate) reconcile: Reconcile,
    pub(crate) replay: Replay,
    pub(crate) retention: Retention,
    pub(crate) callbacks: BTreeMap<String, Callback>,
}

impl Settings {
    pub(crate) fn is_production(&self) -> bool {
        self.environment.as_ref().is_some_and(|name| name.trim().eq_ignore_ascii_case("production"))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8080".to_owned(),
            webhook_listen: None,
            database_url: "sqlite://remito.db".into(),
            public_url: None,
            environment: None,
            admin_token: None,
            log_format: LogFormat::Text,
            tls: None,
            oidc: None,
            smtp: None,
            templates: None,
            encryption: None,
            facade: Facade::default(),
            providers: BTreeMap::new(),
            routes: BTreeMap::new(),
            routing: Vec::new(),
            retry: Retry::default(),
            breaker: Breaker::default(),
            reconcile: Reconcile::default(),
            replay: Replay::default(),
            retention: Retention::default(),
            callbacks: BTreeMap::new(),
        }
    }
}

/// One `[[routing]]` table.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RoutingEntry {
    #[serde(default)]
    pub(crate) channel: String,
    pub(crate) priorities: Option<List<String>>,
    pub(crate) sources: Option<List<String>>,
    pub(crate) countries: Option<List<String>>,
    #[serde(default)]
    pub(crate) providers: List<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Facade {
    pub(crate) allow: List<String>,
    pub(crate) blocked_domains: List<String>,
    pub(crate) internal_domains: List<String>,
    pub(crate) countries: Option<List<String>>,
    pub(crate) per_recipient: BTreeMap<String, Limit>,
}

impl Default for Facade {
    fn default() -> Self {
        let misspellings = [
            "gmial.com",
            "gmai.com",
            "gamil.com",
            "gnail.com",
            "hotmial.com",
            "hotmal.com",
            "outlok.com",
            "yahooo.com",
        ];
        Self {
            allow: List::default(),
            blocked_domains: List(misspellings.map(str::to_owned).into()),
            internal_domains: List::default(),
            countries: None,
            per_recipient: BTreeMap::new(),
        }
    }
}

/// The keys that every kind of provider takes.
#[derive(Clone, Deserialize)]
pub(crate) struct SharedProviderKeys {
    pub(crate) kind: String,
    pub(crate) from: Option<String>,
    pub(crate) rate: Option<f64>,
    pub(crate) burst: Option<u32>,
    pub(crate) concurrency: Option<u32>,
    pub(crate) timeout: Option<Span>,
    #[serde(default)]
    pub(crate) unconfirmed: Unconfirmed,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) client_certificate_file: Option<PathBuf>,
    pub(super) client_key_file: Option<PathBuf>,
}

impl SharedProviderKeys {
    pub(super) const NAMES: [&str; 10] = [
        "kind",
        "from",
        "rate",
        "burst",
        "concurrency",
        "timeout",
        "unconfirmed",
        "ca_file",
        "client_certificate_file",
        "client_key_file",
    ];

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(10), |span| span.0)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unconfirmed {
    #[default]
    DeadLetter,
    Resend,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Retry {
    pub(crate) max_attempts: u32,
    pub(crate) max_copies: u32,
    pub(crate) max_age: Span,
    pub(crate) transport_retries: u32,
    pub(crate) unknown_grace: Span,
    pub(crate) base: Option<Span>,
    pub(crate) cap: Option<Span>,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            max_attempts: 50,
            max_copies: 3,
            max_age: Span(Duration::from_hours(72)),
            transport_retries: 2,
            unknown_grace: Span(Duration::from_secs(30)),
            base: None,
            cap: None,
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Breaker {
    pub(crate) failures: u32,
    pub(crate) probe_every: Span,
}

impl Default for Breaker {
    fn default() -> Self {
        Self { failures: 5, probe_every: Span(Duration::from_secs(30)) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reconcile {
    pub(crate) schedule: Schedule,
    pub(crate) lease: Span,
    pub(crate) queued_after: Span,
    pub(crate) give_up_after: Span,
}

fn usual_schedule(text: &'static str) -> Schedule {
    Schedule::parse(text).expect("the default schedules are well formed")
}

impl Default for Reconcile {
    fn default() -> Self {
        Self {
            schedule: usual_schedule("*/30 * * * * *"),
            lease: Span(Duration::from_secs(60)),
            queued_after: Span(Duration::from_mins(15)),
            give_up_after: Span(Duration::from_hours(72)),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Replay {
    pub(crate) schedule: Schedule,
    pub(crate) batch_size: u32,
    pub(crate) stagger: Span,
    pub(crate) max_replays: u32,
}

impl Default for Replay {
    fn default() -> Self {
        Self {
            schedule: usual_schedule("0 */15 * * * *"),
            batch_size: 100,
            stagger: Span(Duration::from_millis(200)),
            max_replays: 3,
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Retention {
    pub(crate) content: Span,
    pub(crate) messages: Span,
    pub(crate) audit: Option<Span>,
    pub(crate) sources: BTreeMap<String, SourceRetention>,
}

/// One `[retention.sources.NAME]` table.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SourceRetention {
    pub(crate) content: Option<Span>,
    pub(crate) messages: Option<Span>,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            content: Span(Duration::from_hours(7 * 24)),
            messages: Span(Duration::from_hours(90 * 24)),
            audit: None,
            sources: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Callback {
    pub(crate) url: HttpUrl,
    pub(crate) secret: SecretString,
    pub(crate) sources: Option<List<String>>,
    #[serde(default)]
    pub(crate) also: List<Topic>,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) client_certificate_file: Option<PathBuf>,
    pub(super) client_key_file: Option<PathBuf>,
}

impl Callback {
    pub(crate) fn tls(&self, name: &str) -> ClientTls {
        ClientTls::new(
            format!("callbacks.{name}"),
            [&self.ca_file, &self.client_certificate_file, &self.client_key_file],
        )
    }
}
