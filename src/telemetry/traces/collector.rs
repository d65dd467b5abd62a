//! Requests to the collector. They are made on the batch processor's thread and on a runtime of their own, so that
//! not even a name lookup that hangs can hold up the service or its stop.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use reqwest::{Certificate, Client, Identity};
use tokio::runtime::Runtime;

use super::exporter_variable;
use crate::http_client;
use crate::telemetry::log_limit::LogLimit;

/// The standard's default.
const TIMEOUT: Duration = Duration::from_secs(10);

/// When the first request that the collector has not taken since was made.
#[derive(Default)]
pub(super) struct Silence(Mutex<Option<Instant>>);

impl Silence {
    fn since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn length(&self) -> Duration {
        self.since().map_or(Duration::ZERO, |since| since.elapsed())
    }
}

pub(super) struct Collector {
    client: Client,
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    silence: Arc<Silence>,
    log: LogLimit,
}

impl Collector {
    pub(super) fn new(silence: Arc<Silence>) -> Result<Self, String> {
        let timeout = exporter_variable("TIMEOUT").and_then(|millis| millis.parse().ok()).filter(|millis| *millis > 0);
        let mut client = http_client::builder().timeout(timeout.map_or(TIMEOUT, Duration::from_millis));
        if let Some(pem) = file("CERTIFICATE")? {
            let authorities = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
            client = client.tls_certs_merge(authorities.ok_or("OTEL_EXPORTER_OTLP_CERTIFICATE holds no certificate")?);
        }
        if let Some(certificate) = file("CLIENT_CERTIFICATE")? {
            let pem = [certificate, file("CLIENT_KEY")?.unwrap_or_default()].join(&b'\n');
            let fault =
                "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY must be a certificate and its key, in PEM";
            client = client.identity(Identity::from_pem(&pem).map_err(|_| fault)?);
        }
        let client = client.build().map_err(|error| format!("no HTTP client could be made: {error}"))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = Some(runtime.map_err(|error| error.to_string())?);
        Ok(Self { client, runtime, silence, log: LogLimit::default() })
    }

    /// The answer's body is left unread, so its size costs nothing.
    async fn post(&self, request: Request<Bytes>) -> Result<Response<Bytes>, reqwest::Error> {
        let answer = self.client.execute(request.try_into()?).await?;
        let mut response = Response::default();
        (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
        Ok(response)
    }
}

fn file(variable: &str) -> Result<Option<Vec<u8>>, String> {
    let read = exporter_variable(variable).map(std::fs::read).transpose();
    read.map_err(|error| format!("OTEL_EXPORTER_OTLP_{variable} cannot be read: {error}"))
}

#[async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        self.silence.since().get_or_insert_with(Instant::now);
        let runtime = self.runtime.as_ref().ok_or("stopped")?;
        let answer = runtime.block_on(self.post(request)).map_err(reqwest::Error::without_url);
        let failure = match &answer {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(response.status().to_string()),
            Err(error) if error.is_timeout() => Some("no answer in time".to_owned()),
            Err(error) if error.is_connect() => Some("no connection".to_owned()),
            Err(error) => Some(error.to_string()),
        };
        match failure {
            None => *self.silence.since() = None,
            Some(error) => {
                if let Some(left_out) = self.log.allow() {
                    tracing::warn!(error, left_out, "the OpenTelemetry collector did not take some spans");
                }
            }
        }
        Ok(answer?)
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        // An ordinary drop waits for name lookups, and panics inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl fmt::Debug for Collector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Collector").finish_non_exhaustive()
    }
}
