//! Identifiers, each with a type of its own.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::domain::text;
use crate::domain::time::Timestamp;

macro_rules! uuid_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        #[schema(value_type = String, format = "uuid")]
        pub(crate) struct $name(pub(crate) Uuid);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, uuid::Error> {
                text.trim().parse().map(Self)
            }
        }
    };
}

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        #[schema(value_type = String)]
        pub(crate) struct $name(Arc<str>);

        impl $name {
            pub(crate) fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

uuid_id! {
    /// A message's ID: a UUIDv7, so IDs sort by age.
    MessageId
}
uuid_id! {
    /// A replay's ID.
    ReplayId
}
uuid_id! {
    /// A callback's ID, which its subscriber gets as `webhook-id`.
    CallbackId
}
uuid_id! {
    /// An audit entry's ID: a UUIDv7, as a message's is.
    AuditId
}
uuid_id! {
    /// A reply's ID.
    ReplyId
}
text_id! {
    /// A provider's name in the configuration, which is also its webhook path.
    ProviderName
}
text_id! {
    /// Who submitted a message: a key's name, `cli`, `sql` or `sql:NAME`.
    Source
}
text_id! {
    /// The label that the messages of one mailing share.
    BatchLabel
}
text_id! {
    /// The name of some optional mail, which a recipient may leave. It is in lower case.
    ListName
}
text_id! {
    /// Who or what caused an event: a key's name, `cli`, a worker, or `webhook:PROVIDER`.
    Actor
}
text_id! {
    /// The provider's own name for a message that it accepted. Opaque text.
    CorrelationId
}

impl MessageId {
    /// A UUIDv7 starts with its millisecond.
    pub(crate) fn created_at(self) -> Timestamp {
        Timestamp::from_millis((self.0.as_u128() >> 80) as i64)
    }

    /// Lower than the ID of anything made at `time` or later, and higher than that of anything before.
    pub(crate) fn before_all_at(time: Timestamp) -> Self {
        Self(Uuid::from_u128(u128::from(time.millis().unsigned_abs()) << 80))
    }
}

impl CorrelationId {
    /// Well inside what PostgreSQL can index. Sends, webhooks and searches all cut a longer ID
    /// here, so they still agree.
    const LONGEST: usize = 2000;

    /// Reads an ID that came from outside; a blank one is no ID.
    pub(crate) fn new(text: &str) -> Option<Self> {
        let text = text.trim();
        (!text.is_empty()).then(|| Self(text::tidy(text, Self::LONGEST).into()))
    }
}

impl BatchLabel {
    pub(crate) const LONGEST: usize = 255;

    /// The nearest label to text that cannot be refused. A blank one is no label.
    pub(crate) fn nearest(text: &str) -> Option<Self> {
        Some(text::tidy(text.trim(), Self::LONGEST).trim()).filter(|label| !label.is_empty()).map(Self::from)
    }
}

impl ListName {
    pub(crate) const LONGEST: usize = 100;
}

impl Source {
    /// Whether it writes to `pending_notifications`. No key can have such a name.
    pub(crate) fn is_sql(&self) -> bool {
        self.as_str().split(':').next() == Some("sql")
    }
}

impl Actor {
    pub(crate) fn facade() -> Self {
        "facade".into()
    }

    pub(crate) fn dispatcher() -> Self {
        "dispatcher".into()
    }

    pub(crate) fn reconciler() -> Self {
        "reconciler".into()
    }

    /// No key's name has a colon.
    pub(crate) fn unsubscribe_link() -> Self {
        "link:unsubscribe".into()
    }

    pub(crate) fn webhook(provider: &ProviderName) -> Self {
        Self(format!("webhook:{provider}").into())
    }
}

impl From<&Source> for Actor {
    fn from(source: &Source) -> Self {
        Self(source.0.clone())
    }
}
