//! Removing a recipient's address and content from every table, a few rows at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::value::{RawValue, to_raw_value};
use uuid::Uuid;

use super::db::advisory::AdvisoryLock;
use super::db::pools::{Engine, Purpose, SQLITE_BUSY_TIMEOUT};
use super::db::row::Row;
use super::db::sql::{cells, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::encrypted::{ContentColumn, ORIGINALS, UNMATCHED, WORDS};
use super::unit::UnitOfWork;
use super::unit::within_bytes;
use super::{batch_counts, contents, steps};
use crate::domain::ids::{Actor, MessageId};
use crate::domain::lifecycle::Input;
use crate::domain::message::erasure::Subject;
use crate::domain::receipt::Receipt;
use crate::domain::text;
use crate::domain::vocabulary::State;

const AT_ONCE: usize = 200;
/// Each has its whole timeline read.
const COPIES_AT_ONCE: usize = 20;

/// A fingerprint is a hash of the address and the content, from which a short text can be guessed.
const BLANK_MESSAGES: &str = "UPDATE remito_messages SET recipient = NULL, recipient_key = NULL, \
    metadata = NULL, fingerprint = NULL, content_sha256 = NULL, external_id = given.external_id, \
    idempotency_key = given.idempotency_key, batch = given.batch FROM ? AS given WHERE remito_messages.id = given.id";

/// How a message stood when it was erased.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StateAtErasure {
    /// It is cancelled.
    Waiting,
    /// A call is out, and may succeed.
    BeingSent,
    Gone,
}

/// A table that can name anyone in its free text, and has no index on that.
#[derive(Clone, Copy)]
pub(crate) enum Unindexed {
    UnmatchedEvents,
    Notices,
    SetAside,
}

impl Unindexed {
    pub(crate) const ALL: [Self; 3] = [Self::UnmatchedEvents, Self::Notices, Self::SetAside];

    /// Its name, the columns that can hold a recipient's key, a `key_id` and text, and how that text is encrypted.
    fn parts(self) -> (&'static str, &'static str, ContentColumn) {
        match self {
            Self::UnmatchedEvents => {
                ("remito_unmatched_events", "recipient_key, key_id, coalesce(raw, receipt)", UNMATCHED)
            }
            Self::Notices => ("remito_notices", "id, CAST(NULL AS text), external_id", ORIGINALS),
            Self::SetAside => ("remito_set_aside", "id, key_id, original", ORIGINALS),
        }
    }
}

async fn lock_within_bytes(unit: &mut UnitOfWork<'_>, mut ids: Vec<MessageId>) -> Result<Vec<MessageId>, StoreError> {
    unit.lock(ids.iter().copied()).await?;
    within_bytes(&mut ids, |id| unit.message(*id).map_or(0, |message| message.progress.size));
    Ok(ids)
}

/// How many of each kind of record an erasure would reach now.
pub(crate) struct Reach {
    pub(crate) messages: usize,
    pub(crate) waiting: usize,
    pub(crate) being_sent: usize,
    pub(crate) copies: usize,
    pub(crate) steps: usize,
    pub(crate) replies: usize,
    pub(crate) suppressed: bool,
    newest: Option<MessageId>,
}

impl Reach {
    /// It changes when something is added or erased, and not when a message only moves on.
    pub(crate) fn version(&self) -> String {
        let Self { messages, copies, steps, replies, newest, .. } = self;
        hex::encode(text::digest(&[&format!("{messages} {copies} {steps} {replies} {}", newest.unwrap_or_default())]))
    }
}

/// Until the transaction ends, no other erasure takes a step. So two at once do not both count the same message.
pub(crate) async fn take_turn(tx: &Tx) -> Result<(), StoreError> {
    tx.exclude_others(AdvisoryLock::Erasures).await
}

pub(crate) async fn reach(database: &Database, subject: &Subject) -> Result<Reach, StoreError> {
    reach_in(&database.begin_for(Purpose::Search).await?, subject).await
}

pub(crate) async fn reach_in(tx: &Tx, subject: &Subject) -> Result<Reach, StoreError> {
    // The row comparison keeps the planner on the recipient's index, which it would leave for the primary key.
    let newest = "SELECT id FROM remito_messages WHERE recipient_key >= ? AND (recipient_key, id) <= (?, ?) \
        ORDER BY recipient_key DESC, id DESC LIMIT 1";
    let count = async |rows: &str| {
        let query = sql!(format!("SELECT count(*) FROM {rows} recipient_key = ?"), subject.key);
        tx.value(query).await.map(Option::unwrap_or_default)
    };
    let pending = "remito_messages m JOIN remito_open o ON o.id = m.id WHERE o.state = 'PENDING' AND o.waits_for";
    Ok(Reach {
        messages: count("remito_messages WHERE").await?,
        waiting: count(&format!("{pending} <> 'result' AND")).await?,
        being_sent: count(&format!("{pending} = 'result' AND")).await?,
        copies: count("remito_copies WHERE").await?,
        steps: count("remito_steps WHERE").await?,
        replies: count("remito_replies WHERE").await?,
        suppressed: count("remito_suppressions WHERE").await? > 0,
        newest: tx.value(sql!(newest, subject.key, subject.key, Uuid::max())).await?,
    })
}

