//! Making a message of a file's row.

use serde_json::Value;

use super::attachments;
use super::draft::Draft;
use crate::cli::file::{ATTACHMENT, Column, Format, Layout, Row, paths_in};
use crate::domain::message::submission::{FieldError, NewMessage};
use crate::domain::text::digest;

pub(in crate::cli) static MESSAGES: Layout = Layout {
    noun: "message",
    fields: &[
        "channel",
        "to",
        "from",
        "reply_to",
        "cc",
        "bcc",
        "subject",
        "text",
        "html",
        "headers",
        ATTACHMENT,
        "attachments",
        "media",
        "tags",
        "tracking",
        "provider_options",
        "template",
        "template.name",
        "template.language",
        "template.variables",
        "priority",
        "send_at",
        "expires_at",
        "external_id",
        "batch",
        "list",
        "sensitive",
        "idempotency_key",
        "traceparent",
        "replace",
        "fallback",
        "metadata",
    ],
    objects: &["headers", "metadata", "template.variables"],
    recipient: "to",
    recipient_aliases: &[],
    remarks: &[],
    example: "channel,to,subject,text",
    takes_bare_list: false,
    is_exported: false,
};

/// A digest of the files that a row names, as they were when they were read.
pub(super) type FilesDigest = [u8; 16];

/// What the file and the command line say about every row.
pub(super) struct RowReader<'a> {
    pub(super) format: Format,
    pub(super) defaults: Draft<'a>,
}

impl RowReader<'_> {
    /// It reads the row's files, which are added to any that a flag gave.
    pub(super) fn message(&self, row: &Row) -> Result<(NewMessage, FilesDigest), FieldError> {
        let (mut draft, mut paths) = (self.defaults.clone(), Vec::new());
        for (column, value) in self.format.entries(row)? {
            match (&column, value) {
                (Column::Field(ATTACHMENT), value) => {
                    paths.extend(paths_in(&value).map_err(|problem| FieldError::new(ATTACHMENT, problem))?);
                }
                (_, Value::String(text)) => draft.write(&column, &text)?,
                (_, value) => draft.set(&column, value)?,
            }
        }
        let mut message = draft.finish()?;
        let files = attachments::of_row(&paths, &self.format.folder)?;
        let files_digest = digest(&files.iter().map(|file| file.content.as_str()).collect::<Vec<_>>());
        message.attachments.extend(files);
        Ok((message, files_digest))
    }
}

/// Roughly what a message takes in memory beyond its row: what flags and paths can make large.
pub(super) fn bytes(message: &NewMessage) -> usize {
    let bodies = [&message.text, &message.html].into_iter().flatten().map(String::len);
    bodies.chain(message.attachments.iter().map(|file| file.content.len())).sum()
}
