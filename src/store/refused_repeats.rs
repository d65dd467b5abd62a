//! A submission that a template now refuses may have been taken before its file changed. It is then still a repeat.

use super::db::row::Row;
use super::db::sql::{Table, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use super::encrypted::{forms_of_key, keyed_fingerprint};
use super::envelopes;
use crate::domain::ids::{MessageId, Source};
use crate::domain::message::submission::FieldError;
use crate::domain::view::Record;
use crate::domain::vocabulary::State;

/// The message that was stored under the same key, with the same content. A cancelled one does not count, since nothing
/// would then be sent and nothing said.
pub(crate) async fn first_in(tx: &Tx, source: &Source, refusal: &FieldError) -> Result<Option<Record>, StoreError> {
    let Some((key, fingerprint)) = refusal.may_repeat.as_deref() else { return Ok(None) };
    let query = "SELECT m.id FROM ? AS given CROSS JOIN remito_messages m \
        WHERE m.source = ? AND m.idempotency_key = given.item AND m.fingerprint IN (?, ?)";
    let query = sql!(
        query,
        Table::of(forms_of_key(tx, key)),
        source,
        *fingerprint,
        keyed_fingerprint(tx.keyring(), *fingerprint)
    );
    let ids = tx.all(query, Row::get::<MessageId>).await?;
    Ok(envelopes::records(tx, &ids).await?.pop().filter(|first| first.message.state != State::Cancelled))
}

/// As [`first_in`], outside a transaction.
pub(crate) async fn first(
    database: &Database,
    source: &Source,
    refusal: &FieldError,
) -> Result<Option<Record>, StoreError> {
    match refusal.may_repeat {
        Some(_) => first_in(&database.read().await?, source, refusal).await,
        None => Ok(None),
    }
}
