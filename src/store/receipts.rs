//! Applying receipts to their messages, and keeping those that match none yet.

use std::collections::BTreeSet;
use std::time::Duration;

use uuid::Uuid;

use super::assumptions::Assumption;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Table, cells, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::encrypted;
use super::set_aside::{self, OriginTable};
use super::unit::UnitOfWork;
use crate::domain::ids::{CorrelationId, MessageId, ProviderName};
use crate::domain::lifecycle::Input;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::receipt::matching::{self, Owners};
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::domain::schedule::Observation;
use crate::domain::text;
use crate::domain::vocabulary::State;

/// How long unmatched events, and the nonces of one-time signatures, are kept.
const KEPT_FOR: Duration = Duration::from_hours(72);

/// The unmatched events that a result applies in its own commit. The reconciler takes up any more.
const MOST_EARLY: usize = 500;

const UNMATCHED: OriginTable = OriginTable {
    table: "remito_unmatched_events",
    columns: "id, provider, correlation_id, recipient_key, received_at, key_id, receipt, raw",
};

const MATCHABLE: &str = "SELECT id FROM remito_unmatched_events kept WHERE id > ? AND correlation_id IS NOT NULL AND EXISTS \
    (SELECT 1 FROM remito_events e WHERE e.correlation_id = kept.correlation_id AND e.provider = kept.provider) \
    ORDER BY id LIMIT ?";

/// The events of one verified webhook.
#[derive(Clone, Debug)]
pub(crate) struct Delivery {
    pub(crate) provider: ProviderName,
    pub(crate) receipts: Vec<Receipt>,
    pub(crate) unreadable: Vec<String>,
    pub(crate) nonce: Option<String>,
}

/// What became of a delivery's events.
#[derive(Debug, Default)]
pub(crate) struct Filed {
    /// Each message that a receipt changed, with the receipt's ID and the state that it left.
    pub(crate) applied: Vec<(MessageId, Option<CorrelationId>, State)>,
    pub(crate) duplicates: usize,
    /// The IDs under which they are kept.
    pub(crate) unmatched: Vec<Uuid>,
    pub(crate) unreadable: usize,
    /// What is left to file, since someone else holds its messages.
    pub(crate) postponed: Option<Delivery>,
}

/// A kept event. `None` if it cannot be read.
type UnmatchedEvent = (Uuid, Option<(ProviderName, Receipt)>);

/// Whom a receipt is about.
#[derive(Clone, Copy, PartialEq)]
enum Match {
    Held(MessageId),
    /// It may be a message that someone else holds.
    Busy,
    Nobody,
}

/// Applies the deliveries, and answers for each in order.
pub(super) async fn file(unit: &mut UnitOfWork<'_>, deliveries: &[&Delivery]) -> Result<Vec<Filed>, StoreError> {
    let receipts = deliveries.iter().flat_map(|it| it.receipts.iter().map(|receipt| (&it.provider, receipt)));
    let owners = lock_subjects(unit, receipts.collect()).await?;
    let (mut kept, mut answers, now) = (Vec::new(), Vec::new(), unit.now());
    for delivery @ Delivery { provider, receipts, unreadable, nonce } in deliveries {
        // A nonce is good once, so its events cannot be filed apart.
        if nonce.is_some() && receipts.iter().any(|receipt| subject_of(unit, provider, receipt, &owners) == Match::Busy)
        {
            answers.push(Filed { postponed: Some(Delivery::clone(delivery)), ..Filed::default() });
            continue;
        }
        if !spend_nonce(unit, provider, nonce.as_deref()).await? {
            answers.push(Filed { duplicates: receipts.len() + unreadable.len(), ..Filed::default() });
            continue;
        }
        let (mut filed, mut postponed) = (Filed { unreadable: unreadable.len(), ..Filed::default() }, Vec::new());
        let row = |tx: &Tx, id, receipt: Option<&Receipt>, raw: Option<&String>| {
            let correlation_id = receipt.and_then(|receipt| receipt.correlation_id.as_ref());
            let recipient = receipt.and_then(|receipt| receipt.recipient.as_deref()).map(RecipientKey::of_text);
            let text = receipt.and_then(|receipt| serde_json::to_string(receipt).ok()).or_else(|| raw.cloned());
            let (key_id, text) = encrypted::UNMATCHED.at(id, "").write(tx, text)?;
            let (receipt, raw) = if receipt.is_some() { (Some(text), None) } else { (None, Some(text)) };
            Ok::<_, StoreError>(cells![id, provider, correlation_id, recipient, now, key_id, receipt, raw])
        };
        for raw in unreadable {
            kept.push(row(unit, unit.new_id(), None, Some(raw))?);
        }
        for receipt in receipts {
            match subject_of(unit, provider, receipt, &owners) {
                Match::Held(id) => match apply(unit, id, provider, receipt) {
                    Some(state) => filed.applied.push((id, receipt.correlation_id.clone(), state)),
                    None => filed.duplicates += 1,
                },
                Match::Busy => postponed.push(receipt.clone()),
                Match::Nobody => kept.push(row(unit, *filed.unmatched.push_mut(unit.new_id()), Some(receipt), None)?),
            }
        }
        let rest = |receipts| Delivery { provider: provider.clone(), receipts, unreadable: Vec::new(), nonce: None };
        filed.postponed = (!postponed.is_empty()).then(|| rest(postponed));
        unit.news.observe(provider, Observation::Webhook);
        answers.push(filed);
    }
    unit.writes.insert(UNMATCHED.table, UNMATCHED.columns, kept);
    Ok(answers)
}

