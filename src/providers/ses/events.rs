//! SES's events, as SNS brings them and as message insights list them.

use serde_json::Value;

use crate::domain::cause::Cause;
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::providers::json::{list, phrase, text};
use crate::providers::{ECHO_KEY, Item, code, email};

/// SNS's names for events, and those of message insights.
const EVENTS: &str = "Send Delivery DeliveryDelay Complaint Reject Open Click Subscription \
    SEND DELIVERY DELIVERY_DELAY REJECT RENDERING_FAILURE";

/// Reads the `Message` of the SNS notification `notification_id`.
pub(super) fn items(message: &str, notification_id: &str) -> Vec<Item> {
    if message.starts_with("Successfully validated SNS topic") {
        return Vec::new();
    }
    Item::read_each(message, |event| receipts(event, notification_id))
}

fn named(kind: ReceiptKind, name: &str) -> Receipt {
    Receipt::new(kind).with_code(code::known(EVENTS, name))
}

fn receipts(event: &Value, notification_id: &str) -> Option<Vec<Receipt>> {
    // Configuration sets use the first field, and an identity's notifications the second.
    let name = event["eventType"].as_str().or(event["notificationType"].as_str())?;
    let of_kind = |kind| named(kind, name);
    // One event can cover several recipients, each with its own server's answer.
    let each = |recipients: &Value, why: &Value, receipt: &dyn Fn(&str) -> Receipt| {
        let nobody = [Value::Null];
        let recipients = Some(email::recipients(recipients)).filter(|named| !named.is_empty()).unwrap_or(&nobody);
        let read = |recipient: &Value| {
            let (status, diagnosis) = (&recipient["status"], &recipient["diagnosticCode"]);
            let receipt = receipt(&phrase([status, diagnosis])).with_detail(&phrase([why, status, diagnosis]));
            receipt.with_recipient(recipient["emailAddress"].as_str())
        };
        recipients.iter().map(read).collect()
    };
    let receipts = match name {
        "Send" => vec![of_kind(ReceiptKind::InTransit)],
        "Delivery" => {
            let delivered = of_kind(ReceiptKind::Delivered).with_detail(text(&event["delivery"]["smtpResponse"]));
            email::for_each_recipient(delivered, &event["delivery"]["recipients"])
        }
        "DeliveryDelay" => {
            let delay = &event["deliveryDelay"];
            let deferred = of_kind(ReceiptKind::Deferred).explained_by(text(&delay["delayType"]));
            each(&delay["delayedRecipients"], &delay["delayType"], &|answer| deferred.clone().explained_by(answer))
        }
        "Bounce" => {
            let (bounce, subtype) = (&event["bounce"], &event["bounce"]["bounceSubType"]);
            let receipt = |answer: &str| email::ses_bounce(text(&bounce["bounceType"]), text(subtype), answer);
            each(&bounce["bouncedRecipients"], subtype, &receipt)
        }
        "Complaint" => {
            let complaint = &event["complaint"];
            let (receipt, why) = match (&complaint["complaintSubType"], &complaint["complaintFeedbackType"]) {
                // The address is on SES's list for an earlier complaint, so this was never sent.
                (subtype, _) if text(subtype).contains("Suppress") => {
                    (of_kind(ReceiptKind::SoftBounce).because(Cause::ProviderSuppressed), subtype)
                }
                (_, feedback) if feedback == "not-spam" => {
                    (Receipt::new(ReceiptKind::Note).with_code("not-spam"), feedback)
                }
                (_, feedback) => (of_kind(ReceiptKind::Complained), feedback),
            };
            // SES lists everyone at the domain that complained, so of several none is known to have.
            let named = &complaint["complainedRecipients"];
            let in_doubt = receipt.kind == ReceiptKind::Complained && list(named).len() > 1;
            each(if in_doubt { &Value::Null } else { named }, why, &|_| receipt.clone())
        }
        "Reject" => {
            let rejected = of_kind(ReceiptKind::SoftBounce).because(Cause::MessageRefused);
            vec![rejected.with_detail(text(&event["reject"]["reason"]))]
        }
        "Rendering Failure" => {
            let failed = Receipt::new(ReceiptKind::SoftBounce).with_code(name).because(Cause::TemplateRefused);
            vec![failed.with_detail(text(&event["failure"]["errorMessage"]))]
        }
        "AmazonSnsSubscriptionSucceeded" => Vec::new(),
        _ => vec![of_kind(ReceiptKind::Note).with_detail(name)],
    };
    let identified = |receipt: Receipt| {
        receipt
            .with_correlation_id(event["mail"]["messageId"].as_str())
            .with_message_id(event["mail"]["tags"][ECHO_KEY][0].as_str())
            .with_event_id(Some(notification_id))
    };
    Some(receipts.into_iter().map(identified).collect())
}

pub(super) fn insights(found: &Value) -> Vec<Receipt> {
    let read = |recipient: &Value, event: &Value| {
        let (name, bounce) = (text(&event["Type"]), &event["Details"]["Bounce"]);
        let (subtype, answer) = (&bounce["BounceSubType"], &bounce["DiagnosticCode"]);
        let receipt = match name {
            "SEND" => named(ReceiptKind::InTransit, name),
            "DELIVERY_DELAY" => named(ReceiptKind::Deferred, name),
            "DELIVERY" => named(ReceiptKind::Delivered, name),
            "BOUNCE" => email::ses_bounce(text(&bounce["BounceType"]), text(subtype), text(answer)),
            "REJECT" => named(ReceiptKind::SoftBounce, name).because(Cause::MessageRefused),
            "RENDERING_FAILURE" => named(ReceiptKind::SoftBounce, name).because(Cause::TemplateRefused),
            _ => named(ReceiptKind::Note, name),
        };
        let receipt = receipt.with_correlation_id(found["MessageId"].as_str());
        receipt.with_recipient(recipient["Destination"].as_str()).with_detail(&phrase([
            &event["Type"],
            subtype,
            answer,
        ]))
    };
    let recipients = email::recipients(&found["Insights"]).iter();
    recipients.flat_map(|recipient| list(&recipient["Events"]).iter().map(|event| read(recipient, event))).collect()
}
