//! Matching receipts to messages, and keeping aside those that match none.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use uuid::Uuid;

use super::cell::Json;
use super::pools::Purpose;
use super::set_aside::Origin;
use super::sql::{Table, cells, sql};
use super::transaction::Row;
use super::{Store, StoreError, Unit};
use crate::domain::ids::{CorrelationId, MessageId, ProviderName};
use crate::domain::lifecycle::Input;
use crate::domain::receipt::Receipt;
use crate::domain::recipient::RecipientKey;
use crate::domain::text;
use crate::domain::vocabulary::State;

/// How long unmatched events, and the nonces of one-time signatures, are kept.
const KEPT_FOR: Duration = Duration::from_hours(72);

/// The kept events that a result applies in its own commit. The reconciler takes up any more.
const MOST_EARLY: usize = 500;

const STRAYS: Origin = Origin {
    table: "remito_strays",
    columns: "id, provider, correlation_id, recipient_key, received_at, receipt, raw",
};

const MATCHABLE: &str = "SELECT id FROM remito_strays kept WHERE id > ? AND correlation_id IS NOT NULL AND EXISTS \
    (SELECT 1 FROM remito_events e WHERE e.correlation_id = kept.correlation_id AND e.provider = kept.provider) \
    ORDER BY id LIMIT ?";

/// The events of one verified webhook.
#[derive(Debug)]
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
    pub(crate) unmatched: usize,
    pub(crate) unreadable: usize,
}

/// A gateway that numbers its messages may start again, so an ID is taken to be its newest owner's.
type Owners = HashMap<(ProviderName, CorrelationId), MessageId>;

/// A kept event. `None` if it cannot be read.
type Stray = (Uuid, Option<(ProviderName, Receipt)>);

