//! The `resend` provider, which honours idempotency keys and signs as Standard Webhooks.

mod events;
mod tags;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::api::{Api, ApiCredentials};
use super::checkup::Checkup;
use super::email::{self, DefaultSender, Email};
use super::http::Answer;
use super::json::{compact, text};
use super::standard_webhooks::{self, Secret};
use super::{
    Diagnosis, Item, Lookup, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, code, http, options,
    times,
};
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::submission::numbers::Exact;
use crate::domain::message::submission::{ANY_BYTES, Template};
use crate::domain::receipt::LookupAnswer;

const ERRORS: &str = "validation_error invalid_idempotency_key missing_api_key restricted_api_key invalid_api_key \
    not_found method_not_allowed concurrent_idempotent_requests invalid_idempotent_request missing_required_field \
    invalid_attachment invalid_from_address invalid_access invalid_parameter invalid_region rate_limit_exceeded \
    daily_quota_exceeded monthly_quota_exceeded security_error application_error internal_server_error";

const RESERVED_FIELDS: &str =
    "from to cc bcc reply_to replyTo subject html text react template headers attachments scheduled_at scheduledAt";

/// Resend sends through Amazon SES, where these say who sends and where events go.
const STEERING_HEADERS: &str = "x-ses-*";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ResendSettings {
    base_url: Option<HttpUrl>,
    api_key: SecretString,
    #[serde(default)]
    webhook_secrets: List<SecretString>,
}

struct Resend {
    api: Api,
    sender: DefaultSender,
    secrets: Vec<Secret>,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let settings: ResendSettings = setup.config.own_settings()?;
    let api = Api::new(setup, settings.base_url, "https://api.resend.com", ApiCredentials::Bearer(&settings.api_key))?;
    let sender = DefaultSender::new(setup)?;
    let secrets = standard_webhooks::secrets(setup, &settings.webhook_secrets)?;
    let checkup = Checkup::with_webhooks(setup)
        .wants_secrets(!secrets.is_empty(), "the signing secret on the webhook's page in Resend")
        .wants_sender(sender.is_set());
    Ok(Arc::new(Resend { api, sender, secrets, checkup }))
}

impl Resend {
    fn reply(&self, answer: &Answer) -> Reply {
        let said = answer.json();
        let (name, words) = (code::known(ERRORS, text(&said["name"])), text(&said["message"]));
        // One name can come with several statuses, and mean something else under each.
        let meaning = match (answer.status, name) {
            (_, "daily_quota_exceeded" | "monthly_quota_exceeded") => Some((Outcome::Blocked, Cause::QuotaSpent)),
            (_, "invalid_api_key") => Some((Outcome::Blocked, Cause::CredentialsRefused)),
            (403, "validation_error") if words.contains("testing emails") => {
                Some((Outcome::Failed(Scope::Recipient), Cause::RecipientNotAllowed))
            }
            (403, "validation_error") | (_, "invalid_from_address") => {
                Some((Outcome::Failed(Scope::Sender), Cause::SenderRefused))
            }
            // An earlier call with this key arrived, and the message has lost a copy or changed its
            // sender since.
            (409, "invalid_idempotent_request") => Some((Outcome::Unknown, Cause::UnclearAnswer)),
            _ => None,
        };
        let reply = match answer.is_success() {
            true => answer.accepted(said["id"].as_str()),
            false => answer.explained(self.api.now(), meaning, name, words),
        };
        answer.paced(reply, "ratelimit-remaining", answer.header("ratelimit-reset").and_then(times::seconds))
    }
}

#[async_trait]
impl Provider for Resend {
    fn abilities(&self) -> Abilities {
        let more = [Need::TemplateWithSubject, Need::Tags, Need::SeveralTags];
        Abilities {
            reserved_fields: Some(RESERVED_FIELDS.split_whitespace().collect()),
            looks_up_correlation_id: true,
            deduplicates_for: Some(Duration::from_hours(24)),
            default_rate: 2.0,
            // Lookups spend the same rate limit as sends.
            lookup_gap: Duration::from_secs(2),
            ..self.sender.abilities(email::TEMPLATES.into_iter().chain(more))
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let request = self.api.post(&["emails"]).header("idempotency-key", &message.idempotency_key);
        match self.sender.address(message) {
            Ok(email) => {
                let request = request.json(&Exact(&body(&email, &message.options)));
                http::send_message(request, |answer| self.reply(answer)).await
            }
            Err(reply) => reply,
        }
    }

    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        let Some(id) = &question.correlation_id else { return LookupAnswer::CannotSay };
        let found = http::fetch_json(self.api.get(&["emails", id.as_str()])).await.unwrap_or_default();
        question.answer_from([events::latest(&found).with_correlation_id(Some(id.as_str()))])
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        let event_id = standard_webhooks::verify(&self.secrets, request, self.api.now())?;
        Ok(Webhook::events(Item::read_each(&request.text(), |event| events::receipts(event, event_id))))
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        let answer = http::exchange(self.api.get(&["domains"])).await;
        let said = answer.as_ref().map(Answer::json).unwrap_or_default();
        self.checkup.report(match text(&said["name"]) {
            "restricted_api_key" => Diagnosis::Doubtful(
                "the key may only send, so a lost webhook cannot be made good by a lookup; use one with full access"
                    .to_owned(),
            ),
            "invalid_api_key" | "validation_error" => self.checkup.refused("api_key"),
            _ => self.checkup.credentials("api_key", &answer),
        })
    }
}

fn body(email: &Email<'_>, options: &Map<String, Value>) -> Value {
    let content = email.content;
    let attachments = content.attachments.iter().map(|file| {
        compact(json!({
            "filename": file.filename,
            "content": file.content,
            // Resend may drop a message whose file has a type at odds with its name. Given none, it goes by the name.
            "content_type": Some(&file.content_type).filter(|_| file.bare_type() != ANY_BYTES),
            "content_id": file.content_id,
        }))
    });
    let reply_to = match &email.reply_addresses()[..] {
        [one] => json!(email::written(one)),
        others => json!(email::each_written(others)),
    };
    let filled = |template: &Template| json!({"id": template.name, "variables": email::named_variables(template)});
    let body = compact(json!({
        "from": email::written(&email.from),
        "to": [email::written(email.to)],
        "cc": email::each_written(&email.cc),
        "bcc": email::each_written(&email.bcc),
        "reply_to": reply_to,
        "subject": content.subject,
        "text": email.text(),
        "html": content.html,
        "headers": Some(email.headers_except(STEERING_HEADERS)).filter(|headers| !headers.is_empty()),
        "attachments": attachments.collect::<Value>(),
        "template": content.template.as_ref().map(filled),
    }));
    let mut body = options::merged(body, options);
    body["tags"] = tags::all(email, &body["tags"]);
    body
}
