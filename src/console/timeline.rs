//! A message's events, as its page tells them.

use super::voice::{Phrase, Voice};
use crate::domain::event::EventKind;
use crate::domain::ids::MessageId;
use crate::domain::view::{EventView, Trace};
use crate::domain::vocabulary::State;

pub(super) struct Step<'a> {
    pub(super) event: &'a EventView,
    pub(super) title: Phrase,
    /// The state that it moved the message to, if it did.
    pub(super) moved_to: Option<State>,
    /// What a provider or a check said, word for word.
    pub(super) quote: Option<&'a str>,
    /// The original of a resend, or the resend of an original.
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
            (None, _) => "note",
        }
    }
}

/// Oldest first.
pub(super) fn steps<'a>(trace: &'a Trace, v: &Voice) -> Vec<Step<'a>> {
    let mut state = None;
    let step = |event: &'a EventView| {
        let provider = event.provider.as_ref().map_or("", |name| name.as_str());
        // For these, the detail is Remito's own note in English, and the title says as much.
        let (quote, related) = match event.kind {
            EventKind::Submitted => (None, trace.message.resend_of),
            EventKind::Resent => (None, event.detail.as_ref().and_then(|id| id.parse().ok())),
            EventKind::Replayed | EventKind::Rescued | EventKind::Requeued | EventKind::Exhausted => (None, None),
            _ => (event.detail.as_deref(), None),
        };
        let moved_to = (state.replace(event.state) != Some(event.state)).then_some(event.state);
        Step { event, title: v.word("event", event.kind).with("provider", provider), moved_to, quote, related }
    };
    trace.events.iter().map(step).collect()
}
