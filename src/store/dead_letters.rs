//! The dead letters in groups. The counts are kept ones, so that no number of dead letters makes this slow.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, Table, sql};
use super::db::{Database, StoreError};
use super::group_counts;
use super::lists::{self, MessageFilter};
use super::states::ListKey;
use crate::domain::cause::Cause;
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::state::REPLAYABLE;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Reason, State};

const KEYS_AT_ONCE: usize = 1024;
/// The messages of each list key that are looked at for one that can be replayed.
const LOOKED_AT: u64 = 20;

/// What the dead letters of one group share.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GroupKey {
    pub(crate) reason: Reason,
    pub(crate) cause: Option<Cause>,
    pub(crate) provider: Option<ProviderName>,
    pub(crate) error: Option<String>,
}

impl GroupKey {
    fn of(list_key: &str) -> Option<Self> {
        let ListKey { reason, cause, provider, error, .. } = ListKey::read(list_key);
        Some(Self {
            reason: reason.parse().ok()?,
            cause: cause.parse().ok(),
            provider: (!provider.is_empty()).then(|| provider.into()),
            error: (!error.is_empty()).then(|| error.to_owned()),
        })
    }
}

/// Dead letters that ended for one reason and cause, on one provider, with one error.
#[derive(Debug)]
pub(crate) struct DeadLetterGroup {
    pub(crate) key: GroupKey,
    pub(crate) count: u64,
    /// False if it is known that a replay would take none.
    pub(crate) may_be_replayed: bool,
    /// When the newest was submitted.
    pub(crate) newest_at: Timestamp,
}

/// What is read about the messages of one list key.
struct OfKey {
    key: String,
    newest: Option<MessageId>,
    /// Those that the kept counts do not cover.
    at_the_ends: i64,
    /// Among those looked at.
    unfit_for_replay: u64,
    fit_for_replay: u64,
}

fn of_key(row: &mut Row) -> Result<OfKey, StoreError> {
    let (key, newest, at_the_ends, looked_at) = (row.get()?, row.or_none(), row.get()?, row.get::<u64>()?);
    let fit_for_replay = row.get()?;
    Ok(OfKey { key, newest, at_the_ends, unfit_for_replay: looked_at.saturating_sub(fit_for_replay), fit_for_replay })
}

/// The row comparisons keep the planner on the index of list keys.
fn between(from: MessageId, before: MessageId) -> Sql {
    let rows =
        "FROM remito_history s WHERE (s.list_key, s.id) >= (given.item, ?) AND (s.list_key, s.id) < (given.item, ?)";
    sql!(rows, from, before)
}

/// The groups of those that match, largest first. Only the filter's period and what a list key holds are heeded.
/// The kept counts cover whole periods, so with a date the messages of at most two periods are counted one by one.
pub(crate) async fn groups(database: &Database, filter: &MessageFilter) -> Result<Vec<DeadLetterGroup>, StoreError> {
    let filter = &MessageFilter { state: Some(State::DeadLetter), ..filter.clone() };
    let from = filter.created_after.map(MessageId::before_all_at).unwrap_or_default();
    let before = filter.created_before.map_or(MessageId(uuid::Uuid::max()), MessageId::before_all_at);
    let (tx, whole) = (database.begin_for(Purpose::Search).await?, group_counts::whole_periods(from, before));

    let mut counts = BTreeMap::<_, i64>::new();
    let mut add = |key: &str, amount| {
        let count = counts.entry(GroupKey::of(key)).or_default();
        *count = count.saturating_add(amount);
    };
    for (key, amount) in group_counts::dead_letters(&tx, whole).await?.iter().filter(|(key, _)| filter.matches(key)) {
        add(key, *amount);
    }
    let newest = |columns: &str, limit: u64| {
        let rows = sql!(format!("(SELECT {columns}")).then(between(from, before));
        rows.then(sql!(format!("ORDER BY s.list_key DESC, s.id DESC LIMIT {limit})")))
    };
    let mut groups = BTreeMap::new();
    for keys in lists::matching_keys(&tx, "remito_history s WHERE true", filter).await?.chunks(KEYS_AT_ONCE) {
        let query = sql!("SELECT given.item,")
            .then(newest("s.id", 1))
            .then(sql!(", (SELECT count(*)").then(between(from, whole.0)))
            .then(sql!(") + (SELECT count(*)").then(between(whole.1, before)))
            .then(sql!("), (SELECT count(*) FROM").then(newest("s.id", LOOKED_AT)))
            .then(sql!("AS seen), (SELECT count(replays) FROM").then(newest("s.replays, s.expires_at", LOOKED_AT)))
            .then(sql!("AS seen WHERE expires_at IS NULL OR expires_at > ?)", tx.now()))
            .then(sql!("FROM ? AS given", Table::of(keys)));
        for found in tx.readable(query, of_key).await? {
            add(&found.key, found.at_the_ends);
            let Some((key, newest)) = GroupKey::of(&found.key).zip(found.newest) else { continue };
            let may_be_replayed =
                REPLAYABLE.contains(&key.reason) && (found.fit_for_replay > 0 || found.unfit_for_replay == LOOKED_AT);
            let (any, newest_at) = groups.entry(key).or_insert((false, Timestamp::EARLIEST));
            (*any, *newest_at) = (*any || may_be_replayed, newest.created_at().max(*newest_at));
        }
    }
    let group = |(key, (may_be_replayed, newest_at)): (GroupKey, _)| {
        // A message was seen, though it may have closed since the counts were read.
        let count = counts.get(&Some(key.clone())).map_or(1, |count| (*count).max(1).unsigned_abs());
        DeadLetterGroup { key, count, may_be_replayed, newest_at }
    };
    let mut groups: Vec<_> = groups.into_iter().map(group).collect();
    groups.sort_by_key(|group| Reverse((group.count, group.newest_at)));
    Ok(groups)
}
