//! Why a message, an attempt or a copy failed, in words that are safe for anyone to read.
//!
//! A provider's own words can quote the message, so they are treated as content. A cause never
//! holds anyone's text.

use crate::domain::vocabulary::{Reason, words};

words! {
    /// Why a message, an attempt or a copy failed. Later versions may add values.
    pub(crate) enum Cause {
        // The recipient.
        NoSuchRecipient = "no_such_recipient",
        MailboxFull = "mailbox_full",
        RecipientUnreachable = "recipient_unreachable",
        RecipientNotAllowed = "recipient_not_allowed",
        RecipientRateLimited = "recipient_rate_limited",
        OptedOut = "opted_out",
        LeftList = "left_list",
        WindowClosed = "window_closed",
        ProviderSuppressed = "provider_suppressed",
        Undeliverable = "undeliverable",
        // The message, its sender or its country.
        SpamPolicy = "spam_policy",
        TooLarge = "too_large",
        TemplateRefused = "template_refused",
        MessageRefused = "message_refused",
        SenderRefused = "sender_refused",
        CountryNotEnabled = "country_not_enabled",
        // Our account.
        CredentialsRefused = "credentials_refused",
        QuotaSpent = "quota_spent",
        AccountSuspended = "account_suspended",
        Misconfigured = "misconfigured",
        AccessRefused = "access_refused",
        RateLimited = "rate_limited",
        // The provider.
        ProviderError = "provider_error",
        NoConnection = "no_connection",
        Timeout = "timeout",
        ConnectionLost = "connection_lost",
        UnclearAnswer = "unclear_answer",
        NoReceipt = "no_receipt",
        // What was submitted.
        InvalidField = "invalid_field",
        InvalidAddress = "invalid_address",
        InvalidNumber = "invalid_number",
        UnknownDomain = "unknown_domain",
        BlockedDomain = "blocked_domain",
        KeyReused = "key_reused",
        CountryNotAllowed = "country_not_allowed",
        RecipientLimitReached = "recipient_limit_reached",
        // Remito's own decisions and faults.
        Expired = "expired",
        AttemptsSpent = "attempts_spent",
        WaitedTooLong = "waited_too_long",
        CopiesSpent = "copies_spent",
        Interrupted = "interrupted",
        Restored = "restored",
        NotOnAllowList = "not_on_allow_list",
        Suppressed = "suppressed",
        Replaced = "replaced",
        FellBack = "fell_back",
        EarlierStepDelivered = "earlier_step_delivered",
        Erased = "erased",
        ContentGone = "content_gone",
        Unreadable = "unreadable",
    }
}

impl Cause {
    /// The cause of a closing that has none on record, as in databases of the first release.
    pub(crate) fn implied_by(reason: Reason) -> Option<Self> {
        Some(match reason {
            Reason::HandedOver => return None,
            Reason::Hard => Self::NoSuchRecipient,
            Reason::Soft => Self::Undeliverable,
            Reason::Invalid => Self::InvalidField,
            Reason::Rejected => Self::MessageRefused,
            Reason::Exhausted => Self::AttemptsSpent,
            Reason::Expired => Self::Expired,
            Reason::Unconfirmed => Self::NoReceipt,
            Reason::Unreadable => Self::Unreadable,
            Reason::Environment => Self::NotOnAllowList,
            Reason::List => Self::Suppressed,
        })
    }
}
