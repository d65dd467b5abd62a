//! Access tokens by OAuth2's client credentials grant.

use std::time::Duration;

use reqwest::Client;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::clock::Clock;
use crate::config::HttpUrl;
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::time::Timestamp;
use crate::providers::json::{text, word};
use crate::providers::{Setup, http};

/// For a token whose issuer does not say.
const ASSUMED_LIFE: Duration = Duration::from_mins(5);

/// The `oauth2` table.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Keys {
    token_url: HttpUrl,
    client_id: String,
    client_secret: SecretString,
    scope: Option<String>,
    audience: Option<String>,
    /// For an issuer that does not take the ID and secret as HTTP Basic.
    #[serde(default)]
    credentials_in_body: bool,
}

struct Token {
    secret: SecretString,
    renew_at: Timestamp,
}

pub(super) struct Tokens {
    keys: Keys,
    client: Client,
    /// Held while a token is fetched, so that all who need one share a request.
    current: Mutex<Option<Token>>,
    /// Less than the call's own timeout, after which a message that never left would be in doubt.
    patience: Duration,
    clock: Clock,
}

impl Tokens {
    pub(super) fn new(setup: &Setup<'_>, client: Client, keys: Keys) -> Self {
        let patience = setup.config.shared.timeout() / 2;
        Self { keys, client, current: Mutex::default(), patience, clock: setup.clock.clone() }
    }

    /// A token in date that is not the `refused` one, and whether it had to be fetched.
    pub(super) async fn other_than(&self, refused: Option<&SecretString>) -> Result<(SecretString, bool), Reply> {
        let kept_or_fetched = async {
            let mut current = self.current.lock().await;
            current.take_if(|token| {
                let is_refused = refused.is_some_and(|refused| refused.expose_secret() == token.secret.expose_secret());
                is_refused || token.renew_at <= self.clock.now()
            });
            match &*current {
                Some(token) => Ok((token.secret.clone(), false)),
                None => Ok((current.insert(self.fetch().await?).secret.clone(), true)),
            }
        };
        let in_time = self.clock.before(self.clock.now() + self.patience, kept_or_fetched).await;
        in_time.unwrap_or_else(|| Err(no_token(Reply::new(Outcome::Unknown).because(Cause::Timeout))))
    }

    async fn fetch(&self) -> Result<Token, Reply> {
        let keys = &self.keys;
        let (id, secret) = (keys.client_id.as_str(), keys.client_secret.expose_secret());
        let form = [
            ("grant_type", Some("client_credentials")),
            ("scope", keys.scope.as_deref()),
            ("audience", keys.audience.as_deref()),
            ("client_id", keys.credentials_in_body.then_some(id)),
            ("client_secret", keys.credentials_in_body.then_some(secret)),
        ];
        let mut request = self.client.post(keys.token_url.0.clone()).form(&form);
        if !keys.credentials_in_body {
            // RFC 6749 has both encoded before they are joined.
            let encoded = |text| percent_encoding::utf8_percent_encode(text, http::RESERVED);
            request = request.basic_auth(encoded(id), Some(encoded(secret)));
        }
        let asked_at = self.clock.now();
        let answer = http::exchange(request).await.map_err(no_token)?;
        let said = answer.json();
        let Some(token) = word(&said["access_token"]).filter(|_| answer.is_success()) else {
            let failure = answer.failure(asked_at);
            let failure = if answer.status == 400 { failure.because(Cause::CredentialsRefused) } else { failure };
            // Only its error's name, since the rest of an issuer's answer may quote the secret.
            return Err(no_token(failure.with_detail(&format!("{} {}", answer.status, text(&said["error"])))));
        };
        let life = word(&said["expires_in"]).and_then(|seconds| http::seconds(&seconds)).unwrap_or(ASSUMED_LIFE);
        Ok(Token { secret: token.into(), renew_at: asked_at + life.mul_f64(0.9) })
    }
}

/// However the request for a token ended, the message has not left. It was no part of that request, so
/// any refusal is one of us.
fn no_token(failure: Reply) -> Reply {
    let outcome = match failure.outcome {
        Outcome::Unknown | Outcome::Failed(Scope::Provider | Scope::Message) => Outcome::Failed(Scope::Provider),
        Outcome::Throttled => Outcome::Throttled,
        _ => Outcome::Blocked,
    };
    let cause = failure.cause().filter(|cause| *cause != Cause::MessageRefused).unwrap_or(Cause::AccessRefused);
    let reply = Reply::new(outcome).because(cause).with_code("no token").with_retry_after(failure.retry_after);
    reply.with_detail(&failure.detail.unwrap_or_default())
}
