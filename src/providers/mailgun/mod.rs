//! The `mailgun` provider: the Messages API, its webhooks, and its Logs.

mod events;
mod history;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::multipart::{Form, Part};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::api::{Api, ApiCredentials};
use super::checkup::Checkup;
use super::email::{self, DefaultSender, Email};
use super::hmac_keys::HmacKeys;
use super::http::Answer;
use super::{
    Diagnosis, ECHO_KEY, Lookup, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, http, mime, options,
    times,
};
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::submission::numbers;
use crate::domain::receipt::LookupAnswer;
use crate::domain::text;
use crate::domain::time::Timestamp;

const RESERVED_FIELDS: &str = "from to cc bcc recipient-variables subject text html amp-html template t:variables \
    attachment inline message h:* o:testmode o:deliverytime* o:time-zone-localize o:archive-to o:skip-verification \
    o:suppress-headers v:outbox_id";

/// Headers that do what a reserved field does.
const STEERING_HEADERS: &str = "x-mailgun-drop-message x-mailgun-deliver-by x-mailgun-delivery-time-optimize-period \
    x-mailgun-time-zone-localize x-mailgun-variables x-mailgun-recipient-variables x-mailgun-template-* \
    x-mailgun-archive-to x-mailgun-skip-verification x-mailgun-suppress-headers x-mailgun-sid";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MailgunSettings {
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
    let settings: MailgunSettings = setup.config.own_settings()?;
    let login = ApiCredentials::Basic { user: "api", password: &settings.api_key };
    let sender = DefaultSender::new(setup)?;
    let signing_keys = HmacKeys::new(setup, "webhook_secrets", &settings.webhook_secrets)?;
    let checkup = Checkup::with_webhooks(setup)
        .wants_secrets(!signing_keys.is_empty(), "Mailgun's HTTP webhook signing key, which is not the API key")
        .wants_sender(sender.is_set());
    let api = Api::new(setup, settings.base_url, "https://api.mailgun.net", login)?;
    Ok(Arc::new(Mailgun { api, domain: settings.domain.trim().to_owned(), sender, signing_keys, checkup }))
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
        let words = said["message"].as_str().map_or_else(|| text::decode(&answer.body), Into::into);
        let wait = wait_named_in(&words, now);
        let reply = answer.explained(now, meaning(answer.status, &words, wait.is_some()), "", &words);
        answer.paced(reply, "x-ratelimit-remaining", wait)
    }
}

/// Reads `try again after 120 seconds`, or `try again after Mon, 25 Aug 2025 07:00:31 UTC`.
fn wait_named_in(words: &str, now: Timestamp) -> Option<Duration> {
    let (_, rest) = words.split_once("ry again after ")?;
    let rest: Vec<_> = rest.split_whitespace().take(6).map(|word| word.trim_end_matches(['.', ';', ')'])).collect();
    if let Some(date) = (1..=rest.len()).rev().find_map(|length| times::date(&rest[..length].join(" "))) {
        return Some(date.since(now));
    }
    let [count, unit, ..] = rest[..] else { return None };
    let (_, seconds) = [("second", 1), ("minute", 60), ("hour", 3600)].into_iter().find(|it| unit.starts_with(it.0))?;
    Some(times::seconds(count)? * seconds)
}

/// Mailgun has no error codes, and a restriction on the domain can come as a 400.
fn meaning(status: u16, words: &str, names_a_wait: bool) -> Option<(Outcome, Cause)> {
    let says = |phrase| words.contains(phrase);
    Some(match status {
        // Its own status for a domain's limit on recipients.
        420 => (Outcome::Throttled, Cause::RateLimited),
        400 | 403 if names_a_wait && says("limit") => (Outcome::Throttled, Cause::RateLimited),
        // A sandbox domain or a free account reaches only the recipients on its list.
        400 | 403 if says("test purposes") => (Outcome::Failed(Scope::Recipient), Cause::RecipientNotAllowed),
        400 | 403 if says("large batches") => (Outcome::Failed(Scope::Message), Cause::MessageRefused),
        400 | 403 if says("not allowed to send") && says("limit") => (Outcome::Blocked, Cause::QuotaSpent),
        400 | 403 if says("not allowed to send") => (Outcome::Blocked, Cause::AccessRefused),
        400 if says("from parameter") => (Outcome::Failed(Scope::Sender), Cause::SenderRefused),
        400 if says("to parameter") => (Outcome::Rejected(None), Cause::InvalidAddress),
        400 if says("template") => (Outcome::Rejected(None), Cause::TemplateRefused),
        404 if says("Domain not found") => (Outcome::Blocked, Cause::Misconfigured),
        _ => return None,
    })
}

