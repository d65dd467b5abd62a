//! The suppression list.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, Table, cells, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::events;
use crate::domain::ids::{Actor, MessageId, Source};
use crate::domain::lifecycle::Suppress;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::message::search_terms::SearchTerms;
use crate::domain::screening::Suppressed;
use crate::domain::state::Message;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::Event;
use crate::domain::vocabulary::{Channel, SuppressionCause};

const COLUMNS: &str = "recipient_key, channel, recipient, cause, note, message_id, actor, created_at";
/// What [`suppression`] reads.
pub(super) const READ: &str =
    "recipient_key, channel, recipient, cause, note, message_id, actor, created_at, opted_out, complained";
pub(super) const UNCONFIRMED: &str = "confirmed = 0 AND cause = 'hard_bounce'";
pub(crate) const EVERY_CHANNEL: &str = "any";

/// An entry's channel as it is stored.
pub(super) fn channel_text(channel: Option<Channel>) -> &'static str {
    channel.map_or(EVERY_CHANNEL, Channel::as_str)
}

/// Someone who is not written to.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Suppression {
    #[serde(skip)]
    pub(crate) key: RecipientKey,
    /// Null for every channel.
    pub(crate) channel: Option<Channel>,
    /// Null once erased. The suppression still holds, by a hash.
    pub(crate) recipient: Option<String>,
    #[serde(rename = "reason")]
    pub(crate) cause: SuppressionCause,
    pub(crate) note: Option<String>,
    /// The message whose bounce or complaint caused it.
    pub(crate) message_id: Option<MessageId>,
    pub(crate) actor: Actor,
    pub(crate) created_at: Timestamp,
    /// The person's own wishes, which the entry holds besides its cause.
    #[serde(skip)]
    pub(crate) also: Vec<SuppressionCause>,
}

/// What tells an entry from every other, and from an earlier one in its place.
pub(crate) type EntryId = (Timestamp, RecipientKey, Option<Channel>);

pub(super) fn suppression(row: &mut Row) -> Result<Suppression, StoreError> {
    let mut entry = Suppression {
        key: row.get()?,
        channel: row.or_none(),
        recipient: row.or_none(),
        cause: row.or(SuppressionCause::Manual),
        note: row.or_none(),
        message_id: row.or_none(),
        actor: row.or("".into()),
        created_at: row.or(Timestamp::EARLIEST),
        also: Vec::new(),
    };
    let wishes = [SuppressionCause::OptOut, SuppressionCause::Complaint];
    entry.also = wishes.into_iter().filter(|wish| row.or(false) && *wish != entry.cause).collect();
    Ok(entry)
}

/// False if the recipient was suppressed on that channel already, other than by an opt-out that this now outlasts. That
/// entry is then no longer in doubt.
pub(crate) async fn add(tx: &Tx, s: &Suppression) -> Result<bool, StoreError> {
    let insert = format!(
        "INSERT INTO remito_suppressions ({COLUMNS}, confirmed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1) ON CONFLICT DO NOTHING"
    );
    let channel = channel_text(s.channel);
    let insert = sql!(insert, s.key, channel, &s.recipient, s.cause, &s.note, s.message_id, &s.actor, s.created_at);
    let added = tx.run(insert).await? == 1;
    if !added {
        let confirm = "UPDATE remito_suppressions SET confirmed = 1 WHERE recipient_key = ? AND channel = ?";
        tx.run(sql!(confirm, s.key, channel)).await?;
    }
    Ok(added || merge_with_opt_outs(tx, [s]).await? > 0)
}

