//! One signed POST to a subscriber.

use std::error::Error;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode};
use serde::Serialize;
use tokio::sync::Notify;
use tokio_util::task::TaskTracker;
use url::Url;
use utoipa::ToSchema;

use crate::clock::Clock;
use crate::config::{self, ConfigError};
use crate::domain::ids::CallbackId;
use crate::domain::reply::ReplyView;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::view::MessageView;
use crate::domain::vocabulary::Topic;
use crate::http_client;
use crate::providers::standard_webhooks::Secret;
use crate::store::callbacks::Payload;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);
/// An answer is read only so that its connection can be used again.
const LARGEST_ANSWER: usize = 64 * 1024;

/// How a message ended, or news of it that the subscriber asked for with `also`.
#[derive(Serialize, ToSchema)]
#[schema(as = Callback)]
pub(crate) struct CallbackBody {
    /// `message.` and the state in lower case, or `message.read` or `message.complained`.
    #[schema(example = "message.sent")]
    r#type: String,
    /// When that happened.
    timestamp: Timestamp,
    data: MessageView,
}

/// What a person wrote back.
#[derive(Serialize, ToSchema)]
#[schema(as = ReplyCallback)]
pub(crate) struct ReplyCallbackBody {
    /// Always `reply.received`.
    #[schema(value_type = String, example = "reply.received")]
    r#type: Topic,
    /// When it was stored.
    timestamp: Timestamp,
    data: ReplyView,
}

pub(super) fn body(news: Payload) -> Vec<u8> {
    let json = match news {
        Payload::Message(topic, data) => {
            let closing = || format!("message.{}", data.state.as_str().to_ascii_lowercase());
            let r#type = topic.map_or_else(closing, |topic| topic.to_string());
            serde_json::to_vec(&CallbackBody { r#type, timestamp: data.updated_at, data: *data })
        }
        Payload::Reply(data) => {
            serde_json::to_vec(&ReplyCallbackBody { r#type: Topic::Reply, timestamp: data.received_at, data: *data })
        }
    };
    json.unwrap_or_default()
}

/// Why a callback was not acknowledged. It is logged and stored, so it holds neither the URL, which
/// may carry a secret, nor the answer, which may quote the recipient.
#[derive(Debug, thiserror::Error)]
pub(super) enum PostError {
    #[error("HTTP {}", .0.as_u16())]
    Status(StatusCode),
    #[error("no answer within {TIMEOUT:?}")]
    Timeout,
    #[error("{0}")]
    Connection(String),
}

impl From<reqwest::Error> for PostError {
    fn from(error: reqwest::Error) -> Self {
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        Self::Connection(root.map_or("the request failed".to_owned(), |root| text::tidy(&root.to_string(), 200)))
    }
}

pub(super) struct Endpoint {
    pub(super) name: String,
    url: Url,
    secret: Secret,
    client: Client,
    signing_clock: Clock,
    /// Not empty while its worker has callbacks in hand.
    pub(super) posting: TaskTracker,
    pub(super) wake: Notify,
}

impl Endpoint {
    pub(super) fn new(name: &str, keys: &config::CallbackSettings, clock: &Clock) -> Result<Self, ConfigError> {
        let secret =
            Secret::parse(&keys.secret).map_err(|error| ConfigError::at(format!("callbacks.{name}.secret"), error))?;
        let client = http_client::with_tls(http_client::builder(), &keys.tls(name))?
            .build()
            .map_err(|error| ConfigError::at(format!("callbacks.{name}.url"), PostError::from(error)))?;
        let (signing_clock, posting, wake) = (clock.clone(), TaskTracker::new(), Notify::new());
        Ok(Self { name: name.to_owned(), url: keys.url.0.clone(), secret, client, signing_clock, posting, wake })
    }

    /// Any 2xx acknowledges it.
    pub(super) async fn post(&self, id: CallbackId, body: Vec<u8>, clock: &Clock) -> Result<(), PostError> {
        let now = clock.now();
        let (id, timestamp) = (id.0.to_string(), self.signing_clock.now().seconds().to_string());
        let request = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-signature", self.secret.sign(&id, &timestamp, &body))
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .body(body);
        let mut response = clock.before(now + TIMEOUT, request.send()).await.ok_or(PostError::Timeout)??;
        let finish_reading = async {
            let mut read = 0;
            while read < LARGEST_ANSWER
                && let Ok(Some(chunk)) = response.chunk().await
            {
                read += chunk.len();
            }
        };
        clock.before(now + TIMEOUT, finish_reading).await;
        if response.status().is_success() { Ok(()) } else { Err(PostError::Status(response.status())) }
    }
}
