//! The promises about fallback chains.

use std::collections::BTreeMap;

use super::scenario::FALL_BACK_AFTER;
use crate::domain::cause::Cause;
use crate::domain::state::Message;
use crate::domain::state::chain::Next;
use crate::domain::timeline::event::{Event, EventKind};
use crate::domain::vocabulary::{Reason, State};

/// A chain's messages with their timelines, from the first.
pub(super) type Steps<'a> = [(&'a Message, &'a [Event])];

/// For each chain that was delivered or cancelled, by name: how many messages it had then.
#[derive(Default)]
pub(super) struct Ended(BTreeMap<String, usize>);

impl Ended {
    pub(super) fn note(&mut self, name: &str, messages: usize) {
        self.0.entry(name.to_owned()).or_insert(messages);
    }

    /// Returns what it met that is worth testing.
    pub(super) fn check(&mut self, name: &str, steps: &Steps<'_>) -> Vec<&'static str> {
        assert!(self.0.get(name).is_none_or(|had| *had == steps.len()), "{name} fell back after it had ended");
        let (mut met, mut delivered) = (Vec::new(), false);
        for (place, (message, events)) in steps.iter().enumerate() {
            let of_kind = |kind| events.iter().filter(move |event| event.kind == kind);
            let counts = [EventKind::Released, EventKind::FellBack].map(|kind| of_kind(kind).count());
            assert!(
                counts == [place > 0, place + 1 < steps.len()].map(usize::from),
                "a step of {name} is not out once"
            );
            let waits = message.next_step(Next::Waiting).is_some();
            assert!(!waits || !message.state.is_closed(), "{name} has closed, and its next step still waits");
            let is_whole = !message.damaged && !message.progress.rebuilt;
            assert!(!(delivered && is_whole && (waits || message.is_cancellable())), "{name} goes on after a delivery");
            for event in of_kind(EventKind::FellBack) {
                let has_ended =
                    matches!(event.state, State::Sent | State::Cancelled) || event.reason == Some(Reason::Expired);
                assert!(!has_ended, "{name} fell back from {}", event.state);
                let in_time = !is_whole || message.first_due() + FALL_BACK_AFTER <= event.at;
                assert!(event.state.is_closed() || in_time, "{name} fell back too soon");
                assert!(!is_whole || !message.is_replayable(), "{name} can be replayed beside its next step");
                met.push(if event.state.is_closed() { "fell back on a failure" } else { "fell back in time" });
            }
            met.extend((message.cause == Some(Cause::EarlierStepDelivered)).then_some("later step recalled"));
            delivered |= message.state == State::Sent && is_whole;
        }
        if delivered {
            self.note(name, steps.len());
        }
        met
    }
}
