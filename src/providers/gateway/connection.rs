//! How a gateway is reached: its extra headers and the token.

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName};
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;

use super::GatewaySettings;
use crate::config::ConfigError;
use crate::domain::attempt::Reply;
use crate::providers::Setup;
use crate::providers::http::{self, Answer};
use crate::providers::oauth2::Tokens;

pub(super) struct GatewayClient {
    client: Client,
    /// For the gateway alone. The token's issuer may be someone else.
    headers: HeaderMap,
    tokens: Option<Tokens>,
}

impl GatewayClient {
    pub(super) fn new(setup: &Setup<'_>, settings: &GatewaySettings) -> Result<Self, ConfigError> {
        let mut headers = HeaderMap::new();
        for (name, value) in &settings.headers {
            let key = format!("headers.{name}");
            headers.insert(header_name(setup, &key, name)?, http::secret_header(setup, &key, value.expose_secret())?);
        }
        let logins = [settings.api_key.is_some(), settings.oauth2.is_some(), headers.contains_key(AUTHORIZATION)];
        if logins.into_iter().filter(|given| *given).count() > 1 {
            let problem = "only one of api_key, oauth2 and headers.Authorization can be set";
            return Err(setup.config.fault(if settings.api_key.is_some() { "api_key" } else { "oauth2" }, problem));
        }
        if let Some(key) = &settings.api_key {
            let bearer = format!("Bearer {}", key.expose_secret().trim());
            headers.insert(AUTHORIZATION, http::secret_header(setup, "api_key", &bearer)?);
        }
        let client = http::finish_client(setup, http::client_builder(setup))?;
        let tokens =
            settings.oauth2.clone().map(|settings| Tokens::new(setup, client.clone(), settings, None)).transpose()?;
        Ok(Self { client, headers, tokens })
    }

    /// A token can be revoked before its time. A 401 for one that we had kept is worth one more
    /// request, with a new token.
    pub(super) async fn exchange(&self, request: impl Fn(&Client) -> RequestBuilder) -> Result<Answer, Reply> {
        let request = || request(&self.client).headers(self.headers.clone());
        let Some(tokens) = &self.tokens else { return http::exchange(request()).await };
        let (token, is_new) = tokens.other_than(None).await?;
        let answer = http::exchange(request().bearer_auth(token.expose_secret())).await?;
        if answer.status != 401 || is_new {
            return Ok(answer);
        }
        let (token, _) = tokens.other_than(Some(&token)).await?;
        http::exchange(request().bearer_auth(token.expose_secret())).await
    }
}

/// The setting `key` as a header's name.
pub(super) fn header_name(setup: &Setup<'_>, key: &str, name: &str) -> Result<HeaderName, ConfigError> {
    name.trim().parse().map_err(|_| setup.config.fault(key, "expected a header's name, such as X-Request-Id"))
}
