//! The `whatsapp` provider: Meta's Cloud API, for text, media and templates.

mod errors;
mod inbound;
mod request;
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::SecretString;
use serde::Deserialize;

use self::webhook::Subscription;
use super::api::{Api, ApiCredentials};
use super::checkup::Checkup;
use super::hmac_keys::HmacKeys;
use super::json::phrase;
use super::{Diagnosis, Item, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, http};
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Outcome, Reply};
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::submission::numbers::Exact;
use crate::domain::vocabulary::Channel;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WhatsappSettings {
    base_url: Option<HttpUrl>,
    api_key: SecretString,
    phone_number_id: String,
    api_version: Option<String>,
    #[serde(default)]
    webhook_secrets: List<SecretString>,
    verify_token: Option<SecretString>,
}

struct Whatsapp {
    api: Api,
    version: String,
    subscription: Subscription,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let settings: WhatsappSettings = setup.config.own_settings()?;
    Ok(Arc::new(Whatsapp {
        api: Api::new(
            setup,
            settings.base_url,
            "https://graph.facebook.com",
            ApiCredentials::Bearer(&settings.api_key),
        )?,
        version: settings.api_version.unwrap_or_else(|| "v25.0".to_owned()),
        subscription: Subscription {
            phone_number_id: settings.phone_number_id.trim().to_owned(),
            app_secrets: HmacKeys::new(setup, "webhook_secrets", &settings.webhook_secrets)?,
            verify_token: HmacKeys::new(setup, "verify_token", settings.verify_token.as_slice())?,
        },
        checkup: Checkup::with_webhooks(setup)
            .wants_secrets(!settings.webhook_secrets.is_empty(), "the app secret, from the Meta app's basic settings")
            .wants(
                "verify_token",
                settings.verify_token.is_some(),
                "Meta cannot register the webhook; set it to any secret text, and give Meta the same",
            ),
    }))
}

#[async_trait]
impl Provider for Whatsapp {
    fn abilities(&self) -> Abilities {
        let carries = [
            Need::DefaultSender,
            Need::Template,
            Need::ListedVariables,
            Need::NamedVariables,
            Need::TypedVariable,
            Need::Media,
            Need::TemplateWithMedia,
            Need::TextWithFile,
            Need::LongText,
            Need::NoTracking,
        ];
        Abilities {
            default_rate: 80.0,
            reserved_fields: Some(request::RESERVED.split_whitespace().collect()),
            ..Abilities::new(&[Channel::Whatsapp], carries.into_iter().collect())
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let request = self.api.post(&[&self.version, &self.subscription.phone_number_id, "messages"]);
        http::send_message(request.json(&Exact(&request::body(message))), |answer| {
            let said = answer.json();
            let error = &said["error"];
            if answer.is_success() && error.is_null() {
                return answer.accepted(said["messages"][0]["id"].as_str());
            }
            let words = phrase([&error["message"], &error["error_data"]["details"]]);
            // Only the status tells whether code 1 is Meta's fault or the request's.
            let meaning = errors::meaning(error).filter(|_| error["code"] != 1 || answer.status < 500);
            answer.explained(self.api.now(), meaning, &errors::code(error), &words)
        })
        .await
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        self.subscription.read(request)
    }

    fn read_shared_webhook(&self, request: &WebhookRequest) -> Vec<Item> {
        self.subscription.read_shared(request)
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        const KEYS: &str = "api_key and phone_number_id";
        let answer = http::exchange(self.api.get(&[&self.version, &self.subscription.phone_number_id])).await;
        let blocked =
            |answer: &http::Answer| matches!(errors::meaning(&answer.json()["error"]), Some((Outcome::Blocked, _)));
        self.checkup.report(match answer.as_ref().is_ok_and(blocked) {
            true => self.checkup.refused(KEYS),
            false => self.checkup.credentials(KEYS, &answer),
        })
    }
}
