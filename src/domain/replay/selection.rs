//! Which dead letters a replay takes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::domain::cause::Cause;
use crate::domain::ids::{MessageId, ProviderName, ReplayId, Source};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, Reason};

/// Which dead letters to replay. It is stored as JSON under these names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Selection {
    pub(crate) reasons: Vec<Reason>,
    pub(crate) ids: Option<Vec<MessageId>>,
    pub(crate) provider: Option<ProviderName>,
    pub(crate) no_provider: bool,
    /// The label of the last failed attempt.
    pub(crate) error: Option<String>,
    pub(crate) no_error: bool,
    pub(crate) cause: Option<Cause>,
    pub(crate) channel: Option<Channel>,
    pub(crate) source: Option<Source>,
    /// The first instant that is taken, and the first that is left out.
    pub(crate) created_after: Option<Timestamp>,
    pub(crate) created_before: Option<Timestamp>,
    pub(crate) limit: Option<u64>,
    /// Only those that this preview counted.
    pub(crate) preview: Option<PreviewId>,
    /// Only those whose next automatic replay is due.
    pub(crate) automatic: bool,
}

impl Selection {
    /// A replay sorts after its preview, even if that was made by an instance whose clock is ahead.
    pub(crate) fn id_for_replay(&self, new: ReplayId) -> ReplayId {
        const CHANCE_BITS: u128 = (1 << 32) - 1;
        match self.preview.filter(|preview| new < preview.first_later_replay()) {
            Some(preview) => {
                let next = preview.0.as_u128().saturating_add(CHANCE_BITS + 1);
                ReplayId(Uuid::from_u128(next & !CHANCE_BITS | new.0.as_u128() & CHANCE_BITS))
            }
            None => new,
        }
    }

    /// Whether one dead letter could match both, IDs aside.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        fn differ<T: PartialEq>(one: Option<&T>, other: Option<&T>) -> bool {
            one.zip(other).is_some_and(|(one, other)| one != other)
        }
        let excludes = |one: &Self, other: &Self| {
            one.no_provider && other.provider.is_some()
                || one.no_error && other.error.is_some()
                || one.created_before.zip(other.created_after).is_some_and(|(end, start)| end <= start)
        };
        self.reasons.iter().any(|reason| other.reasons.contains(reason))
            && !differ(self.provider.as_ref(), other.provider.as_ref())
            && !differ(self.error.as_ref(), other.error.as_ref())
            && !differ(self.cause.as_ref(), other.cause.as_ref())
            && !differ(self.channel.as_ref(), other.channel.as_ref())
            && !differ(self.source.as_ref(), other.source.as_ref())
            && !excludes(self, other)
            && !excludes(other, self)
    }
}

/// When a preview was made: a UUIDv7, which sorts among the IDs of messages and of replays.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(value_type = String, format = "uuid")]
pub(crate) struct PreviewId(pub(crate) Uuid);

impl PreviewId {
    pub(crate) fn made_at(self) -> Timestamp {
        self.first_later_message().created_at()
    }

    pub(crate) fn first_later_message(self) -> MessageId {
        MessageId(self.0)
    }

    pub(crate) fn first_later_replay(self) -> ReplayId {
        ReplayId(self.0)
    }
}

impl fmt::Display for PreviewId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for PreviewId {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, uuid::Error> {
        text.trim().parse().map(Self)
    }
}
