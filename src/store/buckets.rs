//! Each provider's tokens. A draw is a statement of its own, so no instance ever waits on another's round trip.

use super::db::StoreError;
use super::db::sql::sql;
use super::db::transaction::Tx;
use crate::domain::ids::ProviderName;
use crate::domain::schedule::{Bucket, Draw};

/// Takes up to `wanted` tokens. Returns how many, and the bucket as that leaves it.
pub(super) async fn draw(
    tx: &Tx,
    provider: &ProviderName,
    terms: Draw,
    wanted: usize,
) -> Result<(usize, Bucket), StoreError> {
    let (Draw { start, limit, cost, fill }, (greatest, least)) =
        (terms, tx.dialect(("max", "min"), ("greatest", "least")));
    // This is `Bucket::tokens`, which only the database can apply to the row as it is.
    let from = || {
        let stored = format!(
            "CASE WHEN remito_buckets.fill = ? THEN remito_buckets.full_at ELSE {least}(remito_buckets.full_at, ?) END"
        );
        sql!(format!("{greatest}({stored}, ?)"), fill, limit, start)
    };
    let granted =
        || sql!(format!("{least}(?, {greatest}(0, (? -"), wanted, limit).then(from()).then(sql!(") / ?))", cost));
    let first = wanted.min(Bucket::default().tokens(terms));
    let full_at = start.saturating_add(cost.saturating_mul(first as i64));
    let upsert = sql!(
        "INSERT INTO remito_buckets (name, fill, full_at, last_grant) VALUES (?, ?, ?, ?)",
        provider,
        fill,
        full_at,
        first
    )
    .then(sql!("ON CONFLICT (name) DO UPDATE SET fill = excluded.fill, last_grant ="))
    .then(granted())
    .then(sql!(", full_at ="))
    .then(from())
    .then(sql!("+ ? *", cost))
    .then(granted())
    .then(sql!("RETURNING last_grant, full_at"));
    let drawn = tx.apart(upsert, |row| Ok((row.get()?, Bucket(row.get()?)))).await?.pop();
    drawn.ok_or(StoreError::Unreadable("bucket"))
}

/// Gives back tokens that were drawn and not spent, or takes those spent beyond the draw. Returns the bucket as that
/// leaves it.
pub(super) async fn settle(
    tx: &Tx,
    provider: &ProviderName,
    terms: Draw,
    drawn: usize,
    spent: usize,
) -> Result<Bucket, StoreError> {
    let update = "UPDATE remito_buckets SET full_at = full_at - ? WHERE name = ? RETURNING full_at";
    let update = sql!(update, terms.cost.saturating_mul(drawn as i64 - spent as i64), provider);
    Ok(tx.apart(update, |row| Ok(Bucket(row.get()?))).await?.pop().unwrap_or_default())
}
