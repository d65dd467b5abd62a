//! SES's events, as SNS brings them and as message insights list them.

use serde_json::Value;

use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::providers::json::{list, phrase, text};
use crate::providers::{ECHO_KEY, Item, email};

/// Reads the `Message` of the SNS notification `notification_id`.
pub(super) fn items(message: &str, notification_id: &str) -> Vec<Item> {
    if message.starts_with("Successfully validated SNS topic") {
        return Vec::new();
    }
    Item::read_each(message, |event| receipts(event, notification_id))
}

fn receipts(event: &Value, notification_id: &str) -> Option<Vec<Receipt>> {
    let mail = &event["mail"];
    let receipt = |kind, detail: &str| {
        Receipt::new(kind)
            .with_correlation_id(mail["messageId"].as_str())
            .with_message_id(mail["tags"][ECHO_KEY][0].as_str())
            .with_event_id(Some(notification_id))
            .with_detail(detail)
    };
    // One event can cover several recipients, each with its own server's words.
    let each = |recipients: &Value, cause: &Value, kind: &dyn Fn(&str) -> ReceiptKind| {
        let nobody = [Value::Null];
        let recipients = Some(list(recipients)).filter(|named| !named.is_empty()).unwrap_or(&nobody);
        let read = |recipient: &Value| {
            let words = phrase([cause, &recipient["status"], &recipient["diagnosticCode"]]);
            receipt(kind(&words), &words).with_recipient(recipient["emailAddress"].as_str())
        };
        recipients.iter().map(read).collect()
    };
    // Configuration sets use the first name, and an identity's notifications the second.
    Some(match event["eventType"].as_str().or(event["notificationType"].as_str())? {
        "Send" => vec![receipt(ReceiptKind::InTransit, "sent")],
        "Delivery" => {
            let delivered = receipt(ReceiptKind::Delivered, text(&event["delivery"]["smtpResponse"]));
            email::for_each_recipient(delivered, list(&event["delivery"]["recipients"]))
        }
        "DeliveryDelay" => {
            let delay = &event["deliveryDelay"];
            each(&delay["delayedRecipients"], &delay["delayType"], &|_| ReceiptKind::Deferred)
        }
        "Bounce" => {
            let (bounce, subtype) = (&event["bounce"], &event["bounce"]["bounceSubType"]);
            let kind = |words: &str| email::ses_bounce(text(&bounce["bounceType"]), text(subtype), words);
            each(&bounce["bouncedRecipients"], subtype, &kind)
        }
        "Complaint" => {
            let complaint = &event["complaint"];
            let (kind, cause) = match (&complaint["complaintSubType"], &complaint["complaintFeedbackType"]) {
                // The address is on SES's list for an earlier complaint, so this was never sent.
                (subtype, _) if text(subtype).contains("Suppress") => (ReceiptKind::SoftBounce, subtype),
                (_, feedback) if feedback == "not-spam" => (ReceiptKind::Note, feedback),
                (_, feedback) => (ReceiptKind::Complained, feedback),
            };
            each(&complaint["complainedRecipients"], cause, &|_| kind)
        }
        "Reject" => vec![receipt(ReceiptKind::SoftBounce, text(&event["reject"]["reason"]))],
        "Rendering Failure" => vec![receipt(ReceiptKind::SoftBounce, text(&event["failure"]["errorMessage"]))],
        "AmazonSnsSubscriptionSucceeded" => Vec::new(),
        other => vec![receipt(ReceiptKind::Note, other)],
    })
}

pub(super) fn insights(found: &Value) -> Vec<Receipt> {
    let read = |recipient: &Value, event: &Value| {
        let bounce = &event["Details"]["Bounce"];
        let words = phrase([&event["Type"], &bounce["BounceSubType"], &bounce["DiagnosticCode"]]);
        let kind = match text(&event["Type"]) {
            "SEND" => ReceiptKind::InTransit,
            "DELIVERY_DELAY" => ReceiptKind::Deferred,
            "DELIVERY" => ReceiptKind::Delivered,
            "BOUNCE" => email::ses_bounce(text(&bounce["BounceType"]), text(&bounce["BounceSubType"]), &words),
            "REJECT" | "RENDERING_FAILURE" => ReceiptKind::SoftBounce,
            _ => ReceiptKind::Note,
        };
        let receipt = Receipt::new(kind).with_correlation_id(found["MessageId"].as_str());
        receipt.with_recipient(recipient["Destination"].as_str()).with_detail(&words)
    };
    let recipients = list(&found["Insights"]).iter();
    recipients.flat_map(|recipient| list(&recipient["Events"]).iter().map(|event| read(recipient, event))).collect()
}
