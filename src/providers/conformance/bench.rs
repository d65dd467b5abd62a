//! An adapter, built from configuration and wired to a stand-in.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::Method;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use serde_json::{Value, json};

use super::counterparts::account::{Account, PUBLIC_URL};
use super::counterparts::authority::Authority;
use super::counterparts::fixtures::OUR_ID;
use super::counterparts::signing::{Key, Post};
use super::counterparts::sns;
use super::counterparts::stand_in::{Answer, Seen, StandIn};
use crate::clock::Clock;
use crate::config::{Config, ConfigError};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::message::content::Content;
use crate::domain::message::needs::Needs;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::receipt::{LookupAnswer, Receipt, ReceiptKind};
use crate::domain::time::Timestamp;
use crate::providers::{
    Item, Lookup, Outgoing, Provider, Providers, Setup, Webhook, WebhookError, WebhookRequest, http, ses,
};

/// When the samples were signed: 2026-01-01T00:00:00Z.
pub(super) const NOW: i64 = 1_767_225_600;

pub(super) const REJECTED: Outcome = Outcome::Rejected(None);
pub(super) const PROVIDER_FAILED: Outcome = Outcome::Failed(Scope::Provider);
pub(super) const MESSAGE_FAILED: Outcome = Outcome::Failed(Scope::Message);
pub(super) const RECIPIENT_FAILED: Outcome = Outcome::Failed(Scope::Recipient);
pub(super) const SENDER_FAILED: Outcome = Outcome::Failed(Scope::Sender);
pub(super) const ACCOUNT_FAILED: Outcome = Outcome::Failed(Scope::Account);

pub(in crate::providers) fn clock() -> Clock {
    Clock::stopped_at(Timestamp::from_millis(NOW * 1000))
}

/// With one provider, `main`, whose table has these lines.
fn config(settings: &str) -> Result<Config, ConfigError> {
    Config::from_toml(&format!("environment = 'production'\npublic_url = '{PUBLIC_URL}'\n[providers.main]\n{settings}"))
}

pub(super) fn build(settings: &str, clock: &Clock) -> Result<Arc<dyn Provider>, ConfigError> {
    Ok(Providers::build(&config(settings)?, clock)?.get(&"main".into()).unwrap().clone())
}

pub(in crate::providers) fn with_setup<T>(settings: &str, clock: &Clock, build: impl FnOnce(&Setup<'_>) -> T) -> T {
    let config = config(settings).unwrap();
    build(&Setup { config: &config.providers[&"main".into()], public_url: config.settings.public_url.as_ref(), clock })
}

#[track_caller]
pub(super) fn assert_fault_in(key: &str, settings: &str) {
    let Err(fault) = build(settings, &clock()) else { panic!("{key} is not refused in:\n{settings}") };
    assert!(fault.to_string().starts_with(&format!("providers.main.{key}: ")), "not about {key}: {fault}");
}

/// Leads every name to one stand-in, so that even a broken guard reaches nothing else.
struct OnlyTo(SocketAddr);

impl Resolve for OnlyTo {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Addrs = Box::new(std::iter::once(self.0));
        Box::pin(async { Ok(addresses) })
    }
}

pub(super) struct Bench {
    pub(super) account: Account,
    pub(super) provider: Arc<dyn Provider>,
    pub(super) clock: Clock,
    pub(super) api: StandIn,
    pub(super) sns: StandIn,
}

impl Bench {
    pub(super) fn new(account: Account) -> Self {
        Self::with(account, "")
    }

    pub(super) fn with(account: Account, more_settings: &str) -> Self {
        Self::configured(account, |url| account.settings(url, &[Key::Current]) + more_settings)
    }

