//! The body of SES's SendEmail, whose addresses and headers must be ASCII.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::domain::message::address::Mailbox;
use crate::domain::message::submission::{ANY_BYTES, Attachment, numbers};
use crate::domain::time::Timestamp;
use crate::providers::email::{self, Email};
use crate::providers::json::{compact, list, text};
use crate::providers::mime::header::{self, mailbox as address};
use crate::providers::{ECHO_KEY, mime, options};

/// The last three say where bounces and events go, and from which region it leaves.
pub(super) const RESERVED: [&str; 7] = [
    "Destination",
    "FromEmailAddress*",
    "ReplyToAddresses",
    "Content",
    "FeedbackForwardingEmailAddress*",
    "ConfigurationSetName",
    "EndpointId",
];

/// SES sets these itself, and refuses a message that has one. One of `X-SES-` could choose where events go.
const ITS_OWN_HEADERS: &str =
    "bcc cc content-disposition content-type date from message-id mime-version reply-to return-path subject to x-ses-*";
const LONGEST_TYPE: usize = 78;

pub(super) fn body(
    email: &Email<'_>,
    configuration_set: Option<&str>,
    options: &Map<String, Value>,
    now: Timestamp,
) -> Value {
    // With a Destination, SES writes to nobody whom only the headers name.
    let raw = mime::raw::mail(email, "x-ses-*", None, now).filter(|mail| mail.is_ascii());
    let addresses = |mailboxes: &[&Mailbox]| mailboxes.iter().copied().map(address).collect::<Value>();
    let destination = json!({
        "ToAddresses": [address(email.to)],
        "CcAddresses": addresses(&email.cc),
        "BccAddresses": addresses(&email.bcc),
    });
    let ours = json!({
        "FromEmailAddress": address(&email.from),
        "Destination": compact(destination),
        "ReplyToAddresses": email.content.reply_to.iter().filter(|_| raw.is_none()).map(address).collect::<Value>(),
        "Content": raw.map_or_else(|| content(email), |mail| json!({"Raw": {"Data": BASE64_STANDARD.encode(mail)}})),
        "ConfigurationSetName": configuration_set,
    });
    let off = json!({"Tracking": {"OpenTrackingEnabled": "DISABLED", "ClickTrackingEnabled": "DISABLED"}});
    let off = json!({"ConfigurationOverrides": off});
    let mut body = options::merged_for(compact(ours), options, email.content.untracked, off);
    body["EmailTags"] = tags(email, &body["EmailTags"]);
    body
}

/// Our ID, the options' tags and the message's. A name counts the first time, so that nothing replaces our ID.
fn tags(email: &Email<'_>, of_options: &Value) -> Value {
    let ours = json!({"Name": ECHO_KEY, "Value": email.id});
    let plain = email.content.tags.iter().map(|tag| json!({"Name": tag, "Value": "true"}));
    let mut names = BTreeSet::new();
    let all = [ours].into_iter().chain(list(of_options).iter().cloned()).chain(plain);
    all.filter(|tag| names.insert(text(&tag["Name"]).to_owned())).collect()
}

fn content(email: &Email<'_>) -> Value {
    let content = email.content;
    let utf8 = |text: &str| json!({"Data": text, "Charset": "UTF-8"});
    let (kind, mut fields) = match &content.template {
        Some(template) => {
            let data = numbers::to_json(&email::named_variables(template));
            ("Template", json!({"TemplateName": template.name, "TemplateData": data}))
        }
        None => {
            let body = compact(json!({"Text": email.text().map(utf8), "Html": content.html.as_deref().map(utf8)}));
            ("Simple", json!({"Subject": utf8(content.subject.as_deref().unwrap_or_default()), "Body": body}))
        }
    };
    // SES refuses an empty header too.
    let headers = email.headers_except(ITS_OWN_HEADERS).into_iter().filter(|(_, value)| !value.trim().is_empty());
    fields["Headers"] = headers.map(|(name, value)| json!({"Name": name, "Value": header::custom(value)})).collect();
    fields["Attachments"] = content.attachments.iter().map(attachment).collect();
    json!({kind: compact(fields)})
}

fn attachment(file: &Attachment) -> Value {
    let fitting = [&*file.content_type, file.bare_type()].into_iter().find(|it| (1..=LONGEST_TYPE).contains(&it.len()));
    compact(json!({
        "RawContent": file.content,
        "FileName": file.filename,
        "ContentType": fitting.unwrap_or(ANY_BYTES),
        "ContentDisposition": if file.content_id.is_some() { "INLINE" } else { "ATTACHMENT" },
        "ContentId": file.content_id,
        "ContentTransferEncoding": "BASE64",
    }))
}
