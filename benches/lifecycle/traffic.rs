//! Mixed messages, some with attachments and some that fail, and a client that submits at a set pace.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use uuid::Uuid;

use crate::fate::Fate;
use crate::http::Connection;
use crate::load::{self, Accepted};

/// Makes messages, and counts what they will lead to.
#[derive(Default)]
pub struct Traffic {
    pub messages: Cell<usize>,
    pub webhooks: Cell<usize>,
    pub delivered: Cell<usize>,
}

impl Traffic {
    /// One in ten has an attachment of 20 KB, and one in 50 has each of four failures.
    pub fn email(&self, priority: &str) -> String {
        let place = self.messages.get();
        let fate = match place % 50 {
            7 => Fate::Flaky,
            19 => Fate::HardBounce,
            31 => Fate::SoftBounce,
            43 => Fate::Rejected,
            _ => Fate::Delivered,
        };
        let attachment = if place.is_multiple_of(10) { load::attachment(20 * 1024) } else { String::new() };
        load::message_to("email", &load::new_address(), fate, &(self.count(fate, priority) + &attachment))
    }

    pub fn login_code(&self) -> String {
        load::message_to("sms", &load::new_number(), Fate::Delivered, &self.count(Fate::Delivered, "critical"))
    }

    /// Counts one more message, and gives the fields that each has.
    fn count(&self, fate: Fate, priority: &str) -> String {
        let place = self.messages.replace(self.messages.get() + 1);
        self.webhooks.update(|count| count + usize::from(fate.refusal().is_none()));
        self.delivered.update(|count| count + usize::from(matches!(fate, Fate::Delivered | Fate::Flaky)));
        format!(r#","priority":"{priority}","external_id":"order-{place}","idempotency_key":"{}""#, Uuid::new_v4())
    }
}

/// Submits one message every `gap`, until `next` gives none. Gives each one's ID and when its turn came, so that
/// the time spent behind a slow answer counts too.
pub async fn paced(
    mut connection: Connection,
    gap: Duration,
    next: impl Fn() -> Option<String>,
) -> Result<Vec<(Uuid, Instant)>> {
    // Connections that started together would submit in bursts.
    let mut turns = tokio::time::interval_at((Instant::now() + gap.mul_f64(fastrand::f64())).into(), gap);
    let mut submitted = Vec::new();
    loop {
        let turn = turns.tick().await.into_std();
        let Some(message) = next() else { return Ok(submitted) };
        let answer = connection.post("/v1/messages", message).await?;
        submitted.push((serde_json::from_slice::<Accepted>(&answer)?.id, turn));
    }
}
