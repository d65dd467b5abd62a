//! The library's requests, made by our own client and within limits.

use std::error::Error;
use std::time::Duration;

use futures_util::future::BoxFuture;
use openidconnect::{AsyncHttpClient, HttpRequest, HttpResponse};
use tokio::sync::Semaphore;

use crate::config::oidc::is_private_channel;
use crate::config::{ClientTls, ConfigError};
use crate::domain::text;
use crate::http_client;

/// For one request, its wait for a turn included.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Anyone can make us offer the issuer a code.
const MOST_AT_ONCE: usize = 16;
const LARGEST_ANSWER: usize = 1024 * 1024;
const LONGEST_EXPLANATION: usize = 500;

pub(super) struct Transport {
    client: reqwest::Client,
    turns: Semaphore,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum TransportError {
    #[error(transparent)]
    Http(#[from] reqwest::Error),
    #[error("no answer came in time")]
    Timeout,
    #[error("the answer is too large")]
    TooLarge,
    #[error("it names an address that is not https")]
    Unencrypted,
}

/// An error and its causes, fit for a log.
pub(super) fn explained(error: &dyn Error) -> String {
    text::tidy(&http_client::error_chain(Some(error)), LONGEST_EXPLANATION)
}

impl Transport {
    pub(super) fn new(files: &ClientTls) -> Result<Self, ConfigError> {
        let client = http_client::with_tls(http_client::builder(), files)?.build();
        let client = client.map_err(|error| ConfigError::at("oidc.issuer", explained(&error)))?;
        Ok(Self { client, turns: Semaphore::new(MOST_AT_ONCE) })
    }

    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, TransportError> {
        let request = reqwest::Request::try_from(request)?;
        if !is_private_channel(request.url()) {
            return Err(TransportError::Unencrypted);
        }
        let _turn = self.turns.acquire().await;
        let (mut response, mut answer) = (self.client.execute(request).await?, HttpResponse::default());
        (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
        while let Some(chunk) = response.chunk().await? {
            if answer.body().len() + chunk.len() > LARGEST_ANSWER {
                return Err(TransportError::TooLarge);
            }
            answer.body_mut().extend_from_slice(&chunk);
        }
        Ok(answer)
    }
}

impl<'c> AsyncHttpClient<'c> for Transport {
    type Error = TransportError;
    type Future = BoxFuture<'c, Result<HttpResponse, TransportError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            tokio::time::timeout(TIMEOUT, self.exchange(request)).await.map_err(|_| TransportError::Timeout)?
        })
    }
}
