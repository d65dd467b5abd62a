//! Signed requests to SES.

use std::sync::Arc;

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::box_error::BoxError;
use futures_util::FutureExt;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::chain::CredentialChain;
use super::renewal::{Identity, Renewal, no_identity};
use crate::clock::Clock;
use crate::config::{ConfigError, HttpUrl};
use crate::domain::attempt::{Outcome, Reply};
use crate::domain::cause::Cause;
use crate::domain::time::Timestamp;
use crate::providers::http::Answer;
use crate::providers::{Setup, http};

pub(super) struct SesClient {
    http: reqwest::Client,
    /// Without one, the region says where SES is.
    base_url: Option<HttpUrl>,
    pub(super) identity: Renewal,
    pub(super) clock: Clock,
}

impl SesClient {
    pub(super) fn new(
        setup: &Setup<'_>,
        base_url: Option<HttpUrl>,
        chain: CredentialChain,
    ) -> Result<Self, ConfigError> {
        let chain = Arc::new(chain);
        let source = move || {
            let chain = chain.clone();
            async move { chain.identity().await }.boxed()
        };
        Ok(Self {
            http: http::finish_client(setup, http::client_builder(setup))?,
            base_url,
            identity: Renewal::new(setup.clock, setup.config.shared.timeout() / 2, source),
            clock: setup.clock.clone(),
        })
    }

    /// Posts `json`, or with none makes a GET.
    pub(super) async fn call(&self, path: &[&str], json: Option<String>) -> Result<Answer, Reply> {
        let identity = self.identity.current().await?;
        let unsigned = |_| no_identity(Outcome::Blocked, Cause::Misconfigured, "the AWS credentials are malformed");
        let url = self.url(&identity.region, path).map_err(unsigned)?;
        let headers = signed_headers(&identity, &url, json.as_deref(), self.clock.now()).map_err(unsigned)?;
        let request = match json {
            Some(json) => self.http.post(url).body(json),
            None => self.http.get(url),
        };
        http::exchange(request.headers(headers)).await
    }

    fn url(&self, region: &str, segments: &[&str]) -> Result<Url, BoxError> {
        let base = match &self.base_url {
            Some(url) => url.0.clone(),
            None => format!("https://{}", super::host("email", region).unwrap_or_default()).parse()?,
        };
        Ok(http::with_segments(base, segments))
    }
}

fn signed_headers(identity: &Identity, url: &Url, json: Option<&str>, now: Timestamp) -> Result<HeaderMap, BoxError> {
    let signer = identity.credentials.clone().into();
    let params = SigningParams::builder().identity(&signer).region(&identity.region).name("ses");
    let params = params.time(now.to_system_time()).settings(SigningSettings::default()).build()?;
    let typed = json.map(|_| ("content-type", "application/json"));
    let (method, body) = json.map_or(("GET", ""), |json| ("POST", json));
    let request = SignableRequest::new(method, url.as_str(), typed.into_iter(), SignableBody::Bytes(body.as_bytes()))?;
    let signed = sign(request, &params.into())?;
    let header = |(name, value): (&str, &str)| {
        let mut value = HeaderValue::from_str(value)?;
        value.set_sensitive(true);
        Ok((name.parse::<HeaderName>()?, value))
    };
    signed.output().headers().chain(typed).map(header).collect()
}

#[cfg(test)]
mod tests {
    use aws_credential_types::Credentials;

    use super::*;
    use crate::providers::conformance::bench::clock;
    use crate::providers::conformance::counterparts::fixtures;
    use crate::providers::json::{list, text};

    #[test]
    fn requests_are_signed_as_botocore_signs_them() {
        let vectors = &fixtures::json("signature-vectors.json")["ses_sigv4"];
        let (id, secret) = (text(&vectors["access_key_id"]), text(&vectors["secret_access_key"]));
        assert_eq!(list(&vectors["cases"]).len(), 3);
        for case in list(&vectors["cases"]) {
            let token = case["headers"]["X-Amz-Security-Token"].as_str().map(Into::into);
            let credentials = Credentials::new(id, secret, token, None, "");
            let identity = Identity { region: text(&vectors["region"]).into(), credentials };
            let body = (case["method"] == "POST").then(|| text(&case["body"]));
            let headers = signed_headers(&identity, &text(&case["url"]).parse().unwrap(), body, clock().now()).unwrap();
            for (name, value) in case["headers"].as_object().unwrap() {
                assert_eq!(headers[name], text(value), "{}", case["name"]);
            }
        }
    }
}
