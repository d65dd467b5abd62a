//! A message's events, as its page tells them.

use super::localizer::{Localizer, Phrase};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId};
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;
use crate::domain::view::EventView;
use crate::domain::vocabulary::State;
use crate::service::cases::Case;

pub(super) struct Step<'a> {
    pub(super) event: &'a EventView,
    pub(super) title: Phrase,
    pub(super) actor: Option<&'a Actor>,
    /// The state that it moved the message to, if it did.
    pub(super) moved_to: Option<State>,
    /// Its note and its cause, which anyone may read.
    pub(super) explanations: Vec<Phrase>,
    /// What a provider or a check said, word for word, if the viewer may read content.
    pub(super) quote: Option<&'a str>,
    /// The original of a resend, the resend of an original, a replacement, or a neighbour in its chain.
    pub(super) related: Option<MessageId>,
}

impl Step<'_> {
    /// The name of its icon and colour.
    pub(super) fn mood(&self) -> &'static str {
        use EventKind::*;
        match (self.moved_to, self.event.kind) {
            (Some(state), _) => state.as_str(),
            (None, Failed | Throttled | Blocked | Unknown | Rescued | Deferred | Complained | PossibleDuplicate) => {
                "warning"
            }
            (None, LastCopySaved | Restored | CancelMissed | Repeated | SetAside | Unreadable) => "warning",
            (None, _) => "note",
        }
    }
}

/// Oldest first.
pub(super) fn steps<'a>(case: &'a Case, v: &Localizer) -> Vec<Step<'a>> {
    let mut state = None;
    let step = |event: &'a EventView| {
        let provider = event.provider.as_ref().map_or("", |name| name.as_str());
        let words = event.words.as_deref();
        // For these, the first release stored its own note in English, and the title says as much.
        let (quote, resent_as) = match event.kind {
            EventKind::Resent => (None, words.and_then(|id| id.parse().ok())),
            EventKind::Replayed | EventKind::Rescued | EventKind::Requeued | EventKind::Exhausted => (None, None),
            _ => (words, None),
        };
        let related = match event.note {
            Some(
                Note::ResendOf { original: id }
                | Note::ResentAs { copy: id }
                | Note::ReplacedBy { replacement: id }
                | Note::FellBackTo { step: id, .. }
                | Note::FallbackOf { earlier: id, .. },
            ) => Some(id),
            _ => resent_as,
        };
        let note = event.note.iter().map(|note| v.note(note, provider));
        let cause = event.cause.filter(|cause| event.note.is_none() || !is_told_by_its_note(*cause));
        let explanations = note.chain(cause.map(|cause| v.why(&cause))).collect();
        let moved_to = (state.replace(event.state) != Some(event.state)).then_some(event.state);
        let (title, actor) = match (&event.note, &case.resent_by) {
            (Some(Note::ResendOf { .. }), by) => (v.t("event-made_by_resend"), by.as_ref()),
            _ => (v.word("event", event.kind).with("provider", provider), Some(&event.actor)),
        };
        Step { event, title, actor, moved_to, explanations, quote, related }
    };
    case.trace.events.iter().map(step).collect()
}

fn is_told_by_its_note(cause: Cause) -> bool {
    use Cause::*;
    matches!(cause, AttemptsSpent | WaitedTooLong | CopiesSpent | Interrupted | Replaced | Unreadable)
}
