//! The `ses` provider: Amazon SES v2, with its events through SNS.

mod events;
mod request;
mod sigv4;
mod sns;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{ClientBuilder, RequestBuilder};
use secrecy::SecretString;
use serde::Deserialize;

use self::sigv4::Signer;
use self::sns::Sns;
use super::api::{Api, Login};
use super::checkup::Checkup;
use super::email::{self, DefaultSender, Email};
use super::http::Answer;
use super::json::{phrase, text};
use super::{Diagnosis, Lookup, Outgoing, Provider, Setup, Webhook, WebhookError, WebhookRequest, code, http};
use crate::config::{ConfigError, HttpUrl, List};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::message::needs::Abilities;
use crate::domain::receipt::LookupAnswer;

const ERRORS: &str = "BadRequestException MessageRejected AccountSuspendedException SendingPausedException \
    MailFromDomainNotVerifiedException LimitExceededException NotFoundException TooManyRequestsException \
    ThrottlingException Throttling InvalidSignatureException UnrecognizedClientException AccessDeniedException \
    ExpiredTokenException IncompleteSignatureException MissingAuthenticationTokenException ValidationException \
    SerializationException InternalFailure ServiceUnavailable";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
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
    api: Api,
    signer: Signer,
    sender: DefaultSender,
    configuration_set: Option<String>,
    sns: Sns,
    looks_up: bool,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    build_with(setup, http::client_builder(setup), |name| std::env::var(name).ok())
}

/// [`build`], given the client that reaches SNS and a reader of environment variables.
pub(super) fn build_with(
    setup: &Setup<'_>,
    sns_client: ClientBuilder,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Arc<dyn Provider>, ConfigError> {
    let keys: Keys = setup.config.own_keys()?;
    let signer = signer(setup, &keys, |name| variable(name).filter(|value| !value.is_empty()))?;
    let host = host("email", &signer.region)
        .ok_or_else(|| setup.config.fault("region", "expected a region's name, such as us-east-1"))?;
    let sender = DefaultSender::new(setup)?;
    let checkup = Checkup::with_webhooks(setup)
        .wants("topic_arns", !keys.topic_arns.is_empty(), "every webhook is refused; list the topic of SES's events")
        .wants(
            "configuration_set",
            keys.configuration_set.is_some(),
            "events come only if the sending identity has its own; name a set that publishes to SNS",
        )
        .wants_sender(sender.is_set());
    Ok(Arc::new(Ses {
        api: Api::new(setup, keys.base_url, &format!("https://{host}"), Login::PerRequest)?,
        signer,
        sender,
        configuration_set: keys.configuration_set,
        sns: Sns::new(setup, sns_client, &keys.topic_arns)?,
        looks_up: keys.lookup,
        checkup,
    }))
}

/// The credentials all come from the configuration, or all from the standard variables.
fn signer(setup: &Setup<'_>, keys: &Keys, variable: impl Fn(&str) -> Option<String>) -> Result<Signer, ConfigError> {
    let (key_id, secret, session_token) = if keys.access_key_id.is_some() || keys.secret_access_key.is_some() {
        (keys.access_key_id.clone(), keys.secret_access_key.clone(), keys.session_token.clone())
    } else {
        let secret = |name| variable(name).map(SecretString::from);
        (variable("AWS_ACCESS_KEY_ID"), secret("AWS_SECRET_ACCESS_KEY"), secret("AWS_SESSION_TOKEN"))
    };
    let region = keys.region.clone().or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION"));
    let missing =
        |key: &str| setup.config.fault(key, format_args!("is required, here or as AWS_{}", key.to_uppercase()));
    Ok(Signer {
        region: region.ok_or_else(|| missing("region"))?,
        key_id: key_id.ok_or_else(|| missing("access_key_id"))?,
        secret: secret.ok_or_else(|| missing("secret_access_key"))?,
        session_token,
    })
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
    fn get(&self, path: &[&str]) -> RequestBuilder {
        self.api.get(path).headers(self.signer.headers(&self.api.url(path), None, self.api.now()))
    }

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
            "MessageRejected" if mentions("not verified") => {
                let recipient = email::is_named_in(&words, email.to) && !email::is_named_in(&words, &email.from);
                Some(if recipient {
                    (Outcome::Failed(Scope::Recipient), Cause::RecipientNotAllowed)
                } else {
                    sender_refused
                })
            }
            "MailFromDomainNotVerifiedException" => Some(sender_refused),
            // A policy can allow some identities and not others.
            "AccessDeniedException" if mentions(":identity/") => Some(sender_refused),
            "InvalidSignatureException" | "UnrecognizedClientException" | "ExpiredTokenException" => {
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
        answer.explained(self.api.now(), meaning, code::known(ERRORS, &name), &words)
    }
}

#[async_trait]
impl Provider for Ses {
    fn abilities(&self) -> Abilities {
        Abilities {
            looks_up_correlation_id: self.looks_up,
            // What an account starts with when it leaves the sandbox.
            default_rate: 14.0,
            lookup_gap: Duration::from_secs(1),
            ..self.sender.abilities(email::TEMPLATES)
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        const PATH: &[&str] = &["v2", "email", "outbound-emails"];
        let with_body = |email| Ok((request::body(&email, self.configuration_set.as_deref())?.to_string(), email));
        match self.sender.address(message).and_then(with_body) {
            Ok((body, email)) => {
                let signed = self.signer.headers(&self.api.url(PATH), Some(&body), self.api.now());
                http::hand_over(self.api.post(PATH).headers(signed).body(body), |answer| self.reply(&email, answer))
                    .await
            }
            Err(reply) => reply,
        }
    }

    /// A 404 proves nothing: insights come late, and only for mail sent while they were on.
    async fn look_up(&self, question: &Lookup) -> LookupAnswer {
        let Some(id) = &question.correlation_id else { return LookupAnswer::CannotSay };
        // The path ends with a slash.
        let found = http::fetch_json(self.get(&["v2", "email", "insights", id.as_str(), ""])).await;
        question.answer_from(events::insights(&found.unwrap_or_default()))
    }

    async fn read_webhook(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        self.sns.read(request).await
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        const KEYS: &str = "region, access_key_id and secret_access_key";
        let answer = http::exchange(self.get(&["v2", "email", "account"])).await;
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