/// A recipient has one entry on a channel. Where an opt-out and another cause meet, the entry has the other cause, which
/// START does not lift, and notes the opt-out. A complaint is noted too. Returns how many of `given` took an opt-out's place.
pub(super) async fn merge_with_opt_outs<'a>(
    tx: &Tx,
    given: impl IntoIterator<Item = &'a Suppression>,
) -> Result<u64, StoreError> {
    const SAME: &str = "FROM ? AS given WHERE remito_suppressions.recipient_key = given.recipient_key \
        AND remito_suppressions.channel = given.channel AND remito_suppressions.cause <> given.cause";
    let row = |s: &Suppression| {
        let channel = channel_text(s.channel);
        cells![s.key, channel, s.cause, &s.note, s.message_id, &s.actor, s.created_at]
    };
    let rows: Vec<_> = given.into_iter().map(row).collect();
    let Some(rows) = Table::new("recipient_key, channel, cause, note, message_id, actor, created_at", rows) else {
        return Ok(0);
    };
    let note = format!("UPDATE remito_suppressions SET opted_out = 1 {SAME} AND given.cause = 'opt_out'");
    tx.run(sql!(note, rows.clone())).await?;
    let note = format!("UPDATE remito_suppressions SET complained = 1 {SAME} AND given.cause = 'complaint'");
    tx.run(sql!(note, rows.clone())).await?;
    let replace = format!(
        "UPDATE remito_suppressions SET opted_out = 1, cause = given.cause, note = given.note, \
         message_id = given.message_id, actor = given.actor, created_at = given.created_at \
         {SAME} AND remito_suppressions.cause = 'opt_out'"
    );
    tx.run(sql!(replace, rows)).await
}

/// Adds the recipients whose bounces and complaints the state machine has just seen.
pub(super) async fn add_earned(tx: &Tx, earned: Vec<(Message, Suppress)>) -> Result<(), StoreError> {
    let now = tx.now();
    for (message, Suppress { key, copy, cause, by }) in earned {
        let recipient = match copy {
            Some(copy) => Some(copy),
            None => {
                let own =
                    sql!("SELECT recipient FROM remito_messages WHERE id = ? AND recipient_key = ?", message.id, key);
                tx.first(own, |row| Ok(row.or_none())).await?.flatten()
            }
        };
        let recipient = recipient
            .and_then(|text: String| Recipient::recognise(&text))
            .map(|recipient| recipient.address().to_owned());
        let (channel, message_id) = (Some(message.channel), Some(message.id));
        let (note, also) = (None, Vec::new());
        add(tx, &Suppression { key, channel, recipient, cause, note, message_id, actor: by, created_at: now, also })
            .await?;
    }
    Ok(())
}

/// What the list says of these recipients, and which lists they have left. An entry whose channel cannot be read
/// covers them all.
pub(super) async fn among(tx: &Tx, keys: &[RecipientKey]) -> Result<Suppressed, StoreError> {
    let query = "WITH wanted AS ? \
        SELECT s.recipient_key, s.channel, CASE s.cause WHEN 'opt_out' THEN 1 ELSE s.opted_out END, NULL \
        FROM wanted CROSS JOIN remito_suppressions s WHERE s.recipient_key = wanted.item UNION ALL \
        SELECT u.recipient_key, NULL, 0, u.list \
        FROM wanted CROSS JOIN remito_unsubscribes u WHERE u.recipient_key = wanted.item";
    let read = |row: &mut Row| Ok((row.get()?, row.or_none(), row.or(false), row.or_none()));
    let mut suppressed = Suppressed::default();
    for (key, channel, opted_out, list) in tx.all_among(query, keys, read).await? {
        match list {
            Some(list) => suppressed.add_left(key, list),
            None => suppressed.add(key, channel, opted_out),
        }
    }
    Ok(suppressed)
}

/// As [`among`], outside any change.
pub(crate) async fn against(database: &Database, keys: &[RecipientKey]) -> Result<Suppressed, StoreError> {
    among(&database.read().await?, keys).await
}

/// An entry that is locked until the commit.
pub(crate) async fn lock(
    tx: &Tx,
    key: RecipientKey,
    channel: Option<Channel>,
) -> Result<Option<Suppression>, StoreError> {
    let query = format!("SELECT {READ} FROM remito_suppressions WHERE recipient_key = ? AND channel = ?");
    tx.first(tx.locking(sql!(query, key, channel_text(channel))), suppression).await
}

