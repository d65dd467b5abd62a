//! Fallback steps that wait: the table `remito_steps`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use super::db::cell::Json;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{cells, sql};
use super::db::transaction::Tx;
use super::db::writes::{CHECKED, Writes};
use super::db::{Database, StoreError};
use super::encrypted::HASHES;
use super::set_aside::{self, OriginTable};
use super::{contents, envelopes};
use crate::domain::admission::Admission;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::fallback::FallbackStep;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::state::chain::Chain;
use crate::domain::time::Timestamp;
use crate::domain::verdict::chain::WaitingStep;

const STEPS: OriginTable =
    OriginTable { table: "remito_steps", columns: "id, follows, recipient_key, wait, due_at, step" };

const WRITTEN: &str = "id, follows, recipient_key, wait, due_at, step, key_id, content_sha256";

/// The state of the message whose envelope is `m`, as a cancel sees it: one whose steps wait is still to be dealt with.
pub(super) fn state_to_cancel() -> String {
    let state = super::states::column_of_m("state");
    format!("CASE WHEN EXISTS (SELECT 1 FROM remito_steps WHERE follows = m.id) THEN 'PENDING' ELSE {state} END")
}

/// Writes the steps of new messages.
pub(super) fn write<'a>(
    writes: &mut Writes,
    tx: &Tx,
    new: impl Iterator<Item = &'a Admission> + Clone,
) -> Result<(), StoreError> {
    let now = tx.now();
    let rows = new.clone().flat_map(|first| {
        let (chain, first_due) = (first.chain(), now.or_later(first.envelope.send_at));
        first.steps.iter().enumerate().map(move |(place, (step, wait))| {
            let due_at = wait.filter(|_| place == 0).map(|wait| first_due + wait);
            let wait = wait.map(|wait| (Timestamp::EARLIEST + wait).millis());
            let stored = Json(FallbackStep::new(step, &chain, place + 1, first.envelope.send_at));
            let (key_id, hash) = HASHES.at(step.envelope.id.0, "").write(tx, step.content_sha256.as_deref())?;
            Ok(cells![step.envelope.id, chain[place], step.recipient_key, wait, due_at, stored, key_id, hash])
        })
    });
    writes.insert(STEPS.table, WRITTEN, rows.collect::<Result<Vec<_>, StoreError>>()?);
    let steps = new.flat_map(|first| &first.steps).map(|(step, _)| step);
    envelopes::write_copies(writes, steps.clone());
    contents::write(writes, tx, steps.map(|step| (step.envelope.id, Cow::Borrowed(&step.content))))
}

/// One that cannot be read is set aside, and left out.
pub(super) async fn read(tx: &Tx, ids: &[MessageId]) -> Result<BTreeMap<MessageId, FallbackStep>, StoreError> {
    let row = |row: &mut Row| Ok((row.get::<MessageId>()?, row.or_none::<Json<FallbackStep>>()));
    let mut steps = BTreeMap::new();
    for (id, step) in tx.all_among("SELECT id, step FROM remito_steps WHERE id IN ?", ids, row).await? {
        match step {
            Some(Json(step)) => drop(steps.insert(id, step)),
            None => set_aside::keep_original(tx, &STEPS, id, None).await?,
        }
    }
    Ok(steps)
}

/// A damaged message's chain, if a step still waits on it.
pub(super) async fn chain_of(tx: &Tx, id: MessageId) -> Result<Option<Chain>, StoreError> {
    let row = |row: &mut Row| Ok(row.or_none::<MessageId>().zip(row.or_none::<Json<FallbackStep>>()));
    let next = tx.first(sql!("SELECT id, step FROM remito_steps WHERE follows = ?", id), row).await?.flatten();
    Ok(next.and_then(|(next, Json(step))| step.chain_before(next)))
}

/// Turns steps into envelopes, each after the message that is named with it, and starts the waits of those that follow.
pub(super) async fn release(tx: &Tx, released: &[(MessageId, MessageId, FallbackStep)]) -> Result<(), StoreError> {
    let rows =
        released.iter().map(|(id, before, step)| cells![id, before, step.channel, &step.to, step.progress.recipient]);
    let insert = "INSERT INTO remito_messages \
        (id, channel, recipient, recipient_key, source, external_id, batch, send_at, created_at, metadata, \
        sensitive, key_id, content_sha256) \
        SELECT given.id, given.channel, given.recipient, given.recipient_key, \
        m.source, m.external_id, m.batch, m.send_at, m.created_at, m.metadata, m.sensitive, s.key_id, s.content_sha256 \
        FROM ? AS given CROSS JOIN remito_messages m CROSS JOIN remito_steps s \
        WHERE m.id = given.follows AND s.id = given.id";
    tx.run_over(insert, "id, follows, channel, recipient, recipient_key", rows.collect()).await?;
    let starts = released.iter().map(|(id, _, step)| cells![id, step.due_at(tx.now())]);
    tx.run_over(&start_waits(tx), "id, since", starts.collect()).await?;
    let ids: Vec<_> = released.iter().map(|(id, ..)| *id).collect();
    tx.run_among("DELETE FROM remito_steps WHERE id IN ?", &ids).await
}