#[async_trait]
impl Provider for Mailgun {
    fn abilities(&self) -> Abilities {
        use Need::{ManyCopies, NoSubject, NoTracking, TemplateWithSubject, UnicodeAddress};
        let more = [TemplateWithSubject, UnicodeAddress, NoSubject, ManyCopies, NoTracking];
        Abilities {
            reserved_fields: Some(RESERVED_FIELDS.split_whitespace().collect()),
            looks_up_correlation_id: true,
            takes_raw_mail: true,
            default_rate: 10.0,
            lookup_gap: Duration::from_millis(500),
            ..self.sender.abilities(email::TEMPLATES.into_iter().chain(email::ANY_TAGS).chain(more))
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let request = |email: Email<'_>| match raw_form(&email, self.api.now()) {
            Some(form) => Ok(("messages.mime", form)),
            None => Ok(("messages", form(&email, &message.options)?)),
        };
        match self.sender.address(message).and_then(request) {
            Ok((path, form)) => {
                let request = self.api.post(&["v3", &self.domain, path]).multipart(form);
                http::send_message(request, |answer| answer.paced_by_reset_time(self.reply(answer), self.api.now()))
                    .await
            }
            Err(reply) => reply,
        }
    }

    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        let Some(id) = &question.correlation_id else { return LookupAnswer::CannotSay };
        question.answer_from(history::events(&self.api, &self.domain, question.message_id, id).await)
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

/// Mailgun writes only to `to`. It would take the mail's `Message-ID` for its own ID, which each recipient's message
/// must have to itself.
fn raw_form(email: &Email<'_>, now: Timestamp) -> Option<Form> {
    let mail = mime::raw::mail(email, &format!("message-id {STEERING_HEADERS}"), None, now)?;
    let form = Form::new().text("to", email::bare(email.to)).text(format!("v:{ECHO_KEY}"), email.id.to_string());
    Some(form.part("message", Part::bytes(mail).file_name("message.mime")))
}

fn form(email: &Email<'_>, options: &Map<String, Value>) -> Result<Form, Reply> {
    let content = email.content;
    let template = content.template.as_ref();
    let single = [
        ("from", Some(email::written(&email.from))),
        ("to", Some(email::written(email.to))),
        ("h:Reply-To", email::joined(&email.reply_addresses())),
        ("subject", content.subject.clone()),
        ("text", email.text().map(str::to_owned)),
        ("html", content.html.clone()),
        ("template", template.map(|template| template.name.clone())),
        ("t:variables", template.map(|template| numbers::to_json(&email::named_variables(template)))),
    ];
    let copies = |field, mailboxes| email::each_written(mailboxes).into_iter().map(move |copy| (field, Some(copy)));
    let fields = single.into_iter().chain(copies("cc", &email.cc)).chain(copies("bcc", &email.bcc));
    let fields = fields.filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let tracking_headers = if content.untracked { "x-mailgun-track*" } else { "" };
    let headers = email.headers_except(&format!("{STEERING_HEADERS} {tracking_headers}"));
    let headers = headers.into_iter().map(|(name, value)| (format!("h:{name}"), value.to_owned()));
    let tags = content.tags.iter().map(|tag| ("o:tag".to_owned(), tag.clone()));
    // The last two override what the domain has.
    let switches = ["o:tracking", "o:tracking-clicks", "o:tracking-opens"].into_iter().filter(|_| content.untracked);
    let switches = switches.map(|name| (name.to_owned(), "no".to_owned()));
    let echo = (format!("v:{ECHO_KEY}"), email.id.to_string());
    let fields = fields.chain(headers).chain(tags).chain([echo]).collect();
    let mut fields = options::merged_form(fields, options);
    fields.retain(|(name, _)| !content.untracked || !name.to_ascii_lowercase().starts_with("o:tracking"));
    let mut form = Form::new();
    for (name, value) in fields.into_iter().chain(switches) {
        // A part's name is a quoted string, in which a backslash could disguise a reserved one.
        if name.contains('\\') {
            return Err(email::malformed());
        }
        form = form.text(name, value);
    }
    for file in &content.attachments {
        let part = file.bytes().ok().and_then(|bytes| Part::bytes(bytes).mime_str(&file.content_type).ok());
        // Mailgun makes an inline part's name its content ID.
        let (field, name) = file.content_id.as_ref().map_or(("attachment", &file.filename), |id| ("inline", id));
        form = form.part(field, part.ok_or_else(email::malformed)?.file_name(name.clone()));
    }
    Ok(form)
}
