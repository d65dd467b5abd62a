//! Erasing a recipient.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::MessageId;
use crate::domain::message::checks::required_line;
use crate::domain::message::erasure::Subject;
use crate::domain::message::recipient::Recipient;
use crate::domain::message::submission::FieldError;
use crate::domain::vocabulary::Channel;
use crate::intake::drain::Drain;
use crate::store;
use crate::store::StoreError;
use crate::store::audit::Action;
use crate::store::erasure::{Reach, StateAtErasure, Unindexed};

const REPLIES_AT_ONCE: usize = 200;

/// Whom to erase.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Erasure {
    /// An email address, or a phone number with its country code.
    #[schema(example = "ana@example.com")]
    pub(crate) recipient: String,
    /// Your own name for the request, such as a ticket's number. The audit trail keeps it, so it must not name them.
    #[schema(max_length = 255)]
    pub(crate) reference: Option<String>,
    /// Count what would go, and change nothing.
    pub(crate) dry_run: Option<bool>,
}

/// What an erasure removed, or would remove.
#[derive(Debug, Default, Serialize, ToSchema)]
pub(crate) struct Erased {
    /// Given, as true, if nothing was changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) dry_run: bool,
    /// As it was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reference: Option<String>,
    /// Messages to the recipient, which keep only their outcome.
    pub(crate) messages: usize,
    /// Those of them that were still waiting.
    pub(crate) cancelled: usize,
    /// Those that were being sent at that moment, and may still arrive.
    pub(crate) being_sent: usize,
    /// Other people's messages that the recipient was copied on.
    pub(crate) copies: usize,
    /// Fallback steps to them that were waiting, and will not be sent. Absent if there were none.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) steps: usize,
    /// What they had written back. Absent if there was nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replies: Option<usize>,
    /// Whether the recipient is on the suppression list, which now knows only a hash.
    pub(crate) suppressed: bool,
    /// Whether rows of `pending_notifications` were locked or failing, and so could not be searched.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) rows_unread: bool,
    /// Whether a long read kept SQLite's write-ahead log, which holds the old values, from being emptied.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) log_not_emptied: bool,
    /// Of a dry run, for [`Outbox::erase_as_shown`].
    #[serde(skip)]
    pub(crate) version: String,
}

/// What the audit trail says of an erasure.
pub(crate) struct ErasureRecord<'a> {
    pub(crate) messages: u64,
    pub(crate) copies: u64,
    pub(crate) reference: Option<&'a str>,
}

impl<'a> ErasureRecord<'a> {
    /// From the subject of its entry.
    pub(crate) fn read(subject: &'a str) -> Option<Self> {
        let (messages, rest) = subject.split_once(" messages, ")?;
        let (copies, rest) = rest.split_once(" copies")?;
        let reference = rest.strip_prefix(", reference ");
        Some(Self { messages: messages.parse().ok()?, copies: copies.parse().ok()?, reference })
    }
}

impl<'a> From<&'a Erased> for ErasureRecord<'a> {
    fn from(erased: &'a Erased) -> Self {
        Self { messages: erased.messages as u64, copies: erased.copies as u64, reference: erased.reference.as_deref() }
    }
}

