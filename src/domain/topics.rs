//! Which callbacks, besides those of closings, a change to a message raises.

use super::state::Message;
use super::timeline::event::{Event, EventKind};
use super::vocabulary::{State, Topic};

/// `message` is as the change left it, and `events` are the change's own.
pub(crate) fn raised(message: &Message, state_changed: bool, events: &[Event]) -> impl Iterator<Item = Topic> {
    let of_event = |event: &Event| match event.kind {
        EventKind::Read => Some(Topic::Read),
        EventKind::Complained => Some(Topic::Complained),
        _ => None,
    };
    let queued = (state_changed && message.state == State::Queued).then_some(Topic::Queued);
    queued.into_iter().chain(events.iter().filter_map(of_event))
}
