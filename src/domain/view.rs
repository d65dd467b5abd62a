//! A message as users see it, in the API, the console, the command line and callbacks.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::domain::admission::Envelope;
use crate::domain::attempt::OutcomeKind;
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, BatchLabel, CorrelationId, ListName, MessageId, ProviderName, Source};
use crate::domain::message::content::Content;
use crate::domain::message::metadata::Metadata;
use crate::domain::message::submission::{Media, Template};
use crate::domain::state::Message;
use crate::domain::state::chain::Next;
use crate::domain::state::queue::Queue;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::{Event, EventKind};
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::{Channel, Priority, Reason, State};

/// A stored message, less its content and timeline.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) envelope: Envelope,
    pub(crate) message: Message,
}

/// A message and where it stands.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Message)]
pub(crate) struct MessageView {
    pub(crate) id: MessageId,
    pub(crate) state: State,
    pub(crate) reason: Option<Reason>,
    pub(crate) channel: Channel,
    /// Null once erased.
    pub(crate) to: Option<String>,
    pub(crate) priority: Priority,
    pub(crate) source: Source,
    pub(crate) external_id: Option<String>,
    /// The label of its mailing.
    #[schema(value_type = Option<String>)]
    pub(crate) batch: Option<BatchLabel>,
    /// The list that its recipient may leave.
    #[schema(value_type = Option<String>)]
    pub(crate) list: Option<ListName>,
    /// Whether its content is shown to nobody, and goes when it closes.
    pub(crate) sensitive: bool,
    /// The provider that it was last tried on.
    pub(crate) provider: Option<ProviderName>,
    /// The latest one. Earlier ones are in `attempts`.
    pub(crate) correlation_id: Option<CorrelationId>,
    /// Whether the recipient may have got it more than once.
    pub(crate) possible_duplicate: bool,
    /// The status and error code of its last attempt, if that failed.
    pub(crate) error: Option<String>,
    /// Why it closed undelivered or, while it is open, why its last attempt failed.
    pub(crate) cause: Option<Cause>,
    /// Whether something stored about it could not be read, so that the rest may be incomplete.
    pub(crate) unreadable: bool,
    #[schema(value_type = Object)]
    pub(crate) metadata: Metadata,
    pub(crate) send_at: Option<Timestamp>,
    pub(crate) expires_at: Option<Timestamp>,
    /// While it waits to be sent, the earliest time of its next attempt.
    pub(crate) next_attempt_at: Option<Timestamp>,
    /// The message that was resent as this one.
    pub(crate) resend_of: Option<MessageId>,
    /// The latest resend of this one.
    pub(crate) resent_as: Option<MessageId>,
    /// The message that this one is a fallback step of.
    pub(crate) fallback_of: Option<MessageId>,
    /// The step that was released after this one. On a closed message, null means that none follows.
    pub(crate) fell_back_to: Option<MessageId>,
    /// The fallback steps after it that wait, and may yet be released.
    pub(crate) steps_waiting: usize,
    pub(crate) created_at: Timestamp,
    pub(crate) updated_at: Timestamp,
    pub(crate) closed_at: Option<Timestamp>,
}

impl From<Record> for MessageView {
    fn from(Record { envelope, message }: Record) -> Self {
        let chain = message.progress.chain.as_ref();
        Self {
            fallback_of: chain.and_then(|chain| chain.earlier.last().copied()),
            fell_back_to: message.next_step(Next::Released),
            steps_waiting: chain.filter(|chain| chain.next == Next::Waiting).map_or(0, |chain| chain.later.len()),
            id: envelope.id,
            state: message.state,
            reason: message.reason,
            channel: envelope.channel,
            to: envelope.to,
            priority: message.priority,
            source: envelope.source,
            external_id: envelope.external_id,
            batch: envelope.batch,
            list: message.progress.list.clone(),
            sensitive: envelope.sensitive || message.progress.sensitive,
            correlation_id: message.correlation_id().cloned(),
            possible_duplicate: message.progress.possible_duplicate,
            cause: message.cause,
            unreadable: message.is_unreadable(),
            metadata: envelope.metadata,
            send_at: envelope.send_at,
            expires_at: message.expires_at,
            next_attempt_at: matches!(message.queue(), Some(Queue::Send(_) | Queue::Inquiry)).then_some(message.due_at),
            resend_of: envelope.resend_of,
            resent_as: message.progress.resent.map(|resent| resent.copy),
            created_at: envelope.created_at,
            updated_at: message.updated_at,
            closed_at: message.closed_at,
            provider: message.provider,
            error: message.error,
        }
    }
}

