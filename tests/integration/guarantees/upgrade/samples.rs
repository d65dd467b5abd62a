//! A message in each state, made through the old instance's API.

use remito::Clock;
use remito::sandbox::WEBHOOK_SECRET;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::harness::{Answer, Client, email};

/// Each as the old instance last showed it.
pub struct Samples {
    pub sent: Value,
    pub bounced: Value,
    pub rejected: Value,
    pub suppressed: Value,
    pub cancelled: Value,
    pub queued: Value,
    pub scheduled: Value,
}

pub fn id(message: &Value) -> &str {
    message["id"].as_str().unwrap()
}

/// Checks that an instance shows a message as another did before.
pub async fn assert_unchanged(client: &Client, before: &Value) {
    let now = client.message(id(before)).await;
    for field in ["state", "reason", "to", "subject", "text", "external_id", "correlation_id", "created_at"] {
        assert_eq!(now[field], before[field], "{field} of {before:#}");
    }
}

impl Samples {
    /// `tag` sets its recipients apart from those of another set.
    pub async fn make(client: &Client, tag: &str) -> Self {
        let to = |name: &str| email(&format!("{name}+{tag}@example.com"));
        let make = async |message, standing| client.reaches(&client.submit(message).await, standing).await;
        let mut later = to("later");
        later["send_at"] = json!(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24));
        client.post("/v1/suppressions", json!({"recipient": to("listed")["to"]})).await;
        let cancelled = client.submit(later.clone()).await;
        client.post(&format!("/v1/messages/{cancelled}/cancel"), json!({})).await.expect(200);
        Self {
            sent: make(to("ana"), "SENT").await,
            bounced: make(to("softbounce"), "BOUNCED/soft").await,
            rejected: make(to("reject"), "DEAD_LETTER/rejected").await,
            suppressed: make(to("listed"), "SUPPRESSED/list").await,
            cancelled: client.message(&cancelled).await,
            queued: make(to("silent"), "QUEUED").await,
            scheduled: make(later, "PENDING").await,
        }
    }

    pub fn all(&self) -> [&Value; 7] {
        [&self.sent, &self.bounced, &self.rejected, &self.suppressed, &self.cancelled, &self.queued, &self.scheduled]
    }

    /// The webhook that says that the queued one was delivered.
    pub fn receipt(&self, client: &Client) -> RequestBuilder {
        let event = json!({"type": "message.delivered", "data": {"correlation_id": self.queued["correlation_id"]}});
        client.webhook_signed_at(Clock::system().now(), WEBHOOK_SECRET, &event.to_string()).body(event.to_string())
    }

    /// Closes the two that would stay open.
    pub async fn close(&self, client: &Client) {
        Answer::to(self.receipt(client)).await.expect(200);
        client.reaches(id(&self.queued), "SENT").await;
        client.post(&format!("/v1/messages/{}/cancel", id(&self.scheduled)), json!({})).await;
        assert!(client.standing(id(&self.scheduled)).await.starts_with("CANCELLED"));
    }
}
