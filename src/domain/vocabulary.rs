//! The fixed words of the public contract.

/// A word outside a fixed set.
#[derive(Debug, thiserror::Error)]
#[error("expected one of {}", .0.join(", "))]
pub struct UnknownWord(pub(crate) &'static [&'static str]);

/// An enum that JSON, the database and the command line all spell the same way.
/// Parsing from text ignores letter case and surrounding space.
/// A word is matched as `tt`, since utoipa does not see a rename that comes as a `literal`.
macro_rules! words {
    ($(#[$doc:meta])* $vis:vis enum $name:ident { $($(#[$case_doc:meta])* $case:ident = $word:tt,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        $(#[$doc])*
        $vis enum $name {
            $($(#[$case_doc])* #[serde(rename = $word)] $case,)+
        }

        impl $name {
            pub(crate) const ALL: &'static [Self] = &[$(Self::$case),+];

            pub(crate) fn as_str(self) -> &'static str {
                match self {
                    $(Self::$case => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::domain::vocabulary::UnknownWord;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().find(|case| case.as_str().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or($crate::domain::vocabulary::UnknownWord(&[$($word),+]))
            }
        }
    };
}
pub(crate) use words;

words! {
    /// How a message travels.
    #[non_exhaustive]
    pub enum Channel {
        /// To an email address.
        Email = "email",
        /// To a phone number, on WhatsApp.
        Whatsapp = "whatsapp",
        /// To a phone number, as a text message.
        Sms = "sms",
    }
}

words! {
    /// Which of the four queues a message waits in.
    #[derive(Default)]
    pub enum Priority {
        /// Always goes first.
        Critical = "critical",
        /// Four turns in seven, while the three lower queues all have work.
        High = "high",
        /// Two turns in seven.
        #[default]
        Normal = "normal",
        /// One turn in seven.
        Low = "low",
    }
}

words! {
    /// Where a message stands.
    pub(crate) enum State {
        Pending = "PENDING",
        Queued = "QUEUED",
        Sent = "SENT",
        Bounced = "BOUNCED",
        DeadLetter = "DEAD_LETTER",
        Suppressed = "SUPPRESSED",
        Cancelled = "CANCELLED",
    }
}

impl State {
    pub(crate) fn is_closed(self) -> bool {
        !matches!(self, Self::Pending | Self::Queued)
    }
}

words! {
    /// Why a message closed as it did.
    pub(crate) enum Reason {
        HandedOver = "handed_over",
        Hard = "hard",
        Soft = "soft",
        Invalid = "invalid",
        Rejected = "rejected",
        Exhausted = "exhausted",
        Expired = "expired",
        Unconfirmed = "unconfirmed",
        Unreadable = "unreadable",
        Environment = "environment",
        List = "list",
    }
}

impl Reason {
    /// The one state that a message with this reason is in.
    pub(crate) fn state(self) -> State {
        match self {
            Self::HandedOver => State::Sent,
            Self::Hard | Self::Soft => State::Bounced,
            Self::Invalid | Self::Rejected | Self::Exhausted | Self::Expired | Self::Unconfirmed | Self::Unreadable => {
                State::DeadLetter
            }
            Self::Environment | Self::List => State::Suppressed,
        }
    }
}

words! {
    /// What became of a bounce or a complaint that came by mail.
    pub(crate) enum ReportResult {
        Applied = "applied",
        Duplicate = "duplicate",
        /// Its message is no longer kept.
        Unmatched = "unmatched",
        Unreadable = "unreadable",
        /// It has no address that we signed.
        Forged = "forged",
    }
}

words! {
    /// Why a recipient is on the suppression list.
    pub(crate) enum SuppressionCause {
        HardBounce = "hard_bounce",
        Complaint = "complaint",
        OptOut = "opt_out",
        Manual = "manual",
    }
}

words! {
    /// A type of callback that only the subscribers who ask for it get.
    pub(crate) enum Topic {
        Queued = "message.queued",
        Read = "message.read",
        Complained = "message.complained",
        Reply = "reply.received",
    }
}
