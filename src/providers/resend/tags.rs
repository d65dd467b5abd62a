//! Resend's tags: the message's own, and those that Remito reads back from events.

use std::collections::BTreeSet;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::domain::message::address::Mailbox;
use crate::providers::ECHO_KEY;
use crate::providers::email::{self, Email};
use crate::providers::json::{list, text};

/// Only a message with copies has this tag. It holds a digest of `to`, since a tag cannot hold an address.
const TO_KEY: &str = "outbox_to";

/// Our own tags, the options' and the message's, which are only names. A name counts the first time.
pub(super) fn all(email: &Email<'_>, of_options: &Value) -> Value {
    let has_copies = !email.cc.is_empty() || !email.bcc.is_empty();
    let to = has_copies.then(|| json!({"name": TO_KEY, "value": digest_of(email.to)}));
    let plain = email.content.tags.iter().map(|tag| json!({"name": tag, "value": "true"}));
    let mut names = BTreeSet::from([ECHO_KEY, TO_KEY].map(str::to_owned));
    let given = list(of_options).iter().cloned().chain(plain);
    let others = given.filter(|tag| names.insert(text(&tag["name"]).to_ascii_lowercase()));
    std::iter::once(json!({"name": ECHO_KEY, "value": email.id})).chain(to).chain(others).collect()
}

/// Whether an event is certainly about whom it names. One about a copy may name `to` instead, or everyone.
pub(super) fn names_whom_it_is_about(data: &Value) -> bool {
    match (list(&data["to"]), data["tags"][TO_KEY].as_str()) {
        ([] | [_], None) => true,
        ([named], Some(to)) => text(named).parse().is_ok_and(|named| digest_of(&named) != to),
        _ => false,
    }
}

fn digest_of(mailbox: &Mailbox) -> String {
    hex::encode(&digest(&SHA256, email::bare(mailbox).to_lowercase().as_bytes()).as_ref()[..8])
}
