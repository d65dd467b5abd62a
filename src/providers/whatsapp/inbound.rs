//! An entry of a webhook's `messages`: what a person sent to our number.

use serde_json::Value;

use crate::domain::reply::Inbound;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;
use crate::providers::Item;
use crate::providers::json::{text, tree, word};

/// `None` for Meta's own notices, such as of a changed number, which nobody wrote.
pub(super) fn item(raw: &str, our_number: Option<&str>) -> Option<Item> {
    let message = tree(raw).unwrap_or_default();
    let is_notice = matches!(text(&message["type"]), "system" | "request_welcome");
    (!is_notice).then(|| Item::of_reply(reply(&message).map(|reply| reply.written_to(our_number)), raw))
}

/// A kind that has no words, such as a location, is still a reply.
fn reply(message: &Value) -> Option<Inbound> {
    let kind = text(&message["type"]);
    let part = &message[kind];
    let (said, button) = match kind {
        "text" => (&part["body"], None),
        "button" => (&part["text"], Some(text(&part["payload"]))),
        "interactive" => {
            let chosen = &part[text(&part["type"])];
            (&chosen["title"], Some(text(&chosen["id"])))
        }
        "reaction" => (&part["emoji"], None),
        _ => (&part["caption"], None),
    };
    let reply = Inbound::new(text(&message["id"]), Channel::Whatsapp, &word(&message["from"])?)?
        .saying(text(said), button)
        .with_media(part["id"].as_str())
        .quoting(message["context"]["id"].as_str().or(part["message_id"].as_str()));
    let seconds = word(&message["timestamp"]).and_then(|seconds| seconds.parse::<u32>().ok());
    Some(Inbound { sent_at: seconds.map(|seconds| Timestamp::from_millis(i64::from(seconds) * 1000)), ..reply })
}