/// Erases some of the messages sent to the subject. Returns how each stood.
pub(crate) async fn own_messages(
    unit: &mut UnitOfWork<'_>,
    subject: &mut Subject,
    by: &Actor,
) -> Result<Vec<StateAtErasure>, StoreError> {
    let query =
        sql!("SELECT id FROM remito_messages WHERE recipient_key = ? ORDER BY id LIMIT ?", subject.key, AT_ONCE);
    let ids = lock_within_bytes(unit, unit.all(query, Row::get).await?).await?;
    let query = "SELECT id, recipient, external_id, idempotency_key, batch FROM remito_messages WHERE id IN ?";
    let read = |row: &mut Row| Ok((row.get()?, row.or_none(), [row.or_none(), row.or_none(), row.or_none()]));
    let found: Vec<(MessageId, Option<String>, [Option<String>; 3])> = unit.all_among(query, &ids, read).await?;
    let (mut blanked, mut stood, mut lost_labels) = (Vec::new(), Vec::new(), Vec::new());
    for (id, recipient, references) in found {
        subject.also_spelt(&recipient.unwrap_or_default());
        // An application's own references stay, unless it made them out of the address. The key
        // of an invalid message has the fingerprint on a second line.
        let kept = |text: &String| !subject.is_part_of(text) && !text.contains('\n');
        let [external_id, key, batch] = references.map(|text| text.filter(kept));
        if batch.is_none() {
            lost_labels.extend(unit.remove_from_batch(id));
        }
        blanked.push(cells![id, external_id, key, batch]);
        let waiting = unit.message(id).is_some_and(|message| message.state == State::Pending);
        let erased = unit.apply(id, Input::Erase { by: by.clone() });
        stood.push(match erased.map(|message| message.state) {
            Ok(State::Cancelled) if waiting => StateAtErasure::Waiting,
            Ok(State::Pending) => StateAtErasure::BeingSent,
            _ => StateAtErasure::Gone,
        });
    }
    unit.run_over(BLANK_MESSAGES, "id, external_id, idempotency_key, batch", blanked).await?;
    for scrub in [
        "UPDATE remito_events SET detail = NULL WHERE message_id IN ? AND detail IS NOT NULL",
        "UPDATE remito_events SET note = NULL WHERE message_id IN ? AND kind IN ('copy_dropped', 'copy_reported')",
        "UPDATE remito_owed_callbacks SET last_error = NULL WHERE message_id IN ?",
        "DELETE FROM remito_contents WHERE message_id IN ?",
        "DELETE FROM remito_copies WHERE message_id IN ?",
        "DELETE FROM remito_set_aside WHERE message_id IN ?",
    ] {
        unit.run_among(scrub, &ids).await?;
    }
    if !lost_labels.is_empty() {
        unit.flush().await?;
        batch_counts::remove_unused(unit, &lost_labels).await?;
    }
    Ok(stood)
}

/// Ends some of the chains in which a step to the subject waits, and returns how many steps it found.
pub(crate) async fn waiting_steps(unit: &mut UnitOfWork<'_>, subject: &Subject) -> Result<usize, StoreError> {
    let waiting = steps::to(unit, subject.key, COPIES_AT_ONCE).await?;
    unit.drop_waiting(&waiting).await?;
    let firsts: Vec<_> = waiting.iter().filter_map(|step| step.after.first().copied()).collect();
    unit.run_among("UPDATE remito_messages SET fingerprint = NULL WHERE id IN ?", &firsts).await?;
    Ok(waiting.len())
}

/// Takes the subject off some of the messages that it was copied on, and returns how many.
pub(crate) async fn copies(unit: &mut UnitOfWork<'_>, subject: &mut Subject, by: &Actor) -> Result<usize, StoreError> {
    let query =
        sql!("SELECT message_id FROM remito_copies WHERE recipient_key = ? LIMIT ?", subject.key, COPIES_AT_ONCE);
    let ids = lock_within_bytes(unit, unit.all(query, Row::get).await?).await?;
    for id in &ids {
        contents::edit_body(unit, *id, |json| without_copies_to(subject, json)).await?;
        unit.run(sql!("UPDATE remito_messages SET fingerprint = NULL WHERE id = ?", id)).await?;
        let events = sql!("SELECT position, key_id, detail, note FROM remito_events WHERE message_id = ?", id);
        let read = |row: &mut Row| Ok((row.get::<i64>()?, WORDS.stored(row), row.or_none()));
        for (position, words, note) in unit.readable(events, read).await? {
            let texts = [WORDS.at(id.0, position).readable_text(unit, words)?, note];
            if texts.iter().flatten().any(|text| subject.is_named_in(text)) {
                let blank = "UPDATE remito_events SET detail = NULL, note = NULL WHERE message_id = ? AND position = ?";
                unit.run(sql!(blank, id, position)).await?;
            }
        }
        let _ = unit.apply(*id, Input::EraseCopy { by: by.clone() });
        unit.run(sql!("DELETE FROM remito_copies WHERE recipient_key = ? AND message_id = ?", subject.key, id)).await?;
    }
    Ok(ids.len())
}

