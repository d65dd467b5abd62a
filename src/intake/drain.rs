//! Moves rows from `pending_notifications` through the facade.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::cancel::{Cancel, STEP, Withdrawn};
use super::{check, log};
use crate::domain::admission::Admission;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Input;
use crate::domain::message::pending_order::{PassedOver, RowOutline};
use crate::domain::message::pending_row::{PendingRow, Request};
use crate::domain::message::submission::FieldError;
use crate::domain::rules::backoff::doubled;
use crate::store;
use crate::store::pending::{MOST_ROWS, PendingSource};
use crate::store::{Admitted, Store, StoreError, UnitOfWork};
use crate::supervisor::Heartbeat;
use crate::telemetry::failure_log::FailureLog;
use crate::telemetry::log_limit::LogLimit;

const POLL_EVERY: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(20);
const FIRST_POSTPONEMENT: Duration = Duration::from_millis(100);
const LONGEST_POSTPONEMENT: Duration = Duration::from_secs(30);
/// With more rows failing than this, the fault is not theirs.
const MOST_POSTPONED: usize = 1000;

/// Drains the table until told to stop.
pub(crate) async fn run(store: Store, stop: CancellationToken, heartbeat: Heartbeat) {
    let (mut drain, mut failures) = (Drain::new(store), FailureLog::with("draining pending_notifications"));
    while !stop.is_cancelled() {
        heartbeat.beat();
        let pause = match failures.note(drain.turn().await) {
            Some(Turn::Worked) => continue,
            Some(Turn::Narrowed) => PAUSE_AFTER_FAILURE,
            Some(Turn::Idle) | None => POLL_EVERY,
        };
        stop.run_until_cancelled(tokio::time::sleep(pause)).await;
    }
}

/// What one turn came to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Turn {
    Worked,
    /// It failed, and the next takes fewer rows or leaves out the one at fault.
    Narrowed,
    /// There is no row that may be dealt with now.
    Idle,
}

/// What one instance remembers between turns. Losing it costs only time.
pub(crate) struct Drain {
    store: Store,
    /// Halved by each failure, until the row at fault stands alone.
    limit: usize,
    /// The rows that failed alone: until when each is left, and how often it has failed.
    postponed: BTreeMap<i64, (Instant, u32)>,
    /// The cancel rows that need more steps. Each stays in the table until its last.
    unfinished: HashMap<i64, Cancel>,
    /// The oldest row when it was last passed over and, until that is logged, since when.
    stuck: Option<(i64, Option<Instant>)>,
    highest_taken: i64,
    /// Whether the last turn took the oldest rows and left a backlog. The next is then one source's.
    behind: bool,
    next_source: Option<PendingSource>,
    log: LogLimit,
    /// Whether the rows were in a backup, and so may have been drained once already.
    restored: bool,
}

impl Drain {
    pub(crate) fn new(store: Store) -> Self {
        Self {
            store,
            limit: MOST_ROWS,
            postponed: BTreeMap::new(),
            unfinished: HashMap::new(),
            stuck: None,
            highest_taken: i64::MIN,
            behind: false,
            next_source: None,
            log: LogLimit::default(),
            restored: false,
        }
    }

    pub(crate) fn of_restored_rows(store: Store) -> Self {
        Self { restored: true, ..Self::new(store) }
    }

    /// The last row that the latest turn dealt with in its order, and not ahead of others.
    pub(crate) fn highest_taken(&self) -> i64 {
        self.highest_taken
    }

    /// Deals with some rows and deletes them, in one transaction.
    pub(crate) async fn turn(&mut self) -> Result<Turn, StoreError> {
        let (store, now) = (self.store.clone(), Instant::now());
        let Some((oldest, newest)) = store::pending::range(&store, store.pending_seen()).await? else {
            self.postponed.clear();
            self.unfinished.clear();
            return Ok(Turn::Idle);
        };
        self.postponed.retain(|_, (until, _)| now < *until + LONGEST_POSTPONEMENT);
        self.unfinished.retain(|id, _| *id >= oldest);
        let left: Vec<_> = self.postponed.iter().filter(|(_, (until, _))| now < *until).map(|(id, _)| *id).collect();
        let mut unit = store.begin().await?;
        unit.never_wait_for_messages();
        let mut rows =
            if std::mem::take(&mut self.behind) { self.lock_next_source(&unit, &left).await? } else { Vec::new() };
        let in_order = rows.is_empty();
        if in_order {
            rows = store::pending::lock(&unit, &left, self.limit).await?;
        }
        if rows.is_empty() {
            self.note_stuck(oldest);
            return Ok(Turn::Idle);
        }
        match self.deal_with(unit, &rows).await {
            Ok(done) => {
                if let Some(last) = rows.iter().rfind(|row| in_order && !row.critical) {
                    (self.highest_taken, self.behind) = (last.id, newest.saturating_sub(last.id) > rows.len() as i64);
                }
                self.limit = MOST_ROWS.min(2 * self.limit);
                done.iter().for_each(|id| _ = self.postponed.remove(id));
                let unbroken = done.iter().zip(oldest..).take_while(|(id, expected)| **id == *expected).last();
                match unbroken {
                    Some((id, _)) => store.pending_seen().forget_through(*id),
                    None => self.note_stuck(oldest),
                }
                Ok(Turn::Worked)
            }
            Err(error) => self.narrow(&rows, error),
        }
    }

