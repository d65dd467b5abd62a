//! The `sendgrid` provider: Mail Send v3, the signed Event Webhook, and Email Activity.

mod activity;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use self::webhook::VerificationKeys;
use super::api::{Api, ApiCredentials};
use super::checkup::Checkup;
use super::email::{self, DefaultSender, Email};
use super::http::Answer;
use super::json::{compact, list, phrase, text};
use super::{
    Diagnosis, ECHO_KEY, Lookup, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, code, http, options,
};
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::message::address::{Mailbox, quoted};
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::submission::numbers::Exact;
use crate::domain::receipt::LookupAnswer;

/// Events have the custom arguments beside their own fields, so those that say what happened to whom are reserved too.
const RESERVED_FIELDS: &str = "personalizations to cc bcc from reply_to reply_to_list subject content attachments \
    headers template_id dynamic_template_data sections substitutions send_at mail_settings.sandbox_mode \
    mail_settings.bypass_* mail_settings.bcc mail_settings.footer mail_settings.spam_check \
    tracking_settings.subscription_tracking.text tracking_settings.subscription_tracking.html \
    custom_args.outbox_id custom_args.event custom_args.email custom_args.sg_*";

/// SendGrid refuses a message with any of these.
const REFUSED_HEADERS: &str = "x-sg-id x-sg-eid received dkim-signature";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SendgridSettings {
    base_url: Option<HttpUrl>,
    api_key: SecretString,
    #[serde(default)]
    webhook_secrets: List<String>,
    /// Email Activity is a paid add-on.
    #[serde(default)]
    lookup: bool,
}

struct Sendgrid {
    api: Api,
    sender: DefaultSender,
    verification_keys: VerificationKeys,
    looks_up: bool,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let settings: SendgridSettings = setup.config.own_settings()?;
    let sender = DefaultSender::new(setup)?;
    let key_source = "the verification key that SendGrid shows once the Signed Event Webhook is on";
    Ok(Arc::new(Sendgrid {
        api: Api::new(setup, settings.base_url, "https://api.sendgrid.com", ApiCredentials::Bearer(&settings.api_key))?,
        verification_keys: VerificationKeys::parse(&settings.webhook_secrets)
            .ok_or_else(|| setup.config.fault("webhook_secrets", format_args!("expected {key_source}")))?,
        looks_up: settings.lookup,
        checkup: Checkup::with_webhooks(setup)
            .wants_secrets(!settings.webhook_secrets.is_empty(), key_source)
            .wants_sender(sender.is_set()),
        sender,
    }))
}

impl Sendgrid {
    fn reply(&self, answer: &Answer) -> Reply {
        if answer.is_success() {
            return answer.accepted(answer.header("x-message-id"));
        }
        let said = answer.json();
        let words = phrase(list(&said["errors"]).iter().map(|error| &error["message"]));
        // There are no error codes, so the field at fault stands in for one.
        let field = field_path(text(&said["errors"][0]["field"]));
        let (meaning, code) = match answer.status {
            401 | 403 if words.contains("credits exceeded") => (Some((Outcome::Blocked, Cause::QuotaSpent)), "quota"),
            403 if field == "from" || words.contains("Sender Identity") => {
                (Some((Outcome::Failed(Scope::Sender), Cause::SenderRefused)), field)
            }
            400 if field == "from" || field.starts_with("from.") => {
                (Some((Outcome::Failed(Scope::Sender), Cause::SenderRefused)), field)
            }
            400 if field.contains(".to.") => (Some((Outcome::Rejected(None), Cause::InvalidAddress)), field),
            400 if field == "template_id" => (Some((Outcome::Rejected(None), Cause::TemplateRefused)), field),
            _ => (None, field),
        };
        answer.explained(self.api.now(), meaning, code, &words)
    }
}

/// A path such as `personalizations.0.to.0.email`, or empty if it has any name but the request's own.
fn field_path(path: &str) -> &str {
    const NAMES: &str = "personalizations to cc bcc from reply_to email name subject content type value attachments \
        filename disposition headers template_id dynamic_template_data custom_args reply_to_list content_id \
        categories tracking_settings click_tracking open_tracking enable mail_settings asm group_id \
        ip_pool_name batch_id";
    let is_name = |step: &str| !code::known(NAMES, step).is_empty();
    let mut steps = path.split('.').zip(std::iter::once("").chain(path.split('.')));
    let is_ours = steps.all(|(step, before)| is_name(step) || is_name(before) && !code::number(step, 2).is_empty());
    if is_ours { path } else { "" }
}

