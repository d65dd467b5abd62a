//! Lookups in Postmark's Messages API. It does not say how soon a message shows there, so finding
//! none proves nothing.

use serde_json::Value;

use super::webhook;
use crate::domain::receipt::bounce::BounceClass;
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::providers::api::Api;
use crate::providers::json::{list, phrase, text, word};
use crate::providers::{ECHO_KEY, Lookup, code, http};

pub(super) async fn events(api: &Api, stream: &str, question: &Lookup) -> Option<Vec<Receipt>> {
    let id = match &question.correlation_id {
        Some(id) => id.to_string(),
        None => search(api, stream, &question.message_id.to_string()).await?,
    };
    let details = http::fetch_json(api.get(&["messages", "outbound", &id, "details"])).await.unwrap_or_default();
    // Its `Status` says nothing about delivery, but being on record shows that Postmark took it.
    let on_record = question.correlation_id.is_none() || details["MessageID"].is_string();
    let mut receipts = Vec::from_iter(on_record.then(|| Receipt::new(ReceiptKind::InTransit)));
    for event in list(&details["MessageEvents"]) {
        let name = code::known("Delivered Opened LinkClicked Transient Bounced", text(&event["Type"]));
        let words = phrase([&event["Details"]["Summary"], &event["Details"]["DeliveryMessage"]]);
        let receipt = match name {
            "Delivered" | "Opened" | "LinkClicked" => Receipt::new(ReceiptKind::Delivered).with_code(name),
            "Transient" => Receipt::new(ReceiptKind::Deferred).with_code(name).explained_by(&words),
            "Bounced" if question.is_about(text(&event["Recipient"])) => bounce(api, &event["Details"]).await,
            _ => continue,
        };
        receipts.push(receipt.with_recipient(event["Recipient"].as_str()).with_detail(&words));
    }
    Some(receipts.into_iter().map(|receipt| receipt.with_correlation_id(Some(&id))).collect())
}

/// Postmark's ID for the newest message that carries ours.
async fn search(api: &Api, stream: &str, our_id: &str) -> Option<String> {
    let filter = format!("metadata_{ECHO_KEY}");
    let query = [("count", "1"), ("offset", "0"), ("messageStream", stream), (&filter, our_id)];
    let found = http::fetch_json(api.get(&["messages", "outbound"]).query(&query)).await?;
    let newest = &found["Messages"][0];
    // Were the filter ignored, another message would pass for this one, which would never be sent.
    let someone_elses = newest.get("Metadata").is_some_and(|metadata| metadata[ECHO_KEY] != our_id);
    word(&newest["MessageID"]).filter(|_| !someone_elses)
}

/// The event does not say what kind of bounce it was. Failing its own record, the server's answer decides.
async fn bounce(api: &Api, details: &Value) -> Receipt {
    let record = match word(&details["BounceID"]) {
        Some(id) => http::fetch_json(api.get(&["bounces", &id])).await,
        None => None,
    };
    match record.filter(|record| record["Type"].is_string()) {
        Some(record) => webhook::bounce(&record),
        None => Receipt::bounce(BounceClass::Permanent, text(&details["Summary"]), "Bounced"),
    }
}