/// Without the `+`, SQLite would index the given rows and read every step.
fn start_waits(tx: &Tx) -> String {
    let id = tx.dialect("+given.id", "given.id");
    format!("UPDATE remito_steps SET due_at = given.since + wait FROM ? AS given WHERE follows = {id}")
}

/// Removes steps that will never be released, with their content.
pub(super) fn remove(writes: &mut Writes, ids: &[MessageId]) {
    for (table, column) in [(STEPS.table, "id"), ("remito_contents", "message_id"), ("remito_copies", "message_id")] {
        let delete = || format!("DELETE FROM {table} WHERE {column} IN ? AND {CHECKED}");
        writes.add(delete, "id", ids.iter().map(|id| cells![id]));
    }
}

/// A step that waits, and the messages of its chain before it.
pub(crate) struct StepInChain {
    pub(super) id: MessageId,
    pub(super) after: Vec<MessageId>,
}

/// Up to `limit` of the steps whose wait is over, longest due first, less the first `passed_over`.
pub(crate) async fn due(database: &Database, passed_over: usize, limit: usize) -> Result<Vec<StepInChain>, StoreError> {
    let query = "SELECT id, follows FROM remito_steps WHERE due_at IS NOT NULL AND due_at <= ? \
        ORDER BY due_at LIMIT ? OFFSET ?";
    let row = |row: &mut Row| Ok(StepInChain { id: row.get()?, after: vec![row.get()?] });
    let tx = database.begin_for(Purpose::Work).await?;
    tx.readable(sql!(query, tx.now(), limit, passed_over), row).await
}

/// When the next wait ends.
pub(crate) async fn next_due(database: &Database) -> Result<Option<Timestamp>, StoreError> {
    let first = sql!("SELECT due_at FROM remito_steps WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1");
    database.begin_for(Purpose::Work).await?.value(first).await
}

/// Up to `limit` of the steps that are to this recipient.
pub(super) async fn to(tx: &Tx, recipient: RecipientKey, limit: usize) -> Result<Vec<StepInChain>, StoreError> {
    let row = |row: &mut Row| {
        let (id, follows) = (row.get()?, row.or_none());
        let earlier =
            row.or_none::<Json<FallbackStep>>().and_then(|step| step.0.progress.chain).map(|chain| chain.earlier);
        Ok(StepInChain { id, after: earlier.unwrap_or_else(|| Vec::from_iter(follows)) })
    };
    tx.all(sql!("SELECT id, follows, step FROM remito_steps WHERE recipient_key = ? LIMIT ?", recipient, limit), row)
        .await
}

/// Those of these steps that still wait, and can be read.
pub(crate) async fn waiting_among(
    database: &Database,
    ids: &[MessageId],
) -> Result<BTreeMap<MessageId, WaitingStep>, StoreError> {
    let row = |row: &mut Row| {
        let (id, wait, due_at) = (row.get()?, row.or_none().map(Duration::from_millis), row.or_none());
        let waiting = |Json(FallbackStep { channel, to, progress, .. })| {
            (id, WaitingStep { id, channel, to, list: progress.list, wait, due_at })
        };
        Ok(row.or_none().map(waiting))
    };
    let query = "SELECT id, wait, due_at, step FROM remito_steps WHERE id IN ?";
    Ok(database.read().await?.all_among(query, ids, row).await?.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Clock;
    use crate::store::db::pools::Pools;
    use crate::store::db::sql::Table;

    #[tokio::test]
    async fn starting_waits_on_sqlite_reads_only_the_steps_concerned() {
        let folder = tempfile::TempDir::new().unwrap();
        let pools = Pools::open(&format!("sqlite://{}/test.db", folder.path().display())).await.unwrap();
        let database = Database::new(pools, Clock::system());
        crate::store::schema::migrate(&database, |_, _| ()).await.unwrap();
        let tx = database.begin_for(Purpose::GroupCommit).await.unwrap();
        for count in [1, 2, 32] {
            let given = Table::new("id, since", (0..count).map(|_| cells![tx.new_id(), tx.now()])).unwrap();
            let detail = |row: &mut Row| {
                let _ids: [i64; 3] = [row.get()?, row.get()?, row.get()?];
                row.get::<String>()
            };
            let plan = tx.all(sql!(format!("EXPLAIN QUERY PLAN {}", start_waits(&tx)), given), detail).await.unwrap();
            assert!(plan.iter().any(|line| line.starts_with("SEARCH remito_steps")), "{count} rows: {plan:?}");
        }
    }
}
