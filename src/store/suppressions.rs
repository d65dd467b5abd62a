//! The suppression list.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Table, cells, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::events;
use crate::domain::ids::{Actor, MessageId};
use crate::domain::lifecycle::Suppress;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::screening::Suppressed;
use crate::domain::state::Message;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::Event;
use crate::domain::vocabulary::{Channel, SuppressionCause};

pub(super) const COLUMNS: &str = "recipient_key, channel, recipient, cause, note, message_id, actor, created_at";
pub(super) const UNCONFIRMED: &str = "confirmed = 0 AND cause = 'hard_bounce'";
pub(crate) const EVERY_CHANNEL: &str = "any";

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
}

pub(super) fn suppression(row: &mut Row) -> Result<Suppression, StoreError> {
    Ok(Suppression {
        key: row.get()?,
        channel: row.or_none(),
        recipient: row.or_none(),
        cause: row.or(SuppressionCause::Manual),
        note: row.or_none(),
        message_id: row.or_none(),
        actor: row.or("".into()),
        created_at: row.or(Timestamp::EARLIEST),
    })
}

/// False if the recipient was suppressed on that channel already, other than by an opt-out that this now outlasts. That
/// entry is then no longer in doubt.
pub(crate) async fn add(tx: &Tx, s: &Suppression) -> Result<bool, StoreError> {
    let insert = format!(
        "INSERT INTO remito_suppressions ({COLUMNS}, confirmed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1) ON CONFLICT DO NOTHING"
    );
    let channel = s.channel.map_or(EVERY_CHANNEL, Channel::as_str);
    let insert = sql!(insert, s.key, channel, &s.recipient, s.cause, &s.note, s.message_id, &s.actor, s.created_at);
    let added = tx.run(insert).await? == 1;
    if !added {
        let confirm = "UPDATE remito_suppressions SET confirmed = 1 WHERE recipient_key = ? AND channel = ?";
        tx.run(sql!(confirm, s.key, channel)).await?;
    }
    Ok(added || merge_with_opt_outs(tx, [s]).await? > 0)
}

/// A recipient has one entry on a channel. Where an opt-out and another cause meet, the entry has the other cause, which
/// START does not lift, and notes the opt-out. Returns how many of `given` took an opt-out's place.
pub(super) async fn merge_with_opt_outs<'a>(
    tx: &Tx,
    given: impl IntoIterator<Item = &'a Suppression>,
) -> Result<u64, StoreError> {
    const SAME: &str = "FROM ? AS given WHERE remito_suppressions.recipient_key = given.recipient_key \
        AND remito_suppressions.channel = given.channel AND remito_suppressions.cause <> given.cause";
    let row = |s: &Suppression| {
        let channel = s.channel.map_or(EVERY_CHANNEL, Channel::as_str);
        cells![s.key, channel, s.cause, &s.note, s.message_id, &s.actor, s.created_at]
    };
    let rows: Vec<_> = given.into_iter().map(row).collect();
    let Some(rows) = Table::new("recipient_key, channel, cause, note, message_id, actor, created_at", rows) else {
        return Ok(0);
    };
    let note = format!("UPDATE remito_suppressions SET opted_out = 1 {SAME} AND given.cause = 'opt_out'");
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
        add(tx, &Suppression { key, channel, recipient, cause, note: None, message_id, actor: by, created_at: now })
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
    let delete = format!("DELETE FROM remito_suppressions WHERE recipient_key = ? RETURNING {COLUMNS}, opted_out");
    let removed = tx.all(sql!(delete, key), |row| Ok((suppression(row)?, row.or(false)))).await?;
    for (entry, _) in removed.iter().filter(|(entry, opted_out)| *opted_out && entry.cause != SuppressionCause::OptOut)
    {
        add(tx, &Suppression { cause: SuppressionCause::OptOut, note: None, message_id: None, ..entry.clone() })
            .await?;
    }
    Ok(removed.into_iter().map(|(entry, _)| entry).collect())
}

/// Removes one entry, unless it has been confirmed since it was read.
pub(crate) async fn remove_unconfirmed(tx: &Tx, s: &Suppression) -> Result<bool, StoreError> {
    let delete = format!("DELETE FROM remito_suppressions WHERE recipient_key = ? AND channel = ? AND {UNCONFIRMED}");
    Ok(tx.run(sql!(delete, s.key, s.channel.map_or(EVERY_CHANNEL, Channel::as_str))).await? == 1)
}

/// The timelines of the messages that caused these entries, as far as they are kept.
pub(crate) async fn timelines(
    database: &Database,
    entries: &[Suppression],
) -> Result<BTreeMap<MessageId, Vec<Event>>, StoreError> {
    let ids: Vec<_> = entries.iter().filter_map(|entry| entry.message_id).collect();
    events::of(&database.begin_for(Purpose::Search).await?, &ids).await
}

/// Which suppressions to list.
#[derive(Debug, Default)]
pub(crate) struct SuppressionFilter {
    /// A whole recipient in any spelling, or part of an address.
    pub(crate) search: Option<String>,
    /// Only the first release's entries for hard bounces.
    pub(crate) unconfirmed: bool,
    /// Continues after the entry with this time, key and channel.
    pub(crate) after: Option<(Timestamp, RecipientKey, Option<Channel>)>,
}

/// A recipient's suppressions, newest first.
pub(crate) async fn of(database: &Database, key: RecipientKey) -> Result<Vec<Suppression>, StoreError> {
    let query = format!("SELECT {COLUMNS} FROM remito_suppressions WHERE recipient_key = ? ORDER BY created_at DESC");
    database.read().await?.all(sql!(query, key), suppression).await
}

/// Newest first.
pub(crate) async fn page(
    database: &Database,
    filter: &SuppressionFilter,
    limit: usize,
) -> Result<Vec<Suppression>, StoreError> {
    let tx = database.begin_for(Purpose::Search).await?;
    let mut query = sql!(format!("SELECT {COLUMNS} FROM remito_suppressions WHERE true"));
    if let Some(search) = &filter.search {
        // Digits can be a whole number, or part of a longer one.
        let whole = Recipient::recognise(search).map(|recipient| recipient.key());
        let either = format!("AND (recipient_key = ? OR {})", tx.contains("lower(recipient)"));
        query = query.then(sql!(either, whole, search.trim().to_lowercase()));
    }
    if filter.unconfirmed {
        query = query.then(sql!(format!("AND {UNCONFIRMED}")));
    }
    if let Some((at, key, channel)) = filter.after {
        query = query.then(sql!(
            "AND (created_at, recipient_key, channel) < (?, ?, ?)",
            at,
            key,
            channel.map_or(EVERY_CHANNEL, Channel::as_str)
        ));
    }
    tx.all(query.then(sql!("ORDER BY created_at DESC, recipient_key DESC, channel DESC LIMIT ?", limit)), suppression)
        .await
}
