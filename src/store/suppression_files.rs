//! Reading and writing the suppression list many entries at a time, for exports and imports.

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Table, cells, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::suppressions::{READ, Suppression, UNCONFIRMED, channel_text, merge_with_opt_outs, suppression};
use crate::domain::message::recipient::RecipientKey;

/// All that is stored of a suppression.
#[derive(Debug)]
pub(crate) struct ListEntry {
    pub(crate) suppression: Suppression,
    /// The first release made it for a bounce, and nothing has confirmed it since.
    pub(crate) unconfirmed: bool,
}

/// An entry's primary key, as it is stored.
pub(crate) struct Position(RecipientKey, String);

/// The entries that follow `after` in the order of their keys, each with its own position.
pub(crate) async fn page(
    database: &Database,
    after: Option<&Position>,
    limit: usize,
) -> Result<Vec<(ListEntry, Position)>, StoreError> {
    let mut query = sql!(format!("SELECT {READ}, CAST(CASE WHEN {UNCONFIRMED} THEN 1 ELSE 0 END AS bigint), channel"))
        .then(sql!("FROM remito_suppressions"));
    if let Some(Position(key, channel)) = after {
        query = query.then(sql!("WHERE (recipient_key, channel) > (?, ?)", key, channel));
    }
    let read = |row: &mut Row| {
        let entry = ListEntry { suppression: suppression(row)?, unconfirmed: row.get()? };
        let position = Position(entry.suppression.key, row.get()?);
        Ok((entry, position))
    };
    // `channel` is selected twice, so it is named by its table.
    let order = sql!("ORDER BY recipient_key, remito_suppressions.channel LIMIT ?", limit);
    database.begin_for(Purpose::Search).await?.all(query.then(order), read).await
}

/// Returns those that are new. As when one is added, an entry that was there already is no longer in doubt.
pub(crate) async fn add_all(tx: &Tx, entries: &[ListEntry]) -> Result<Vec<Suppression>, StoreError> {
    const GIVEN: &str = "recipient_key, channel, recipient, cause, note, message_id, actor, created_at, confirmed";
    let row = |ListEntry { suppression: s, unconfirmed }: &ListEntry| {
        cells![
            s.key,
            channel_text(s.channel),
            &s.recipient,
            s.cause,
            &s.note,
            s.message_id,
            &s.actor,
            s.created_at,
            !unconfirmed
        ]
    };
    let Some(rows) = Table::new(GIVEN, entries.iter().map(row)) else { return Ok(Vec::new()) };
    let insert = format!(
        "INSERT INTO remito_suppressions ({GIVEN}) SELECT * FROM ? AS given WHERE true ON CONFLICT DO NOTHING \
         RETURNING {READ}"
    );
    let added = tx.all(sql!(insert, rows), suppression).await?;
    if added.len() < entries.len() {
        let confirm = "UPDATE remito_suppressions SET confirmed = 1 FROM ? AS given WHERE confirmed = 0 \
            AND remito_suppressions.recipient_key = given.recipient_key AND remito_suppressions.channel = given.channel";
        let certain = entries.iter().filter(|entry| !entry.unconfirmed);
        let certain: Vec<_> = certain.map(|entry| &entry.suppression).collect();
        merge_with_opt_outs(tx, certain.clone()).await?;
        let keys = certain.into_iter().map(|s| cells![s.key, channel_text(s.channel)]);
        tx.run_over(confirm, "recipient_key, channel", keys.collect()).await?;
    }
    Ok(added)
}
