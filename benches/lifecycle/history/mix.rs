//! The messages that make up the history.
//!
//! Some common values never occur together, since an index on one filter is no help with such a pair.

use anyhow::Result;

use crate::contender::Server;
use crate::fate::Fate;
use crate::load::{self, BATCH};

/// These take turns by the batch. Each has two kinds of message, as a channel and a priority.
/// The first gives each batch a label of its own, and the second gives all its messages one label.
const SOURCES: [(&str, [(&str, &str); 2]); 3] = [
    ("shop", [("email", "normal"), ("whatsapp", "high")]),
    ("billing", [("email", "low"), ("whatsapp", "normal")]),
    ("accounts", [("sms", "critical"), ("sms", "high")]),
];
/// The fewest messages in which every source has a turn.
pub const SMALLEST: usize = SOURCES.len() * BATCH;
/// What the source `audit` sends. These are the oldest messages, so a list that reads back meets them last.
const RARE: [Fate; 3] = [Fate::Delivered, Fate::SoftBounce, Fate::TooLarge];

/// What the provider will see once it is resumed.
#[derive(Default)]
pub struct Expected {
    pub calls: usize,
    pub webhooks: usize,
}

impl Expected {
    fn add(&mut self, fate: Fate) {
        self.calls += 1;
        self.webhooks += usize::from(fate.refusal().is_none());
    }
}

/// Submits the rare messages, then `scheduled` that are never due, then `count` others.
pub async fn submit(server: &Server, count: usize, scheduled: usize) -> Result<Expected> {
    let mut expected = Expected::default();
    let rare = RARE.iter().enumerate().map(|(place, fate)| {
        expected.add(*fate);
        let more = format!(r#","external_id":"audit-{place}""#);
        load::message_to("email", &format!("auditor{place}@example.com"), *fate, &more)
    });
    load::submit_batch(&mut server.connect_as("audit").await?, rare).await?;

    load::fill(server, scheduled, r#","send_at":"2099-01-01T00:00:00Z""#).await?;

    let mut sources = Vec::new();
    for (name, kinds) in SOURCES {
        sources.push((server.connect_as(name).await?, kinds));
    }
    for first in (0..count).step_by(BATCH) {
        let (connection, kinds) = &mut sources[first / BATCH % SOURCES.len()];
        let label = match first / BATCH % SOURCES.len() {
            0 => format!(r#","batch":"offer-{first}""#),
            1 => r#","batch":"statements""#.to_owned(),
            _ => String::new(),
        };
        let batch =
            (first..count.min(first + BATCH)).map(|place| message(place, kinds[place % 2], &label, &mut expected));
        load::submit_batch(connection, batch).await?;
    }
    Ok(expected)
}

/// Only emails fail, and only those to a recipient of their own, since a hard bounce suppresses the address.
fn message(place: usize, (channel, priority): (&str, &str), label: &str, expected: &mut Expected) -> String {
    let own = match channel {
        "email" => load::new_address(),
        _ => load::new_number(),
    };
    let (to, fate) = match (channel, place / 2 % 25) {
        ("email", 0) => (own, None),
        ("email", 1) => (own, Some(Fate::HardBounce)),
        ("email", 2) => (own, Some(Fate::Rejected)),
        ("email", 3) => ("orders@example.com".to_owned(), Some(Fate::Delivered)),
        _ => (own, Some(Fate::Delivered)),
    };
    let external_id = if channel == "whatsapp" && place % 10 == 1 { "sale".into() } else { format!("order-{place}") };
    let mut more = format!(r#","priority":"{priority}","external_id":"{external_id}"{label}"#);
    match fate {
        Some(fate) => expected.add(fate),
        None => more.push_str(r#","expires_at":"2020-01-01T00:00:00Z""#),
    }
    load::message_to(channel, &to, fate.unwrap_or(Fate::Delivered), &more)
}