pub(crate) async fn save_note(tx: &Tx, s: &Suppression) -> Result<(), StoreError> {
    let update = "UPDATE remito_suppressions SET note = ? WHERE recipient_key = ? AND channel = ?";
    tx.run(sql!(update, &s.note, s.key, channel_text(s.channel))).await.map(drop)
}

/// Withdraws a person's own opt-out on one channel. False unless that leaves them with no entry there.
pub(super) async fn remove_opt_out(tx: &Tx, key: RecipientKey, channel: Channel) -> Result<bool, StoreError> {
    let delete = "DELETE FROM remito_suppressions WHERE recipient_key = ? AND channel = ? AND cause = 'opt_out'";
    let removed = tx.run(sql!(delete, key, channel)).await? == 1;
    let withdraw = "UPDATE remito_suppressions SET opted_out = 0 WHERE recipient_key = ? AND channel = ?";
    tx.run(sql!(withdraw, key, channel)).await.map(|_| removed)
}

/// Removes a recipient's suppressions on every channel, and returns them. An opt-out that one of them hid is left in
/// its place, since whoever lifts that one could not see it.
pub(crate) async fn remove(tx: &Tx, key: RecipientKey) -> Result<Vec<Suppression>, StoreError> {
    let delete = format!("DELETE FROM remito_suppressions WHERE recipient_key = ? RETURNING {READ}");
    let removed = tx.all(sql!(delete, key), suppression).await?;
    for entry in removed.iter().filter(|entry| entry.also.contains(&SuppressionCause::OptOut)) {
        leave_in_place_of(tx, entry, SuppressionCause::OptOut).await?;
    }
    Ok(removed)
}

/// Removes one entry, if it is still the one that was seen. The person's own wishes that it also held stay.
pub(crate) async fn remove_one(tx: &Tx, (at, key, channel): EntryId) -> Result<Option<Suppression>, StoreError> {
    let delete = format!(
        "DELETE FROM remito_suppressions WHERE recipient_key = ? AND channel = ? AND created_at = ? RETURNING {READ}"
    );
    let removed = tx.first(sql!(delete, key, channel_text(channel), at), suppression).await?;
    if let Some(entry) = &removed {
        for wish in &entry.also {
            leave_in_place_of(tx, entry, *wish).await?;
        }
    }
    Ok(removed)
}

/// It is a millisecond newer, so that a second post of the same form does not lift it too.
async fn leave_in_place_of(tx: &Tx, entry: &Suppression, cause: SuppressionCause) -> Result<(), StoreError> {
    let (created_at, actor) = (entry.created_at + Duration::from_millis(1), Actor::facade());
    add(tx, &Suppression { cause, note: None, message_id: None, created_at, actor, ..entry.clone() }).await.map(drop)
}

/// Removes one entry, unless it has been confirmed since it was read.
pub(crate) async fn remove_unconfirmed(tx: &Tx, s: &Suppression) -> Result<bool, StoreError> {
    let delete = format!("DELETE FROM remito_suppressions WHERE recipient_key = ? AND channel = ? AND {UNCONFIRMED}");
    Ok(tx.run(sql!(delete, s.key, channel_text(s.channel))).await? == 1)
}

/// The timelines of the messages that caused these entries, as far as they are kept.
pub(crate) async fn timelines(
    database: &Database,
    entries: &[Suppression],
) -> Result<BTreeMap<MessageId, Vec<Event>>, StoreError> {
    let ids: Vec<_> = entries.iter().filter_map(|entry| entry.message_id).collect();
    events::of(&database.begin_for(Purpose::Search).await?, &ids).await
}

