//! Submitting, finding, cancelling and resending messages.

use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::outbox::{require, source_in_reach};
use super::{Outbox, OutboxError, paging};
use crate::domain::access::origin::Origin;
use crate::domain::access::{Caller, Right};
use crate::domain::admission::Admission;
use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::{Input, Refusal, Seen};
use crate::domain::message::checks::required_line;
use crate::domain::message::content::Content;
use crate::domain::message::search_terms::SearchTerms;
use crate::domain::message::submission::{FieldError, NewMessage};
use crate::domain::verdict::Addressee;
use crate::domain::view::{MessageView, Record, Trace};
use crate::domain::vocabulary::State;
use crate::intake::{self, ResendError};
pub(crate) use crate::intake::{ResendResult, Submitted, Withdrawn};
use crate::store;
pub(crate) use crate::store::Replacement;
use crate::store::audit::{Action, NewEntry};
pub(crate) use crate::store::lists::MessageFilter;
pub(crate) use crate::store::notices::Notice;
use crate::store::search::History;
use crate::store::sizes::Extent;
use crate::store::{Admitted, StoreError};

const TIME_TO_RECORD_A_READ: Duration = Duration::from_secs(5);

/// Messages, newest first.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct MessagePage {
    pub(crate) messages: Vec<MessageView>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub(crate) next_cursor: Option<MessageId>,
}

/// The messages that a search found, newest first, with their timelines.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Traced {
    pub(crate) messages: Vec<Trace>,
    /// Whether older messages match too.
    pub(crate) more: bool,
    /// The cancels by this external ID or batch label that cancelled nothing, newest first.
    pub(crate) notices: Vec<Notice>,
}

/// What a cancel did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cancelled {
    Already,
    /// The message itself had left or ended.
    LaterSteps,
    Message,
    /// A message of its chain may have left, and gets no further attempt if it has not.
    UnlessItLeft,
}

impl Outbox {
    /// Stores the messages in one commit, and answers for each in order.
    pub(crate) async fn submit(
        &self,
        caller: &Caller,
        messages: impl IntoIterator<Item = Result<NewMessage, FieldError>>,
    ) -> Result<Vec<Submitted>, OutboxError> {
        require(caller, Right::Submit)?;
        let answers = intake::submit(&self.store, caller, messages).await?;
        for answer in &answers {
            match answer {
                Submitted::OutOfScope(_) => self.metrics.out_of_scope.add(1),
                Submitted::OverQuota(_) => self.metrics.over_quota.add(1),
                _ => {}
            }
        }
        Ok(answers)
    }

    /// For each message in order: why it would be refused, or else the stored message that it
    /// would repeat, if any. Nothing is stored.
    pub(crate) async fn check(
        &self,
        caller: &Caller,
        messages: impl IntoIterator<Item = Result<NewMessage, FieldError>>,
    ) -> Result<Vec<Result<Option<MessageId>, FieldError>>, OutboxError> {
        require(caller, Right::Submit)?;
        let admit = |message: Result<_, _>| intake::check(&self.store, &caller.name, message?);
        let checked: Vec<_> = messages.into_iter().map(admit).collect();
        let mut answers_for_used_keys =
            store::admissions::answers_for_used_keys(&self.store, &checked.iter().flatten().collect::<Vec<_>>())
                .await?
                .into_iter();
        let foresee =
            |checked: Result<Admission, FieldError>| match (checked?.recipient, answers_for_used_keys.next().flatten())
            {
                (Err(invalid), _) => Err(invalid),
                (_, Some(Admitted::Conflict(first))) => Err(FieldError::key_reused(first)),
                (_, Some(Admitted::Repeat(first))) => Ok(Some(first.envelope.id)),
                _ => Ok(None),
            };
        let mut verdicts: Vec<_> = checked.into_iter().map(foresee).collect();
        for verdict in &mut verdicts {
            if let Err(error) = verdict
                && let Some(first) = store::refused_repeats::first(&self.store, &caller.name, error).await?
            {
                *verdict = Ok(Some(first.envelope.id));
            }
        }
        Ok(verdicts)
    }

