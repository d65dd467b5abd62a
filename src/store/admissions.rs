//! Storing what the facade admitted, once per idempotency key.

use std::borrow::Cow;
use std::collections::HashMap;

use uuid::Uuid;

use super::cell::Json;
use super::sql::{Table, cells, sql};
use super::transaction::{Row, Tx};
use super::{Store, StoreError, Unit, rows};
use crate::domain::admission::{Admission, Envelope};
use crate::domain::content::Content;
use crate::domain::ids::{MessageId, Source};
use crate::domain::lifecycle;
use crate::domain::recipient::RecipientKey;
use crate::domain::screening::{self, Screening};
use crate::domain::view::Record;

const MESSAGE_COLUMNS: &str = "id, source, channel, recipient, recipient_key, external_id, idempotency_key, \
    fingerprint, send_at, created_at, resend_of, metadata, content";

/// What became of an admission.
#[derive(Clone, Debug)]
pub(crate) enum Admitted {
    New(Record),
    /// Its key and content were seen before; this is the first message.
    Repeat(Record),
    /// Its key belongs to this message, which has other content.
    Conflict(MessageId),
}

type Keyed = HashMap<(Source, String), (Option<Uuid>, Record)>;

impl Unit<'_> {
    /// Stores the admissions, and answers for each in order.
    pub(crate) async fn admit(&mut self, admissions: &[&Admission]) -> Result<Vec<Admitted>, StoreError> {
        let mut keyed = keyed_messages(&self.tx, admissions).await?;
        let suppressed =
            self.suppressed(admissions.iter().flat_map(|admission| admission.recipient_keys()).collect()).await?;
        let (mut messages, mut copies, mut answers) = (Vec::new(), Vec::new(), Vec::new());
        for admission in admissions {
            let (envelope, idempotency) = (&admission.envelope, admission.idempotency.as_ref());
            let key = idempotency.map(|idempotency| (envelope.source.clone(), idempotency.key.clone()));
            let fingerprint = idempotency.map(|idempotency| idempotency.fingerprint);
            if let Some(answer) = precedent(&keyed, admission) {
                answers.push(answer);
                continue;
            }
            let screen = |to| screening::screen(self.rules(), &suppressed, envelope.channel, to, &admission.content);
            let screening = admission.recipient.as_ref().map(screen).unwrap_or_default();
            let transition = lifecycle::begin(admission, &screening, self.context());
            let record = Record { envelope: envelope.clone(), message: self.add(transition).clone() };
            keyed.extend(key.map(|key| (key, (fingerprint, record.clone()))));
            answers.push(Admitted::New(record));
            copies.extend(admission.content.copies().map(|copy| cells![RecipientKey::of_mailbox(copy), envelope.id]));
            messages.push(cells![
                envelope.id,
                &envelope.source,
                envelope.channel,
                &envelope.to,
                admission.recipient_key,
                &envelope.external_id,
                idempotency.map(|idempotency| &idempotency.key),
                fingerprint,
                envelope.send_at,
                envelope.created_at,
                envelope.resend_of,
                envelope.metadata.json(),
                Json(without_dropped_copies(&admission.content, &screening)),
            ]);
        }
        // If another instance has just taken a key, the unique index fails this transaction, and
        // the second try finds that instance's message.
        self.tx.insert("remito_messages", MESSAGE_COLUMNS, messages).await?;
        self.tx.insert("remito_copies", "recipient_key, message_id", copies).await?;
        Ok(answers)
    }

    /// A message's envelope and content, unless retention or erasure has taken the content.
    pub(crate) async fn submission(&self, id: MessageId) -> Result<Option<(Envelope, Option<Content>)>, StoreError> {
        let query = sql!(format!("SELECT {}, m.content FROM remito_messages m WHERE m.id = ?", rows::ENVELOPE), id);
        self.tx.first(query, |row| Ok((rows::envelope(row)?, row.optional::<Json<_>>()?.map(|json| json.0)))).await
    }

    /// Locks a source's `PENDING` messages with this external ID, including any admitted by this unit.
    pub(crate) async fn lock_waiting(
        &mut self,
        source: &Source,
        external_id: &str,
    ) -> Result<Vec<MessageId>, StoreError> {
        self.flush().await?;
        let query = "SELECT m.id FROM remito_messages m CROSS JOIN remito_states s \
            WHERE m.external_id = ? AND m.source = ? AND s.id = m.id AND s.state = 'PENDING' ORDER BY m.id";
        let ids = self.tx.all(sql!(query, external_id, source), Row::get).await?;
        self.lock(ids.iter().copied()).await?;
        Ok(ids)
    }
}

impl Store {
    /// For each admission whose key is in use, how [`Unit::admit`] would answer.
    pub(crate) async fn precedents(&self, admissions: &[&Admission]) -> Result<Vec<Option<Admitted>>, StoreError> {
        let keyed = keyed_messages(&self.read().await?, admissions).await?;
        Ok(admissions.iter().map(|admission| precedent(&keyed, admission)).collect())
    }
}

fn precedent(keyed: &Keyed, admission: &Admission) -> Option<Admitted> {
    let idempotency = admission.idempotency.as_ref()?;
    let (fingerprint, first) = keyed.get(&(admission.envelope.source.clone(), idempotency.key.clone()))?;
    let same = *fingerprint == Some(idempotency.fingerprint);
    Some(if same { Admitted::Repeat(first.clone()) } else { Admitted::Conflict(first.envelope.id) })
}

async fn keyed_messages(tx: &Tx, admissions: &[&Admission]) -> Result<Keyed, StoreError> {
    let keys = admissions
        .iter()
        .filter_map(|admission| Some(cells![&admission.envelope.source, &admission.idempotency.as_ref()?.key]));
    let query = format!(
        "SELECT given.key, m.fingerprint, {}, {} FROM ? AS given \
             CROSS JOIN remito_messages m CROSS JOIN remito_states s \
             WHERE m.source = given.source AND m.idempotency_key = given.key AND s.id = m.id",
        rows::ENVELOPE,
        rows::MESSAGE
    );
    let (mut keys, mut found) = (keys.collect::<Vec<_>>().into_iter(), Keyed::new());
    while let Some(table) = Table::new("source, key", keys.by_ref().take(256)) {
        let rows =
            tx.all(sql!(query.clone(), table), |row| Ok((row.get()?, row.optional()?, rows::record(row)?))).await?;
        found.extend(
            rows.into_iter()
                .map(|(key, fingerprint, record)| ((record.envelope.source.clone(), key), (fingerprint, record))),
        );
    }
    Ok(found)
}

fn without_dropped_copies<'a>(content: &'a Content, screening: &Screening) -> Cow<'a, Content> {
    let mut content = Cow::Borrowed(content);
    if !screening.dropped.is_empty() {
        screening.drop_copies_from(content.to_mut());
    }
    content
}
