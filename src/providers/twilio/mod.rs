//! The `twilio` provider: Programmable Messaging, for SMS and WhatsApp.

mod callback;
mod codes;
mod inbound;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Map, Value};

use self::callback::StatusCallback;
use super::api::{Api, ApiCredentials};
use super::checkup::Checkup;
use super::json::{filling, list, text, word};
use super::{
    Acknowledgement, Diagnosis, Lookup, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, http, options,
};
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::Reply;
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::phone::Phone;
use crate::domain::message::submission::Template;
use crate::domain::receipt::LookupAnswer;
use crate::domain::vocabulary::Channel;

const VERSION: &str = "2010-04-01";
/// How long Twilio keeps a message in its queue, unless it is told less.
const LONGEST_VALIDITY: Duration = Duration::from_hours(10);
/// The fields that are not for `provider_options`.
const RESERVED: &str = "To From FallbackFrom MessagingServiceSid AccountSid Body MediaUrl* ContentSid ContentVariables \
    PersistentAction ScheduleType SendAt ValidityPeriod StatusCallback* ApplicationSid";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TwilioSettings {
    base_url: Option<HttpUrl>,
    account_sid: String,
    /// It verifies webhooks, and signs calls too unless there is an API key.
    auth_token: SecretString,
    api_key_sid: Option<String>,
    api_key: Option<SecretString>,
    messaging_service_sid: Option<String>,
    /// Keys that sign besides the auth token: the other token of a rotation, or a shared key.
    #[serde(default)]
    webhook_secrets: List<SecretString>,
}

struct Twilio {
    api: Api,
    account: String,
    auth_token: SecretString,
    has_api_key: bool,
    from: Option<String>,
    messaging_service: Option<String>,
    callback: Option<StatusCallback>,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let settings: TwilioSettings = setup.config.own_settings()?;
    let account = settings.account_sid.trim();
    let login = match (&settings.api_key_sid, &settings.api_key) {
        (Some(sid), Some(secret)) => ApiCredentials::Basic { user: sid.trim(), password: secret },
        (Some(_), None) => return Err(setup.config.fault("api_key", "is required with api_key_sid")),
        (None, Some(_)) => return Err(setup.config.fault("api_key_sid", "is required with api_key")),
        (None, None) => ApiCredentials::Basic { user: account, password: &settings.auth_token },
    };
    let from = setup.config.shared.from.clone();
    Ok(Arc::new(Twilio {
        api: Api::new(setup, settings.base_url, "https://api.twilio.com", login)?,
        account: account.to_owned(),
        callback: StatusCallback::new(setup, &settings.auth_token, &settings.webhook_secrets)?,
        checkup: Checkup::with_webhooks(setup).wants_sender(from.is_some() || settings.messaging_service_sid.is_some()),
        from,
        messaging_service: settings.messaging_service_sid,
        auth_token: settings.auth_token,
        has_api_key: settings.api_key.is_some(),
    }))
}

impl Twilio {
    fn form(&self, message: &Outgoing) -> Vec<(String, String)> {
        let content = &message.content;
        let on_channel = |address: &str| party(message.channel, address);
        // Otherwise a login code could wait in Twilio's queue for hours after it has expired.
        let validity = message.expires_at.map(|expiry| expiry.since(self.api.now()));
        let validity = validity.filter(|left| *left < LONGEST_VALIDITY).map(|left| left.as_secs().max(1).to_string());
        let fields = [
            ("To", Some(on_channel(message.to.address()))),
            ("From", content.from.as_deref().or(self.from.as_deref()).map(on_channel)),
            ("MessagingServiceSid", self.messaging_service.clone()),
            ("Body", content.text.clone()),
            ("ContentSid", content.template.as_ref().map(|template| template.name.clone())),
            ("ContentVariables", content.template.as_ref().and_then(variables)),
            ("ValidityPeriod", validity),
            ("StatusCallback", self.callback.as_ref().map(|callback| callback.url_for(message.id))),
        ];
        let media = content.media.iter().map(|media| ("MediaUrl", Some(media.url.clone())));
        let ours = fields.into_iter().chain(media).filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let mut form = options::merged_form(ours.collect(), &message.options);
        // Twilio counts the clicks on a link that it shortens.
        form.retain(|(name, _)| !(content.untracked && name.eq_ignore_ascii_case("ShortenUrls")));
        form
    }