/// A message with its attempts and timeline, oldest first.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = TracedMessage)]
pub(crate) struct Trace {
    #[serde(flatten)]
    pub(crate) message: MessageView,
    /// Absent from a trace, for the `support` role, for a sensitive message, and once retention or erasure has removed it.
    #[serde(flatten)]
    #[schema(value_type = ContentView)]
    pub(crate) content: Option<ContentView>,
    /// The SHA-256 of its content, in hexadecimal, which outlasts the content. Absent from a trace, for the `support`
    /// role, and for a message that is sensitive or erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) content_sha256: Option<String>,
    /// Given, as true, if content is left out because its reading could not be recorded. Ask again later.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) content_withheld: bool,
    /// Whether it is still waiting, and cannot have left.
    pub(crate) cancellable: bool,
    pub(crate) attempts: Vec<AttemptView>,
    pub(crate) events: Vec<EventView>,
    /// A timeline keeps its first 300 events and its latest 200. This many came between them.
    pub(crate) events_left_out: usize,
}

/// One try at handing a message to a provider.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Attempt)]
pub(crate) struct AttemptView {
    pub(crate) number: u32,
    pub(crate) provider: Option<ProviderName>,
    pub(crate) started_at: Timestamp,
    pub(crate) ended_at: Option<Timestamp>,
    /// Null while the call is in flight.
    pub(crate) outcome: Option<OutcomeKind>,
    /// The HTTP or SMTP status.
    pub(crate) status: Option<u16>,
    pub(crate) correlation_id: Option<CorrelationId>,
    pub(crate) cause: Option<Cause>,
    /// As in the event that ended it.
    pub(crate) detail: Option<String>,
}

/// One entry in a timeline, with the state that it left the message in.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Event)]
pub(crate) struct EventView {
    pub(crate) at: Timestamp,
    pub(crate) kind: EventKind,
    pub(crate) state: State,
    pub(crate) reason: Option<Reason>,
    pub(crate) actor: Actor,
    /// The provider's words, for whoever may read the content and while that is kept. Otherwise
    /// Remito's own explanation, or the status, code and cause.
    pub(crate) detail: Option<String>,
    pub(crate) cause: Option<Cause>,
    /// The provider's own code.
    pub(crate) code: Option<String>,
    /// The parts of `detail`, for a reader that words them itself.
    #[serde(skip)]
    pub(crate) note: Option<Note>,
    #[serde(skip)]
    pub(crate) words: Option<String>,
    pub(crate) provider: Option<ProviderName>,
    pub(crate) correlation_id: Option<CorrelationId>,
    /// The number of the attempt that this event ends.
    pub(crate) attempt: Option<u32>,
    /// That attempt's HTTP or SMTP status.
    pub(crate) status: Option<u16>,
}

/// What a message says. Attachments are listed without their bytes.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Content)]
pub(crate) struct ContentView {
    pub(crate) from: Option<String>,
    pub(crate) reply_to: Option<String>,
    pub(crate) cc: Option<Vec<String>>,
    pub(crate) bcc: Option<Vec<String>>,
    pub(crate) subject: Option<String>,
    pub(crate) text: Option<String>,
    pub(crate) html: Option<String>,
    /// The provider's template, or the name and language of the template file that was rendered.
    pub(crate) template: Option<Template>,
    /// From a template file: the WhatsApp providers' own templates, which they are sent in place of `text`.
    #[schema(value_type = Option<BTreeMap<String, Template>>)]
    pub(crate) provider_templates: Option<BTreeMap<ProviderName, Template>>,
    pub(crate) attachment_names: Option<Vec<String>>,
    pub(crate) media: Option<Vec<Media>>,
    pub(crate) tags: Option<Vec<String>>,
}

impl From<&Content> for ContentView {
    fn from(content: &Content) -> Self {
        let listed = |items: Vec<String>| Some(items).filter(|items| !items.is_empty());
        let file = content
            .rendered
            .as_ref()
            .map(|it| Template { language: Some(it.language.clone()), ..Template::new(&it.name) });
        Self {
            from: content.from.clone(),
            reply_to: content.reply_to.written(),
            cc: listed(content.cc.iter().cloned().map(String::from).collect()),
            bcc: listed(content.bcc.iter().cloned().map(String::from).collect()),
            subject: content.subject.clone(),
            text: content.text.clone(),
            html: content.html.clone(),
            template: content.template.clone().or(file),
            provider_templates: content
                .rendered
                .as_ref()
                .map(|it| it.providers.clone())
                .filter(|providers| !providers.is_empty()),
            attachment_names: listed(content.attachments.iter().map(|file| file.filename.clone()).collect()),
            media: Some(content.media.clone()).filter(|media| !media.is_empty()),
            tags: listed(content.tags.clone()),
        }
    }
}

