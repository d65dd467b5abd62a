//! A long history, made by copying closed messages in the first release's own tables.

use serde_json::Value;
use sha2::{Digest, Sha256};
use uuid::{NoContext, Timestamp, Uuid};

use super::samples::{Samples, id};
use crate::harness::Database;

const BATCH: usize = 5000;
/// Five days: within `retention.content`, so that retention has nothing to do.
const SPAN_MILLIS: usize = 5 * 24 * 3_600_000;
const RECIPIENTS: usize = 200_003;

/// Each row of `copies` names a new message, its original, and how many milliseconds older it is.
const COPY: &str = "
    INSERT INTO remito_messages (id, source, channel, recipient, recipient_key, external_id, created_at, metadata, content)
    SELECT c.id, source, channel, c.recipient, c.recipient_key, c.name, created_at - age, metadata,
        replace(content, m.recipient, c.recipient)
    FROM copies c JOIN remito_messages m ON m.id = original;

    INSERT INTO remito_states
        (id, state, reason, channel, priority, provider, error, due_at, due_since, closed_at, updated_at, progress, replays)
    SELECT c.id, state, reason, channel, priority, provider, error, due_at - age, due_since - age, closed_at - age,
        updated_at - age, replace(replace(progress, original_key, key_text), original_correlation, 'sbx-' || correlation), replays
    FROM copies c JOIN remito_states s ON s.id = original;

    INSERT INTO remito_events
    SELECT c.id, position, at - age, kind, state, reason, actor, detail, provider,
        replace(correlation_id, original_correlation, 'sbx-' || correlation), attempt, started_at - age, outcome, status
    FROM copies c JOIN remito_events ON message_id = original;

    INSERT INTO remito_tallies
    SELECT 0, '{\"' || tally || '\":\"' || state || '\"}', 0, count(*)
    FROM copies JOIN remito_states s ON s.id = original, (SELECT 'in' AS tally UNION SELECT 'closed') AS tallies
    WHERE true GROUP BY tally, state
    ON CONFLICT (minute, name, shard) DO UPDATE SET amount = remito_tallies.amount + excluded.amount;

    DROP TABLE copies";

pub fn name(number: usize) -> String {
    format!("history-{number}")
}

/// The message that a copy is made from.
pub fn original(samples: &Samples, number: usize) -> &Value {
    match number % 50 {
        0 => &samples.rejected,
        1 | 2 => &samples.bounced,
        _ => &samples.sent,
    }
}

/// As the first release derives it.
fn recipient_key(address: &str) -> Uuid {
    Uuid::from_slice(&Sha256::digest(format!("{address}\0"))[..16]).unwrap()
}

fn copy(database: &Database, original: &Value, number: usize, age: usize) -> String {
    let literal = |id: Uuid| if database.is_postgres() { format!("'{id}'") } else { format!("x'{}'", id.simple()) };
    let original_id: Uuid = id(original).parse().unwrap();
    let (seconds, nanos) = original_id.get_timestamp().unwrap().to_unix();
    let at = std::time::Duration::new(seconds, nanos) - std::time::Duration::from_millis(age as u64);
    let new_id = Uuid::new_v7(Timestamp::from_unix(NoContext, at.as_secs(), at.subsec_nanos()));
    let recipient = format!("member{}@example.com", number % RECIPIENTS);
    let (key, original_key) = (recipient_key(&recipient), recipient_key(original["to"].as_str().unwrap()));
    format!(
        "({}, {}, {age}, '{}', '{recipient}', {}, '{key}', '{original_key}', '{:016x}', '{}')",
        literal(new_id),
        literal(original_id),
        name(number),
        literal(key),
        fastrand::u64(..),
        original["correlation_id"].as_str().unwrap_or("no correlation ID"),
    )
}

/// No instance may be running: on SQLite these writes would starve it.
pub async fn add(database: &Database, samples: &Samples, messages: usize) {
    let uuid = if database.is_postgres() { "uuid" } else { "BLOB" };
    for first in (0..messages).step_by(BATCH) {
        let row =
            |number| copy(database, original(samples, number), number, (messages - number) * SPAN_MILLIS / messages);
        let rows = (first..messages.min(first + BATCH)).map(row).collect::<Vec<_>>().join(", ");
        let create = format!(
            "CREATE TEMPORARY TABLE copies (id {uuid}, original {uuid}, age bigint, name text, recipient text, \
             recipient_key {uuid}, key_text text, original_key text, correlation text, original_correlation text)"
        );
        // Without statistics, PostgreSQL would read the whole history for each batch.
        let analyze = if database.is_postgres() { "ANALYZE copies; SET LOCAL enable_seqscan = off;" } else { "" };
        database.run(&format!("BEGIN; {create}; INSERT INTO copies VALUES {rows}; {analyze} {COPY}; COMMIT")).await;
    }
    if database.is_postgres() {
        database.run("ANALYZE").await;
    }
}
