//! Playing a person who writes back.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Sandbox, SandboxState};
use crate::Channel;

/// How long the route waits for the webhook to be acknowledged.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlayedReply {
    channel: Channel,
    from: String,
    text: String,
    /// Remito's ID for the message that it answers.
    in_reply_to: Option<String>,
}

impl Sandbox {
    /// Has `from` write back, as an answer to the latest message that the sandbox took for them, if there is one.
    /// With `STOP` for its text, they opt out. It returns once the webhook is acknowledged, or given up.
    pub async fn reply(&self, channel: Channel, from: &str, text: &str) {
        post(&self.shared, PlayedReply { channel, from: from.to_owned(), text: text.to_owned(), in_reply_to: None })
            .await;
    }

    /// As its own route answers.
    pub(crate) async fn play_reply(&self, reply: PlayedReply) -> (StatusCode, Json<Value>) {
        answer(&self.shared, reply).await
    }
}

pub(super) async fn play(
    State(shared): State<Arc<SandboxState>>,
    Json(reply): Json<PlayedReply>,
) -> (StatusCode, Json<Value>) {
    answer(&shared, reply).await
}

/// 200 once the webhook is acknowledged, or 202 if it is still being tried.
async fn answer(shared: &SandboxState, reply: PlayedReply) -> (StatusCode, Json<Value>) {
    let acknowledged = tokio::time::timeout(PATIENCE, post(shared, reply)).await.is_ok();
    (if acknowledged { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(json!({"acknowledged": acknowledged})))
}

async fn post(shared: &SandboxState, PlayedReply { channel, from, text, in_reply_to }: PlayedReply) {
    let reference = in_reply_to.or_else(|| {
        let is_theirs = |to: &str| to == from || to.ends_with(&format!("<{from}>"));
        let ledger = shared.ledger();
        let mut sent = ledger.entries.iter().filter(|entry| entry.request["channel"] == channel.as_str());
        sent.rfind(|entry| entry.request["to"].as_str().is_some_and(is_theirs)).map(|entry| entry.reference.clone())
    });
    let id = format!("sbx-reply-{:016x}", fastrand::u64(..));
    let data = json!({"id": id, "channel": channel, "from": from, "text": text, "reference": reference});
    let event = json!({"type": "reply.received", "timestamp": shared.options.clock.now(), "data": data});
    let provider = shared.options.reply_providers.get(&channel).cloned().unwrap_or_default();
    let _ = shared.webhook_sender.deliver(provider, vec![event], 1, Duration::ZERO).await;
}
