//! OAuth2 access tokens that renew themselves: from a client's credentials, a refresh token, or a service account's key.

use std::path::PathBuf;
use std::time::Duration;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::Client;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use crate::clock::Clock;
use crate::config::{ConfigError, HttpUrl};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::time::Timestamp;
use crate::providers::json::{compact, text, word};
use crate::providers::{Setup, http, times};

/// For a token whose issuer does not say.
const ASSUMED_LIFE: Duration = Duration::from_mins(5);

/// The `oauth2` table.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OAuth2Settings {
    token_url: HttpUrl,
    client_id: Option<String>,
    client_secret: Option<SecretString>,
    refresh_token: Option<SecretString>,
    /// A Google service account's key, as JSON.
    service_account_file: Option<PathBuf>,
    scope: Option<String>,
    audience: Option<String>,
    /// For an issuer that does not take the ID and secret as HTTP Basic.
    #[serde(default)]
    credentials_in_body: bool,
}

enum Grant {
    ClientCredentials,
    /// An issuer may give a new refresh token with each access token, and end the old one.
    Refresh(SecretString),
    /// RFC 7523: a claim to act for `subject`, signed with the account's key.
    ServiceAccount {
        account: String,
        subject: Option<String>,
        key: Box<RsaKeyPair>,
    },
}

impl Grant {
    fn new(setup: &Setup<'_>, settings: &OAuth2Settings, subject: Option<&str>) -> Result<Self, ConfigError> {
        let missing = |key| Err(setup.config.fault(key, "is required"));
        let Some(path) = &settings.service_account_file else {
            return match (&settings.client_id, &settings.client_secret, &settings.refresh_token) {
                (None, ..) => missing("oauth2.client_id"),
                (_, _, Some(token)) => Ok(Self::Refresh(token.clone())),
                (_, None, None) => missing("oauth2.client_secret"),
                _ => Ok(Self::ClientCredentials),
            };
        };
        const KEY: &str = "oauth2.service_account_file";
        let file: serde_json::Value = serde_json::from_slice(&setup.read_file(KEY, path)?).unwrap_or_default();
        let der = PrivatePkcs8KeyDer::from_pem_slice(text(&file["private_key"]).as_bytes()).ok();
        let key = der.and_then(|der| RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok());
        let (account, key) = word(&file["client_email"])
            .zip(key)
            .ok_or_else(|| setup.config.fault(KEY, "expected a JSON key with client_email and private_key"))?;
        Ok(Self::ServiceAccount { account, subject: subject.map(str::to_owned), key: Box::new(key) })
    }

    /// Its name, and the field that proves it.
    fn fields(&self, settings: &OAuth2Settings, now: Timestamp) -> (&'static str, Option<(&'static str, String)>) {
        match self {
            Self::ClientCredentials => ("client_credentials", None),
            Self::Refresh(token) => ("refresh_token", Some(("refresh_token", token.expose_secret().to_owned()))),
            Self::ServiceAccount { account, subject, key } => {
                let (audience, now) = (settings.token_url.0.as_str(), now.seconds());
                let claims = json!({
                    "iss": account,
                    "sub": subject,
                    "scope": settings.scope,
                    "aud": audience,
                    "iat": now,
                    "exp": now + 600,
                });
                let parts = [json!({"alg": "RS256", "typ": "JWT"}), compact(claims)];
                let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
                let mut signature = vec![0; key.public_modulus_len()];
                let made = key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature);
                let assertion = made.ok().map(|()| format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)));
                ("urn:ietf:params:oauth:grant-type:jwt-bearer", assertion.map(|assertion| ("assertion", assertion)))
            }
        }
    }
}

struct AccessToken {
    secret: SecretString,
    renew_at: Timestamp,
}

pub(super) struct Tokens {
    settings: OAuth2Settings,
    client: Client,
    /// Held while a token is fetched, so that all who need one share a request.
    current: Mutex<(Grant, Option<AccessToken>)>,
    /// Less than the call's own timeout, after which a message that never left would be in doubt.
    patience: Duration,
    clock: Clock,
}

impl Tokens {
    /// `subject` is the user for whom a service account acts.
    pub(super) fn new(
        setup: &Setup<'_>,
        client: Client,
        settings: OAuth2Settings,
        subject: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let (patience, current) =
            (setup.config.shared.timeout() / 2, Mutex::new((Grant::new(setup, &settings, subject)?, None)));
        Ok(Self { settings, client, current, patience, clock: setup.clock.clone() })
    }

    /// A token in date that is not the `refused` one, and whether it had to be fetched.
    pub(super) async fn other_than(&self, refused: Option<&SecretString>) -> Result<(SecretString, bool), Reply> {
        let kept_or_fetched = async {
            let (grant, current) = &mut *self.current.lock().await;
            current.take_if(|token| {
                let is_refused = refused.is_some_and(|refused| refused.expose_secret() == token.secret.expose_secret());
                is_refused || token.renew_at <= self.clock.now()
            });
            match &*current {
                Some(token) => Ok((token.secret.clone(), false)),
                None => Ok((current.insert(self.fetch(grant).await?).secret.clone(), true)),
            }
        };
        let in_time = self.clock.before(self.clock.now() + self.patience, kept_or_fetched).await;
        in_time.unwrap_or_else(|| Err(no_token(Reply::new(Outcome::Unknown).because(Cause::Timeout))))
    }

    async fn fetch(&self, grant: &mut Grant) -> Result<AccessToken, Reply> {
        let (settings, asked_at) = (&self.settings, self.clock.now());
        let (id, secret) =
            (settings.client_id.as_deref(), settings.client_secret.as_ref().map(ExposeSecret::expose_secret));
        let basic = id.zip(secret).filter(|_| !settings.credentials_in_body);
        let (grant_type, proof) = grant.fields(settings, asked_at);
        let mut form = vec![
            ("grant_type", Some(grant_type)),
            ("scope", settings.scope.as_deref().filter(|_| settings.service_account_file.is_none())),
            ("audience", settings.audience.as_deref()),
            ("client_id", id.filter(|_| basic.is_none())),
            ("client_secret", secret.filter(|_| basic.is_none())),
        ];
        form.extend(proof.iter().map(|(name, value)| (*name, Some(value.as_str()))));
        let mut request = self.client.post(settings.token_url.0.clone()).form(&form);
        if let Some((id, secret)) = basic {
            // RFC 6749 has both encoded before they are joined.
            let encoded = |text| percent_encoding::utf8_percent_encode(text, http::RESERVED);
            request = request.basic_auth(encoded(id), Some(encoded(secret)));
        }
        let answer = http::exchange(request).await.map_err(no_token)?;
        let said = answer.json();
        let Some(token) = word(&said["access_token"]).filter(|_| answer.is_success()) else {
            let failure = answer.failure(asked_at);
            let failure = if answer.status == 400 { failure.because(Cause::CredentialsRefused) } else { failure };
            // Only its error's name, since the rest of an issuer's answer may quote the secret.
            return Err(no_token(failure.with_detail(&format!("{} {}", answer.status, text(&said["error"])))));
        };
        if let (Grant::Refresh(kept), Some(newer)) = (grant, word(&said["refresh_token"])) {
            *kept = newer.into();
        }
        let life = word(&said["expires_in"]).and_then(|seconds| times::seconds(&seconds)).unwrap_or(ASSUMED_LIFE);
        Ok(AccessToken { secret: token.into(), renew_at: asked_at + life.mul_f64(0.9) })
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
