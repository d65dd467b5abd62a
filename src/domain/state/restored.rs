//! What a message remembers of a restore of its database.

use serde::{Deserialize, Serialize};

use crate::domain::ids::ProviderName;
use crate::domain::vocabulary::words;

words! {
    /// What is done with a message that may have left since the backup.
    pub(crate) enum Treatment {
        /// As after any unknown outcome: it is looked up, and marked if it is sent with that unsettled.
        LookUp = "look_up",
        /// It closes as `unconfirmed`, and only a person's replay sends it.
        Hold = "hold",
    }
}

/// It is stored as JSON under these names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Restored {
    /// The latest, with the version that it left the message at. Its fallback steps get the same when they are released.
    pub(crate) treated: Option<(Treatment, u64)>,
    /// It was a row of `pending_notifications` in the backup. If it left, it had another ID, so no provider knows this one.
    pub(crate) renumbered: bool,
    /// The providers that may have taken it since the backup, and are still to be asked.
    pub(crate) unasked: Vec<ProviderName>,
}
