//! The `postmark` provider: the Email API, its webhooks, and the Messages API.

mod history;
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Api, ApiCredentials};
use super::checkup::Checkup;
use super::email::{self, DefaultSender, Email};
use super::hmac_keys::HmacKeys;
use super::http::Answer;
use super::json::{compact, text};
use super::{
    Diagnosis, ECHO_KEY, Lookup, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, code, http, options,
};
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::submission::numbers::Exact;
use crate::domain::receipt::LookupAnswer;

/// The stream decides where events go, and is where a lookup searches.
const RESERVED_FIELDS: &str =
    "From To Cc Bcc ReplyTo Subject TextBody HtmlBody Headers Attachments Template* MessageStream Metadata.outbox_id";

/// Headers that do what a reserved field does.
const STEERING_HEADERS: &str = "x-pm-message-stream x-pm-metadata-outbox_id";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PostmarkSettings {
    base_url: Option<HttpUrl>,
    api_key: SecretString,
    message_stream: Option<String>,
    #[serde(default)]
    webhook_secrets: List<SecretString>,
}

struct Postmark {
    api: Api,
    stream: String,
    sender: DefaultSender,
    logins: HmacKeys,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let settings: PostmarkSettings = setup.config.own_settings()?;
    let login = ApiCredentials::Header("x-postmark-server-token", &settings.api_key);
    let sender = DefaultSender::new(setup)?;
    let pair = |text: &str| text.split_once(':').filter(|(_, password)| !password.is_empty()).map(|_| text.into());
    let logins = HmacKeys::decoded(setup, "webhook_secrets", &settings.webhook_secrets, pair)
        .map_err(|_| setup.config.fault("webhook_secrets", "expected user:password pairs"))?;
    Ok(Arc::new(Postmark {
        api: Api::new(setup, settings.base_url, "https://api.postmarkapp.com", login)?,
        stream: settings.message_stream.unwrap_or_else(|| "outbound".to_owned()),
        checkup: Checkup::with_webhooks(setup)
            .wants_secrets(!logins.is_empty(), "a user:password pair, and give Postmark's webhook the same")
            .wants_sender(sender.is_set()),
        sender,
        logins,
    }))
}

impl Postmark {
    fn body(&self, email: &Email<'_>) -> Value {
        let content = email.content;
        let tracking_headers = if content.untracked { "x-pm-track*" } else { "" };
        let headers = email.headers_except(&format!("{STEERING_HEADERS} {tracking_headers}"));
        let headers = headers.into_iter().map(|(name, value)| json!({"Name": name, "Value": value}));
        let attachments = content.attachments.iter().map(|file| {
            compact(json!({
                "Name": file.filename,
                "Content": file.content,
                "ContentType": file.content_type,
                "ContentID": file.content_id.as_ref().map(|id| format!("cid:{id}")),
            }))
        });
        let template = content.template.as_ref();
        // An alias starts with a letter.
        let template_id = template.and_then(|template| template.name.parse::<u64>().ok());
        compact(json!({
            "From": email::written(&email.from),
            "To": email::written(email.to),
            "Cc": email::joined(&email.cc),
            "Bcc": email::joined(&email.bcc),
            "ReplyTo": email::joined(&email.reply_addresses()),
            "Subject": content.subject,
            "TextBody": email.text(),
            "HtmlBody": content.html,
            "Headers": headers.collect::<Value>(),
            "Attachments": attachments.collect::<Value>(),
            "TemplateId": template_id,
            "TemplateAlias": template.filter(|_| template_id.is_none()).map(|template| &template.name),
            "TemplateModel": template.map(email::named_variables),
            "Tag": content.tags.first(),
            "MessageStream": self.stream,
            "Metadata": {ECHO_KEY: email.id},
        }))
    }

    /// Most failures are a 422, the account's included, so the `ErrorCode` decides.
    fn reply(&self, email: &Email<'_>, answer: &Answer) -> Reply {
        const INACTIVE: u64 = 406;
        let said = answer.json();
        let words = text(&said["Message"]);
        let code = match said["ErrorCode"].as_u64().unwrap_or(0) {
            0 if !answer.is_success() => return answer.failure(self.api.now()),
            // It went to the copies alone, and no event will say so.
            0 if words.contains("inactive") && email::is_named_in(words, email.to) => INACTIVE,
            0 => return answer.accepted(said["MessageID"].as_str()),
            code => code,
        };
        let meaning = match code {
            10 => Some((Outcome::Blocked, Cause::CredentialsRefused)),
            405 => Some((Outcome::Blocked, Cause::QuotaSpent)),
            413 => Some((Outcome::Blocked, Cause::AccountSuspended)),
            // The request's headers, and the message stream.
            409 | 1235 | 1236 => Some((Outcome::Blocked, Cause::Misconfigured)),
            // Until it is approved, an account reaches only its sender's domain.
            412 => Some((Outcome::Failed(Scope::Recipient), Cause::RecipientNotAllowed)),
            400 | 401 => Some((Outcome::Failed(Scope::Sender), Cause::SenderRefused)),
            100 => Some((Outcome::Failed(Scope::Provider), Cause::ProviderError)),
            429 => Some((Outcome::Throttled, Cause::RateLimited)),
            300 if words.contains("'From'") => Some((Outcome::Failed(Scope::Sender), Cause::SenderRefused)),
            300 if words.contains("'To'") => Some((Outcome::Rejected(None), Cause::InvalidAddress)),
            300 | 402 | 403 | 411 => Some((Outcome::Rejected(None), Cause::MessageRefused)),
            INACTIVE => Some((Outcome::Rejected(None), Cause::ProviderSuppressed)),
            1101 => Some((Outcome::Rejected(None), Cause::TemplateRefused)),
            _ => None,
        };
        answer.explained(self.api.now(), meaning, code::number(&code.to_string(), 4), words)
    }
}

#[async_trait]
impl Provider for Postmark {
    fn abilities(&self) -> Abilities {
        let more = [Need::NoSubject, Need::Tags, Need::FreeTags, Need::NoTracking];
        Abilities {
            reserved_fields: Some(RESERVED_FIELDS.split_whitespace().collect()),
            looks_up_correlation_id: true,
            looks_up_our_id: true,
            ..self.sender.abilities(email::TEMPLATES.into_iter().chain(more))
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let path: &[_] = if message.content.template.is_some() { &["email", "withTemplate"] } else { &["email"] };
        match self.sender.address(message) {
            Ok(email) => {
                let off = json!({"TrackOpens": false, "TrackLinks": "None"});
                let body = options::merged_for(self.body(&email), &message.options, email.content.untracked, off);
                let request = self.api.post(path).json(&Exact(&body));
                http::send_message(request, |answer| self.reply(&email, answer)).await
            }
            Err(reply) => reply,
        }
    }

    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        question.answer_from(history::events(&self.api, &self.stream, question).await.unwrap_or_default())
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        webhook::read(&self.logins, request)
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        self.checkup.report(self.checkup.credentials("api_key", &http::exchange(self.api.get(&["server"])).await))
    }
}