impl std::fmt::Display for ErasureRecord<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} messages, {} copies", self.messages, self.copies)?;
        self.reference.map_or(Ok(()), |text| write!(f, ", reference {text}"))
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Outbox {
    /// Fails for text that is no whole address or number and matches no message. It is most likely a slip, and erasing
    /// it would pass for success.
    pub(crate) async fn check_erasable(&self, caller: &Caller, recipient: &str) -> Result<(), OutboxError> {
        require(caller, Right::Operate)?;
        let is_whole = [Channel::Email, Channel::Sms].into_iter().any(|it| Recipient::parse(it, recipient).is_ok());
        if is_whole || store::erasure::reach(&self.store, &Subject::new(recipient)).await?.messages > 0 {
            return Ok(());
        }
        let problem = "matches no message, and is not an email address, or a number with + and its country code";
        Err(FieldError::new("recipient", problem).into())
    }

    /// Works in short transactions. If it is cut off, running it again finishes the job.
    pub(crate) async fn erase(&self, caller: &Caller, erasure: Erasure) -> Result<Erased, OutboxError> {
        self.erase_as_shown(caller, erasure, None).await
    }

    /// With the `version` of a dry run, it erases nothing unless a dry run would still find the same.
    pub(crate) async fn erase_as_shown(
        &self,
        caller: &Caller,
        erasure: Erasure,
        mut version: Option<String>,
    ) -> Result<Erased, OutboxError> {
        require(caller, Right::Operate)?;
        if erasure.recipient.trim().is_empty() {
            return Err(FieldError::new("recipient", "is required").into());
        }
        let (mut subject, by) = (Subject::new(&erasure.recipient), caller.actor());
        let reference = erasure.reference.filter(|text| !text.trim().is_empty());
        let reference = reference.map(|text| required_line("reference", &text).map(str::to_owned)).transpose()?;
        if reference.as_ref().is_some_and(|text| subject.is_hinted_at_in(text)) {
            return Err(FieldError::new("reference", "is kept for good, so it must not name the recipient").into());
        }
        let mut erased = Erased { reference, ..Erased::default() };
        if erasure.dry_run == Some(true) {
            let reach = store::erasure::reach(&self.store, &subject).await?;
            let Reach { messages, waiting: cancelled, being_sent, copies, steps, replies, suppressed, .. } = reach;
            let replies = Some(replies).filter(|count| *count > 0);
            return Ok(Erased {
                dry_run: true,
                messages,
                cancelled,
                being_sent,
                copies,
                steps,
                replies,
                suppressed,
                version: reach.version(),
                ..erased
            });
        }
        erased.rows_unread = !self.drain_present_rows(Drain::new(self.store.clone())).await?;
        loop {
            let mut unit = self.store.begin().await?;
            store::erasure::take_turn(&unit).await?;
            if let Some(shown) = version.take()
                && store::erasure::reach_in(&unit, &subject).await?.version() != shown
            {
                return Err(OutboxError::Conflict("what would be erased has changed since the dry run".to_owned()));
            }
            let own = store::erasure::own_messages(&mut unit, &mut subject, &by).await?;
            let copies = if own.is_empty() { store::erasure::copies(&mut unit, &mut subject, &by).await? } else { 0 };
            let steps = store::erasure::waiting_steps(&mut unit, &subject).await?;
            unit.commit().await?;
            if own.is_empty() && copies + steps == 0 {
                break;
            }
            erased.messages += own.len();
            erased.cancelled += own.iter().filter(|stood| **stood == StateAtErasure::Waiting).count();
            erased.being_sent += own.iter().filter(|stood| **stood == StateAtErasure::BeingSent).count();
            erased.copies += copies;
            erased.steps += steps;
        }
        erased.replies = Some(self.erase_replies(&subject).await?).filter(|count| *count > 0);
        for table in Unindexed::ALL {
            let mut next = Some(Default::default());
            while let Some(after) = next {
                next = store::erasure::from_page(&self.store, &subject, table, after).await?;
            }
        }
        // Mail that came by SMTP shows all its recipients to each of them.
        let mut next = Some(MessageId(Default::default()));
        while let Some(after) = next {
            next = store::contents::drop_raw_mail(&self.store, after, |head| subject.is_named_in(head)).await?;
        }
        let unit = self.store.begin().await?;
        erased.suppressed = store::erasure::other_records(&unit, &subject).await?;
        store::unsubscribes::erase(&unit, subject.key).await?;
        store::counters::erase(&unit, subject.key).await?;
        store::opt_outs::erase(&unit, subject.key).await?;
        let summary = ErasureRecord::from(&erased).to_string();
        store::audit::add(&unit, caller, Action::RecipientErased, &summary, None).await?;
        unit.commit().await?;
        erased.log_not_emptied = !store::erasure::discard_old_pages(&self.store).await?;
        Ok(erased)
    }

    async fn erase_replies(&self, subject: &Subject) -> Result<usize, StoreError> {
        let mut total = 0;
        loop {
            let unit = self.store.begin().await?;
            let count = store::replies::erase(&unit, subject.key, REPLIES_AT_ONCE).await?;
            unit.commit().await?;
            total += count;
            if count < REPLIES_AT_ONCE {
                return Ok(total);
            }
        }
    }
}
