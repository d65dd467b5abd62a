//! This instance's limits on calls in flight.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use crate::domain::flow::Capacity;
use crate::domain::ids::ProviderName;
use crate::domain::rules::Rules;
use crate::domain::vocabulary::Priority;
use crate::store::Leased;

const INQUIRIES_AT_ONCE: usize = 256;

#[derive(Clone)]
pub(super) struct Slots(Arc<(Mutex<Capacity>, Notify)>);

/// Room that is in use until this is dropped.
pub(super) struct Slot {
    slots: Slots,
    /// The provider, and the message's priority and size. `None` for an inquiry.
    call: Option<(ProviderName, Priority, usize)>,
}

impl Slots {
    pub(super) fn new(rules: &Rules) -> Self {
        Self(Arc::new((Mutex::new(Capacity::new(rules, INQUIRIES_AT_ONCE)), Notify::new())))
    }

    fn lock(&self) -> MutexGuard<'_, Capacity> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn room(&self) -> Capacity {
        self.lock().clone()
    }

    pub(super) async fn freed(&self) {
        self.0.1.notified().await;
    }

    pub(super) fn for_call(&self, Leased { lease, message, .. }: &Leased) -> Slot {
        if let Some(room) = self.lock().providers.get_mut(&lease.provider) {
            room.take(message.priority, message.progress.size);
        }
        Slot { slots: self.clone(), call: Some((lease.provider.clone(), message.priority, message.progress.size)) }
    }

    pub(super) fn for_inquiry(&self) -> Slot {
        let mut capacity = self.lock();
        capacity.inquiries = capacity.inquiries.saturating_sub(1);
        Slot { slots: self.clone(), call: None }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut capacity = self.slots.lock();
        match &self.call {
            Some((provider, priority, size)) => {
                capacity.providers.get_mut(provider).into_iter().for_each(|room| room.give_back(*priority, *size));
            }
            None => capacity.inquiries += 1,
        }
        self.slots.0.1.notify_one();
    }
}