impl Trace {
    /// Providers' words are left out for a reader who does not `see_content`.
    pub(crate) fn new(record: Record, mut events: Vec<Event>, content: Option<&Content>, sees_content: bool) -> Self {
        for event in events.iter_mut().filter(|event| !sees_content && event.has_content()) {
            event.cause = event.detail.take().and_then(|_| cause(event)).or(event.cause);
        }
        let events_left_out = (record.message.progress.events as usize).saturating_sub(events.len());
        let damaged = events.iter().any(|event| event.kind == EventKind::Unreadable);
        let (attempts, cancellable) = (attempts(&record.message, &events), record.message.is_cancellable());
        let events = std::iter::once(submitted(&record.envelope)).chain(events).map(EventView::from).collect();
        let mut message = MessageView::from(record);
        message.unreadable |= damaged;
        let content = content.filter(|_| !message.sensitive).map(ContentView::from);
        Self {
            message,
            content,
            content_sha256: None,
            content_withheld: false,
            cancellable,
            attempts,
            events,
            events_left_out,
        }
    }

    pub(crate) fn withhold_content(&mut self) {
        (self.content, self.content_sha256, self.content_withheld) = (None, None, true);
        self.attempts.iter_mut().for_each(|attempt| attempt.detail = None);
        for event in self.events.iter_mut().filter(|event| event.words.is_some()) {
            (event.words, event.detail) = (None, None);
        }
    }

    pub(crate) fn shows_content(&self) -> bool {
        self.content.is_some() || self.content_sha256.is_some() || self.events.iter().any(|event| event.words.is_some())
    }
}

/// The envelope is the record of the submission, so no event row repeats it.
fn submitted(envelope: &Envelope) -> Event {
    Event {
        position: 0,
        at: envelope.created_at,
        kind: EventKind::Submitted,
        state: State::Pending,
        reason: None,
        actor: Actor::from(&envelope.source),
        detail: None,
        note: envelope.resend_of.map(|original| Note::ResendOf { original }),
        cause: None,
        code: None,
        provider: None,
        correlation_id: None,
        attempt: None,
    }
}

/// An event of the first release has no cause on record, and gets the one that its kind implies.
fn cause(event: &Event) -> Option<Cause> {
    event.cause.or_else(|| match event.kind {
        EventKind::Failed => Some(Cause::ProviderError),
        EventKind::Throttled => Some(Cause::RateLimited),
        EventKind::Blocked => Some(Cause::AccessRefused),
        EventKind::Unknown => Some(Cause::UnclearAnswer),
        EventKind::Rescued => Some(Cause::Interrupted),
        EventKind::Rejected => Some(Cause::MessageRefused),
        EventKind::Bounced => event.reason.and_then(Cause::implied_by).or(Some(Cause::Undeliverable)),
        EventKind::Invalid
        | EventKind::Suppressed
        | EventKind::Expired
        | EventKind::Exhausted
        | EventKind::Unconfirmed => event.reason.and_then(Cause::implied_by),
        _ => None,
    })
}

fn detail(event: &Event) -> Option<String> {
    let (cause, status) = (cause(event), event.attempt.and_then(|attempt| attempt.status));
    let from_provider = || {
        let parts = [status.map(|it| it.to_string()), event.code.clone(), cause.map(|it| it.to_string())];
        let says_something = event.provider.is_some() && (event.cause.is_some() || event.code.is_some());
        says_something.then(|| parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    };
    match (&event.note, &event.detail) {
        (Some(note @ Note::CopyNews { .. }), Some(words)) => Some(format!("{}: {words}", note.in_english(cause))),
        (_, Some(words)) => Some(words.clone()),
        (Some(note), None) => Some(note.in_english(cause)),
        (None, None) => from_provider(),
    }
}

impl From<Event> for EventView {
    fn from(event: Event) -> Self {
        Self {
            detail: detail(&event),
            cause: cause(&event),
            at: event.at,
            kind: event.kind,
            state: event.state,
            reason: event.reason,
            actor: event.actor,
            code: event.code,
            note: event.note,
            words: event.detail,
            provider: event.provider,
            correlation_id: event.correlation_id,
            attempt: event.attempt.map(|attempt| attempt.number),
            status: event.attempt.and_then(|attempt| attempt.status),
        }
    }
}

fn attempts(message: &Message, events: &[Event]) -> Vec<AttemptView> {
    // A result that came after its lease lapsed replaces the `unknown` that stood in for it.
    let mut by_number = std::collections::BTreeMap::new();
    for (event, record) in events.iter().filter_map(|event| Some((event, event.attempt?))) {
        let view = AttemptView {
            number: record.number,
            provider: event.provider.clone(),
            started_at: record.started_at,
            ended_at: Some(event.at),
            outcome: Some(record.outcome),
            status: record.status,
            correlation_id: event.correlation_id.clone(),
            cause: cause(event),
            detail: detail(event),
        };
        by_number.insert(record.number, view);
    }
    if let Some(lease) = &message.progress.lease {
        by_number.entry(lease.attempt).or_insert_with(|| AttemptView {
            number: lease.attempt,
            provider: Some(lease.provider.clone()),
            started_at: lease.started_at,
            ended_at: None,
            outcome: None,
            status: None,
            correlation_id: None,
            cause: None,
            detail: None,
        });
    }
    by_number.into_values().collect()
}
