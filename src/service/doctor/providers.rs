//! Each provider's credentials and state, and where it should post its webhooks.

use futures_util::future::join_all;
use serde::Serialize;

use super::{Check, Severity};
use crate::clock::Clock;
use crate::config::Config;
use crate::domain::ids::ProviderName;
use crate::domain::rules::{ProviderRules, Rules};
use crate::domain::schedule::{Health, ProviderState, ProviderStates};
use crate::domain::time::Timestamp;
use crate::providers::{Diagnosis, Providers, webhook_path};

#[derive(Serialize)]
pub(crate) struct WebhookUrl {
    pub(crate) provider: ProviderName,
    pub(crate) url: String,
}

/// Without a `public_url`, the address that is listened on is all that there is to give.
pub(super) fn webhook_urls(config: &Config, rules: &Rules) -> Vec<WebhookUrl> {
    let settings = &config.settings;
    let url = |name: &ProviderName| match &settings.public_url {
        Some(public_url) => public_url.join(&webhook_path(name)),
        None => {
            let scheme = if settings.tls.is_some() { "https" } else { "http" };
            format!("{scheme}://{}{}", settings.webhook_listen.as_ref().unwrap_or(&settings.listen), webhook_path(name))
        }
    };
    let reporting = rules.providers.iter().filter(|(_, provider)| provider.abilities.gives_receipts);
    reporting.map(|(name, _)| WebhookUrl { provider: name.clone(), url: url(name) }).collect()
}

pub(super) async fn examine(
    adapters: &Providers,
    rules: &Rules,
    providers: Option<&ProviderStates>,
    clock: &Clock,
) -> Vec<Check> {
    let each = rules.providers.iter().map(async |(name, own_rules)| {
        let mut diagnoses = adapters.get(name)?.diagnose().await;
        diagnoses.extend(providers.and_then(|providers| state(name, providers.get(name)?, own_rules, clock.now())));
        let finding = move |diagnosis| {
            let (verdict, detail) = match diagnosis {
                Diagnosis::Fine(detail) => (Severity::Ok, detail),
                Diagnosis::Doubtful(detail) => (Severity::Warning, detail),
                Diagnosis::Broken(detail) => (Severity::Broken, detail),
            };
            Check::new(verdict, format_args!("provider {name}"), detail)
        };
        Some(diagnoses.into_iter().map(finding))
    });
    join_all(each).await.into_iter().flatten().flatten().collect()
}

/// What the running service has seen of it, if that is a cause for worry.
fn state(name: &ProviderName, state: &ProviderState, rules: &ProviderRules, now: Timestamp) -> Option<Diagnosis> {
    let silent = rules.abilities.gives_receipts && state.last_accepted_at.is_some() && state.last_webhook_at.is_none();
    Some(Diagnosis::Doubtful(match (state.health(now), &state.pause, &state.last_error) {
        (_, Some(pause), _) => {
            format!("{} paused it ({}); `remito providers resume {name}` ends that", pause.by, pause.reason)
        }
        (health @ (Health::Blocked | Health::Failing), _, Some(last)) => {
            format!("it is {health} ({}); `remito trace {}` shows its words", last.error, last.message_id)
        }
        _ if silent => "it has accepted messages, but no webhook has come; give it the webhook URL".to_owned(),
        _ => return None,
    }))
}
