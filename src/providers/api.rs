//! A provider's HTTP API: where it is, and how we sign in to it.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{Setup, http};
use crate::clock::Clock;
use crate::config::{ConfigError, HttpUrl};
use crate::domain::time::Timestamp;

/// How every request shows who sent it.
pub(super) enum ApiCredentials<'a> {
    /// The `api_key` setting, as a bearer token.
    Bearer(&'a SecretString),
    /// The `api_key` setting, in a header of this name.
    Header(&'static str, &'a SecretString),
    Basic {
        user: &'a str,
        password: &'a SecretString,
    },
}

pub(super) struct Api {
    client: Client,
    base: Url,
    clock: Clock,
}

impl Api {
    /// The API at `base_url`, or else at the provider's own address.
    pub(super) fn new(
        setup: &Setup<'_>,
        base_url: Option<HttpUrl>,
        usual_url: &str,
        login: ApiCredentials<'_>,
    ) -> Result<Self, ConfigError> {
        let base = base_url.map_or_else(|| usual_url.parse(), |url| Ok(url.0));
        let (name, value) = match login {
            ApiCredentials::Bearer(key) => (AUTHORIZATION, format!("Bearer {}", key.expose_secret().trim())),
            ApiCredentials::Header(name, key) => (HeaderName::from_static(name), key.expose_secret().to_owned()),
            ApiCredentials::Basic { user, password } => {
                let pair = format!("{user}:{}", password.expose_secret().trim());
                (AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(pair)))
            }
        };
        let credential = (name, http::secret_header(setup, "api_key", &value)?);
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json")), credential]);
        Ok(Self {
            client: http::finish_client(setup, http::client_builder(setup).default_headers(headers))?,
            base: base.map_err(|error| setup.config.fault("base_url", error))?,
            clock: setup.clock.clone(),
        })
    }

    pub(super) fn get(&self, segments: &[&str]) -> RequestBuilder {
        self.client.get(http::with_segments(self.base.clone(), segments))
    }

    pub(super) fn post(&self, segments: &[&str]) -> RequestBuilder {
        self.client.post(http::with_segments(self.base.clone(), segments))
    }

    pub(super) fn now(&self) -> Timestamp {
        self.clock.now()
    }
}
