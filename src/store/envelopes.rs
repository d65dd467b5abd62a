//! What was submitted, less its content: the table `remito_messages`.

use std::collections::BTreeMap;

use super::db::cell::Json;
use super::db::row::Row;
use super::db::sql::{Table, cells, sql};
use super::db::transaction::Tx;
use super::db::writes::Writes;
use super::db::{Database, StoreError};
use super::encrypted::{HASHES, keyed_fingerprint, keyed_key};
use super::states::{self, Place};
use crate::domain::admission::{Admission, Envelope};
use crate::domain::ids::MessageId;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::view::Record;
use crate::domain::vocabulary::Channel;

const WRITTEN: &str = "id, source, channel, recipient, recipient_key, external_id, idempotency_key, fingerprint, \
    send_at, created_at, resend_of, metadata, batch, sensitive, key_id, content_sha256, keyed";

/// What [`envelope`] reads, from `remito_messages m`.
const ENVELOPE: &str = "m.id, m.source, m.channel, m.recipient, m.external_id, m.batch, m.metadata, m.send_at, \
    m.created_at, m.resend_of, m.sensitive";

fn envelope(row: &mut Row) -> Result<Envelope, StoreError> {
    let id: MessageId = row.get()?;
    Ok(Envelope {
        id,
        source: row.or("".into()),
        channel: row.or(Channel::Email),
        to: row.or_none(),
        external_id: row.or_none(),
        batch: row.or_none(),
        metadata: row.or_none::<Json<_>>().map(|json| json.0).unwrap_or_default(),
        send_at: row.or_none(),
        created_at: row.or(id.created_at()),
        resend_of: row.or_none(),
        sensitive: row.optional().map_or(true, |flag| flag == Some(true)),
    })
}

/// `keyless` are those that have given up their idempotency key already.
pub(super) fn write<'a>(
    writes: &mut Writes,
    tx: &Tx,
    new: impl Iterator<Item = &'a Admission> + Clone,
    keyless: &[MessageId],
) -> Result<(), StoreError> {
    let row = |admission: &Admission| {
        let envelope = &admission.envelope;
        let idempotency = admission.idempotency.as_ref().filter(|_| !keyless.contains(&envelope.id));
        let keyed = idempotency.and_then(|it| keyed_fingerprint(tx.keyring(), it.fingerprint));
        let (key_id, hash) = HASHES.at(envelope.id.0, "").write(tx, admission.content_sha256.as_deref())?;
        Ok(cells![
            envelope.id,
            &envelope.source,
            envelope.channel,
            &envelope.to,
            admission.recipient_key,
            &envelope.external_id,
            idempotency.map(|it| keyed_key(tx, &it.key).unwrap_or_else(|| it.key.clone())),
            keyed.or(idempotency.map(|it| it.fingerprint)),
            envelope.send_at,
            envelope.created_at,
            envelope.resend_of,
            envelope.metadata.json(),
            &envelope.batch,
            envelope.sensitive.then_some(true),
            key_id,
            hash,
            keyed.map(|_| true),
        ])
    };
    writes.insert("remito_messages", WRITTEN, new.clone().map(row).collect::<Result<Vec<_>, StoreError>>()?);
    write_copies(writes, new);
    Ok(())
}

pub(super) fn write_copies<'a>(writes: &mut Writes, new: impl Iterator<Item = &'a Admission>) {
    let copies = new.flat_map(|it| {
        let others = it.content.copies().map(RecipientKey::of_mailbox).chain(it.refused_step);
        others.map(|key| cells![key, it.envelope.id])
    });
    writes.insert("remito_copies", "recipient_key, message_id", copies);
}

/// Newest first.
pub(super) async fn records(tx: &Tx, ids: &[MessageId]) -> Result<Vec<Record>, StoreError> {
    let mut records = Vec::with_capacity(ids.len());
    for ids in ids.chunks(1024) {
        let from = |place: Place| {
            let (columns, table) = (place.columns(), place.table());
            let query = format!(
                "SELECT {ENVELOPE}, {columns} FROM {table} s CROSS JOIN remito_messages m WHERE m.id = s.id AND s.id IN ?"
            );
            sql!(query, Table::of(ids))
        };
        let read = |row: &mut Row| Ok(Record { envelope: envelope(row)?, message: states::read(row)?.message });
        records.extend(tx.all(from(Place::Open).then(sql!("UNION ALL")).then(from(Place::History)), read).await?);
    }
    records.sort_by_key(|record| std::cmp::Reverse(record.envelope.id));
    Ok(records)
}

/// Each message's `to`, where it can be read.
pub(super) async fn recipients(tx: &Tx, ids: &[MessageId]) -> Result<BTreeMap<MessageId, String>, StoreError> {
    let read = |row: &mut Row| Ok(Some(row.get()?).zip(row.or_none()));
    let found = tx.all_among("SELECT id, recipient FROM remito_messages WHERE id IN ?", ids, read).await?;
    Ok(found.into_iter().flatten().collect())
}

/// The keys of a message's recipient and of its copies. There are none once it has been erased or removed.
pub(crate) async fn recipient_keys(database: &Database, id: MessageId) -> Result<Vec<RecipientKey>, StoreError> {
    let query = "SELECT recipient_key FROM remito_messages WHERE id = ? AND recipient_key IS NOT NULL \
        UNION ALL SELECT recipient_key FROM remito_copies WHERE message_id = ?";
    database.read().await?.readable(sql!(query, id, id), Row::get).await
}

/// `None` if it has none, or that cannot be read.
pub(crate) async fn content_sha256(database: &Database, id: MessageId) -> Result<Option<String>, StoreError> {
    let (query, tx) =
        (sql!("SELECT key_id, content_sha256 FROM remito_messages WHERE id = ?", id), database.read().await?);
    let read = |row: &mut Row| Ok(HASHES.at(id.0, "").readable_text(&tx, HASHES.stored(row)).ok().flatten());
    Ok(tx.first(query, read).await?.flatten())
}

pub(crate) async fn any_sensitive(database: &Database, ids: &[MessageId]) -> Result<bool, StoreError> {
    let query = "SELECT 1 FROM remito_messages WHERE id IN ? AND sensitive = 1 LIMIT 1";
    Ok(!database.read().await?.all_among(query, ids, |_| Ok(())).await?.is_empty())
}
