//! A flag for each of a message's fields.

use std::path::PathBuf;

use anyhow::{Context, anyhow};

use super::draft::Draft;
use super::{attachments, fallback};
use crate::cli::file::{Column, TimeFlags};
use crate::domain::ids::BatchLabel;
use crate::domain::message::content::LARGEST_MESSAGE;
use crate::domain::message::submission::Attachment;

#[derive(clap::Args)]
pub(super) struct MessageFlags {
    /// email, whatsapp or sms
    #[arg(long, required_unless_present = "file")]
    channel: Option<String>,
    /// An address, with or without a name, or a phone number with + and its country code
    #[arg(long, required_unless_present = "file", value_name = "RECIPIENT")]
    to: Option<String>,
    /// The sender, in place of the provider's configured one
    #[arg(long, value_name = "SENDER")]
    from: Option<String>,
    /// Where replies to an email go; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    reply_to: Vec<String>,
    /// Gets a visible copy; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    cc: Vec<String>,
    /// Gets a hidden copy; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    bcc: Vec<String>,
    /// An email's subject
    #[arg(long, allow_hyphen_values = true)]
    subject: Option<String>,
    /// The plain-text body
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// An email's HTML body
    #[arg(long)]
    html: Option<String>,
    /// An extra mail header, or a JSON object of them; may be repeated
    #[arg(long, alias = "headers", value_name = "NAME=VALUE")]
    header: Vec<String>,
    /// A file to attach; may be repeated
    #[arg(long, alias = "attachments", value_name = "FILE")]
    attachment: Vec<PathBuf>,
    /// An image that the HTML shows as cid: and the file's name; may be repeated
    #[arg(long, value_name = "FILE")]
    inline: Vec<PathBuf>,
    /// An image or document for MMS or WhatsApp, or a JSON list of them; may be repeated
    #[arg(long, value_name = "URL")]
    media: Vec<String>,
    /// A label for the provider's statistics; may be repeated
    #[arg(long, alias = "tags")]
    tag: Vec<String>,
    /// false turns off the provider's tracking of opens and clicks [default: true]
    #[arg(long, value_name = "BOOL")]
    tracking: Option<String>,
    /// Fields for a provider's request, such as {"main": {"ip_pool_name": "receipts"}}
    #[arg(long, value_name = "JSON")]
    provider_options: Option<String>,
    /// The name of a template file, or of a template that the provider holds
    #[arg(long, value_name = "NAME")]
    template: Option<String>,
    /// The template's language, such as es_MX
    #[arg(long, value_name = "LANGUAGE")]
    template_language: Option<String>,
    /// 1=Ana for a template's first variable, or name=Ana, or a JSON list or object; may be repeated
    #[arg(long, alias = "template-variables", value_name = "NAME=VALUE")]
    template_variable: Vec<String>,
    /// What to send if it fails: "sms after 5m", "email to ADDRESS", or a step as JSON; may be repeated
    #[arg(long, value_name = "STEP")]
    fallback: Vec<String>,
    /// critical, high, normal or low [default: normal]
    #[arg(long)]
    priority: Option<String>,
    /// Do not send before this, such as 2030-01-31T18:00:00-06:00
    #[arg(long, value_name = "TIME")]
    send_at: Option<String>,
    /// Do not send after this
    #[arg(long, value_name = "TIME")]
    expires_at: Option<String>,
    /// Your own reference, to trace it by
    #[arg(long, value_name = "ID")]
    external_id: Option<String>,
    /// Labels a mailing, for `remito batches`. Rows of a file that were sent under another label are sent again
    #[arg(long, value_name = "LABEL")]
    pub(super) batch: Option<String>,
    /// Optional mail, such as reminders, which the recipient may leave
    #[arg(long, value_name = "NAME")]
    list: Option<String>,
    /// Let nobody read its content, and remove that when the message closes
    #[arg(long)]
    sensitive: bool,
    /// Makes a repeat of this command harmless
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// The W3C trace that its sending continues
    #[arg(long)]
    traceparent: Option<String>,
    /// Cancel the scheduled messages that have the same external ID and recipient
    #[arg(long)]
    replace: bool,
    /// Comes back in callbacks, or a JSON object that does; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    metadata: Vec<String>,
}

impl MessageFlags {
    pub(super) fn draft(self, time_flags: &TimeFlags) -> anyhow::Result<Draft<'_>> {
        let mut draft = Draft::new(time_flags);
        let joined = |addresses: Vec<String>| Some(addresses.join(", "));
        for (field, text) in [
            ("channel", self.channel),
            ("to", self.to),
            ("from", self.from),
            ("reply_to", joined(self.reply_to)),
            ("cc", joined(self.cc)),
            ("bcc", joined(self.bcc)),
            ("subject", self.subject),
            ("text", self.text),
            ("html", self.html),
            ("media", Some(self.media.join(" "))),
            ("tags", Some(self.tag.join(","))),
            ("tracking", self.tracking),
            ("provider_options", self.provider_options),
            ("template", self.template),
            ("template.language", self.template_language),
            ("priority", self.priority),
            ("send_at", self.send_at),
            ("expires_at", self.expires_at),
            ("external_id", self.external_id),
            // The flag takes any text, since it is part of a row's key.
            ("batch", self.batch.as_deref().and_then(BatchLabel::nearest).map(|label| label.to_string())),
            ("list", self.list),
            ("sensitive", self.sensitive.then(|| "true".to_owned())),
            ("idempotency_key", self.idempotency_key),
            ("traceparent", self.traceparent),
            ("replace", self.replace.then(|| "true".to_owned())),
        ] {
            draft.write(&Column::Field(field), &text.unwrap_or_default())?;
        }
        let steps = self.fallback.iter().map(|text| fallback::steps(text).map_err(|why| anyhow!("--fallback: {why}")));
        let steps = steps.collect::<anyhow::Result<Vec<_>>>()?.concat();
        draft.set(&Column::Field("fallback"), Some(steps).filter(|steps| !steps.is_empty()).into())?;
        let objects =
            [("headers", self.header), ("metadata", self.metadata), ("template.variables", self.template_variable)];
        for (field, entries) in objects {
            for entry in entries {
                match entry.split_once('=').filter(|_| !entry.trim_start().starts_with(['{', '['])) {
                    Some((name, value)) => draft.write(&Column::Entry(field, name.trim().to_owned()), value)?,
                    None => draft.write(&Column::Field(field), &entry)?,
                }
            }
        }
        let attachment = |path: &PathBuf| attachments::read(path, LARGEST_MESSAGE);
        let attach = |path: &PathBuf| attachment(path).with_context(|| format!("--attachment {}", path.display()));
        let show = |path: &PathBuf| {
            let file = attachment(path).with_context(|| format!("--inline {}", path.display()))?;
            Ok(Attachment { content_id: Some(file.filename.clone()), ..file })
        };
        let attachments = self.attachment.iter().map(attach).chain(self.inline.iter().map(show));
        let attachments = attachments.collect::<anyhow::Result<Vec<_>>>()?;
        draft.set(&Column::Field("attachments"), serde_json::to_value(attachments)?)?;
        Ok(draft)
    }
}
