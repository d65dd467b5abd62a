//! The `ses` provider: Amazon SES v2, with its events through SNS.

mod chain;
mod client;
mod events;
mod renewal;
mod request;
mod sns;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_credential_types::Credentials;
use reqwest::ClientBuilder;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use self::chain::CredentialChain;
use self::client::SesClient;
use self::sns::Sns;
use super::checkup::Checkup;
use super::email::{self, DefaultSender, Email};
use super::http::Answer;
use super::json::{phrase, text};
use super::{Diagnosis, Lookup, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, code, http};
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::submission::numbers;
use crate::domain::receipt::LookupAnswer;

const ERRORS: &str = "BadRequestException MessageRejected AccountSuspendedException SendingPausedException \
    MailFromDomainNotVerifiedException LimitExceededException NotFoundException TooManyRequestsException \
    ThrottlingException Throttling InvalidSignatureException UnrecognizedClientException AccessDeniedException \
    ExpiredTokenException IncompleteSignatureException MissingAuthenticationTokenException ValidationException \
    SerializationException InternalFailure ServiceUnavailable";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SesSettings {
    base_url: Option<HttpUrl>,
    region: Option<String>,
    access_key_id: Option<String>,
    secret_access_key: Option<SecretString>,
    session_token: Option<SecretString>,
    configuration_set: Option<String>,
    #[serde(default)]
    topic_arns: List<String>,
    /// Message insights need the Virtual Deliverability Manager, which is paid for.
    #[serde(default)]
    lookup: bool,
}

struct Ses {
    client: SesClient,
    sender: DefaultSender,
    configuration_set: Option<String>,
    sns: Sns,
    looks_up: bool,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    build_with(setup, http::client_builder(setup))
}

/// [`build`], given the client that reaches SNS.
pub(super) fn build_with(setup: &Setup<'_>, sns_client: ClientBuilder) -> Result<Arc<dyn Provider>, ConfigError> {
    let settings: SesSettings = setup.config.own_settings()?;
    if settings.region.as_ref().is_some_and(|region| host("email", region).is_none()) {
        return Err(setup.config.fault("region", "expected a region's name, such as us-east-1"));
    }
    let chain = CredentialChain::new(setup, settings.region.clone(), own_credentials(setup, &settings)?)?;
    let sender = DefaultSender::new(setup)?;
    let checkup = Checkup::with_webhooks(setup)
        .wants(
            "topic_arns",
            !settings.topic_arns.is_empty(),
            "every webhook is refused; list the topic of SES's events",
        )
        .wants(
            "configuration_set",
            settings.configuration_set.is_some(),
            "events come only if the sending identity has its own; name a set that publishes to SNS",
        )
        .wants_sender(sender.is_set());
    Ok(Arc::new(Ses {
        client: SesClient::new(setup, settings.base_url, chain)?,
        sender,
        configuration_set: settings.configuration_set,
        sns: Sns::new(setup, sns_client, &settings.topic_arns)?,
        looks_up: settings.lookup,
        checkup,
    }))
}

/// The credentials all come from the settings, or none does.
fn own_credentials(setup: &Setup<'_>, settings: &SesSettings) -> Result<Option<Credentials>, ConfigError> {
    let plain = |secret: &SecretString| secret.expose_secret().trim().to_owned();
    match (&settings.access_key_id, &settings.secret_access_key) {
        (Some(id), Some(secret)) => Ok(Some(Credentials::new(
            id.trim(),
            plain(secret),
            settings.session_token.as_ref().map(plain),
            None,
            "settings",
        ))),
        (Some(_), None) => Err(setup.config.fault("secret_access_key", "is required with access_key_id")),
        (None, Some(_)) => Err(setup.config.fault("access_key_id", "is required with secret_access_key")),
        (None, None) => Ok(None),
    }
}

/// A service's host in a region. `None` for text that cannot be a region's name.
fn host(service: &str, region: &str) -> Option<String> {
    let plausible = region.contains('-') && region.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    plausible.then(|| format!("{service}.{region}.amazonaws.com{country}"))
}

/// The error's type, without the namespace or address that may come with it.
fn error_type(answer: &Answer) -> String {
    let said = answer.json();
    let full = answer.header("x-amzn-errortype").unwrap_or(text(&said["__type"]));
    full.split(':').next().and_then(|name| name.rsplit('#').next()).unwrap_or_default().to_owned()
}

