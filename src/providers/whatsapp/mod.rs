//! The `whatsapp` provider: Meta's Cloud API, for text and templates.

mod errors;
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use self::webhook::Subscription;
use super::api::{Api, Login};
use super::checkup::Checkup;
use super::hmac_keys::HmacKeys;
use super::json::{compact, filling, list, phrase, text};
use super::{Diagnosis, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, http};
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Outcome, Reply};
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::submission::Template;
use crate::domain::message::submission::numbers::Exact;
use crate::domain::vocabulary::Channel;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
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
    let keys: Keys = setup.config.own_keys()?;
    Ok(Arc::new(Whatsapp {
        api: Api::new(setup, keys.base_url, "https://graph.facebook.com", Login::Bearer(&keys.api_key))?,
        version: keys.api_version.unwrap_or_else(|| "v23.0".to_owned()),
        subscription: Subscription {
            phone_number_id: keys.phone_number_id.trim().to_owned(),
            app_secrets: HmacKeys::new(setup, "webhook_secrets", &keys.webhook_secrets)?,
            verify_token: HmacKeys::new(setup, "verify_token", keys.verify_token.as_slice())?,
        },
        checkup: Checkup::with_webhooks(setup)
            .wants_secrets(!keys.webhook_secrets.is_empty(), "the app secret, from the Meta app's basic settings")
            .wants(
                "verify_token",
                keys.verify_token.is_some(),
                "Meta cannot register the webhook; set it to any secret text, and give Meta the same",
            ),
    }))
}

#[async_trait]
impl Provider for Whatsapp {
    fn abilities(&self) -> Abilities {
        let carries = [Need::Template, Need::ListedVariables, Need::NamedVariables, Need::DefaultSender];
        Abilities { default_rate: 80.0, ..Abilities::new(&[Channel::Whatsapp], carries.into_iter().collect()) }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let request = self.api.post(&[&self.version, &self.subscription.phone_number_id, "messages"]);
        http::hand_over(request.json(&Exact(&body(message))), |answer| {
            let said = answer.json();
            let error = &said["error"];
            if answer.is_success() && error.is_null() {
                return answer.accepted(said["messages"][0]["id"].as_str());
            }
            let words = phrase([&error["message"], &error["error_data"]["details"]]);
            answer.explained(self.api.now(), errors::meaning(error), &errors::code(error), &words)
        })
        .await
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        self.subscription.read(request)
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

fn body(message: &Outgoing) -> Value {
    let (kind, content) = match &message.content.template {
        Some(template) => ("template", filled(template)),
        None => ("text", json!({"body": message.content.text})),
    };
    json!({
        "messaging_product": "whatsapp",
        "recipient_type": "individual",
        "to": message.to.address(),
        "type": kind,
        kind: content,
        "biz_opaque_callback_data": message.id,
    })
}

/// Variables fill the template's body. One that is a whole header or button component goes beside
/// the body, which is how a login code reaches its copy button.
fn filled(template: &Template) -> Value {
    let is_component = |variable: &&Value| matches!(text(&variable["type"]), "header" | "button");
    let in_order = list(&template.variables).iter().map(|variable| (None, variable));
    let by_name = template.variables.as_object().into_iter().flatten().map(|(name, variable)| (Some(name), variable));
    let (components, variables): (Vec<_>, Vec<_>) =
        in_order.chain(by_name).partition(|(_, variable)| is_component(variable));
    let parameters: Vec<_> = variables
        .into_iter()
        .map(|(name, variable)| compact(json!({"type": "text", "parameter_name": name, "text": filling(variable)})))
        .collect();
    let body = (!parameters.is_empty()).then(|| json!({"type": "body", "parameters": parameters}));
    let components: Vec<_> = body.iter().chain(components.into_iter().map(|(_, component)| component)).collect();
    compact(json!({"name": template.name, "language": {"code": template.language}, "components": components}))
}
