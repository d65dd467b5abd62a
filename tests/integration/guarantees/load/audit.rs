//! What the applications were told, against what Remito holds and what the provider got.

use std::collections::HashMap;
use std::time::Duration;

use remito::sandbox::Entry;
use sea_orm::{ConnectionTrait, Statement};
use serde_json::{Value, json};

use super::traffic::Acknowledged;
use crate::harness::{Client, Database};

/// The default of `retry.max_copies`.
const MAX_COPIES: usize = 3;

/// Counts of messages.
#[derive(Debug, Default)]
pub struct Findings {
    pub accepted: usize,
    /// Acknowledged, yet missing from the database or the ledger.
    pub lost: usize,
    /// In any state but `SENT`, less those whose copies are spent.
    pub not_sent: usize,
    /// Rightly given up as `unconfirmed`, since every copy allowed had an unknown outcome.
    pub copies_spent: usize,
    /// Stored or delivered, with no acknowledgement of its own.
    pub unasked_for: usize,
    pub duplicated: usize,
    pub duplicated_unmarked: usize,
    /// Taken by the provider more than `retry.max_copies` times.
    pub over_the_cap: usize,
    pub marked_possible_duplicate: usize,
}

/// Read from the lists, and not from the statistics, which are among the things on trial.
pub async fn wait_until_closed(client: &Client, database: &Database) {
    let connection = database.connection().await;
    let row = Statement::from_string(connection.get_database_backend(), "SELECT 1 FROM pending_notifications LIMIT 1");
    let none =
        async |state| client.get(&format!("/v1/messages?state={state}&limit=1")).await.json["messages"] == json!([]);
    // `PENDING` twice, since a message can go back to it between two of the reads.
    while !(matches!(connection.query_one_raw(row.clone()).await, Ok(None))
        && none("PENDING").await
        && none("QUEUED").await
        && none("PENDING").await)
    {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

async fn has_spent_its_copies(client: &Client, message: &Value) -> bool {
    let ending = [&message["state"], &message["reason"], &message["cause"]];
    ending == ["DEAD_LETTER", "unconfirmed", "copies_spent"]
        && client.outcomes(message["id"].as_str().unwrap()).await.matches("unknown").count() >= MAX_COPIES
}

pub async fn compare(client: &Client, acknowledged: &Acknowledged, ledger: &[Entry]) -> Findings {
    compare_some(client, acknowledged, ledger, |_| true).await
}

/// `audited` is shown every stored message once, and picks those to compare.
pub async fn compare_some(
    client: &Client,
    acknowledged: &Acknowledged,
    ledger: &[Entry],
    mut audited: impl FnMut(&Value) -> bool,
) -> Findings {
    let mut copies = HashMap::<_, usize>::new();
    ledger.iter().for_each(|entry| *copies.entry(entry.reference.as_str()).or_default() += 1);
    let mut unseen = acknowledged.clone();
    let mut found = Findings { accepted: acknowledged.len(), ..Findings::default() };
    let mut next_page = Some(String::new());
    while let Some(cursor) = next_page {
        let page = client.get(&format!("/v1/messages?limit=1000{cursor}")).await.expect(200);
        for message in page["messages"].as_array().unwrap().iter().filter(|message| audited(message)) {
            let (id, marked) = (message["id"].as_str().unwrap(), message["possible_duplicate"] == true);
            let told = message["external_id"].as_str().and_then(|name| unseen.remove(name));
            let copies = copies.remove(id).unwrap_or(0);
            found.unasked_for += usize::from(told.is_none());
            let spent = has_spent_its_copies(client, message).await;
            found.lost += usize::from(copies == 0 && !spent || told.flatten().is_some_and(|told| told != id));
            found.not_sent += usize::from(message["state"] != "SENT" && !spent);
            found.copies_spent += usize::from(spent);
            found.over_the_cap += usize::from(copies > MAX_COPIES);
            found.duplicated += usize::from(copies > 1);
            found.duplicated_unmarked += usize::from(copies > 1 && !marked);
            found.marked_possible_duplicate += usize::from(marked);
        }
        next_page = page["next_cursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
    }
    found.lost += unseen.len();
    found.unasked_for += copies.len();
    found
}
