//! What messages say: a body, each attachment's bytes, and the mail as it was written.
//!
//! It is read outside any lock, since it can be large.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{cells, sql};
use super::db::transaction::Tx;
use super::db::writes::{CHECKED, Writes};
use super::db::{Database, StoreError};
use super::encrypted::PARTS;
use super::suppressions;
use crate::domain::cause::Cause;
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::message::address::Mailbox;
use crate::domain::message::content::{Content, RawMail};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::message::rendering::Rendered;
use crate::domain::message::submission::{Attachment, Media, Template, empty, numbers};
use crate::domain::screening::Suppressed;

/// How this version writes a part. One in any other format cannot be read here.
const FORMAT: u16 = 1;
const BODY: &str = "body";
const RAW_HEAD: &str = "raw/head";
const RAW_BODY: &str = "raw/body";

/// A message's content, or why there is none: retention or erasure has taken it, or it is unreadable.
pub(crate) type KeptContent = Result<Content, Cause>;

/// The part `body`, as JSON under these names. A field from a later version is passed over, and stays in the row.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_to: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cc: Vec<Mailbox>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    bcc: Vec<Mailbox>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    html: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: Cow<'a, BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<StoredAttachment>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    media: Vec<StoredMedia>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    untracked: bool,
    #[serde(with = "numbers", skip_serializing_if = "Value::is_null")]
    provider_options: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<StoredTemplate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rendered: Option<StoredRendered>,
}