/// False if this signature has been used before.
async fn spend_nonce(tx: &Tx, provider: &ProviderName, nonce: Option<&str>) -> Result<bool, StoreError> {
    let Some(nonce) = nonce else { return Ok(true) };
    let hashed = text::digest_id(&[provider.as_str(), nonce]);
    let insert = "INSERT INTO remito_nonces (nonce, received_at) VALUES (?, ?) ON CONFLICT DO NOTHING";
    Ok(tx.run(sql!(insert, hashed, tx.now())).await? == 1)
}

/// Locks every free message that the receipts could be about, and returns who owns the correlation IDs that an
/// echoed ID does not account for.
async fn lock_subjects(
    unit: &mut UnitOfWork<'_>,
    receipts: Vec<(&ProviderName, &Receipt)>,
) -> Result<Owners, StoreError> {
    let echoed = receipts.iter().filter_map(|(_, receipt)| receipt.message_id).filter(|id| !unit.is_busy(*id));
    unit.lock_free(echoed.collect()).await?;
    let mut owners = Owners::default();
    let unaccounted = receipts.iter().filter(|(provider, it)| subject_of(unit, provider, it, &owners) == Match::Nobody);
    let wanted: BTreeSet<_> =
        unaccounted.filter_map(|(provider, it)| Some((*provider, it.correlation_id.as_ref()?))).collect();
    if wanted.is_empty() {
        return Ok(owners);
    }
    let query = "SELECT given.provider, given.id, (SELECT e.message_id FROM remito_events e \
        WHERE e.correlation_id = given.id AND e.correlation_id IS NOT NULL AND e.provider = given.provider \
        ORDER BY e.message_id DESC LIMIT 1) FROM ? AS given";
    let mut keys = wanted.into_iter().map(|(provider, id)| cells![provider, id]).collect::<Vec<_>>().into_iter();
    while let Some(table) = Table::new("provider, id", keys.by_ref().take(256)) {
        let read = |row: &mut Row| Ok(Some((row.get()?, row.get()?)).zip(row.or_none()));
        for ((provider, id), message) in unit.all(sql!(query, table), read).await?.into_iter().flatten() {
            owners.add(provider, id, message);
        }
    }
    for (message, event) in unit.unwritten_events() {
        if let Some((provider, id)) = event.provider.clone().zip(event.correlation_id.clone()) {
            owners.add(provider, id, *message)
        }
    }
    unit.lock_free(receipts.iter().filter_map(|(provider, receipt)| owners.of(provider, receipt)).collect()).await?;
    Ok(owners)
}

fn subject_of(unit: &UnitOfWork<'_>, provider: &ProviderName, receipt: &Receipt, owners: &Owners) -> Match {
    match matching::subject(provider, receipt, receipt.message_id.and_then(|id| unit.message(id)), owners) {
        found if receipt.message_id.into_iter().chain(found).any(|id| unit.is_busy(id)) => Match::Busy,
        found => found.map_or(Match::Nobody, Match::Held),
    }
}

/// The state that it left the message in, or `None` if it changed nothing.
fn apply(unit: &mut UnitOfWork<'_>, message: MessageId, provider: &ProviderName, receipt: &Receipt) -> Option<State> {
    let state =
        unit.apply(message, Input::Receipt { provider: provider.clone(), receipt: receipt.clone() }).ok()?.state;
    if let ReceiptKind::Returned(why) = receipt.kind {
        unit.news.observe(provider, Observation::Handback { message, why, cause: receipt.cause() });
    }
    Some(state)
}

