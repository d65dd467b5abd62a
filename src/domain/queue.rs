//! What an open message is waiting for.

use super::copies::Avoided;
use super::needs::Needs;
use super::vocabulary::{Channel, Priority};

/// Messages that any provider would treat alike.
///
/// A waiting message belongs to a lane, never to a provider. The provider is chosen for the whole
/// lane at each claim, so failover, and a change of `routes`, move a backlog without a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lane {
    pub(crate) priority: Priority,
    pub(crate) channel: Channel,
    pub(crate) needs: Needs,
    /// How far along the route to start, for a message that kept failing on the first provider.
    pub(crate) detour: u8,
    pub(crate) avoided: Avoided,
}

/// The line that an open message stands in. Each is ordered by the message's due time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Queue {
    /// For a sender; due at `send_at` or the end of its backoff.
    Send(Lane),
    /// To ask the provider whether an unknown attempt arrived; due when the grace ends.
    Inquiry,
    /// For its sender's result; due when the lease lapses.
    Leased,
    /// For a receipt; its due time is when the provider accepted it.
    Receipt,
    /// For a receipt that is late; due at the next lookup.
    FollowUp,
}