impl Unit<'_> {
    /// Applies the deliveries, and answers for each in order.
    pub(super) async fn file(&mut self, deliveries: &[&Delivery]) -> Result<Vec<Filed>, StoreError> {
        let receipts = deliveries
            .iter()
            .flat_map(|delivery| delivery.receipts.iter().map(|receipt| (&delivery.provider, receipt)));
        let owners = self.lock_subjects(receipts.collect()).await?;
        let (mut strays, mut answers, now) = (Vec::new(), Vec::new(), self.now);
        for Delivery { provider, receipts, unreadable, nonce } in deliveries {
            if !self.spend_nonce(provider, nonce.as_deref()).await? {
                answers.push(Filed { duplicates: receipts.len() + unreadable.len(), ..Filed::default() });
                continue;
            }
            let mut filed = Filed { unreadable: unreadable.len(), ..Filed::default() };
            let mut aside: Vec<_> = unreadable.iter().map(|raw| (None, Some(raw))).collect();
            for receipt in receipts {
                match self.subject_of(provider, receipt, &owners) {
                    Some(id) => match self.apply_receipt(id, provider, receipt).await? {
                        Some(state) => filed.applied.push((id, receipt.correlation_id.clone(), state)),
                        None => filed.duplicates += 1,
                    },
                    None => {
                        filed.unmatched += 1;
                        aside.push((Some(receipt), None));
                    }
                }
            }
            strays.extend(aside.into_iter().map(|(receipt, raw)| {
                let correlation_id = receipt.and_then(|receipt| receipt.correlation_id.as_ref());
                let recipient = receipt.and_then(|receipt| receipt.recipient.as_deref()).map(RecipientKey::of_text);
                cells![self.shared.clock.new_id(), provider, correlation_id, recipient, now, receipt.map(Json), raw]
            }));
            self.gates().await?.entry(provider.clone()).or_default().last_webhook_at = Some(now);
            answers.push(filed);
        }
        self.tx
            .insert("remito_strays", "id, provider, correlation_id, recipient_key, received_at, receipt, raw", strays)
            .await?;
        Ok(answers)
    }

    /// False if this signature has been used before.
    async fn spend_nonce(&self, provider: &ProviderName, nonce: Option<&str>) -> Result<bool, StoreError> {
        let Some(nonce) = nonce else { return Ok(true) };
        let hashed = Uuid::from_bytes(text::digest(&[provider.as_str(), nonce]));
        let insert = "INSERT INTO remito_nonces (nonce, received_at) VALUES (?, ?) ON CONFLICT DO NOTHING";
        Ok(self.tx.run(sql!(insert, hashed, self.now)).await? == 1)
    }

    /// Locks every message that the receipts could be about, and returns who owns the correlation
    /// IDs that an echoed ID does not account for.
    async fn lock_subjects(&mut self, receipts: Vec<(&ProviderName, &Receipt)>) -> Result<Owners, StoreError> {
        self.lock(receipts.iter().filter_map(|(_, receipt)| receipt.message_id).collect::<Vec<_>>()).await?;
        let unaccounted = receipts.iter().filter(|(provider, receipt)| self.echoed(provider, receipt).is_none());
        let wanted: BTreeSet<_> =
            unaccounted.filter_map(|(provider, receipt)| Some((*provider, receipt.correlation_id.as_ref()?))).collect();
        let query = "SELECT given.provider, given.id, (SELECT e.message_id FROM remito_events e \
            WHERE e.correlation_id = given.id AND e.correlation_id IS NOT NULL AND e.provider = given.provider \
            ORDER BY e.message_id DESC LIMIT 1) FROM ? AS given";
        let (mut owners, mut keys) =
            (Owners::new(), wanted.iter().map(|(provider, id)| cells![*provider, *id]).collect::<Vec<_>>().into_iter());
        while let Some(table) = Table::new("provider, id", keys.by_ref().take(256)) {
            let read = |row: &mut Row| Ok(Some((row.get()?, row.get()?)).zip(row.or_none()));
            owners.extend(self.tx.all(sql!(query, table), read).await?.into_iter().flatten());
        }
        for (id, event) in self.unwritten_events().iter().filter(|_| !wanted.is_empty()) {
            if let Some(key) = event.provider.clone().zip(event.correlation_id.clone()) {
                owners.entry(key).and_modify(|owner| *owner = *id.max(owner)).or_insert(*id);
            }
        }
        self.lock(owners.values().copied().collect::<Vec<_>>()).await?;
        Ok(owners)
    }

    /// The message that a receipt echoes, if it also knows the receipt's correlation ID.
    fn echoed(&self, provider: &ProviderName, receipt: &Receipt) -> Option<MessageId> {
        let message = self.message(receipt.message_id?)?;
        message.is_known_as(provider, receipt.correlation_id.as_ref()?).then_some(message.id)
    }

    fn subject_of(&self, provider: &ProviderName, receipt: &Receipt, owners: &Owners) -> Option<MessageId> {
        let owner = || owners.get(&(provider.clone(), receipt.correlation_id.clone()?)).copied();
        let tried =
            || receipt.message_id.filter(|id| self.message(*id).is_some_and(|message| message.was_tried_on(provider)));
        self.echoed(provider, receipt).or_else(tried).or_else(owner)
    }

    /// The state that it left the message in, or `None` if it changed nothing.
    async fn apply_receipt(
        &mut self,
        id: MessageId,
        provider: &ProviderName,
        receipt: &Receipt,
    ) -> Result<Option<State>, StoreError> {
        let input = Input::Receipt { provider: provider.clone(), receipt: receipt.clone() };
        let state = self.apply(id, input).ok().map(|message| message.state);
        if state.is_some() {
            let (rules, now) = (self.rules().breaker, self.now);
            self.gates().await?.entry(provider.clone()).or_default().observe_handback(id, receipt, rules, now);
        }
        Ok(state)
    }

    /// Applies providers' answers to lookups, and returns the state of each message that one changed.
    /// An answer can bring a correlation ID that a kept event was waiting for.
    pub(crate) async fn answer(&mut self, answers: Vec<(MessageId, Input)>) -> Result<Vec<State>, StoreError> {
        self.gates().await?;
        self.lock(answers.iter().map(|(id, _)| *id).collect::<Vec<_>>()).await?;
        let states = answers.into_iter().filter_map(|(id, answer)| Some(self.apply(id, answer).ok()?.state)).collect();
        self.apply_early_receipts().await?;
        Ok(states)
    }

    /// Applies the events that came before the correlation IDs which this unit has recorded.
    pub(super) async fn apply_early_receipts(&mut self) -> Result<(), StoreError> {
        let recorded: Vec<_> =
            self.unwritten_events().iter().filter_map(|(_, event)| event.correlation_id.clone()).collect();
        let query = format!(
            "SELECT id, provider, receipt FROM remito_strays WHERE correlation_id IN ? AND correlation_id IS NOT NULL \
             LIMIT {MOST_EARLY}"
        );
        let strays = self.tx.all_among(&query, &recorded, stray).await?;
        self.apply_strays(strays).await.map(drop)
    }

    /// Applies those of these kept events that are still there, and returns how many.
    pub(crate) async fn apply_kept_events(&mut self, ids: &[Uuid]) -> Result<usize, StoreError> {
        self.gates().await?;
        let strays =
            self.tx.all_among("SELECT id, provider, receipt FROM remito_strays WHERE id IN ?", ids, stray).await?;
        self.apply_strays(strays).await
    }

    async fn apply_strays(&mut self, mut strays: Vec<Stray>) -> Result<usize, StoreError> {
        strays.sort_by_key(|(id, _)| *id);
        let receipts =
            strays.iter().filter_map(|(_, kept)| kept.as_ref()).map(|(provider, receipt)| (provider, receipt));
        let owners = self.lock_subjects(receipts.collect()).await?;
        let mut applied = Vec::new();
        for (stray, kept) in &strays {
            match kept {
                Some((provider, receipt)) => {
                    let Some(id) = self.subject_of(provider, receipt, &owners) else { continue };
                    self.apply_receipt(id, provider, receipt).await?;
                }
                None => self.keep_original(&STRAYS, stray, None).await?,
            }
            applied.push(*stray);
        }
        self.tx.run_among("DELETE FROM remito_strays WHERE id IN ?", &applied).await?;
        Ok(applied.len())
    }

    /// Removes up to `limit` each of the kept events and nonces that are too old to matter.
    pub(crate) async fn forget_old_strays(&mut self, limit: usize) -> Result<usize, StoreError> {
        let mut most = 0;
        for (table, key) in [("remito_strays", "id"), ("remito_nonces", "nonce")] {
            let delete =
                format!("DELETE FROM {table} WHERE {key} IN (SELECT {key} FROM {table} WHERE received_at < ? LIMIT ?)");
            most = most.max(self.tx.run(sql!(delete, self.now - KEPT_FOR, limit)).await?);
        }
        Ok(most as usize)
    }
}

fn stray(row: &mut Row) -> Result<Stray, StoreError> {
    Ok((row.get()?, row.or_none().zip(row.or_none::<Json<_>>().map(|json| json.0))))
}

impl Store {
    /// The kept events after `after` whose correlation ID is on record by now. The search reads them
    /// all, so it is done without holding up the senders.
    pub(crate) async fn matchable_events(&self, after: Uuid, limit: usize) -> Result<Vec<Uuid>, StoreError> {
        self.read_for(Purpose::Search).await?.readable(sql!(MATCHABLE, after, limit), Row::get).await
    }

    /// How many events are kept aside, unmatched or unreadable.
    pub(crate) async fn count_strays(&self) -> Result<u64, StoreError> {
        self.read().await?.count_within_reason(sql!("remito_strays WHERE received_at >= 0")).await
    }
}
