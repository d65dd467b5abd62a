//! Checks a set-up, and says how to mend what is wrong. It changes nothing and sends nothing.

mod database;
mod encryption;
mod oidc;
mod providers;
mod retention;
mod settings;
mod smtp;
mod templates;
mod tls;

use std::fmt::Display;

use secrecy::ExposeSecret;
use serde::Serialize;

use self::providers::WebhookUrl;
use super::components::Components;
use crate::clock::Clock;
use crate::config::{Config, ConfigError};
use crate::store::diagnosis::{self, Found};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    Ok,
    /// It could not be checked, or it limits what Remito can do.
    Warning,
    /// It stops messages.
    Broken,
}

#[derive(Debug, Serialize)]
pub(crate) struct Check {
    pub(crate) verdict: Severity,
    /// `settings`, `templates`, `tls`, `oidc`, `database`, `schema`, `encryption`, `clock`, `service`, `smtp` or `provider NAME`.
    pub(crate) subject: String,
    pub(crate) detail: String,
}

impl Check {
    fn new(verdict: Severity, subject: impl Display, detail: impl Display) -> Self {
        Self { verdict, subject: subject.to_string(), detail: detail.to_string() }
    }
}

#[derive(Default)]
pub(crate) struct DoctorReport {
    pub(crate) findings: Vec<Check>,
    pub(crate) webhooks: Vec<WebhookUrl>,
}

/// Goes as far as it can: a fault in one part does not keep the others from being checked.
pub(crate) async fn examine(config: Result<Config, ConfigError>, clock: &Clock) -> DoctorReport {
    let config = match config {
        Ok(config) => config,
        Err(error) => return DoctorReport { findings: vec![settings::unusable(&error)], ..DoctorReport::default() },
    };
    let built = config.check_writable().and_then(|()| Components::build(&config, clock));
    let rules = built.as_ref().ok().map(|built| &built.rules);
    let keyring = config.keyring().unwrap_or_default();
    let keys: Vec<_> = keyring.ids().map(str::to_owned).collect();
    let found = diagnosis::look_at(config.settings.database_url.expose_secret(), rules, keyring, clock).await;
    let mut report = DoctorReport::default();
    match &built {
        Ok(Components { rules, catalog, .. }) => {
            report.findings.extend(settings::examine(&config, rules));
            report.findings.extend(catalog.iter().flat_map(|catalog| templates::examine(&config, catalog)));
        }
        Err(error) => report.findings.push(settings::unusable(error)),
    }
    report.findings.extend(tls::examine(&config, clock.now()));
    report.findings.extend(oidc::examine(&config).await);
    report.findings.extend(database::examine(&found, clock.now()));
    report.findings.extend(encryption::examine(&keys, &found));
    if let Ok(Components { rules, providers: adapters, .. }) = &built {
        let activity = match &found {
            Ok(Found::Database(database)) => database.activity.as_ref(),
            _ => None,
        };
        report.findings.extend(smtp::examine(&config, activity.map(|seen| &*seen.keys), clock.now()));
        report.findings.extend(retention::examine(rules, activity.map(|seen| &*seen.keys)));
        report.findings.extend(providers::examine(adapters, rules, activity.map(|seen| &seen.providers), clock).await);
        report.webhooks = providers::webhook_urls(&config, rules);
    }
    report
}