#[derive(Serialize, Deserialize)]
struct StoredAttachment {
    filename: String,
    content_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredMedia {
    url: String,
    filename: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredTemplate {
    name: String,
    language: Option<String>,
    #[serde(default, with = "numbers")]
    variables: Value,
}

impl From<Template> for StoredTemplate {
    fn from(Template { name, language, variables }: Template) -> Self {
        Self { name, language, variables }
    }
}

impl From<StoredTemplate> for Template {
    fn from(StoredTemplate { name, language, variables }: StoredTemplate) -> Self {
        Self { name, language, variables }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredRendered {
    name: String,
    language: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    providers: BTreeMap<ProviderName, StoredTemplate>,
}

fn converted<A: Into<B>, B>(providers: BTreeMap<ProviderName, A>) -> BTreeMap<ProviderName, B> {
    providers.into_iter().map(|(provider, template)| (provider, template.into())).collect()
}

fn attachment_part(place: usize) -> String {
    format!("attachment/{place}")
}

fn parts_of(content: &Content) -> impl Iterator<Item = (String, Vec<u8>)> {
    let described = |file: &Attachment| StoredAttachment {
        filename: file.filename.clone(),
        content_type: file.content_type.clone(),
        content_id: file.content_id.clone(),
    };
    let body = Body {
        from: content.from.as_deref().map(Cow::from),
        reply_to: content.reply_to.written(),
        cc: content.cc.clone(),
        bcc: content.bcc.clone(),
        subject: content.subject.as_deref().map(Cow::from),
        text: content.text.as_deref().map(Cow::from),
        html: content.html.as_deref().map(Cow::from),
        headers: Cow::Borrowed(&content.headers),
        attachments: content.attachments.iter().map(described).collect(),
        media: content.media.iter().cloned().map(|Media { url, filename }| StoredMedia { url, filename }).collect(),
        tags: content.tags.clone(),
        untracked: content.untracked,
        provider_options: Some(content.provider_options.clone()).filter(|options| !options.is_empty()).into(),
        template: content.template.clone().map(Into::into),
        rendered: content.rendered.clone().map(|Rendered { name, language, providers }| StoredRendered {
            name,
            language,
            providers: converted(providers),
        }),
    };
    // The facade has checked the base64. A part that is missing makes the content unreadable, never wrong.
    let files = content
        .attachments
        .iter()
        .enumerate()
        .filter_map(|(place, file)| Some((attachment_part(place), file.bytes().ok()?)));
    let raw = content.raw.iter().flat_map(|raw| [(RAW_HEAD, raw.head.as_bytes()), (RAW_BODY, &raw.body)]);
    let raw = raw.map(|(part, data)| (part.to_owned(), data.to_vec()));
    serde_json::to_vec(&body).ok().map(|json| (BODY.to_owned(), json)).into_iter().chain(files).chain(raw)
}

/// A part is `None` if it cannot be read.
fn assembled(mut parts: BTreeMap<String, Option<Vec<u8>>>) -> Option<Content> {
    let body: Body = serde_json::from_slice(&parts.remove(BODY)??).ok()?;
    // Without these, it is sent from its other parts.
    let head = parts.remove(RAW_HEAD).flatten().and_then(|head| String::from_utf8(head).ok());
    let raw = head.zip(parts.remove(RAW_BODY).flatten()).map(|(head, body)| Arc::new(RawMail { head, body }));
    let file = |(place, file): (usize, StoredAttachment)| {
        let bytes = parts.remove(&attachment_part(place))??;
        Some(Attachment { content_id: file.content_id, ..Attachment::new(file.filename, file.content_type, &bytes) })
    };
    Some(Content {
        from: body.from.map(Cow::into_owned),
        reply_to: body.reply_to.unwrap_or_default().parse().ok()?,
        cc: body.cc,
        bcc: body.bcc,
        subject: body.subject.map(Cow::into_owned),
        text: body.text.map(Cow::into_owned),
        html: body.html.map(Cow::into_owned),
        headers: body.headers.into_owned(),
        attachments: body.attachments.into_iter().enumerate().map(file).collect::<Option<_>>()?,
        media: body.media.into_iter().map(|StoredMedia { url, filename }| Media { url, filename }).collect(),
        tags: body.tags,
        untracked: body.untracked,
        provider_options: empty::fields_of(body.provider_options)?,
        template: body.template.map(Into::into),
        rendered: body.rendered.map(|StoredRendered { name, language, providers }| Rendered {
            name,
            language,
            providers: converted(providers),
        }),
        raw,
    })
}

pub(super) fn write<'a>(
    writes: &mut Writes,
    tx: &Tx,
    new: impl Iterator<Item = (MessageId, Cow<'a, Content>)>,
) -> Result<(), StoreError> {
    let mut rows = Vec::new();
    for (id, content) in new {
        for (part, data) in parts_of(&content) {
            let (key_id, data) = PARTS.at(id.0, &part).write(tx, Some(data))?;
            rows.push(cells![id, part, FORMAT, key_id, data]);
        }
    }
    writes.insert("remito_contents", "message_id, part, format, key_id, data", rows);
    Ok(())
}

pub(super) fn remove(writes: &mut Writes, ids: impl Iterator<Item = MessageId>) {
    let delete = || format!("DELETE FROM remito_contents WHERE message_id IN ? AND {CHECKED}");
    writes.add(delete, "id", ids.map(|id| cells![id]));
}

/// A message's content, unless this process lacks its key.
pub(crate) type ContentRead = Result<KeptContent, StoreError>;

/// A message that has none is left out.
async fn read(tx: &Tx, ids: &[MessageId]) -> Result<BTreeMap<MessageId, ContentRead>, StoreError> {
    let query = "SELECT message_id, part, format, key_id, data FROM remito_contents WHERE message_id IN ?";
    let part = |row: &mut Row| {
        let (id, part, known): (MessageId, _, _) = (row.get()?, row.or(String::new()), row.or(0) == FORMAT);
        let data = PARTS.at(id.0, &part).readable(tx, PARTS.stored(row));
        Ok((id, data.map(|data| (part, data.filter(|_| known && !row.damaged)))))
    };
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for (id, part) in tx.all_among(query, ids, part).await? {
        parts.entry(id).or_default().push(part);
    }
    let whole =
        |parts: Vec<_>| Ok(assembled(parts.into_iter().collect::<Result<_, StoreError>>()?).ok_or(Cause::Unreadable));
    Ok(parts.into_iter().map(|(id, parts)| (id, whole(parts))).collect())
}

pub(crate) async fn of(database: &Database, id: MessageId) -> ContentRead {
    read(&database.read().await?, &[id]).await?.remove(&id).unwrap_or(Ok(Err(Cause::ContentGone)))
}

/// The content of messages that are about to leave, and what the list says of their copies.
pub(crate) async fn for_sending(
    database: &Database,
    ids: &[MessageId],
) -> Result<(BTreeMap<MessageId, ContentRead>, Suppressed), StoreError> {
    let tx = database.begin_for(Purpose::Work).await?;
    let contents = read(&tx, ids).await?;
    let copies = contents.values().flatten().flatten().flat_map(Content::copies).map(RecipientKey::of_mailbox);
    let suppressed = suppressions::among(&tx, &copies.collect::<Vec<_>>()).await?;
    Ok((contents, suppressed))
}

/// Those whose content neither retention nor erasure has removed.
pub(crate) async fn kept_among(database: &Database, ids: &[MessageId]) -> Result<Vec<MessageId>, StoreError> {
    let query = "SELECT message_id FROM remito_contents WHERE part = 'body' AND message_id IN ?";
    database.read().await?.all_among(query, ids, Row::get).await
}

/// Has `edit` change the body's JSON. If it gives nothing, the whole content goes.
pub(super) async fn edit_body(
    tx: &Tx,
    id: MessageId,
    edit: impl FnOnce(String) -> Option<String>,
) -> Result<(), StoreError> {
    let place = PARTS.at(id.0, BODY);
    let stored = sql!("SELECT key_id, data FROM remito_contents WHERE message_id = ? AND part = ?", id, BODY);
    let body = tx.first(stored, |row| place.readable_text(tx, PARTS.stored(row))).await?.flatten();
    let change = match body.and_then(edit) {
        Some(json) => {
            let (key_id, data) = place.write(tx, Some(json))?;
            let update = "UPDATE remito_contents SET key_id = ?, data = ? WHERE message_id = ? AND part = ?";
            sql!(update, key_id, data, id, BODY)
        }
        None => sql!("DELETE FROM remito_contents WHERE message_id = ?", id),
    };
    tx.run(change).await.map(drop)
}

/// Drops the mail as it was written from those of the messages after `after` whose headers are `unwanted`, as far as
/// one page goes. Returns where to go on from. The page is read and searched outside any lock.
pub(crate) async fn drop_raw_mail(
    database: &Database,
    after: MessageId,
    unwanted: impl Fn(&str) -> bool,
) -> Result<Option<MessageId>, StoreError> {
    let query = format!(
        "SELECT message_id, key_id, data FROM remito_contents WHERE part = '{RAW_HEAD}' AND message_id > ? \
         ORDER BY message_id LIMIT 100"
    );
    let tx = database.begin_for(Purpose::Search).await?;
    let read = |row: &mut Row| {
        let id: MessageId = row.get()?;
        Ok((id, PARTS.at(id.0, RAW_HEAD).readable(&tx, PARTS.stored(row))?.unwrap_or_default()))
    };
    let heads = tx.all(sql!(query, after), read).await?;
    drop(tx);
    for (id, _) in heads.iter().filter(|(_, head)| unwanted(&String::from_utf8_lossy(head))) {
        let tx = database.begin_for(Purpose::Write).await?;
        let delete = "DELETE FROM remito_contents WHERE message_id = ? AND part IN (?, ?)";
        tx.run(sql!(delete, id, RAW_HEAD, RAW_BODY)).await?;
        tx.commit().await?;
    }
    Ok(heads.last().map(|(id, _)| *id))
}
