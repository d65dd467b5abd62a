//! Lookups in SendGrid's Email Activity. It lags the send, so an empty result proves nothing.

use serde_json::Value;

use super::webhook::{about, dropped};
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::providers::api::Api;
use crate::providers::json::{list, text};
use crate::providers::{Lookup, http};

/// What is on record for the message's own recipient.
pub(super) async fn events(api: &Api, question: &Lookup) -> Option<Vec<Receipt>> {
    let id = question.correlation_id.as_ref()?.as_str();
    // The query language has no documented way to quote anything else.
    if !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        return None;
    }
    let query = [("limit", "1000"), ("query", &format!("msg_id LIKE \"{id}%\""))];
    let found = http::fetch_json(api.get(&["v3", "messages"]).query(&query)).await?;
    let ours = list(&found["messages"]).iter().filter(|copy| text(&copy["msg_id"]).split('.').next() == Some(id));
    let copy = ours.max_by_key(|copy| question.is_about(text(&copy["to_email"])))?;
    let long_id = text(&copy["msg_id"]);
    let receipt = |kind| about(long_id, kind).with_recipient(copy["to_email"].as_str());
    match text(&copy["status"]) {
        "processed" => Some(vec![receipt(ReceiptKind::InTransit)]),
        "delivered" => Some(vec![receipt(ReceiptKind::Delivered)]),
        // `not_delivered` also covers mail that is still being tried.
        _ => {
            let history = http::fetch_json(api.get(&["v3", "messages", long_id])).await?;
            let read = |event: &Value| receipt(kind(event)).with_detail(text(&event["reason"]));
            Some(list(&history["events"]).iter().map(read).collect())
        }
    }
}

fn kind(event: &Value) -> ReceiptKind {
    let reason = text(&event["reason"]);
    match text(&event["event_name"]) {
        "processed" => ReceiptKind::InTransit,
        "deferred" => ReceiptKind::Deferred,
        "delivered" => ReceiptKind::Delivered,
        "bounced" if event["bounce_type"] == "hard" => ReceiptKind::permanent_bounce(reason),
        "bounced" => ReceiptKind::SoftBounce,
        "dropped" => dropped(reason),
        _ => ReceiptKind::Note,
    }
}
