//! The body of SES's SendEmail, whose addresses and headers must be ASCII.

use serde_json::{Value, json};

use crate::domain::attempt::Reply;
use crate::domain::message::address::Mailbox;
use crate::domain::message::submission::numbers;
use crate::providers::ECHO_KEY;
use crate::providers::email::{self, Email};
use crate::providers::json::compact;
use crate::providers::mime::header::{self, mailbox as address};

pub(super) fn body(email: &Email<'_>, configuration_set: Option<&str>) -> Result<Value, Reply> {
    let addresses = |mailboxes: &[&Mailbox]| mailboxes.iter().copied().map(address).collect::<Value>();
    let destination = json!({
        "ToAddresses": [address(email.to)],
        "CcAddresses": addresses(&email.cc),
        "BccAddresses": addresses(&email.bcc),
    });
    Ok(compact(json!({
        "FromEmailAddress": address(&email.from),
        "Destination": compact(destination),
        "ReplyToAddresses": email.content.reply_to.iter().map(address).collect::<Value>(),
        "Content": content(email)?,
        "EmailTags": [{"Name": ECHO_KEY, "Value": email.id}],
        "ConfigurationSetName": configuration_set,
    })))
}

fn content(email: &Email<'_>) -> Result<Value, Reply> {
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
    let header = |(name, value): (&String, &String)| json!({"Name": name, "Value": header::custom(value)});
    fields["Headers"] = content.headers.iter().map(header).collect();
    fields["Attachments"] = Value::from_iter(content.attachments.iter().map(|file| {
        json!({
            "RawContent": file.content,
            "FileName": file.filename,
            "ContentType": file.content_type,
            "ContentDisposition": "ATTACHMENT",
            "ContentTransferEncoding": "BASE64",
        })
    }));
    Ok(json!({kind: compact(fields)}))
}
