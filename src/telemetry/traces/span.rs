//! What a span may say. It has no field for free text, so it cannot hold content, an address or a provider's words.

use crate::domain::admission::Admission;
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId, ProviderName};
use crate::domain::state::Message;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::{AttemptRecord, Event, EventKind};
use crate::domain::traceparent::TraceParent;
use crate::domain::vocabulary::{Channel, Priority, Reason, State};

/// Something that happened to a traced message, until it is committed.
pub(crate) struct Span {
    pub(super) parent: Option<TraceParent>,
    pub(super) message: MessageId,
    pub(super) channel: Channel,
    pub(super) priority: Priority,
    pub(super) at: Timestamp,
    pub(super) of: SpanSubject,
}

pub(super) enum SpanSubject {
    /// With its own place in the trace, which is stored with the message.
    Submission(TraceParent),
    Event(EventFacts),
}

pub(super) struct EventFacts {
    pub(super) kind: EventKind,
    pub(super) state: State,
    pub(super) reason: Option<Reason>,
    pub(super) cause: Option<Cause>,
    pub(super) provider: Option<ProviderName>,
    pub(super) attempt: Option<AttemptRecord>,
    pub(super) by_webhook: bool,
}

impl Span {
    pub(super) fn of_submission(
        Admission { envelope, priority, traceparent, .. }: &Admission,
        own: TraceParent,
    ) -> Self {
        let (message, channel, at) = (envelope.id, envelope.channel, envelope.created_at);
        Self { parent: *traceparent, message, channel, priority: *priority, at, of: SpanSubject::Submission(own) }
    }

    pub(super) fn of_event(
        &Message { id, channel, priority, .. }: &Message,
        event: &Event,
        parent: TraceParent,
    ) -> Self {
        let &Event { kind, state, reason, cause, attempt, at, ref provider, .. } = event;
        let by_webhook = provider.as_ref().is_some_and(|provider| event.actor == Actor::webhook(provider));
        let facts = EventFacts { kind, state, reason, cause, provider: provider.clone(), attempt, by_webhook };
        Self { parent: Some(parent), message: id, channel, priority, at, of: SpanSubject::Event(facts) }
    }
}

impl EventFacts {
    /// Whether a provider said it, in a webhook or in answer to a lookup.
    pub(super) fn is_receipt(&self) -> bool {
        use EventKind::*;
        let reported = matches!(
            self.kind,
            InTransit
                | Deferred
                | Delivered
                | Bounced
                | Complained
                | Read
                | Returned
                | Reported
                | CopyReported
                | NotFound
        );
        reported && self.provider.is_some()
    }
}