/// Which suppressions to list. Everything given must match.
#[derive(Debug, Default)]
pub(crate) struct SuppressionFilter {
    /// A paste that holds recipients in any spelling, or part of an address, a number or a note.
    pub(crate) search: Option<String>,
    /// Only the first release's entries for hard bounces.
    pub(crate) unconfirmed: bool,
    /// The first instant that is listed, and the first that is left out.
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    /// Of the message that caused the entry.
    pub(crate) source: Option<Source>,
    /// Entries that stop this channel, whether or not they stop others.
    pub(crate) channel: Option<Channel>,
    pub(crate) cause: Option<SuppressionCause>,
    /// Continues after this entry.
    pub(crate) after: Option<EntryId>,
}

/// A recipient's suppressions, newest first.
pub(crate) async fn of(database: &Database, key: RecipientKey) -> Result<Vec<Suppression>, StoreError> {
    let query = format!("SELECT {READ} FROM remito_suppressions WHERE recipient_key = ? ORDER BY created_at DESC");
    database.read().await?.all(sql!(query, key), suppression).await
}

/// Newest first.
pub(crate) async fn page(
    database: &Database,
    filter: &SuppressionFilter,
    limit: usize,
) -> Result<Vec<Suppression>, StoreError> {
    let tx = database.begin_for(Purpose::Search).await?;
    let mut query = sql!(format!("SELECT {READ} FROM remito_suppressions WHERE true"))
        .and("created_at >= ?", filter.since)
        .and("created_at < ?", filter.until)
        .and("(SELECT m.source FROM remito_messages m WHERE m.id = message_id) = ?", filter.source.as_ref())
        .and("channel IN (?, 'any')", filter.channel)
        .and(
            "? IN (cause, CASE opted_out WHEN 1 THEN 'opt_out' END, CASE complained WHEN 1 THEN 'complaint' END)",
            filter.cause,
        );
    if let Some(search) = &filter.search {
        query = query.then(matching(&tx, search));
    }
    if filter.unconfirmed {
        query = query.then(sql!(format!("AND {UNCONFIRMED}")));
    }
    if let Some((at, key, channel)) = filter.after {
        query =
            query.then(sql!("AND (created_at, recipient_key, channel) < (?, ?, ?)", at, key, channel_text(channel)));
    }
    tx.all(query.then(sql!("ORDER BY created_at DESC, recipient_key DESC, channel DESC LIMIT ?", limit)), suppression)
        .await
}

fn matching(tx: &Tx, search: &str) -> Sql {
    /// Each makes the expression one deeper.
    const MOST_LETTERS: usize = 30;
    let part = text::as_seen(search).trim().to_lowercase();
    let terms = SearchTerms::read(search);
    let keys = terms.iter().flat_map(|terms| terms.recipients().map(Recipient::key).chain(terms.other_keys()));
    // SQLite lowers only ASCII, as PostgreSQL does in some locales, so the other letters of the search are done here.
    let letters: BTreeSet<char> = part.chars().filter(|c| !c.is_ascii() && c.is_lowercase()).collect();
    let lowered = letters.into_iter().take(MOST_LETTERS).fold(
        sql!("lower(coalesce(recipient, '') || ' ' || coalesce(note, ''))"),
        |text, letter| {
            sql!("replace(").then(text).then(sql!(", ?, ?)", letter.to_uppercase().to_string(), letter.to_string()))
        },
    );
    let digits: String = part.chars().filter(char::is_ascii_digit).collect();
    let is_number = !digits.is_empty() && !part.contains(char::is_alphabetic);
    // A national number may start with a zero that the stored one lacks.
    let digits = Some(digits.trim_start_matches('0')).filter(|rest| rest.len() > 6).unwrap_or(&digits);
    sql!("AND (recipient_key IN ? OR", Table::of(keys))
        .then(sql!(tx.dialect("instr(", "strpos(")))
        .then(lowered)
        .then(sql!(format!(", ?) > 0 OR {})", tx.contains("recipient")), &part, is_number.then_some(digits)))
}