    /// Another source's message does not exist for a caller who may not read it.
    fn check_visible(caller: &Caller, record: Option<&Record>) -> Result<(), OutboxError> {
        let visible = |record: &&Record| caller.confined_to().is_none_or(|own| *own == record.envelope.source);
        record.filter(visible).map(drop).ok_or(OutboxError::NotFound("message"))
    }

    /// A message with its timeline, and its content if the caller may see that.
    pub(crate) async fn message(&self, caller: &Caller, id: MessageId) -> Result<Trace, OutboxError> {
        let (mut trace, _) = self.message_and_content(caller, id).await?;
        self.record_reads(caller, std::slice::from_mut(&mut trace)).await?;
        Ok(trace)
    }

    /// Content is shown only once its reading is on record. While nothing can be written, a program still learns
    /// where its messages stand.
    pub(super) async fn record_reads(&self, caller: &Caller, traces: &mut [Trace]) -> Result<(), OutboxError> {
        let shown: Vec<_> = traces.iter_mut().filter(|trace| trace.shows_content()).collect();
        let entries = shown.iter().map(|it| NewEntry::new(caller, Action::ContentRead, Some(it.message.id))).collect();
        if !matches!(caller.origin, Origin::Api(_)) {
            return Ok(self.store.audit(entries).await?);
        }
        if !matches!(tokio::time::timeout(TIME_TO_RECORD_A_READ, self.store.audit(entries)).await, Ok(Ok(()))) {
            shown.into_iter().for_each(Trace::withhold_content);
        }
        Ok(())
    }

    /// The caller records the reading.
    pub(super) async fn message_and_content(
        &self,
        caller: &Caller,
        id: MessageId,
    ) -> Result<(Trace, Option<Content>), OutboxError> {
        self.with_content(caller, self.history(caller, id).await?).await
    }

    pub(super) async fn history(&self, caller: &Caller, id: MessageId) -> Result<History, OutboxError> {
        require(caller, Right::Read)?;
        store::sizes::reserve_for(
            &self.store,
            id,
            if caller.sees_content() { Extent::Content } else { Extent::Timeline },
        )
        .await?;
        let history = store::search::history(&self.store, id).await?.ok_or(OutboxError::NotFound("message"))?;
        Self::check_visible(caller, Some(&history.record))?;
        Ok(history)
    }

    pub(super) async fn with_content(
        &self,
        caller: &Caller,
        History { record, events }: History,
    ) -> Result<(Trace, Option<Content>), OutboxError> {
        let (id, shown) = (record.envelope.id, caller.sees_content() && !record.envelope.sensitive);
        let content = match if shown { Some(store::contents::of(&self.store, id).await) } else { None } {
            // Where it stands can still be told.
            Some(Err(StoreError::MissingKey(_))) => Some(Err(Cause::Unreadable)),
            content => content.transpose()?,
        };
        let unreadable = matches!(content, Some(Err(Cause::Unreadable)));
        let content = content.and_then(Result::ok);
        let mut trace = Trace::new(record, events, content.as_ref(), caller.sees_content());
        trace.message.unreadable |= unreadable;
        if shown {
            trace.content_sha256 = store::envelopes::content_sha256(&self.store, id).await?;
        }
        Ok((trace, content))
    }

    /// Finds messages by any ID that they ever had, or by recipient.
    pub(crate) async fn trace(&self, caller: &Caller, query: &str, limit: usize) -> Result<Traced, OutboxError> {
        let (terms, source) = (self.search_terms(caller, query).await?, caller.confined_to().cloned());
        let filter = MessageFilter { source, ..MessageFilter::default() };
        let matches = store::search::matches(&self.store, &terms, &filter, limit + 1).await?.into_iter();
        let ids = matches.filter(|(_, about)| !matches!(about, Addressee::Step(_))).map(|(id, _)| id).collect();
        // A chain is one story, whichever of its messages matched.
        let mut ids = store::search::with_chains(&self.store, ids).await?;
        let more = paging::cut(&mut ids, limit).is_some();
        let found = store::search::histories(&self.store, &ids).await?;
        let traced = |History { record, events }| Trace::new(record, events, None, caller.sees_content());
        let notices = store::notices::about(&self.store, &terms.external_ids(), caller.confined_to(), limit).await?;
        let mut messages: Vec<_> = found.into_iter().map(traced).collect();
        self.record_reads(caller, &mut messages).await?;
        Ok(Traced { messages, more, notices })
    }

