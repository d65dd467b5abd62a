//! Where the region and the credentials come from: the settings, or else AWS's default chain.

use std::error::Error;
use std::time::Duration;

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::imds::region::ImdsRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use reqwest::Client;
use tokio::sync::OnceCell;

use super::renewal::{Identity, no_identity};
use crate::config::ConfigError;
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::http_client::error_chain;
use crate::providers::{Setup, http};

const NO_REGION: &str = "no AWS region was found; set region or AWS_REGION, or give the profile one";
const NO_CREDENTIALS: &str = "no AWS credentials were found in variables, a profile, a web identity, or a container's \
    or instance's role; supply one of those, or set access_key_id and secret_access_key";

pub(super) struct CredentialChain {
    region: OnceCell<String>,
    keys: Option<Credentials>,
    transport: ChainTransport,
}

impl CredentialChain {
    /// It asks nobody yet, so that the service starts whatever is missing.
    pub(super) fn new(
        setup: &Setup<'_>,
        region: Option<String>,
        keys: Option<Credentials>,
    ) -> Result<Self, ConfigError> {
        let transport = ChainTransport {
            usual: http::finish_client(setup, http::client_builder(setup))?,
            direct: http::finish_client(setup, http::client_builder(setup).no_proxy())?,
            timeout: None,
        };
        Ok(Self { region: OnceCell::new_with(region), keys, transport })
    }

    pub(super) async fn identity(&self) -> Result<Identity, Reply> {
        let region = self.region.get_or_try_init(|| self.find_region()).await?.clone();
        let credentials = match &self.keys {
            Some(keys) => keys.clone(),
            None => {
                let chain = DefaultCredentialsChain::builder().configure(self.config());
                let chain = chain.region(Region::new(region.clone())).build().await;
                chain.provide_credentials().await.map_err(|error| failure(&error))?
            }
        };
        Ok(Identity { region, credentials })
    }

    async fn find_region(&self) -> Result<String, Reply> {
        let config = self.config();
        let chain = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
            .or_else(ProfileFileRegionProvider::builder().configure(&config).build())
            .or_else(ImdsRegionProvider::builder().configure(&config).build());
        let found = chain.region().await.map(|region| region.as_ref().trim().to_owned());
        let region = found.filter(|region| super::host("email", region).is_some());
        region.ok_or_else(|| no_identity(Outcome::Blocked, Cause::Misconfigured, NO_REGION))
    }

    /// A new one each time, since it keeps what it has read of the profile's files.
    fn config(&self) -> ProviderConfig {
        let transport = self.transport.clone();
        ProviderConfig::without_region().with_http_client(http_client_fn(move |settings, _| {
            let timeout = settings.connect_timeout().zip(settings.read_timeout()).map(|(connect, read)| connect + read);
            SharedHttpConnector::new(ChainTransport { timeout, ..transport.clone() })
        }))
    }
}

fn failure(error: &CredentialsError) -> Reply {
    // An error's `Debug` can hold a whole answer, secrets and all.
    let why = format!("AWS credentials could not be had: {}", error_chain(error.source()));
    let why = match why.contains("sso") {
        true => format!("{why}; SSO profiles are not supported, so give the profile a credential_process"),
        false => format!("{why}; check AWS_PROFILE, AWS_WEB_IDENTITY_TOKEN_FILE and the like"),
    };
    match error {
        CredentialsError::CredentialsNotLoaded(_) => {
            no_identity(Outcome::Blocked, Cause::Misconfigured, NO_CREDENTIALS)
        }
        CredentialsError::InvalidConfiguration(_) => no_identity(Outcome::Blocked, Cause::Misconfigured, &why),
        _ => no_identity(Outcome::Failed(Scope::Provider), Cause::AccessRefused, &why),
    }
}

/// Carries the chain's requests.
#[derive(Clone, Debug)]
struct ChainTransport {
    usual: Client,
    /// For plain HTTP, which is how an instance's or a container's own service is reached. A proxy would ask its own.
    direct: Client,
    timeout: Option<Duration>,
}

impl ChainTransport {
    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let client = if request.uri().starts_with("http:") { &self.direct } else { &self.usual };
        let mut call = client.request(request.method().parse()?, request.uri());
        for (name, value) in request.headers() {
            call = call.header(name, value);
        }
        if let Some(timeout) = self.timeout {
            call = call.timeout(timeout);
        }
        let call = call.body(request.body().bytes().unwrap_or_default().to_vec());
        let answer = http::exchange(call).await.map_err(|reply| reply.detail.unwrap_or_default())?;
        let mut response = HttpResponse::new(answer.status.try_into()?, SdkBody::from(answer.body));
        *response.headers_mut() = answer.headers.try_into()?;
        Ok(response)
    }
}

impl HttpConnector for ChainTransport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let transport = self.clone();
        HttpConnectorFuture::new(async move { transport.exchange(request).await.map_err(ConnectorError::io) })
    }
}