/// Blanks the subject in the audit trail and on the list. True if it is suppressed, which holds by its hash.
pub(crate) async fn other_records(tx: &Tx, subject: &Subject) -> Result<bool, StoreError> {
    tx.run(sql!(
        "UPDATE remito_audit_trail SET subject = NULL, salt = NULL, recipient_key = NULL WHERE recipient_key = ?",
        subject.key
    ))
    .await?;
    let blank = "UPDATE remito_suppressions SET recipient = NULL, note = NULL WHERE recipient_key = ?";
    Ok(tx.run(sql!(blank, subject.key)).await? > 0)
}

/// Every other field stays letter for letter. Content that cannot be read goes only if it names them.
fn without_copies_to(subject: &mut Subject, json: String) -> Option<String> {
    let rewrite = |subject: &mut Subject| {
        let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(&json)?;
        for (_, list) in fields.iter_mut().filter(|(name, _)| ["cc", "bcc"].contains(&name.as_str())) {
            let copies: Vec<String> = serde_json::from_str(list.get())?;
            let (theirs, others): (Vec<_>, Vec<_>) = copies.into_iter().partition(|copy| subject.is(copy));
            theirs.iter().for_each(|copy| subject.also_spelt(copy));
            *list = to_raw_value(&others)?;
        }
        serde_json::to_string(&fields)
    };
    rewrite(subject).ok().or_else(|| (!subject.is_named_in(&json)).then_some(json))
}

/// Erases the subject from the rows of `table` that follow `after`, as far as one page goes. Returns
/// where to go on from. The page is read and searched outside any lock.
pub(crate) async fn from_page(
    database: &Database,
    subject: &Subject,
    table: Unindexed,
    after: Uuid,
) -> Result<Option<Uuid>, StoreError> {
    let (name, columns, column) = table.parts();
    let query = sql!(format!("SELECT id, {columns} FROM {name} WHERE id > ? ORDER BY id LIMIT ?"), after, 5 * AT_ONCE);
    let tx = database.begin_for(Purpose::Search).await?;
    let read = |row: &mut Row| {
        let (id, key) = (row.get::<Uuid>()?, row.or_none::<Uuid>());
        Ok((id, key, column.at(id, "").readable_text(&tx, column.stored(row))?.unwrap_or_default()))
    };
    let rows = tx.all(query, read).await?;
    let (mut theirs, mut others) = (Vec::new(), Vec::new());
    for (id, key, text) in &rows {
        let is_theirs = *key == Some(subject.key.0);
        let named = subject.is_named_in(text) || matches!(table, Unindexed::Notices) && subject.ends(text);
        // Someone else's early receipt must still close their message, so it loses only its words.
        match serde_json::from_str::<Receipt>(text) {
            _ if !is_theirs && !named => {}
            Ok(receipt) if !is_theirs => {
                let json = serde_json::to_string(&Receipt { detail: None, event_id: None, ..receipt }).ok();
                let (key_id, json) = column.at(*id, "").write(&tx, json)?;
                others.push(cells![id, key_id, json]);
            }
            _ => theirs.push(*id),
        }
    }
    drop(tx);
    if !theirs.is_empty() || !others.is_empty() {
        let tx = database.begin_for(Purpose::Write).await?;
        tx.run_among(&format!("DELETE FROM {name} WHERE id IN ?"), &theirs).await?;
        let blank = "UPDATE remito_unmatched_events SET key_id = given.key_id, receipt = given.receipt FROM ? AS given \
            WHERE remito_unmatched_events.id = given.id";
        tx.run_over(blank, "id, key_id, receipt", others).await?;
        tx.commit().await?;
    }
    Ok(rows.last().map(|(id, ..)| *id))
}

/// Empties SQLite's write-ahead log, whose old pages would still hold what was erased. That has to
/// wait for every reader while nobody can write, so it is tried briefly and often. False if a long read
/// prevented it.
pub(crate) async fn discard_old_pages(database: &Database) -> Result<bool, StoreError> {
    const TRIES: u32 = 30;
    let Engine::Sqlite { write, .. } = &database.pools.engine else { return Ok(true) };
    let checkpoint = format!(
        "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = {}",
        SQLITE_BUSY_TIMEOUT.as_millis()
    );
    for _ in 0..TRIES {
        let turn = database.pools.turn(Purpose::Write).await?;
        let rows = sqlx::raw_sql(sqlx::AssertSqlSafe(&*checkpoint)).fetch_all(write).await?;
        drop(turn);
        if rows.get(1).is_some_and(|row| sqlx::Row::try_get(row, 0).is_ok_and(|busy: i64| busy == 0)) {
            return Ok(true);
        }
        tokio::time::sleep(Duration::from_millis(400)).await;
    }
    Ok(false)
}
