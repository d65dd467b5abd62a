//! Lookups in SendGrid's Email Activity. It lags the send, so an empty result proves nothing.

use serde_json::Value;

use super::webhook::{about, cancelled, dropped, named};
use crate::domain::receipt::bounce::BounceClass;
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
    let addressed = |receipt| about(long_id, receipt).with_recipient(copy["to_email"].as_str());
    match text(&copy["status"]) {
        "processed" => Some(vec![addressed(named(ReceiptKind::InTransit, "processed"))]),
        "delivered" => Some(vec![addressed(named(ReceiptKind::Delivered, "delivered"))]),
        // `not_delivered` also covers mail that is still being tried.
        _ => {
            let history = http::fetch_json(api.get(&["v3", "messages", long_id])).await?;
            let read = |event: &Value| addressed(receipt(event)).with_detail(text(&event["reason"]));
            Some(list(&history["events"]).iter().map(read).collect())
        }
    }
}

fn receipt(event: &Value) -> Receipt {
    let (name, reason) = (text(&event["event_name"]), text(&event["reason"]));
    let kind = match name {
        "processed" => ReceiptKind::InTransit,
        "deferred" => ReceiptKind::Deferred,
        "delivered" => ReceiptKind::Delivered,
        "bounced" if event["bounce_type"] == "hard" => return Receipt::bounce(BounceClass::Permanent, reason, name),
        "bounced" => return Receipt::bounce(BounceClass::Temporary, reason, name),
        "dropped" => return dropped(reason),
        "cancel_drop" => return cancelled(),
        _ => ReceiptKind::Note,
    };
    named(kind, name).explained_by(reason)
}
