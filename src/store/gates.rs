//! Each provider's shared bucket, pauses and breaker.

use super::cell::Json;
use super::pools::Purpose;
use super::set_aside::Origin;
use super::sql::{Sql, Table, cells, sql};
use super::transaction::{Row, Tx};
use super::{Store, StoreError, Unit};
use crate::domain::flow::{Gate, Gates, Pause};
use crate::domain::ids::{Actor, ProviderName};
use crate::domain::rules::Rules;
use crate::domain::time::Timestamp;

/// The gates under a unit's lock.
pub(super) struct HeldGates {
    stored: Gates,
    current: Gates,
}

impl HeldGates {
    pub(super) async fn save(&self, tx: &Tx) -> Result<(), StoreError> {
        let changed = self.current.iter().filter(|(name, gate)| self.stored.get(*name) != Some(gate));
        let rows = changed.map(|(name, gate)| cells![name, Json(gate)]).collect();
        let update =
            "UPDATE remito_providers SET gate = given.gate FROM ? AS given WHERE remito_providers.name = given.name";
        tx.run_over(update, "name, gate", rows).await
    }

    pub(super) fn into_current(self) -> Gates {
        self.current
    }
}

const PROVIDERS: Origin = Origin { table: "remito_providers", columns: "name, gate" };

/// With whether it could be read. One that cannot starts afresh, but stays paused if it seems to have been.
fn gate(row: &mut Row) -> Result<(ProviderName, Gate, bool), StoreError> {
    let (name, json) = (row.get()?, row.or(String::new()));
    if let Ok(gate) = serde_json::from_str(&json) {
        return Ok((name, gate, true));
    }
    let mut gate = Gate::default();
    let pause = Pause {
        reason: "its stored state could not be read".to_owned(),
        by: Actor::dispatcher(),
        at: Timestamp::EARLIEST,
    };
    gate.pause = json.contains("\"pause\":{").then_some(pause);
    Ok((name, gate, false))
}

fn select(rules: &Rules) -> Sql {
    sql!("SELECT name, gate FROM remito_providers WHERE name IN ? ORDER BY name", Table::of(rules.providers.keys()))
}

/// Every configured provider's gate. One that has never been used is open to all.
pub(super) async fn read(tx: &Tx, rules: &Rules) -> Result<Gates, StoreError> {
    let unused = rules.providers.keys().map(|name| (name.clone(), Gate::default()));
    Ok(unused.chain(tx.all(select(rules), gate).await?.into_iter().map(|(name, gate, _)| (name, gate))).collect())
}

impl Unit<'_> {
    /// Locks every configured provider's gate. Do it before locking any message: instances then
    /// take their locks in one order. Every instance waits for these, so their holder waits for no message.
    pub(crate) async fn gates(&mut self) -> Result<&mut Gates, StoreError> {
        let held = match self.gates.take() {
            Some(held) => held,
            None => {
                self.never_wait_for_messages();
                let stored = self.lock_gates().await?;
                // The wait for the lock must not count as time in which the bucket was ours.
                self.now = self.shared.clock.now();
                HeldGates { current: stored.clone(), stored }
            }
        };
        Ok(&mut self.gates.insert(held).current)
    }

    async fn lock_gates(&self) -> Result<Gates, StoreError> {
        let rules = self.rules();
        let mut gates = self.tx.all(self.tx.locking(select(rules)), gate).await?;
        if gates.len() < rules.providers.len() {
            let create = "INSERT INTO remito_providers (name, gate) SELECT item, '{}' FROM ? AS given WHERE true ON CONFLICT DO NOTHING";
            self.tx.run(sql!(create, Table::of(rules.providers.keys()))).await?;
            gates = self.tx.all(self.tx.locking(select(rules)), gate).await?;
        }
        for (name, gate, _) in gates.iter().filter(|(.., readable)| !readable) {
            self.keep_original(&PROVIDERS, name, None).await?;
            self.tx.run(sql!("UPDATE remito_providers SET gate = ? WHERE name = ?", Json(gate), name)).await?;
        }
        Ok(gates.into_iter().map(|(name, gate, _)| (name, gate)).collect())
    }
}

impl Store {
    pub(crate) async fn gates(&self) -> Result<Gates, StoreError> {
        read(&self.read_for(Purpose::Work).await?, self.rules()).await
    }

    /// Records how a read-only check of a provider ended.
    pub(crate) async fn record_check(&self, provider: &ProviderName, passed: bool) -> Result<(), StoreError> {
        let mut unit = self.begin().await?;
        let now = unit.now;
        unit.gates().await?.entry(provider.clone()).or_default().observe_check(passed, now);
        unit.commit().await
    }

    /// Takes a token for repeating a call between `earliest` and `latest`, and says when to make it.
    pub(crate) async fn book_repeat(
        &self,
        provider: &ProviderName,
        earliest: Timestamp,
        latest: Timestamp,
    ) -> Result<Option<Timestamp>, StoreError> {
        let mut unit = self.begin().await?;
        let now = unit.now;
        let gate = unit.gates().await?.get_mut(provider).zip(self.rules().providers.get(provider));
        let booked = gate.and_then(|(gate, rules)| gate.book_repeat(rules.rate, now, earliest, latest));
        unit.commit().await?;
        Ok(booked)
    }
}
