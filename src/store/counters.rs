//! What has been spent of each limit: the table `remito_counters`.
//!
//! A counter is locked, decided on and written in the transaction that stores its message, so it is exact on any number
//! of instances.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::db::cell::Json;
use super::db::row::Row;
use super::db::sql::{cells, sql};
use super::db::transaction::Tx;
use super::db::writes::{CHECKED, Writes};
use super::db::{Database, StoreError};
use crate::domain::ids::Source;
use crate::domain::limit::{Limit, Uses};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::rules::Rules;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;

const COLUMNS: &str = "name, uses, expires_at";

/// The name of a counter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Counter(String);

impl Counter {
    /// It goes by the key's name, and so outlasts any one token.
    pub(super) fn of_key(name: &Source) -> Self {
        Self(format!("quota/{name}"))
    }

    fn of_recipient(channel: Channel, recipient: RecipientKey) -> Self {
        Self(format!("{channel}/{}", recipient.0))
    }
}

struct HeldCounter {
    uses: Uses,
    is_stored: bool,
    /// Its new expiry, while it has a change to write.
    changed: Option<Timestamp>,
}

/// The counters that one transaction holds.
#[derive(Default)]
pub(super) struct Counters(BTreeMap<Counter, HeldCounter>);

impl Counters {
    /// Unless it `waits`, it leaves out those that someone else holds. True if it holds them all.
    pub(super) async fn lock(
        &mut self,
        tx: &Tx,
        wanted: impl Iterator<Item = Counter>,
        waits: bool,
    ) -> Result<bool, StoreError> {
        let missing: BTreeSet<_> = wanted.filter(|counter| !self.holds(counter)).map(|counter| counter.0).collect();
        if missing.is_empty() {
            return Ok(true);
        }
        let locking = tx.dialect("", if waits { "FOR UPDATE" } else { "FOR UPDATE SKIP LOCKED" });
        let query = format!(
            "SELECT given.item, (SELECT name FROM remito_counters WHERE name = given.item), \
             (SELECT uses FROM remito_counters WHERE name = given.item {locking}) FROM ? AS given"
        );
        let read = |row: &mut Row| Ok((row.get()?, row.optional::<String>()?.is_some(), row.optional::<String>()?));
        let mut holds_all = true;
        for (name, exists, locked) in tx.all_among(&query, &Vec::from_iter(missing), read).await? {
            if exists && locked.is_none() && !waits {
                holds_all = false;
                continue;
            }
            // One that cannot be read starts again, rather than stopping its messages for good.
            let uses = locked.as_ref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
            self.0.insert(Counter(name), HeldCounter { uses, is_stored: locked.is_some(), changed: None });
        }
        Ok(holds_all)
    }

    pub(super) fn holds(&self, counter: &Counter) -> bool {
        self.0.contains_key(counter)
    }

    /// How long until a held counter has room for `wanted` more. `None` if it has now.
    pub(super) fn wait(&self, counter: &Counter, limit: Limit, wanted: usize, now: Timestamp) -> Option<Duration> {
        self.0.get(counter).map_or(Some(limit.period), |held| held.uses.wait(limit, wanted, now))
    }

    pub(super) fn spend(&mut self, counter: &Counter, limit: Limit, now: Timestamp) {
        if let Some(held) = self.0.get_mut(counter) {
            held.changed = Some(held.uses.spend(limit, now));
        }
    }

    /// Spends one if there is room. False if there is none.
    pub(super) fn take(&mut self, counter: &Counter, limit: Limit, now: Timestamp) -> bool {
        self.wait(counter, limit, 1, now).is_none().then(|| self.spend(counter, limit, now)).is_some()
    }

    /// If another instance is making one of the new rows, the primary key fails this transaction, and the next try
    /// finds that row.
    pub(super) fn write(&mut self, writes: &mut Writes) {
        let (mut new, mut stored) = (Vec::new(), Vec::new());
        for (Counter(name), held) in &mut self.0 {
            let Some(expires_at) = held.changed.take() else { continue };
            let rows = if std::mem::replace(&mut held.is_stored, true) { &mut stored } else { &mut new };
            rows.push(cells![name, Json(&held.uses), expires_at]);
        }
        writes.insert("remito_counters", COLUMNS, new);
        let update = "UPDATE remito_counters SET uses = given.uses, expires_at = given.expires_at FROM ? AS given";
        writes.add(|| format!("{update} WHERE remito_counters.name = given.name AND {CHECKED}"), COLUMNS, stored);
    }
}

/// The counter and the limit of a recipient, if this channel has one.
pub(super) fn per_recipient(rules: &Rules, channel: Channel, recipient: RecipientKey) -> Option<(Counter, Limit)> {
    rules.facade.per_recipient.get(&channel).map(|limit| (Counter::of_recipient(channel, recipient), *limit))
}

/// What these keys have spent of their quotas, read with no lock. One that has spent nothing may be left out.
pub(crate) async fn of_keys(database: &Database, names: &[Source]) -> Result<BTreeMap<Source, Uses>, StoreError> {
    let counters: Vec<_> = names.iter().map(|name| Counter::of_key(name).0).collect();
    let (tx, query) = (database.read().await?, "SELECT name, uses FROM remito_counters WHERE name IN ?");
    let found = tx.all_among(query, &counters, |row| Ok((row.get::<String>()?, row.or_none::<Json<Uses>>()))).await?;
    let mut found: BTreeMap<_, _> = found.into_iter().collect();
    let uses = |name: &Source| Some((name.clone(), found.remove(&Counter::of_key(name).0)??.0));
    Ok(names.iter().filter_map(uses).collect())
}

/// A counter holds a hash of its recipient, and when they were written to.
pub(crate) async fn erase(tx: &Tx, recipient: RecipientKey) -> Result<(), StoreError> {
    let names: Vec<_> = Channel::ALL.iter().map(|channel| Counter::of_recipient(*channel, recipient).0).collect();
    tx.run_among("DELETE FROM remito_counters WHERE name IN ?", &names).await
}

/// Removes up to `limit` of those in which nothing counts any more, and returns how many.
pub(crate) async fn forget_old(tx: &Tx, limit: usize) -> Result<usize, StoreError> {
    let old = sql!("SELECT name FROM remito_counters WHERE expires_at <= ? LIMIT ?", tx.now(), limit);
    let delete = sql!("DELETE FROM remito_counters WHERE name IN (").then(tx.locking_free_rows(old)).then(sql!(")"));
    Ok(tx.run(delete).await? as usize)
}