    /// Sources take turns, so that one's backlog does not keep another's rows from the scheduler.
    async fn lock_next_source(&mut self, unit: &UnitOfWork<'_>, left: &[i64]) -> Result<Vec<RowOutline>, StoreError> {
        if self.next_source.is_none() {
            self.next_source = store::pending::next_source(unit, None).await?;
        }
        let Some(source) = self.next_source else { return Ok(Vec::new()) };
        self.next_source = store::pending::next_source(unit, Some(source)).await?;
        store::pending::lock_of(unit, source, left, self.limit).await
    }

    /// Logs a row that is passed over, once, when that has gone on for longer than another instance's turn.
    fn note_stuck(&mut self, row: i64) {
        const PATIENCE: Duration = Duration::from_secs(2);
        let since = self.stuck.filter(|(id, _)| *id == row).map_or(Some(Instant::now()), |(_, since)| since);
        let overdue = since.is_some_and(|since| since.elapsed() > PATIENCE) && !self.unfinished.contains_key(&row);
        if overdue {
            tracing::warn!(row, "a row of pending_notifications is locked or keeps failing; other rows go on");
        }
        self.stuck = Some((row, since.filter(|_| !overdue)));
    }

    fn narrow(&mut self, rows: &[RowOutline], error: StoreError) -> Result<Turn, StoreError> {
        self.limit = (rows.len() / 2).max(1);
        if let [row] = rows {
            if self.postponed.len() >= MOST_POSTPONED {
                return Err(error);
            }
            let failures = self.postponed.get(&row.id).map_or(0, |(_, failures)| *failures);
            let until = Instant::now() + doubled(FIRST_POSTPONEMENT, failures, LONGEST_POSTPONEMENT);
            self.postponed.insert(row.id, (until, failures.saturating_add(1)));
            if let Some(left_out) = self.log.allow() {
                tracing::error!(row = row.id, %error, left_out, "a row of pending_notifications is left for later");
            }
        }
        Ok(Turn::Narrowed)
    }

    /// Returns the rows that it deleted.
    async fn deal_with(&mut self, mut unit: UnitOfWork<'_>, outlines: &[RowOutline]) -> Result<Vec<i64>, StoreError> {
        let (store, rows) = (&self.store, store::pending::read(&unit, outlines).await?);
        let (mut sends, mut admitted, mut done, mut unfinished) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut passed_over, mut looked_at) = (PassedOver::default(), 0);
        for (outline, row) in outlines.iter().filter_map(|outline| Some((outline, rows.get(&outline.id)?))) {
            let request = row.request();
            let no_room = looked_at >= STEP && !outline.critical && matches!(request, Ok(Request::Cancel { .. }));
            if no_room || passed_over.holds_back(outline) {
                passed_over.add(outline);
                continue;
            }
            let checked = match request {
                Ok(Request::Send(message)) => check(store, &row.source(), *message),
                Ok(Request::Cancel { external_id }) => {
                    // It may be meant for a row just before it.
                    admitted.extend(admit(store, &mut unit, std::mem::take(&mut sends), self.restored).await?);
                    let same =
                        |cancel: &&Cancel| (&cancel.source, &cancel.external_id) == (&row.source(), &external_id);
                    let begun = self.unfinished.get(&outline.id).filter(same).cloned();
                    let mut cancel = begun.unwrap_or_else(|| Cancel::new(row.source(), external_id));
                    looked_at += cancel.step(&mut unit, &mut Withdrawn::default()).await?;
                    if cancel.is_done() {
                        done.push(outline.id);
                    } else {
                        passed_over.add(outline);
                        unfinished.push((outline.id, cancel));
                    }
                    continue;
                }
                Err(error) => Err(error),
            };
            match checked {
                Err(error) if store::refused_repeats::first_in(&unit, &row.source(), &error).await?.is_some() => {}
                checked => sends.push((row, checked.unwrap_or_else(|error| invalid(store, row, error)))),
            }
            done.push(outline.id);
        }
        admitted.extend(admit(store, &mut unit, sends, self.restored).await?);
        store::pending::remove(&unit, &done).await?;
        unit.commit().await?;
        admitted.iter().for_each(log);
        self.unfinished.retain(|id, _| !done.contains(id));
        self.unfinished.extend(unfinished);
        Ok(done)
    }
}

/// Nobody is there to be refused, so a row that reuses a key is recorded like any other bad row.
async fn admit(
    store: &Store,
    unit: &mut UnitOfWork<'_>,
    sends: Vec<(&PendingRow, Admission)>,
    restored: bool,
) -> Result<Vec<Admitted>, StoreError> {
    let mut admitted =
        store::admissions::admit(unit, &sends.iter().map(|(_, admission)| admission).collect::<Vec<_>>()).await?;
    let mut refused = Vec::new();
    for ((row, _), answer) in sends.iter().zip(&admitted) {
        match answer {
            Admitted::Conflict(first) => refused.push(invalid(store, row, FieldError::key_reused(*first))),
            Admitted::Refused(error) => refused.push(invalid(store, row, error.clone())),
            Admitted::New(record, _) if restored => _ = unit.apply(record.envelope.id, Input::Renumber),
            Admitted::New(..) | Admitted::Repeat(_) | Admitted::OverQuota(_) | Admitted::OverLimit(..) => {}
        }
    }
    admitted.extend(store::admissions::admit(unit, &refused.iter().collect::<Vec<_>>()).await?);
    Ok(admitted)
}

fn invalid(store: &Store, row: &PendingRow, error: FieldError) -> Admission {
    let clock = store.clock();
    Admission::invalid(row.remains(), error, &row.source(), MessageId(clock.new_id()), clock.now())
}