    pub(super) async fn search_terms(&self, caller: &Caller, query: &str) -> Result<SearchTerms, OutboxError> {
        require(caller, Right::Read)?;
        let terms = SearchTerms::read(query).ok_or_else(|| FieldError::new("q", "is required"))?;
        Ok(store::search::narrow(&self.store, terms, caller.confined_to()).await?)
    }

    pub(crate) async fn list(
        &self,
        caller: &Caller,
        mut filter: MessageFilter,
        limit: usize,
    ) -> Result<MessagePage, OutboxError> {
        require(caller, Right::Read)?;
        filter.source = source_in_reach(caller, filter.source)?;
        let mut records = store::lists::page(&self.store, &filter, limit + 1).await?;
        let next_cursor = paging::cut(&mut records, limit).map(|last| last.envelope.id);
        Ok(MessagePage { next_cursor, messages: records.into_iter().map(MessageView::from).collect() })
    }

    /// Cancels a message and the steps after it, as far as they have not left. Cancelling twice is no error.
    pub(crate) async fn cancel(&self, caller: &Caller, id: MessageId) -> Result<Cancelled, OutboxError> {
        require(caller, Right::Read)?;
        Self::check_visible(caller, store::search::record(&self.store, id).await?.as_ref())?;
        let mut unit = self.store.begin().await?;
        let chain = unit.lock_with_later_steps(vec![id]).await?;
        let (mut entries, mut cancelled) = (Vec::new(), Cancelled::Already);
        let cancels = chain.into_iter().map(|step| {
            let state = unit.apply(step, Input::Cancel { by: caller.actor() })?.state;
            cancelled = cancelled.max(match state {
                State::Cancelled if step == id => Cancelled::Message,
                State::Pending => Cancelled::UnlessItLeft,
                _ => Cancelled::LaterSteps,
            });
            entries.push(NewEntry::new(caller, Action::MessageCancelled, Some(step)));
            Ok(())
        });
        // Whatever in its chain could be cancelled was. Failing that, the latest step says why.
        match cancels.fold(Err(Refusal::Stale), Result::or) {
            Ok(()) | Err(Refusal::Duplicate) => store::audit::add_all(&unit, entries).await?,
            Err(refusal) => return Err(refusal.into()),
        }
        unit.commit().await?;
        Ok(cancelled)
    }

    /// Cancels the caller's own waiting messages with this external ID.
    pub(crate) async fn cancel_waiting(&self, caller: &Caller, external_id: &str) -> Result<Withdrawn, OutboxError> {
        require(caller, Right::Submit)?;
        let external_id = required_line("external_id", external_id)?;
        Ok(intake::cancel_waiting(&self.store, caller, external_id).await?)
    }

    pub(crate) async fn resend(
        &self,
        caller: &Caller,
        id: MessageId,
        seen: Option<Seen>,
    ) -> Result<ResendResult, OutboxError> {
        require(caller, Right::Support)?;
        Self::check_visible(caller, store::search::record(&self.store, id).await?.as_ref())?;
        store::sizes::reserve_for(&self.store, id, Extent::Content).await?;
        intake::resend(&self.store, id, seen, caller.into()).await.map_err(|error| match error {
            ResendError::Refused(refusal) => refusal.into(),
            ResendError::Store(error) => error.into(),
            ResendError::NoLongerValid(ref fault) | ResendError::NotNow(ref fault) => {
                OutboxError::CannotResend { cause: fault.cause, problem: error.to_string() }
            }
        })
    }
}
