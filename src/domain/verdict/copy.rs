//! What became of the copy for someone in cc or bcc. The message's own state is about its main recipient.

use super::situation::{self, Situation};
use super::{Facts, Verdict, advice};
use crate::domain::cause::Cause;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::screening;
use crate::domain::timeline::event::{Event, EventKind};
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::State;

pub(super) fn verdict(facts: Facts<'_>, copy: &Recipient) -> Verdict {
    let (message, key) = (facts.message, copy.key());
    let names_them =
        |event: &&Event| event.note.as_ref().and_then(Note::address).map(RecipientKey::of_text) == Some(key);
    if let Some((_, event, situation, state)) =
        facts.events.iter().filter(names_them).filter_map(news).max_by_key(|(weight, ..)| *weight)
    {
        let cause = event.cause.filter(|_| state != State::Sent);
        let advice = cause.and_then(advice::advice_for);
        return Verdict { state, at: event.at, cause, advice, ..Verdict::new(situation, facts) };
    }
    let (whole, is) = (situation::find(facts), |situation| Verdict::new(situation, facts));
    let barred = screening::bar(facts.routing.rules, facts.suppressed, message.channel, None, copy);
    match message.state {
        State::Queued | State::Sent | State::Bounced => Verdict { state: State::Queued, ..is(Situation::CopyUnknown) },
        State::Pending if message.has_left() || message.damaged => whole,
        State::Pending if whole.situation == Situation::WillBeHeld => is(Situation::CopyNotSent),
        State::Pending if barred.is_some() => Verdict { cause: barred, ..is(Situation::CopyWillBeLeftOut) },
        _ if is_about_main_recipient(whole.situation) => is(Situation::CopyNotSent),
        _ => Verdict { cause: None, ..whole },
    }
}

/// What an event says of a copy, with its weight. Receipts come in any order, so they rank as a handoff's do.
fn news(event: &Event) -> Option<(u8, &Event, Situation, State)> {
    let (weight, situation, state) = match (event.note.as_ref()?, event.cause) {
        (Note::CopyLeftOut { .. }, Some(Cause::Suppressed | Cause::NotOnAllowList)) => {
            (0, Situation::CopyLeftOut, State::Suppressed)
        }
        (Note::CopyLeftOut { .. }, _) => (0, Situation::CopyLeftOut, State::DeadLetter),
        (Note::CopyNews { event: EventKind::Bounced, .. }, cause) => {
            (if cause == Some(Cause::NoSuchRecipient) { 3 } else { 1 }, Situation::CopyBounced, State::Bounced)
        }
        (Note::CopyNews { event: EventKind::Delivered, .. }, _) => (2, Situation::CopyDelivered, State::Sent),
        (Note::CopyNews { event: EventKind::Complained, .. }, _) => (4, Situation::CopyComplained, State::Sent),
        _ => return None,
    };
    Some((weight, event, situation, state))
}

fn is_about_main_recipient(situation: Situation) -> bool {
    use Situation::*;
    matches!(situation, Country | RecipientLimit | Invalid | Environment | LeftList | Listed)
}
