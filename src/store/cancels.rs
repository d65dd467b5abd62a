//! Finding what a cancel by external ID, or a replacement, is about.

use std::collections::HashMap;

use super::db::StoreError;
use super::db::row::Row;
use super::db::sql::{Table, cells, sql};
use super::db::transaction::Tx;
use super::steps::state_to_cancel;
use super::unit::UnitOfWork;
use crate::domain::admission::Admission;
use crate::domain::ids::{MessageId, Source};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::text;
use crate::domain::vocabulary::{Reason, State};

/// A replacement is one commit, so it refuses to cancel more than this.
pub(super) const MOST_REPLACED: usize = 1000;

/// A message that has a certain external ID.
#[derive(Debug)]
pub(crate) struct Referenced {
    pub(crate) id: MessageId,
    pub(crate) source: Source,
    /// `PENDING` if steps wait on it, or if it cannot be read, so that it is locked.
    pub(crate) state: State,
}

fn select_referenced() -> String {
    format!("SELECT m.id, m.source, {} FROM remito_messages m WHERE m.external_id = ?", state_to_cancel())
}

fn referenced(row: &mut Row) -> Result<Referenced, StoreError> {
    Ok(Referenced { id: row.get()?, source: row.or("".into()), state: row.or(State::Pending) })
}

/// What a replacement has in common with the messages that it replaces.
pub(super) type ReplacementKey = (Source, String, RecipientKey);

pub(super) fn replacement_key(admission: &Admission) -> Option<ReplacementKey> {
    Some((admission.envelope.source.clone(), admission.envelope.external_id.clone()?, admission.recipient_key))
}

/// The scheduled messages with one replacement key, oldest first.
#[derive(Default)]
pub(super) struct Scheduled {
    pub(super) waiting: Vec<MessageId>,
    pub(super) left: Vec<MessageId>,
    /// Whether another source has one waiting that would otherwise be among them.
    pub(super) other_source_waits: bool,
}

/// Up to `limit` messages with this external ID that are newer than `after`, oldest first. It
/// includes any that this unit has admitted.
pub(crate) async fn referenced_after(
    unit: &mut UnitOfWork<'_>,
    external_id: &str,
    after: MessageId,
    limit: usize,
) -> Result<Vec<Referenced>, StoreError> {
    unit.flush().await?;
    let query = sql!(select_referenced() + " AND m.id > ? ORDER BY m.id LIMIT ?", external_id, after, limit);
    unit.all(query, referenced).await
}

pub(crate) async fn newest_referenced(tx: &Tx, external_id: &str, limit: usize) -> Result<Vec<Referenced>, StoreError> {
    tx.all(sql!(select_referenced() + " ORDER BY m.id DESC LIMIT ?", external_id, limit), referenced).await
}

/// Takes this unit's turn at the replacement keys of these admissions, so that replacements on
/// different instances see each other, and locks the messages that still wait.
pub(super) async fn lock_scheduled(
    unit: &mut UnitOfWork<'_>,
    admissions: &[&Admission],
) -> Result<HashMap<ReplacementKey, Scheduled>, StoreError> {
    let wanted = admissions.iter().filter(|admission| admission.replaces).filter_map(|it| replacement_key(it));
    let mut scheduled: HashMap<_, _> = wanted.map(|replacement_key| (replacement_key, Scheduled::default())).collect();
    if scheduled.is_empty() {
        return Ok(scheduled);
    }
    let hash =
        |(source, external_id, to): &ReplacementKey| text::digest(&[source.as_str(), external_id, &to.0.to_string()]);
    unit.exclude_others_from(scheduled.keys().map(|replacement_key| hash(replacement_key)[0]).collect()).await?;
    unit.flush().await?;
    let query = format!(
        "SELECT given.source, m.external_id, m.recipient_key, m.id, m.source, {}, (SELECT reason FROM remito_history WHERE id = m.id), \
         (SELECT message_id FROM remito_events WHERE message_id = m.id AND kind = 'fell_back' LIMIT 1) \
         FROM ? AS given CROSS JOIN remito_messages m \
         WHERE m.external_id = given.external_id AND m.recipient_key = given.recipient_key AND m.send_at IS NOT NULL \
         AND m.external_id IS NOT NULL",
        state_to_cancel()
    );
    let keys: Vec<_> = scheduled.keys().map(|(source, external_id, to)| cells![source, external_id, to]).collect();
    let mut keys = keys.into_iter();
    while let Some(table) = Table::new("source, external_id, recipient_key", keys.by_ref().take(256)) {
        let read = |row: &mut Row| {
            Ok((
                (row.get()?, row.get()?, row.get()?),
                row.get::<MessageId>()?,
                row.get::<Source>()?,
                row.or(State::Pending),
                row.or_none(),
                row.or_none::<MessageId>().is_some(),
            ))
        };
        for (replacement_key, id, source, state, reason, has_a_step_out) in
            unit.readable(sql!(query.clone(), table), read).await?
        {
            let own = source == replacement_key.0;
            let found = scheduled.entry(replacement_key).or_default();
            match (state, reason) {
                _ if !own => found.other_source_waits |= state == State::Pending,
                (State::Pending, _) => found.waiting.push(id),
                // Its step may be to another address, and so not among these.
                _ if has_a_step_out => found.waiting.push(id),
                (State::Queued | State::Sent | State::Bounced, _) | (_, Some(Reason::Unconfirmed)) => {
                    found.left.push(id)
                }
                _ => {}
            }
        }
    }
    let within_limit = scheduled.values().filter(|found| found.waiting.len() <= MOST_REPLACED);
    unit.lock(within_limit.flat_map(|found| found.waiting.clone()).collect::<Vec<_>>()).await?;
    for found in scheduled.values_mut().filter(|found| found.waiting.len() <= MOST_REPLACED) {
        found.waiting = unit.lock_with_later_steps(std::mem::take(&mut found.waiting)).await?;
    }
    Ok(scheduled)
}
