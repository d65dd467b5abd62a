//! The `mailgun` provider: the Messages API, its webhooks, and the Events API.

mod events;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::multipart::{Form, Part};
use secrecy::SecretString;
use serde::Deserialize;

use super::api::{Api, Login};
use super::checkup::Checkup;
use super::email::{self, DefaultSender, Email};
use super::hmac_keys::HmacKeys;
use super::http::Answer;
use super::json::{list, text};
use super::{Diagnosis, ECHO_KEY, Lookup, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, http};
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::submission::numbers;
use crate::domain::receipt::LookupAnswer;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    base_url: Option<HttpUrl>,
    api_key: SecretString,
    domain: String,
    #[serde(default)]
    webhook_secrets: List<SecretString>,
}

struct Mailgun {
    api: Api,
    domain: String,
    sender: DefaultSender,
    signing_keys: HmacKeys,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let keys: Keys = setup.config.own_keys()?;
    let login = Login::Basic { user: "api", password: &keys.api_key };
    let sender = DefaultSender::new(setup)?;
    let signing_keys = HmacKeys::new(setup, "webhook_secrets", &keys.webhook_secrets)?;
    let checkup = Checkup::with_webhooks(setup)
        .wants_secrets(!signing_keys.is_empty(), "Mailgun's HTTP webhook signing key, which is not the API key")
        .wants_sender(sender.is_set());
    let api = Api::new(setup, keys.base_url, "https://api.mailgun.net", login)?;
    Ok(Arc::new(Mailgun { api, domain: keys.domain.trim().to_owned(), sender, signing_keys, checkup }))
}

impl Mailgun {
    fn reply(&self, answer: &Answer) -> Reply {
        let now = self.api.now();
        // Its greeting at a path that it does not know: a 200 for which nothing was sent.
        if answer.body.starts_with(b"Mailgun Magnificent API") {
            return answer.explained(now, Some((Outcome::Blocked, Cause::Misconfigured)), "wrong path", "");
        }
        let said = answer.json();
        if answer.is_success() {
            return answer.accepted(said["id"].as_str().map(events::unbracketed));
        }
        let words = text(&said["message"]);
        let reply = answer.explained(now, meaning(answer.status, words), "", words);
        let spelled_out = words.split_once("try again after ").and_then(|(_, rest)| rest.split_once(" second"));
        answer.paced(reply, "x-ratelimit-remaining", spelled_out.and_then(|(count, _)| http::seconds(count)))
    }
}

/// Mailgun has no error codes, and a restriction on the domain can come as a 400.
fn meaning(status: u16, words: &str) -> Option<(Outcome, Cause)> {
    let says = |phrase| words.contains(phrase);
    Some(match status {
        // A sandbox domain or a free account reaches only the recipients on its list.
        400 | 403 if says("test purposes") => (Outcome::Failed(Scope::Recipient), Cause::RecipientNotAllowed),
        400 | 403 if says("large batches") => (Outcome::Failed(Scope::Message), Cause::MessageRefused),
        400 | 403 if says("not allowed to send") && says("limit") => (Outcome::Blocked, Cause::QuotaSpent),
        400 | 403 if says("not allowed to send") => (Outcome::Blocked, Cause::AccessRefused),
        400 if says("to parameter") => (Outcome::Rejected(None), Cause::InvalidAddress),
        400 if says("template") => (Outcome::Rejected(None), Cause::TemplateRefused),
        404 if says("Domain not found") => (Outcome::Blocked, Cause::Misconfigured),
        _ => return None,
    })
}

#[async_trait]
impl Provider for Mailgun {
    fn abilities(&self) -> Abilities {
        let more = email::TEMPLATES.into_iter().chain([Need::TemplateWithSubject, Need::UnicodeAddress]);
        let lookup_gap = Duration::from_millis(500);
        Abilities { looks_up_correlation_id: true, default_rate: 10.0, lookup_gap, ..self.sender.abilities(more) }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        match self.sender.address(message).and_then(|email| form(&email)) {
            Ok(form) => {
                let request = self.api.post(&["v3", &self.domain, "messages"]).multipart(form);
                http::hand_over(request, |answer| answer.paced_by_reset_time(self.reply(answer), self.api.now())).await
            }
            Err(reply) => reply,
        }
    }

    /// Events show up late and are soon forgotten, so finding none proves nothing.
    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        let Some(id) = &question.correlation_id else { return LookupAnswer::CannotSay };
        let request =
            self.api.get(&["v3", &self.domain, "events"]).query(&[("message-id", id.as_str()), ("limit", "300")]);
        let found = http::fetch_json(request).await.unwrap_or_default();
        let events = list(&found["items"]).iter().filter_map(events::receipt);
        question.answer_from(events.filter(|event| event.correlation_id.as_ref() == Some(id)))
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        events::read_webhook(&self.signing_keys, request, self.api.now())
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        let answer = http::exchange(self.api.get(&["v4", "domains", &self.domain])).await;
        self.checkup.report(match answer.as_ref().map(|answer| answer.status) {
            Ok(404) => Diagnosis::Broken(
                "Mailgun has no such domain; check it, and for one in the EU set base_url to https://api.eu.mailgun.net"
                    .to_owned(),
            ),
            // A domain's sending key gets the same answer as a wrong key.
            Ok(401) => Diagnosis::Doubtful(
                "api_key is wrong, or may only send; use a key that may also read, which lookups need".to_owned(),
            ),
            _ => self.checkup.credentials("api_key and domain", &answer),
        })
    }
}

fn form(email: &Email<'_>) -> Result<Form, Reply> {
    let content = email.content;
    let template = content.template.as_ref();
    let single = [
        ("from", Some(email::written(&email.from))),
        ("to", Some(email::written(email.to))),
        ("h:Reply-To", content.reply_to.first().map(email::written)),
        ("subject", content.subject.clone()),
        ("text", email.text().map(str::to_owned)),
        ("html", content.html.clone()),
        ("template", template.map(|template| template.name.clone())),
        ("t:variables", template.map(|template| numbers::to_json(&email::named_variables(template)))),
    ];
    let copies = |field, mailboxes| email::each_written(mailboxes).into_iter().map(move |copy| (field, Some(copy)));
    let fields = single.into_iter().chain(copies("cc", &email.cc)).chain(copies("bcc", &email.bcc));
    let fields = fields.filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let headers = content.headers.iter().map(|(name, value)| (format!("h:{name}"), value.clone()));
    let echo = (format!("v:{ECHO_KEY}"), email.id.to_string());
    let mut form = fields.chain(headers).chain([echo]).fold(Form::new(), |form, (name, value)| form.text(name, value));
    for file in &content.attachments {
        let part = file.bytes().ok().and_then(|bytes| Part::bytes(bytes).mime_str(&file.content_type).ok());
        form = form.part("attachment", part.ok_or_else(email::malformed)?.file_name(file.filename.clone()));
    }
    Ok(form)
}