    /// A standard API key may not read the account, so this always uses the auth token.
    async fn check_account(&self) -> Diagnosis {
        let request = self.api.get(&[VERSION, "Accounts", &format!("{}.json", self.account)]);
        let token = self.auth_token.expose_secret().trim();
        let answer = http::exchange(request.basic_auth(&self.account, Some(token))).await;
        let account = answer.as_ref().map(http::Answer::json).unwrap_or_default();
        match text(&account["status"]) {
            status @ ("suspended" | "closed") => {
                Diagnosis::Broken(format!("the account is {status}; see Twilio's console for how to restore it"))
            }
            _ => self.checkup.credentials("account_sid and auth_token", &answer),
        }
    }

    async fn check_api_key(&self) -> Diagnosis {
        let request = self.api.get(&[VERSION, "Accounts", &self.account, "Messages.json"]).query(&[("PageSize", 1)]);
        let mut answer = http::exchange(request).await;
        // A restricted key that may only send is known, but denied this call.
        if let Ok(answer) = &mut answer
            && answer.json()["code"] == 70051
        {
            answer.status = 403;
        }
        self.checkup.credentials("api_key_sid and api_key", &answer)
    }
}

#[async_trait]
impl Provider for Twilio {
    fn abilities(&self) -> Abilities {
        let has_sender = self.from.is_some() || self.messaging_service.is_some();
        let carries = [
            Need::Template,
            Need::ListedVariables,
            Need::NamedVariables,
            Need::TemplateWithoutLanguage,
            Need::IrregularNumbers,
            Need::OwnSender,
            Need::Media,
            Need::NoTracking,
        ];
        let carries = carries.into_iter().chain(has_sender.then_some(Need::DefaultSender)).collect();
        Abilities {
            looks_up_correlation_id: true,
            // What one long code can send. More would only wait in Twilio's queue, where priorities do not count.
            default_rate: 1.0,
            counts_parts: true,
            reserved_fields: Some(RESERVED.split_whitespace().collect()),
            ..Abilities::new(&[Channel::Sms, Channel::Whatsapp], carries)
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let request = self.api.post(&[VERSION, "Accounts", &self.account, "Messages.json"]).form(&self.form(message));
        http::send_message(request, |answer| {
            let said = answer.json();
            if answer.is_success() {
                return answer.accepted(said["sid"].as_str());
            }
            let code = word(&said["code"]).unwrap_or_default();
            answer.explained(self.api.now(), codes::meaning(&code), codes::checked(&code), text(&said["message"]))
        })
        .await
    }

    /// A 404 proves nothing: a message can be deleted from the log after it was sent.
    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        let Some(sid) = &question.correlation_id else { return LookupAnswer::CannotSay };
        let request = self.api.get(&[VERSION, "Accounts", &self.account, "Messages", &format!("{sid}.json")]);
        let found = http::fetch_json(request).await.unwrap_or_default();
        let code = word(&found["error_code"]).unwrap_or_default();
        let receipt = codes::receipt(text(&found["status"]), &code, text(&found["error_message"]));
        question.answer_from([receipt.with_correlation_id(Some(sid.as_str()))])
    }

    fn reply_acknowledgement(&self) -> Option<Acknowledgement> {
        Some(inbound::NO_ANSWER)
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        let no_url = WebhookError::because("public_url is not set, and Twilio's signature covers the URL");
        self.callback.as_ref().ok_or(no_url)?.read(request)
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        let mut findings = self.checkup.report(self.check_account().await);
        if self.has_api_key {
            findings.insert(0, self.check_api_key().await);
            findings.dedup();
        }
        findings
    }
}

/// A number or sender ID as Twilio takes it on a channel.
fn party(channel: Channel, address: &str) -> String {
    let address = address.trim().trim_start_matches("whatsapp:");
    let number = address.parse::<Phone>();
    let prefix = if channel == Channel::Whatsapp { "whatsapp:" } else { "" };
    format!("{prefix}{}", number.as_ref().map_or(address, Phone::as_str))
}

/// JSON as text. A list fills the places `1`, `2` and so on.
fn variables(template: &Template) -> Option<String> {
    let numbered = list(&template.variables).iter().zip(1..).map(|(variable, place)| (format!("{place}"), variable));
    let named = template.variables.as_object().into_iter().flatten().map(|(name, variable)| (name.clone(), variable));
    let filled: Map<_, _> = numbered.chain(named).map(|(place, variable)| (place, filling(variable).into())).collect();
    (!filled.is_empty()).then(|| Value::Object(filled).to_string())
}