#[async_trait]
impl Provider for Sendgrid {
    fn abilities(&self) -> Abilities {
        let more = email::TEMPLATES.into_iter().chain(email::ANY_TAGS).chain([Need::ManyCopies, Need::NoTracking]);
        Abilities {
            reserved_fields: Some(RESERVED_FIELDS.split_whitespace().collect()),
            looks_up_correlation_id: self.looks_up,
            default_rate: 100.0,
            // Email Activity allows six requests a minute.
            lookup_gap: Duration::from_secs(10),
            // A dynamic template ignores the subject of the request.
            ..self.sender.abilities(more)
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let email = match self.sender.address(message) {
            Ok(email) => email,
            Err(reply) => return reply,
        };
        let off =
            json!({"click_tracking": {"enable": false, "enable_text": false}, "open_tracking": {"enable": false}});
        let off = json!({"tracking_settings": off});
        let body = options::merged_for(body(&email), &message.options, email.content.untracked, off);
        let request = self.api.post(&["v3", "mail", "send"]).json(&Exact(&body));
        http::send_message(request, |answer| answer.paced_by_reset_time(self.reply(answer), self.api.now())).await
    }

    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        question.answer_from(activity::events(&self.api, question).await.unwrap_or_default())
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        self.verification_keys.verify(request)?;
        Ok(Webhook::events(webhook::items(&request.text())))
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        let answer = http::exchange(self.api.get(&["v3", "scopes"])).await;
        let scopes = answer.as_ref().map(Answer::json).unwrap_or_default();
        self.checkup.report(match scopes["scopes"].as_array() {
            Some(scopes) if !scopes.contains(&json!("mail.send")) => {
                Diagnosis::Broken("the key may not send; give it the Mail Send permission in SendGrid".to_owned())
            }
            _ => self.checkup.credentials("api_key", &answer),
        })
    }
}

fn person(mailbox: &Mailbox) -> Value {
    compact(json!({"email": email::bare(mailbox), "name": mailbox.name()}))
}

/// SendGrid takes no bare comma or semicolon in a recipient's name. In a sender's, it would show the quotes.
fn recipient(mailbox: &Mailbox) -> Value {
    let mut person = person(mailbox);
    if let Some(name) = mailbox.name().filter(|name| name.contains([',', ';'])) {
        person["name"] = quoted(name).into();
    }
    person
}

fn body(email: &Email<'_>) -> Value {
    let content = email.content;
    let people = |mailboxes: &[&Mailbox]| mailboxes.iter().copied().map(recipient).collect::<Value>();
    let personalization = compact(json!({
        "to": [recipient(email.to)],
        "cc": people(&email.cc),
        "bcc": people(&email.bcc),
        "dynamic_template_data": content.template.as_ref().map(email::named_variables),
        "custom_args": {ECHO_KEY: email.id},
    }));
    // The plain text has to come first.
    let parts = [("text/plain", email.text()), ("text/html", content.html.as_deref())];
    let parts = parts.into_iter().filter_map(|(kind, value)| Some(json!({"type": kind, "value": value?})));
    let attachments = content.attachments.iter().map(|file| {
        compact(json!({
            "content": file.content,
            "filename": file.filename,
            "type": file.bare_type(),
            "disposition": if file.content_id.is_some() { "inline" } else { "attachment" },
            "content_id": file.content_id,
        }))
    });
    // A request may have only one of the two fields.
    let (reply_to, reply_to_list) = match &email.reply_addresses()[..] {
        [one] => (Some(person(one)), Vec::new()),
        others => (None, others.iter().copied().map(person).collect()),
    };
    compact(json!({
        "personalizations": [personalization],
        "from": person(&email.from),
        "reply_to": reply_to,
        "reply_to_list": reply_to_list,
        "subject": content.subject,
        "content": parts.collect::<Value>(),
        "attachments": attachments.collect::<Value>(),
        "headers": Some(email.headers_except(REFUSED_HEADERS)).filter(|headers| !headers.is_empty()),
        "template_id": content.template.as_ref().map(|template| &template.name),
        "categories": content.tags,
    }))
}
