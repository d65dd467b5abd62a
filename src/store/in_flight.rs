//! The messages that this instance last left waiting for a result or a receipt, so that recording those needs no read.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::domain::ids::MessageId;
use crate::domain::state::Message;
use crate::domain::vocabulary::State;

/// The oldest are forgotten first, and are then read like any other.
const MOST: usize = 1024;

#[derive(Default)]
pub(super) struct InFlight(Mutex<BTreeMap<MessageId, Box<Message>>>);

impl InFlight {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<MessageId, Box<Message>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes how a commit left these messages.
    pub(super) fn note(&self, committed: impl Iterator<Item = Message>) {
        let mut known = self.lock();
        for message in committed {
            match message.state {
                State::Queued => known.insert(message.id, message.into()),
                State::Pending if message.progress.lease.is_some() => known.insert(message.id, message.into()),
                _ => known.remove(&message.id),
            };
            if known.len() > MOST {
                known.pop_first();
            }
        }
    }

    /// Another process may have changed it since. It is taken out, so that it is read if the commit fails.
    pub(super) fn take(&self, id: MessageId) -> Option<Message> {
        self.lock().remove(&id).map(|message| *message)
    }
}
