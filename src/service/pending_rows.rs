//! Emptying `pending_notifications` on demand, for an erasure or after a restore.

use std::time::Duration;

use super::Outbox;
use crate::intake::drain::{Drain, Turn};
use crate::store::{self, StoreError};

impl Outbox {
    /// Turns the rows that wait now into messages. False if some stay.
    pub(super) async fn drain_present_rows(&self, mut drain: Drain) -> Result<bool, StoreError> {
        // A running service may hold the last of them for a moment.
        const PAUSES: u32 = 20;
        let Some((_, last)) = store::pending::range(&self.store, self.store.pending_seen()).await? else {
            return Ok(true);
        };
        let (mut pauses, mut oldest) = (0, i64::MIN);
        while pauses < PAUSES {
            let worked = drain.turn().await? == Turn::Worked;
            let Some((now_oldest, _)) =
                store::pending::range(&self.store, self.store.pending_seen()).await?.filter(|(id, _)| *id <= last)
            else {
                return Ok(true);
            };
            // A busy application keeps the drain working while an old row is stuck.
            let moved = std::mem::replace(&mut oldest, now_oldest) != now_oldest;
            if !moved && (!worked || drain.highest_taken() > last) {
                pauses += 1;
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        Ok(false)
    }
}
