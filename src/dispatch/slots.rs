//! This instance's limits on calls in flight.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use crate::domain::flow::Capacity;
use crate::domain::ids::ProviderName;
use crate::domain::rules::Rules;

const INQUIRIES_AT_ONCE: usize = 64;

#[derive(Clone)]
pub(super) struct Slots(Arc<(Mutex<Capacity>, Notify)>);

/// Room that is in use until this is dropped.
pub(super) struct Slot {
    slots: Slots,
    /// `None` for an inquiry.
    provider: Option<ProviderName>,
    bytes: usize,
}

impl Slots {
    pub(super) fn new(rules: &Rules) -> Self {
        let calls = rules.providers.iter().map(|(name, provider)| (name.clone(), provider.concurrency)).collect();
        Self(Arc::new((
            Mutex::new(Capacity { calls, inquiries: INQUIRIES_AT_ONCE, bytes_in_flight: 0 }),
            Notify::new(),
        )))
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

    pub(super) fn for_call(&self, provider: &ProviderName, size: usize) -> Slot {
        self.take(Some(provider.clone()), Capacity::weight(size))
    }

    pub(super) fn for_inquiry(&self) -> Slot {
        self.take(None, 0)
    }

    fn take(&self, provider: Option<ProviderName>, bytes: usize) -> Slot {
        let mut room = self.lock();
        room.bytes_in_flight += bytes;
        if let Some(free) = free(&mut room, provider.as_ref()) {
            *free = free.saturating_sub(1);
        }
        Slot { slots: self.clone(), provider, bytes }
    }
}

fn free<'a>(room: &'a mut Capacity, provider: Option<&ProviderName>) -> Option<&'a mut usize> {
    provider.map_or(Some(&mut room.inquiries), |provider| room.calls.get_mut(provider))
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut room = self.slots.lock();
        room.bytes_in_flight -= self.bytes;
        if let Some(free) = free(&mut room, self.provider.as_ref()) {
            *free += 1;
        }
        self.slots.0.1.notify_one();
    }
}
