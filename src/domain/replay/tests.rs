use std::time::Duration;

use proptest::prelude::*;
use uuid::Uuid;

use super::*;
use crate::domain::lifecycle::{Context, step};
use crate::domain::rules::Rules;
use crate::domain::rules::backoff::Jitter;
use crate::domain::schedule::{Pause, ProviderState, ProviderStates};
use crate::domain::seeded;
use crate::domain::vocabulary::{Reason, State};

const START: Timestamp = Timestamp::EXAMPLE;

/// With the milliseconds until it expires, if it does.
fn dead_letter(number: usize, (reason, expires_in): (Reason, Option<u64>)) -> Message {
    Message {
        id: MessageId(Uuid::from_u128(number as u128)),
        state: State::DeadLetter,
        reason: Some(reason),
        closed_at: Some(START),
        expires_at: expires_in.map(|millis| START + Duration::from_millis(millis)),
        ..Message::example()
    }
}

fn all_paused(rules: &Rules) -> ProviderStates {
    let mut paused = ProviderState::default();
    paused.pause = Some(Pause { reason: String::new(), by: "operator".into(), at: START });
    rules.providers.keys().map(|name| (name.clone(), paused.clone())).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_dead_letter_is_released_in_its_turn_or_counted_as_skipped(
        kinds in prop::collection::vec(
            (prop::sample::select(vec![Reason::Exhausted, Reason::Invalid]), prop::option::of(0..3000u64)),
            0..12,
        ),
        batch_size in 1..5usize,
        outages in prop::collection::vec(any::<bool>(), 0..6),
        automatic: bool,
    ) {
        let (rules, mut now, mut outages) = (Rules::example(), START, outages.into_iter());
        let messages: Vec<_> = kinds.into_iter().enumerate().map(|(n, kind)| dead_letter(n, kind)).collect();
        let mut replay = Replay::new(ReplayId::default(), automatic, "operator".into(), now);
        let (mut batches, mut due_times) = (messages.chunks(batch_size).peekable(), Vec::new());
        for _ in 0..100 {
            match (replay.next_step(now), batches.peek()) {
                (NextStep::Take, _) => replay.took(messages.len() as u64, None, now),
                (NextStep::WaitUntil(at), _) => now = at,
                (NextStep::Release, None) => replay.finish(now),
                (NextStep::Release, Some(batch)) => {
                    let down = outages.next() == Some(true);
                    let providers = if down { all_paused(&rules) } else { ProviderStates::new() };
                    let routing = Routing { rules: &rules, providers: &providers, now };
                    let Some(inputs) = replay.release(batch.len(), batch.iter(), routing) else {
                        prop_assert!(down && !automatic);
                        continue;
                    };
                    prop_assert!(!down || inputs.is_empty());
                    for (id, input) in inputs {
                        let message = &messages[id.0.as_u128() as usize];
                        let released = step(message, input, Context { rules: &rules, now, jitter: Jitter(0.0) });
                        due_times.push(released.unwrap().message.due_at);
                    }
                    batches.next();
                }
                (NextStep::GiveBack | NextStep::Nothing, _) => break,
            }
        }
        prop_assert_eq!((replay.status, replay.next_step(now)), (ReplayStatus::Done, NextStep::Nothing));
        prop_assert_eq!((replay.released, replay.released + replay.skipped), (due_times.len() as u64, replay.count));
        prop_assert!(due_times.is_sorted_by(|one, next| *one + rules.replay.stagger <= *next));
        let sure = messages.iter().filter(|message| message.is_replayable() && message.expires_at.is_none());
        prop_assert!(automatic || due_times.len() >= sure.count());
    }
}

#[test]
fn a_replay_that_is_stopped_takes_the_rest_and_only_gives_back() {
    let mut replay = Replay::new(ReplayId::default(), false, "operator".into(), START);
    replay.took(3, Some(MessageId::default()), START);
    assert!(replay.stop("operator".into()) && !replay.stop("operator".into()));
    assert_eq!(replay.next_step(START), NextStep::Take);
    replay.took(2, None, START);
    replay.gave_back(0, false, START);
    assert_eq!(replay.next_step(START), NextStep::GiveBack);
    replay.gave_back(0, true, START);
    assert_eq!((replay.status, replay.next_step(START)), (ReplayStatus::Stopped, NextStep::Nothing));
}

#[test]
fn what_a_stop_left_is_released_only_by_a_persons_replay() {
    let (rules, providers) = (&Rules::example(), &ProviderStates::new());
    let new = |automatic| Replay::new(ReplayId::default(), automatic, "operator".into(), START);
    let (dead, cx) = (dead_letter(0, (Reason::Exhausted, None)), Context { rules, now: START, jitter: Jitter(0.0) });
    let kept = step(&dead, new(false).keep_input(), cx).unwrap().message;
    for (message, automatic, released) in [(&dead, true, 1), (&kept, true, 0), (&kept, false, 1)] {
        let inputs = new(automatic).release(1, [message].into_iter(), Routing { rules, providers, now: START });
        assert_eq!(inputs.unwrap().len(), released);
    }
    assert_eq!([dead, kept].map(|message| message.awaits_automatic_replay(rules, START)), [true, false]);
}

#[test]
fn an_ended_replay_stands_by_what_became_of_its_messages() {
    let none = Outcomes::default();
    for (released, outcomes, standing) in [
        (3, Outcomes { delivered: 3, ..none }, Standing::AllDelivered),
        (2, Outcomes { delivered: 2, ..none }, Standing::PartlyDelivered),
        (3, Outcomes { delivered: 2, failed: 1, ..none }, Standing::PartlyDelivered),
        (3, Outcomes { failed: 2, withheld: 1, ..none }, Standing::NoneDelivered),
        (3, Outcomes { delivered: 2, being_tried: 1, ..none }, Standing::Unsettled),
        (3, Outcomes { failed: 2, with_provider: 1, ..none }, Standing::Unsettled),
        (3, none, Standing::NotRecorded),
        (0, none, Standing::NothingSent),
    ] {
        let new = Replay::new(ReplayId::default(), false, "operator".into(), START);
        let mut replay = Replay { count: 3, released, outcomes, ..new };
        replay.finish(START);
        assert_eq!(replay.standing(), standing, "{outcomes:?}");
    }
}
