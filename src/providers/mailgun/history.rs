//! Lookups in Mailgun's Logs. Events show up late and are soon forgotten, so finding none proves nothing.

use std::time::Duration;

use serde_json::{Value, json};

use super::events;
use crate::domain::ids::{CorrelationId, MessageId};
use crate::domain::receipt::Receipt;
use crate::providers::api::Api;
use crate::providers::http;
use crate::providers::json::{list, word};

/// At 100 events a page, this has room for the acceptance and the end of each of a message's copies.
const MOST_PAGES: usize = 5;
/// How far Mailgun's clock may be behind the one that made the message's ID.
const CLOCK_SLACK: Duration = Duration::from_hours(1);
/// No plan keeps logs for longer.
const LONGEST_KEPT: Duration = Duration::from_hours(30 * 24);

/// What is on record under Mailgun's ID for a message.
pub(super) async fn events(api: &Api, domain: &str, ours: MessageId, id: &CorrelationId) -> Vec<Receipt> {
    let mut question = question(api, domain, ours, id);
    let mut found = Vec::new();
    for _ in 0..MOST_PAGES {
        let page = match http::exchange(api.post(&["v1", "analytics", "logs"]).json(&question)).await {
            Ok(answer) if answer.status == 200 => answer.json(),
            // This host has no Logs, or this key may not read them.
            Ok(answer) if matches!(answer.status, 403 | 404) => return from_events_api(api, domain, ours, id).await,
            _ => break,
        };
        found.extend(receipts(&page, ours, id));
        match word(&page["pagination"]["next"]).filter(|_| !list(&page["items"]).is_empty()) {
            Some(token) => question["pagination"]["token"] = token.into(),
            None => break,
        }
    }
    found
}

/// Logs cover the whole account, and only the last day unless they are given a start.
fn question(api: &Api, domain: &str, ours: MessageId, id: &CorrelationId) -> Value {
    let now = api.now();
    let start = (ours.created_at().min(now) - CLOCK_SLACK).max(now - LONGEST_KEPT);
    let equal = |name, is| json!({"attribute": name, "comparator": "=", "values": [{"label": is, "value": is}]});
    json!({
        "start": start.to_jiff().strftime("%a, %d %b %Y %H:%M:%S -0000").to_string(),
        "filter": {"AND": [equal("domain", domain), equal("message_id", id.as_str())]},
        "pagination": {"sort": "timestamp:asc", "limit": 100},
    })
}

async fn from_events_api(api: &Api, domain: &str, ours: MessageId, id: &CorrelationId) -> Vec<Receipt> {
    let request = api.get(&["v3", domain, "events"]).query(&[("message-id", id.as_str()), ("limit", "300")]);
    receipts(&http::fetch_json(request).await.unwrap_or_default(), ours, id)
}

/// Were the filter ignored, or had two messages one `Message-ID`, another's events would pass for this one's.
fn receipts(page: &Value, ours: MessageId, id: &CorrelationId) -> Vec<Receipt> {
    let all = list(&page["items"]).iter().filter_map(events::receipt);
    all.filter(|event| event.correlation_id.as_ref() == Some(id) && event.message_id.is_none_or(|it| it == ours))
        .collect()
}