    /// `settings` is given the stand-in's URL.
    pub(super) fn configured(account: Account, settings: impl FnOnce(&str) -> String) -> Self {
        let (api, clock, authority) = (StandIn::start(None), clock(), Authority::new());
        let (settings, sns) = (settings(&api.url), sns::host(&authority));
        let provider = match account {
            // SNS's host is the one address that no setting can change.
            Account::Ses => with_setup(&settings, &clock, |setup| {
                let trusted = reqwest::Certificate::from_pem(authority.pem().as_bytes());
                let client = http::client_builder(setup).no_proxy().dns_resolver(OnlyTo(sns.address));
                ses::build_with(setup, client.tls_certs_only(trusted))
            }),
            _ => build(&settings, &clock),
        };
        Self { account, provider: provider.unwrap(), clock, api, sns }
    }

    /// The account's usual message, with `changes` made to it.
    pub(super) fn message(&self, changes: &Value) -> Outgoing {
        outgoing(&changed(self.account.message(), changes))
    }

    pub(super) async fn reply_to(&self, changes: &Value, answer: Answer) -> Reply {
        self.api.answer_once(answer);
        send(&*self.provider, &self.message(changes)).await
    }

    /// What the adapter makes of this answer to the usual message.
    pub(super) async fn reply(&self, answer: Answer) -> Reply {
        self.reply_to(&json!({}), answer).await
    }

    pub(super) async fn request_for(&self, changes: &Value) -> Seen {
        let reply = self.reply_to(changes, self.account.acceptance()).await;
        assert_eq!(reply.outcome, accepted(self.account));
        self.api.last_request()
    }

    /// Whether the facade would let the usual message through with these changes.
    pub(super) fn takes(&self, changes: &Value) -> bool {
        carries(&*self.provider, &self.message(changes))
    }

    /// Whether the facade would refuse these `provider_options`.
    pub(super) fn reserves(&self, options: &Value) -> bool {
        self.provider.abilities().reserved_fields.unwrap().first_in(options.as_object().unwrap()).is_some()
    }

    /// The outcome and the cause of a failure.
    pub(super) async fn meaning(&self, answer: Answer) -> (Outcome, Cause) {
        let reply = self.reply(answer).await;
        (reply.outcome.clone(), reply.cause().expect("it did not fail"))
    }

    /// It is about the sender, whether that is the configured one or the message's own.
    pub(super) async fn assert_refuses_sender(&self, refusal: Answer) {
        assert_eq!(self.meaning(refusal.clone()).await, (SENDER_FAILED, Cause::SenderRefused));
        let own = if self.account == Account::Twilio { "+12025550199" } else { "sales@example.net" };
        assert_eq!(self.reply_to(&json!({"from": own}), refusal).await.outcome, SENDER_FAILED);
    }

    pub(super) fn sign(&self, key: Key, event: impl AsRef<[u8]>) -> Post {
        self.account.sign(key, event, self.clock.now().seconds())
    }

    pub(super) async fn post(&self, post: Post) -> Result<Webhook, WebhookError> {
        self.provider.read_webhook(&arriving(post)).await
    }

    pub(super) async fn refuses(&self, post: Post) -> bool {
        matches!(self.post(post).await, Err(WebhookError::Unverified(_)))
    }

    /// What the adapter makes of an event that is rightly signed.
    pub(super) async fn read(&self, event: impl AsRef<[u8]>) -> Vec<Item> {
        items(self.post(self.sign(Key::Current, event)).await.unwrap())
    }

    pub(super) async fn receipt(&self, event: impl AsRef<[u8]>) -> Receipt {
        match <[Item; 1]>::try_from(self.read(event).await) {
            Ok([Item::Receipt(receipt)]) => receipt,
            other => panic!("not one receipt: {other:?}"),
        }
    }

    /// The kind of a sample event, once `old` is replaced in it.
    pub(super) async fn kind_when(&self, sample: &str, old: &str, new: &str) -> ReceiptKind {
        let event = self.account.event(sample);
        assert!(event.contains(old), "there is no {old} in {sample}");
        self.receipt(event.replace(old, new)).await.kind
    }

    /// Asks about the usual message by its correlation ID.
    pub(super) async fn look_up(&self, answers: impl IntoIterator<Item = Answer>) -> LookupAnswer {
        answers.into_iter().for_each(|answer| self.api.answer_once(answer));
        self.provider.look_up(&self.question(Some(self.account.correlation_id()))).await
    }