impl Ses {
    fn reply(&self, email: &Email<'_>, answer: &Answer) -> Reply {
        let said = answer.json();
        if answer.is_success() {
            return answer.accepted(said["MessageId"].as_str());
        }
        let (name, words) = (error_type(answer), phrase([&said["message"], &said["Message"]]));
        let lower_case = words.to_ascii_lowercase();
        let mentions = |word| lower_case.contains(word);
        let sender_refused = (Outcome::Failed(Scope::Sender), Cause::SenderRefused);
        let meaning = match name.as_str() {
            "TooManyRequestsException" | "ThrottlingException" | "Throttling" => Some(match mentions("quota") {
                true => (Outcome::Blocked, Cause::QuotaSpent),
                false => (Outcome::Throttled, Cause::RateLimited),
            }),
            "LimitExceededException" => Some((Outcome::Blocked, Cause::QuotaSpent)),
            "AccountSuspendedException" | "SendingPausedException" => Some((Outcome::Blocked, Cause::AccountSuspended)),
            // In SES's sandbox, recipients have to be verified too.
            "MessageRejected" if mentions("not verified") => Some(if email.only_recipient_is_named_in(&words) {
                (Outcome::Failed(Scope::Recipient), Cause::RecipientNotAllowed)
            } else {
                sender_refused
            }),
            "MailFromDomainNotVerifiedException" => Some(sender_refused),
            // A policy can allow some identities and not others.
            "AccessDeniedException" if mentions(":identity/") => Some(sender_refused),
            "InvalidSignatureException" | "UnrecognizedClientException" | "ExpiredTokenException" => {
                self.client.identity.forget();
                Some((Outcome::Blocked, Cause::CredentialsRefused))
            }
            "BadRequestException" | "NotFoundException" if mentions("configuration set") => {
                Some((Outcome::Blocked, Cause::Misconfigured))
            }
            "NotFoundException" if email.content.template.is_some() && mentions("template") => {
                Some((Outcome::Rejected(None), Cause::TemplateRefused))
            }
            _ => None,
        };
        answer.explained(self.client.clock.now(), meaning, code::known(ERRORS, &name), &words)
    }
}

#[async_trait]
impl Provider for Ses {
    fn abilities(&self) -> Abilities {
        let more = [Need::NoSubject, Need::Tags, Need::SeveralTags, Need::NoTracking];
        Abilities {
            looks_up_correlation_id: self.looks_up,
            // What an account starts with when it leaves the sandbox.
            default_rate: 14.0,
            lookup_gap: Duration::from_secs(1),
            counts_parts: true,
            takes_raw_mail: true,
            reserved_fields: Some(request::RESERVED.into_iter().collect()),
            ..self.sender.abilities(email::TEMPLATES.into_iter().chain(more))
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let email = match self.sender.address(message) {
            Ok(email) => email,
            Err(reply) => return reply,
        };
        let (set, now) = (self.configuration_set.as_deref(), self.client.clock.now());
        let body = numbers::to_json(&request::body(&email, set, &message.options, now));
        let answer = self.client.call(&["v2", "email", "outbound-emails"], Some(body)).await;
        answer.map_or_else(|reply| reply, |answer| self.reply(&email, &answer))
    }

    /// A 404 proves nothing: insights come late, and only for mail sent while they were on.
    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        let Some(id) = &question.correlation_id else { return LookupAnswer::CannotSay };
        // The path ends with a slash.
        let answer = self.client.call(&["v2", "email", "insights", id.as_str(), ""], None).await;
        let found = answer.ok().filter(|answer| answer.status == 200).map(|answer| answer.json());
        question.answer_from(events::insights(&found.unwrap_or_default()))
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        self.sns.read(request).await
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        const KEYS: &str = "region, and the AWS role or access_key_id and secret_access_key";
        if let Err(missing) = self.client.identity.current().await {
            return self.checkup.report(Diagnosis::Broken(missing.detail.unwrap_or_default()));
        }
        let answer = self.client.call(&["v2", "email", "account"], None).await;
        let account = answer.as_ref().map(Answer::json).unwrap_or_default();
        // A key that may only send is denied this call. Any other 403 is about the key itself.
        let refused =
            answer.as_ref().is_ok_and(|answer| answer.status == 403 && !error_type(answer).contains("Denied"));
        self.checkup.report(if refused {
            self.checkup.refused(KEYS)
        } else if account["SendingEnabled"] == false {
            Diagnosis::Broken("sending is paused for the account; see the SES console for why".to_owned())
        } else if account["ProductionAccessEnabled"] == false {
            let advice =
                "the account is in SES's sandbox, and reaches only verified addresses; request production access";
            Diagnosis::Doubtful(advice.to_owned())
        } else {
            self.checkup.credentials(KEYS, &answer)
        })
    }
}