/// Applies providers' answers to lookups, and returns the state of each message that one changed.
/// An answer can bring a correlation ID that an unmatched event was waiting for.
pub(crate) async fn apply_answers(
    unit: &mut UnitOfWork<'_>,
    answers: Vec<(MessageId, Input)>,
) -> Result<Vec<State>, StoreError> {
    unit.lock(answers.iter().map(|(id, _)| *id).collect::<Vec<_>>()).await?;
    let states = answers.into_iter().filter_map(|(id, answer)| Some(unit.apply(id, answer).ok()?.state)).collect();
    apply_early(unit).await?;
    Ok(states)
}

/// Applies the events that came before the correlation IDs which this unit has recorded.
pub(super) async fn apply_early(unit: &mut UnitOfWork<'_>) -> Result<(), StoreError> {
    let recorded: Vec<_> =
        unit.unwritten_events().iter().filter_map(|(_, event)| event.correlation_id.clone()).collect();
    if unit.assumptions.allow(Assumption::NoEarlyEvent, recorded.len()) {
        unit.assumptions.no_early_events.extend(recorded);
        return Ok(());
    }
    let query = format!(
        "SELECT id, provider, key_id, receipt FROM remito_unmatched_events WHERE correlation_id IN ? \
         AND correlation_id IS NOT NULL LIMIT {MOST_EARLY}"
    );
    let events = unit.all_among(&query, &recorded, |row| unmatched_event(unit, row)).await?;
    match_again(unit, events.into_iter().flatten().collect()).await.map(drop)
}

/// Applies those of these unmatched events that are still there and now find their message, and returns how many.
/// One whose message someone holds is left for the next time.
pub(crate) async fn apply_unmatched(unit: &mut UnitOfWork<'_>, ids: &[Uuid]) -> Result<usize, StoreError> {
    let query = "SELECT id, provider, key_id, receipt FROM remito_unmatched_events WHERE id IN ?";
    let events = unit.all_among(query, ids, |row| unmatched_event(unit, row)).await?;
    match_again(unit, events.into_iter().flatten().collect()).await
}

async fn match_again(unit: &mut UnitOfWork<'_>, mut events: Vec<UnmatchedEvent>) -> Result<usize, StoreError> {
    events.sort_by_key(|(id, _)| *id);
    let receipts = events.iter().filter_map(|(_, kept)| kept.as_ref()).map(|(provider, receipt)| (provider, receipt));
    let (owners, mut applied) = (lock_subjects(unit, receipts.collect()).await?, Vec::new());
    for (event, kept) in &events {
        match kept {
            Some((provider, receipt)) => {
                let Match::Held(id) = subject_of(unit, provider, receipt, &owners) else { continue };
                apply(unit, id, provider, receipt);
            }
            None => set_aside::keep_original(unit, &UNMATCHED, event, None).await?,
        }
        applied.push(*event);
    }
    unit.run_among("DELETE FROM remito_unmatched_events WHERE id IN ?", &applied).await?;
    Ok(applied.len())
}

/// `None` if it is left for a process that has its key.
fn unmatched_event(tx: &Tx, row: &mut Row) -> Result<Option<UnmatchedEvent>, StoreError> {
    let (id, provider) = (row.get()?, row.or_none());
    let json = encrypted::UNMATCHED.at(id, "").readable(tx, encrypted::UNMATCHED.stored(row)).ok();
    Ok(json.map(|json| (id, provider.zip(json.and_then(|json| serde_json::from_slice(&json).ok())))))
}

/// Removes up to `limit` each of the unmatched events and nonces that are too old to matter.
pub(crate) async fn forget_old(tx: &Tx, limit: usize) -> Result<usize, StoreError> {
    let mut most = 0;
    for (table, key) in [(UNMATCHED.table, "id"), ("remito_nonces", "nonce")] {
        let delete =
            format!("DELETE FROM {table} WHERE {key} IN (SELECT {key} FROM {table} WHERE received_at < ? LIMIT ?)");
        most = most.max(tx.run(sql!(delete, tx.now() - KEPT_FOR, limit)).await?);
    }
    Ok(most as usize)
}

/// The unmatched events after `after` whose correlation ID is on record by now. The search reads them all, so it is
/// done without holding up the senders.
pub(crate) async fn matchable(database: &Database, after: Uuid, limit: usize) -> Result<Vec<Uuid>, StoreError> {
    database.begin_for(Purpose::Search).await?.readable(sql!(MATCHABLE, after, limit), Row::get).await
}

/// How many events are kept, unmatched or unreadable.
pub(crate) async fn count_unmatched(database: &Database) -> Result<u64, StoreError> {
    database.read().await?.count_capped(sql!("remito_unmatched_events WHERE received_at >= 0")).await
}
