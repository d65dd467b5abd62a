//! What a batch takes for granted in place of reading it. The statement that writes the batch checks each, and
//! if one is false nothing is written, and the batch is decided again on what is really there.

use std::collections::BTreeMap;
use std::time::Duration;

use super::db::sql::{Table, cells, sql};
use super::db::transaction::Tx;
use super::db::writes::Writes;
use crate::domain::ids::{CorrelationId, ListName, MessageId, ProviderName, Source};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::schedule::OVERTAKEN_FOR;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;

/// What was wrong once is likely to be again, so it is read for a while.
const READ_FOR: Duration = Duration::from_millis(500);
/// A poll has seen whatever came due before this.
const UNSEEN_FOR: Duration = Duration::from_secs(1);
/// More of one kind than this are read, since that can be done in pieces.
const MOST: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Assumption {
    /// A message in flight is as this instance last wrote it.
    Unchanged,
    KeyUnused,
    NotSuppressed,
    /// No event has come for a correlation ID before the ID itself.
    NoEarlyEvent,
    /// No message has a better right than one that is leased as it is stored.
    NothingDue,
    /// No pause, hold or open breaker has begun that this instance has not heard of.
    NoNewStop,
}

impl Assumption {
    pub(super) fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// Until when one writer does without each assumption.
#[derive(Debug, Default)]
pub(super) struct Disproved([Timestamp; 6]);

impl Disproved {
    pub(super) fn note(&mut self, bits: u8, now: Timestamp) {
        let failed = self.0.iter_mut().enumerate().filter(|(place, _)| bits & (1 << place) != 0);
        failed.for_each(|(_, until)| *until = now + READ_FOR);
    }

    pub(super) fn allowed_at(&self, now: Timestamp) -> Assumptions {
        let allowed = self.0.iter().enumerate().filter(|(_, until)| **until <= now).map(|(place, _)| 1 << place).sum();
        Assumptions { allowed, ..Assumptions::default() }
    }
}

/// The default allows none.
#[derive(Debug, Default)]
pub(super) struct Assumptions {
    allowed: u8,
    pub(super) versions: Vec<(MessageId, u64)>,
    pub(super) unused_keys: Vec<(Source, String)>,
    pub(super) not_suppressed: Vec<RecipientKey>,
    /// Each of these recipients is among `not_suppressed` too.
    pub(super) still_on_lists: Vec<(RecipientKey, ListName)>,
    pub(super) no_early_events: Vec<CorrelationId>,
    /// The channels on which nothing is due, and whether that is said only of `critical`.
    pub(super) nothing_due: Option<(Vec<Channel>, bool)>,
    pub(super) stops: BTreeMap<ProviderName, u64>,
}

impl Assumptions {
    /// Whether this may be assumed of `count` things.
    pub(super) fn allow(&self, assumption: Assumption, count: usize) -> bool {
        self.allowed & assumption.bit() != 0 && count <= MOST
    }

    /// Turns those made so far into checks.
    pub(super) fn check(&mut self, tx: &Tx, writes: &mut Writes) {
        let made = std::mem::replace(self, Self { allowed: self.allowed, ..Self::default() });
        let mut unless = |assumption: Assumption, fails| writes.unless(assumption.bit(), fails);
        let count = made.versions.len();
        if let Some(given) =
            Table::new("id, version", made.versions.into_iter().map(|(id, version)| cells![id, version]))
        {
            let held = "(SELECT count(*) FROM (SELECT 1 FROM ? AS given CROSS JOIN remito_open s \
                WHERE s.id = given.id AND s.version = given.version";
            let locking = tx.dialect("", "FOR UPDATE OF s SKIP LOCKED");
            unless(Assumption::Unchanged, sql!(format!("{held} {locking}) AS held) < ?"), given, count));
        }
        if let Some(given) =
            Table::new("source, key", made.unused_keys.into_iter().map(|(source, key)| cells![source, key]))
        {
            let used = "EXISTS (SELECT 1 FROM ? AS given WHERE (SELECT id FROM remito_messages m \
                WHERE m.source = given.source AND m.idempotency_key = given.key) IS NOT NULL)";
            unless(Assumption::KeyUnused, sql!(used, given));
        }
        if !made.not_suppressed.is_empty() {
            let listed = "EXISTS (SELECT 1 FROM ? AS given WHERE \
                (SELECT 1 FROM remito_suppressions WHERE recipient_key = given.item LIMIT 1) = 1)";
            let left = "OR EXISTS (SELECT 1 FROM ? AS given WHERE (SELECT 1 FROM remito_unsubscribes u \
                WHERE u.recipient_key = given.key AND u.list = given.list) = 1)";
            let on_lists =
                Table::new("key, list", made.still_on_lists.into_iter().map(|(key, list)| cells![key, list]));
            let listed = sql!(listed, Table::of(made.not_suppressed));
            unless(
                Assumption::NotSuppressed,
                on_lists.into_iter().fold(listed, |all, given| all.then(sql!(left, given))),
            );
        }
        if !made.no_early_events.is_empty() {
            let kept = "EXISTS (SELECT 1 FROM ? AS given WHERE \
                (SELECT 1 FROM remito_unmatched_events WHERE correlation_id = given.item LIMIT 1) = 1)";
            unless(Assumption::NoEarlyEvent, sql!(kept, Table::of(made.no_early_events)));
        }
        if let Some((channels, only_critical)) = made.nothing_due {
            let due = "EXISTS (SELECT 1 FROM remito_open WHERE waits_for = 'send' AND due_at BETWEEN ? AND ? \
                AND (priority = 'critical' OR due_at + 0 <= ?) AND channel IN ?)";
            let waited_since = if only_critical { Timestamp::EARLIEST } else { tx.now() - OVERTAKEN_FOR };
            unless(
                Assumption::NothingDue,
                sql!(due, tx.now() - UNSEEN_FOR, tx.now(), waited_since, Table::of(channels)),
            );
        }
        if let Some(given) = Table::new("name, stops", made.stops.into_iter().map(|(name, stops)| cells![name, stops]))
        {
            let stopped = "EXISTS (SELECT 1 FROM ? AS given CROSS JOIN remito_provider_states p \
                WHERE p.name = given.name AND p.stops <> given.stops)";
            unless(Assumption::NoNewStop, sql!(stopped, given));
        }
    }
}
