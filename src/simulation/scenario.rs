//! The settings and the messages that a seed chooses.

use std::time::Duration;

use fastrand::Rng;

use crate::domain::message::submission::{Fallback, NewMessage};
use crate::domain::rules::Rate;
use crate::domain::rules::{RoutingRule, Rules};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, Priority};

/// While the faults last, every call fails for a message to this number, or with it as its text.
pub(super) const ALWAYS_FAILS: &str = "+525500000199";

pub(super) const FALL_BACK_AFTER: Duration = Duration::from_secs(20);

pub(super) fn one_of<T: Copy>(chance: &mut Rng, options: &[T]) -> T {
    options[chance.usize(..options.len())]
}

/// One of the options, each as often as its weight says.
pub(super) fn weighted<T: Copy>(chance: &mut Rng, options: &[(u32, T)]) -> T {
    let mut mark = chance.u32(..options.iter().map(|(weight, _)| weight).sum::<u32>());
    let passed = |(weight, _): &&(u32, T)| mark.checked_sub(*weight).map(|rest| mark = rest).is_some();
    options[options.iter().take_while(passed).count()].1
}

/// One provider or two, of differing abilities, under limits low enough to be met often.
pub(super) fn rules(chance: &mut Rng) -> Rules {
    let mut rules = Rules::example();
    if chance.bool() {
        rules.providers.remove(&"backup".into());
        rules.routes.values_mut().for_each(|route| route.truncate(1));
    } else if chance.bool() {
        let (priorities, providers) = (Some(vec![Priority::High, Priority::Low]), vec!["backup".into(), "main".into()]);
        rules.routing.push(RoutingRule {
            channel: Channel::Sms,
            priorities,
            sources: None,
            countries: None,
            providers,
        });
    }
    // A run asks its providers side by side, in an order that no seed controls, so only one is asked.
    let asked = chance.usize(..=rules.providers.len());
    for (place, provider) in rules.providers.values_mut().enumerate() {
        let abilities = &mut provider.abilities;
        abilities.gives_receipts = chance.u8(..8) > 0;
        abilities.looks_up_correlation_id = abilities.gives_receipts && place == asked;
        abilities.looks_up_our_id = abilities.gives_receipts && chance.bool();
        abilities.deduplicates_for = one_of(chance, &[None, None, Some(Duration::MAX), Some(Duration::from_mins(5))]);
        abilities.lookup_gap = Duration::ZERO;
        provider.rate = Rate { per_second: one_of(chance, &[0.2, 1.0, 50.0]), burst: chance.u32(1..=4) };
        provider.concurrency = chance.usize(2..=4);
        provider.resends_unconfirmed = chance.bool();
    }
    rules.retry.max_attempts = one_of(chance, &[2, 4, 50]);
    rules.retry.max_copies = one_of(chance, &[1, 2, 2, 3]);
    rules.breaker.probe_every = Duration::from_secs(one_of(chance, &[5, 30]));
    rules.retry.unknown_grace = Duration::from_secs(one_of(chance, &[1, 30]));
    rules.breaker.failures = chance.u32(2..=5);
    rules.queued_after = Duration::from_mins(1);
    rules.give_up_after = Duration::from_mins(one_of(chance, &[4, 20]));
    rules.replay.batch_size = 2;
    rules
}

/// `name` is its external ID and its idempotency key.
pub(super) fn message(chance: &mut Rng, name: &str, now: Timestamp) -> NewMessage {
    let to = if chance.u8(..5) == 0 { ALWAYS_FAILS.to_owned() } else { format!("+5255000001{:02}", chance.u8(..40)) };
    let text = if chance.u8(..12) == 0 { ALWAYS_FAILS } else { name };
    let mut message = NewMessage::text(Channel::Sms, to, text);
    let mut sometimes_in = |seconds| (chance.u8(..6) == 0).then(|| now + Duration::from_secs(chance.u64(seconds)));
    message.send_at = sometimes_in(1..60);
    message.expires_at = sometimes_in(60..300);
    message.priority = one_of(chance, Priority::ALL);
    for _ in 0..one_of(chance, &[0, 0, 0, 0, 1, 1, 2, 3]) {
        let to = (chance.u8(..4) == 0).then(|| ALWAYS_FAILS.to_owned());
        let step = Fallback {
            to,
            text: Some(name.to_owned()),
            ..Fallback::new(one_of(chance, &[Channel::Sms, Channel::Whatsapp]))
        };
        message.fallback.push(if chance.bool() { step.after(FALL_BACK_AFTER) } else { step });
    }
    message.external_id = Some(name.to_owned());
    message.idempotency_key = Some(name.to_owned());
    message
}
