//! How large messages are, learnt without reading them, so that an answer's room is taken first.

use super::db::row::Row;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::answer_budget;
use crate::domain::ids::MessageId;

/// How much of each message will be read. Each includes the ones before.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Extent {
    Record,
    Timeline,
    Content,
}

/// The numbers allow for names and short fields. An event can be shown again as an attempt, and an
/// attachment is held in base64.
const SIZES: [(Extent, &str); 3] = [
    (Extent::Record, "1500 + coalesce(octet_length(m.metadata), 0) + coalesce(octet_length(m.recipient), 0)"),
    (
        Extent::Timeline,
        "(SELECT coalesce(sum(800 + 2 * coalesce(octet_length(e.detail), 0)), 0) \
         FROM remito_events e WHERE e.message_id = m.id)",
    ),
    (
        Extent::Content,
        "(SELECT coalesce(sum(octet_length(c.data) + CASE c.part WHEN 'body' THEN 0 ELSE octet_length(c.data) / 3 END), 0) \
         FROM remito_contents c WHERE c.message_id = m.id)",
    ),
];

/// Takes room for one message in the answer that is being made, if there is one.
pub(crate) async fn reserve_for(database: &Database, id: MessageId, extent: Extent) -> Result<(), StoreError> {
    let bytes = size_of(&database.read().await?, &[id], extent).await?;
    answer_budget::reserve(bytes).await.map_err(|_| StoreError::Overloaded)
}

/// Takes room for these messages, and returns the transaction to read them in. That is a new one
/// if it had to wait, since waiting must not hold a connection.
pub(super) async fn with_room_for(
    database: &Database,
    tx: Tx,
    ids: &[MessageId],
    extent: Extent,
) -> Result<Tx, StoreError> {
    let bytes = size_of(&tx, ids, extent).await?;
    if answer_budget::try_reserve(bytes) {
        return Ok(tx);
    }
    drop(tx);
    answer_budget::reserve(bytes).await.map_err(|_| StoreError::Overloaded)?;
    database.read().await
}

async fn size_of(tx: &Tx, ids: &[MessageId], extent: Extent) -> Result<usize, StoreError> {
    let parts: Vec<_> = SIZES.iter().filter(|(part, _)| *part <= extent).map(|(_, size)| *size).collect();
    let query = format!("SELECT CAST({} AS bigint) FROM remito_messages m WHERE m.id IN ?", parts.join(" + "));
    Ok(tx.all_among(&query, ids, Row::get::<usize>).await?.into_iter().sum())
}
