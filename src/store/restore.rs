//! The messages that a restored database could send again.

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::sql;
use super::db::{Database, StoreError};
use crate::domain::ids::MessageId;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Sendable {
    Open,
    DeadLetters,
}

/// Up to `limit` of them that come after `after`, in order.
pub(crate) async fn page(
    database: &Database,
    which: Sendable,
    after: MessageId,
    limit: usize,
) -> Result<Vec<MessageId>, StoreError> {
    let rows = match which {
        Sendable::Open => "remito_open WHERE",
        Sendable::DeadLetters => "remito_history WHERE state = 'DEAD_LETTER' AND",
    };
    let query = sql!(format!("SELECT id FROM {rows} id > ? ORDER BY id LIMIT ?"), after, limit);
    database.begin_for(Purpose::Work).await?.readable(query, Row::get).await
}
