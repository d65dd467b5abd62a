//! What people wrote back: the table `remito_replies`.

use std::collections::BTreeMap;

use super::db::cell::stored_as;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::encrypted::REPLIES;
use crate::answer_budget;
use crate::domain::ids::{MessageId, ProviderName, ReplyId, Source};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::reply::keyword::Keyword;
use crate::domain::reply::{Inbound, LinkedBy, ReplyView};
use crate::domain::state::Message;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;

stored_as!(words: Keyword, LinkedBy);

/// What [`view`] reads before the content.
const COLUMNS: &str = "r.id, r.provider, r.channel, r.sender, r.message_id, r.linked_by, r.source, \
    (SELECT m.external_id FROM remito_messages m WHERE m.id = r.message_id), r.keyword, r.sent_at, r.received_at";
/// A reply that was erased is there only to keep its repeat out.
const NOT_ERASED: &str = "FROM remito_replies r WHERE r.sender IS NOT NULL";

fn view(tx: &Tx, row: &mut Row) -> Result<ReplyView, StoreError> {
    let id: ReplyId = row.get()?;
    let content = |row: &mut Row| REPLIES.at(id.0, "").readable(tx, REPLIES.stored(row));
    Ok(ReplyView {
        id,
        provider: row.or("".into()),
        channel: row.or(Channel::Sms),
        from: row.or(String::new()),
        in_reply_to: row.or_none(),
        linked_by: row.or_none(),
        source: row.or_none(),
        external_id: row.or_none(),
        keyword: row.or_none(),
        sent_at: row.or_none(),
        received_at: row.or(Default::default()),
        content: content(row)?.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default(),
    })
}

/// `None` if it is stored already.
pub(super) async fn add(
    tx: &Tx,
    provider: &ProviderName,
    reply: &Inbound,
    answered: Option<&Message>,
) -> Result<Option<ReplyId>, StoreError> {
    let id = ReplyId(tx.new_id());
    let (key_id, content) = REPLIES.at(id.0, "").write(tx, serde_json::to_string(&reply.content).ok())?;
    let insert = sql!(
        "INSERT INTO remito_replies (id, fingerprint, provider, channel, sender, recipient_key, message_id, source, \
         linked_by, keyword, sent_at, received_at, key_id, content) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) \
         ON CONFLICT DO NOTHING",
        id,
        reply.fingerprint(provider),
        provider,
        reply.channel,
        &reply.from,
        reply.key(),
        answered.map(|message| message.id),
        answered.map(|message| &message.source),
        answered.map(|_| reply.linking()),
        reply.keyword,
        reply.credible_time(tx.now()),
        tx.now(),
        key_id,
        content,
    );
    Ok((tx.run(insert).await? == 1).then_some(id))
}

/// Those of these replies that are still kept. One whose key this process lacks is an error.
pub(super) async fn among(
    tx: &Tx,
    ids: &[ReplyId],
) -> Result<BTreeMap<ReplyId, Result<ReplyView, StoreError>>, StoreError> {
    let query = format!("SELECT r.id, {COLUMNS}, r.key_id, r.content {NOT_ERASED} AND r.id IN ?");
    Ok(tx.all_among(&query, ids, |row| Ok((row.get()?, view(tx, row)))).await?.into_iter().collect())
}

/// Which replies to list. Everything given must match.
#[derive(Debug)]
pub(crate) struct ReplyFilter {
    pub(crate) recipient: Option<RecipientKey>,
    pub(crate) message: Option<MessageId>,
    pub(crate) source: Option<Source>,
    pub(crate) before: Option<ReplyId>,
}

impl ReplyFilter {
    fn select(&self, columns: &str, limit: usize) -> Sql {
        sql!(format!("SELECT {columns} {NOT_ERASED}"))
            .and("r.recipient_key = ?", self.recipient)
            .and("r.message_id = ?", self.message)
            .and("r.source = ?", self.source.as_ref())
            .and("r.id < ?", self.before)
            .then(sql!("ORDER BY r.id DESC LIMIT ?", limit))
    }
}

/// Newest first. Room for the answer is taken before any text is read.
pub(crate) async fn page(
    database: &Database,
    filter: &ReplyFilter,
    with_content: bool,
    limit: usize,
) -> Result<Vec<ReplyView>, StoreError> {
    let content = if with_content { "r.content" } else { "CAST(NULL AS text)" };
    let sizes = filter.select(&format!("CAST(1000 + coalesce(octet_length({content}), 0) AS bigint)"), limit);
    let sizes = database.begin_for(Purpose::Search).await?.all(sizes, Row::get::<usize>).await?;
    answer_budget::reserve(sizes.into_iter().sum()).await.map_err(|_| StoreError::Overloaded)?;
    let tx = database.begin_for(Purpose::Search).await?;
    let read = |row: &mut Row| match view(&tx, row) {
        Err(StoreError::Unreadable(_)) => Ok(None),
        reply => reply.map(Some),
    };
    Ok(tx
        .all(filter.select(&format!("{COLUMNS}, r.key_id, {content}"), limit), read)
        .await?
        .into_iter()
        .flatten()
        .collect())
}

/// A callback is owed under its reply's ID.
const FORGET_CALLBACKS: &str = "DELETE FROM remito_owed_callbacks WHERE message_id IN ?";

/// Erases up to `limit` of a person's replies, with the callbacks that are owed for them, and returns how many.
pub(crate) async fn erase(tx: &Tx, key: RecipientKey, limit: usize) -> Result<usize, StoreError> {
    let blank = "UPDATE remito_replies SET sender = NULL, recipient_key = NULL, keyword = NULL, content = NULL \
        WHERE id IN (SELECT id FROM remito_replies WHERE recipient_key = ? LIMIT ?) RETURNING id";
    let erased = tx.all(sql!(blank, key, limit), Row::get::<ReplyId>).await?;
    tx.run_among(FORGET_CALLBACKS, &erased).await.map(|()| erased.len())
}

/// The replies to a source's messages that came by `until`. Those that answer no message have an empty source.
fn old(tx: &Tx, condition: &str, source: &Source, until: Timestamp, limit: usize) -> Sql {
    let ids = format!(
        "(SELECT id FROM remito_replies WHERE coalesce(source, '') = ? AND received_at <= ? {condition} LIMIT ?"
    );
    tx.locking_free_rows(sql!(ids, source, until, limit)).then(sql!(")"))
}

/// Removes up to `limit` [`old`] replies, and returns how many.
pub(crate) async fn forget(tx: &Tx, source: &Source, until: Timestamp, limit: usize) -> Result<usize, StoreError> {
    let delete = sql!("DELETE FROM remito_replies WHERE id IN").then(old(tx, "", source, until, limit));
    let removed = tx.readable(delete.then(sql!("RETURNING id")), Row::get::<ReplyId>).await?;
    tx.run_among(FORGET_CALLBACKS, &removed).await.map(|()| removed.len())
}

/// As [`forget`], for their content alone.
pub(crate) async fn forget_content(
    tx: &Tx,
    source: &Source,
    until: Timestamp,
    limit: usize,
) -> Result<usize, StoreError> {
    let blank = sql!("UPDATE remito_replies SET content = NULL WHERE id IN");
    Ok(tx.run(blank.then(old(tx, "AND content IS NOT NULL", source, until, limit))).await? as usize)
}