    pub(super) fn question(&self, correlation_id: Option<&str>) -> Lookup {
        let recipient = self.account.message()["to"].as_str().map(RecipientKey::of_text);
        Lookup { message_id: OUR_ID.parse().unwrap(), correlation_id: correlation_id.map(Into::into), recipient }
    }
}

pub(super) fn accepted(account: Account) -> Outcome {
    Outcome::Accepted(account.correlation_id().into())
}

/// A null takes a field away.
pub(super) fn changed(mut message: Value, changes: &Value) -> Value {
    let fields = message.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    message
}

pub(super) fn outgoing(message: &Value) -> Outgoing {
    let channel = serde_json::from_value(message["channel"].clone()).unwrap();
    let mut content: Content = serde_json::from_value(message.clone()).unwrap();
    content.untracked = message["tracking"] == false;
    Outgoing {
        id: OUR_ID.parse().unwrap(),
        idempotency_key: "the-idempotency-key".to_owned(),
        channel,
        to: Recipient::parse(channel, message["to"].as_str().unwrap()).unwrap(),
        options: content.provider_options.get("main").and_then(Value::as_object).cloned().unwrap_or_default(),
        content,
        is_last_attempt: message["is_last_attempt"] == true,
        expires_at: serde_json::from_value(message["expires_at"].clone()).unwrap(),
    }
}

/// Whether the facade would let this message through to this provider.
pub(super) fn carries(provider: &dyn Provider, message: &Outgoing) -> bool {
    let abilities = provider.abilities();
    abilities.channels.contains(&message.channel)
        && Needs::of(message.channel, &message.to, &message.content).unmet_by(abilities.carries).is_none()
}

pub(super) async fn send(provider: &dyn Provider, message: &Outgoing) -> Reply {
    assert!(carries(provider, message), "the facade would refuse {message:?}");
    provider.send(message).await
}

/// An email with every part, and text that needs quoting or encoding in each. It names `to` again
/// among the copies.
pub(super) fn full_email() -> Value {
    json!({
        "to": "\"Núñez, Ana\" <ana@señal.example>",
        "from": "Club Ñandú <club@example.org>",
        "reply_to": "desk@example.org",
        "cc": ["coach@example.com", "ANA@señal.example", "captain@example.com"],
        "bcc": ["audit@example.org"],
        "subject": "Cancha \"2\" a las 18:00 ✓",
        "text": "Hola, señora.\n.\nAdiós",
        "html": "<p>Hola, señora.</p>",
        "headers": {"X-Booking": "812"},
        "attachments": [{"filename": "recibo año.pdf", "content_type": "application/pdf", "content": "JVBERi0AAf8="}],
    })
}

/// Changes that turn an email into a template that takes its variables by name.
pub(super) fn email_template(name: &str) -> Value {
    json!({"subject": null, "text": null, "template": {"name": name, "variables": {"name": "Ana", "court": 2}}})
}

/// A header that HTTP could not carry is left out.
pub(in crate::providers) fn arriving(post: Post) -> WebhookRequest {
    let headers = post.headers.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
    WebhookRequest { method: Method::POST, query: post.query, headers: headers.collect(), body: post.body.into() }
}

pub(super) fn items(webhook: Webhook) -> Vec<Item> {
    match webhook {
        Webhook::Events { items, .. } => items,
        Webhook::Handshake(_) => panic!("a handshake, where events were expected"),
    }
}

/// `None` for an event that is kept aside. Replies are left out.
pub(super) fn kinds(items: &[Item]) -> Vec<Option<ReceiptKind>> {
    let kind = |item: &Item| match item {
        Item::Receipt(receipt) => Some(Some(receipt.kind)),
        Item::Unreadable(_) => Some(None),
        Item::Reply(_) => None,
    };
    items.iter().filter_map(kind).collect()
}

#[track_caller]
pub(super) fn found(finding: LookupAnswer) -> Receipt {
    match finding {
        LookupAnswer::Found(receipt) => receipt,
        other => panic!("nothing was found: {other:?}"),
    }
}
