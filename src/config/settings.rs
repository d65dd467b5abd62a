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
use super::values::{HttpUrl, List, Schedule, TimeSpan};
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
    pub(crate) facade: FacadeSettings,
    /// Left unread here, since each kind of provider has keys of its own.
    pub(crate) providers: BTreeMap<String, config::Map<String, config::Value>>,
    pub(crate) routes: BTreeMap<Channel, List<String>>,
    pub(crate) routing: Vec<RoutingEntry>,
    pub(crate) retry: RetrySettings,
    pub(crate) breaker: BreakerSettings,
    pub(crate) reconcile: ReconcileSettings,
    pub(crate) replay: ReplaySettings,
    pub(crate) retention: RetentionSettings,
    pub(crate) callbacks: BTreeMap<String, CallbackSettings>,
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
            facade: FacadeSettings::default(),
            providers: BTreeMap::new(),
            routes: BTreeMap::new(),
            routing: Vec::new(),
            retry: RetrySettings::default(),
            breaker: BreakerSettings::default(),
            reconcile: ReconcileSettings::default(),
            replay: ReplaySettings::default(),
            retention: RetentionSettings::default(),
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
pub(crate) struct FacadeSettings {
    pub(crate) allow: List<String>,
    pub(crate) blocked_domains: List<String>,
    pub(crate) internal_domains: List<String>,
    pub(crate) countries: Option<List<String>>,
    pub(crate) per_recipient: BTreeMap<String, Limit>,
}

impl Default for FacadeSettings {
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
pub(crate) struct SharedProviderSettings {
    pub(crate) kind: String,
    pub(crate) from: Option<String>,
    pub(crate) rate: Option<f64>,
    pub(crate) burst: Option<u32>,
    pub(crate) concurrency: Option<u32>,
    pub(crate) timeout: Option<TimeSpan>,
    #[serde(default)]
    pub(crate) unconfirmed: Unconfirmed,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) client_certificate_file: Option<PathBuf>,
    pub(super) client_key_file: Option<PathBuf>,
}

impl SharedProviderSettings {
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
pub(crate) struct RetrySettings {
    pub(crate) max_attempts: u32,
    pub(crate) max_copies: u32,
    pub(crate) max_age: TimeSpan,
    pub(crate) transport_retries: u32,
    pub(crate) unknown_grace: TimeSpan,
    pub(crate) base: Option<TimeSpan>,
    pub(crate) cap: Option<TimeSpan>,
}

impl Default for RetrySettings {
    fn default() -> Self {
        Self {
            max_attempts: 50,
            max_copies: 3,
            max_age: TimeSpan(Duration::from_hours(72)),
            transport_retries: 2,
            unknown_grace: TimeSpan(Duration::from_secs(30)),
            base: None,
            cap: None,
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct BreakerSettings {
    pub(crate) failures: u32,
    pub(crate) probe_every: TimeSpan,
}

impl Default for BreakerSettings {
    fn default() -> Self {
        Self { failures: 5, probe_every: TimeSpan(Duration::from_secs(30)) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ReconcileSettings {
    pub(crate) schedule: Schedule,
    pub(crate) lease: TimeSpan,
    pub(crate) queued_after: TimeSpan,
    pub(crate) give_up_after: TimeSpan,
}

fn usual_schedule(text: &'static str) -> Schedule {
    Schedule::parse(text).expect("the default schedules are well formed")
}

impl Default for ReconcileSettings {
    fn default() -> Self {
        Self {
            schedule: usual_schedule("*/30 * * * * *"),
            lease: TimeSpan(Duration::from_secs(60)),
            queued_after: TimeSpan(Duration::from_mins(15)),
            give_up_after: TimeSpan(Duration::from_hours(72)),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ReplaySettings {
    pub(crate) schedule: Schedule,
    pub(crate) batch_size: u32,
    pub(crate) stagger: TimeSpan,
    pub(crate) max_replays: u32,
}

impl Default for ReplaySettings {
    fn default() -> Self {
        Self {
            schedule: usual_schedule("0 */15 * * * *"),
            batch_size: 100,
            stagger: TimeSpan(Duration::from_millis(200)),
            max_replays: 3,
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RetentionSettings {
    pub(crate) content: TimeSpan,
    pub(crate) messages: TimeSpan,
    pub(crate) audit: Option<TimeSpan>,
    pub(crate) sources: BTreeMap<String, SourceRetention>,
}

/// One `[retention.sources.NAME]` table.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SourceRetention {
    pub(crate) content: Option<TimeSpan>,
    pub(crate) messages: Option<TimeSpan>,
}

impl Default for RetentionSettings {
    fn default() -> Self {
        Self {
            content: TimeSpan(Duration::from_hours(7 * 24)),
            messages: TimeSpan(Duration::from_hours(90 * 24)),
            audit: None,
            sources: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CallbackSettings {
    pub(crate) url: HttpUrl,
    pub(crate) secret: SecretString,
    pub(crate) sources: Option<List<String>>,
    #[serde(default)]
    pub(crate) also: List<Topic>,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) client_certificate_file: Option<PathBuf>,
    pub(super) client_key_file: Option<PathBuf>,
}

impl CallbackSettings {
    pub(crate) fn tls(&self, name: &str) -> ClientTls {
        ClientTls::new(
            format!("callbacks.{name}"),
            [&self.ca_file, &self.client_certificate_file, &self.client_key_file],
        )
    }
}
