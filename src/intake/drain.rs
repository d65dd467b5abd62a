//! Moves rows from `pending_notifications` through the facade.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{cancel_waiting, check, log};
use crate::domain::admission::Admission;
use crate::domain::ids::MessageId;
use crate::domain::pending_row::{PendingRow, Request};
use crate::domain::submission::FieldError;
use crate::store::{Admitted, Store, StoreError, Unit};
use crate::trouble::Trouble;

const POLL_EVERY: Duration = Duration::from_millis(250);

/// Drains the table until told to stop.
pub(crate) async fn run(store: Store, stop: CancellationToken) {
    let mut trouble = Trouble::with("draining pending_notifications");
    while !stop.is_cancelled() {
        if trouble.note(drain_once(&store).await).is_none_or(|rows| rows == 0) {
            stop.run_until_cancelled(tokio::time::sleep(POLL_EVERY)).await;
        }
    }
}

/// Deals with the oldest rows and deletes them, in one transaction. Returns how many there were.
pub(crate) async fn drain_once(store: &Store) -> Result<usize, StoreError> {
    if !store.has_pending_rows().await? {
        return Ok(0);
    }
    let mut unit = store.begin().await?;
    let rows = unit.take_pending_rows().await?;
    let (mut sends, mut admitted) = (Vec::new(), Vec::new());
    for row in &rows {
        let checked = match row.request() {
            Ok(Request::Send(message)) => check(store, &row.source(), *message),
            Ok(Request::Cancel { external_id }) => {
                // It may be meant for a row just before it.
                admitted.extend(admit(store, &mut unit, std::mem::take(&mut sends)).await?);
                cancel_waiting(&mut unit, &row.source(), &external_id).await?;
                continue;
            }
            Err(error) => Err(error),
        };
        sends.push((row, checked.unwrap_or_else(|error| invalid(store, row, error))));
    }
    admitted.extend(admit(store, &mut unit, sends).await?);
    unit.commit().await?;
    admitted.iter().for_each(log);
    Ok(rows.len())
}

/// Nobody is there to be refused, so a row that reuses a key is recorded like any other bad row.
async fn admit(
    store: &Store,
    unit: &mut Unit<'_>,
    sends: Vec<(&PendingRow, Admission)>,
) -> Result<Vec<Admitted>, StoreError> {
    let mut admitted = unit.admit(&sends.iter().map(|(_, admission)| admission).collect::<Vec<_>>()).await?;
    let mut conflicts = Vec::new();
    for ((row, _), answer) in sends.iter().zip(&admitted) {
        if let Admitted::Conflict(first) = answer {
            conflicts.push(invalid(store, row, FieldError::key_reused(*first)));
        }
    }
    admitted.extend(unit.admit(&conflicts.iter().collect::<Vec<_>>()).await?);
    Ok(admitted)
}

fn invalid(store: &Store, row: &PendingRow, error: FieldError) -> Admission {
    let clock = store.clock();
    Admission::invalid(row.remains(), error, &row.source(), MessageId(clock.new_id()), clock.now())
}
