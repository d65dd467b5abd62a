//! A message's place among its fallback steps.

use serde::{Deserialize, Serialize};

use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId};
use crate::domain::vocabulary::words;

/// It is stored as JSON under these names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Chain {
    /// The messages before this one, from the first.
    pub(crate) earlier: Vec<MessageId>,
    /// The IDs that the steps after it have, or will have once they are released.
    pub(crate) later: Vec<MessageId>,
    pub(crate) next: Next,
    /// Why it is no longer wanted, so that it is cancelled whenever it waits and cannot have left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unwanted: Option<Cause>,
    /// Who cancelled it while it may have left. It is then cancelled in the same way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cancelled_by: Option<Actor>,
}

/// What has become of the step after a message. It is decided once, by whoever holds that message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Next {
    Waiting,
    Released,
    /// There is none, or it was dropped.
    None,
}

words! {
    /// Why the steps that were still waiting were dropped.
    pub(crate) enum ChainEnd {
        Delivered = "delivered",
        Cancelled = "cancelled",
        Expired = "expired",
        Erased = "erased",
        OptedOut = "opted_out",
        Unreadable = "unreadable",
        Restored = "restored",
    }
}

impl Chain {
    /// For the message at `place` among `ids`, as it begins. `None` if it is in no chain.
    pub(crate) fn at(ids: &[MessageId], place: usize) -> Option<Self> {
        let (earlier, later) = (ids.get(..place)?.to_vec(), ids.get(place + 1..)?.to_vec());
        Some(Self {
            next: if later.is_empty() { Next::None } else { Next::Waiting },
            earlier,
            later,
            unwanted: None,
            cancelled_by: None,
        })
    }

    /// The step after it, if that stands so.
    pub(crate) fn next_if(&self, next: Next) -> Option<MessageId> {
        self.later.first().copied().filter(|_| self.next == next)
    }
}
