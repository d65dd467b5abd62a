use uuid::Uuid;

use super::*;

const RULES: BreakerRules = BreakerRules { failures: 3, probe_every: Duration::from_secs(30) };

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_millis((1_000_000 + seconds) * 1000)
}

fn call(state: &mut ProviderState, message: u128, probe: bool, reply: Reply, now: Timestamp) {
    let lease = Lease {
        attempt: 1,
        provider: "main".into(),
        started_at: now,
        until: now + Duration::from_secs(60),
        probe,
        repeats: None,
    };
    if probe {
        state.start_probe(&lease);
    }
    let recipient = RecipientKey::of_text(&format!("player{}@example.com", message % 100));
    state.observe_call((MessageId(Uuid::from_u128(message)), Some(recipient)), &lease, &reply, RULES, now);
}

fn failure() -> Reply {
    Reply::new(Outcome::Failed(Scope::Provider))
}

#[test]
fn one_message_recipient_sender_or_country_never_opens_the_breaker() {
    let mut state = ProviderState::default();
    (0..20).for_each(|second| call(&mut state, 1, false, failure(), at(second)));
    (1..20).for_each(|n| call(&mut state, 100 * n + 1, false, Reply::new(Outcome::Failed(Scope::Account)), at(20)));
    for scope in [Scope::Message, Scope::Recipient, Scope::Sender, Scope::Country] {
        (2..20).for_each(|id| call(&mut state, id, false, Reply::new(Outcome::Failed(scope)), at(20)));
    }
    assert_eq!(state.health(at(20)), Health::Healthy);
    (2..4).for_each(|id| call(&mut state, id, false, Reply::new(Outcome::Failed(Scope::Account)), at(20)));
    assert_eq!(state.health(at(20)), Health::Blocked);
}

#[test]
fn a_later_success_at_another_instance_ends_a_run_of_failures() {
    let mut state = ProviderState::default();
    (1..=2).for_each(|id| call(&mut state, id, false, failure(), at(1)));
    state.heard_from(Some(at(2)), None);
    (3..=4).for_each(|id| call(&mut state, id, false, failure(), at(3)));
    state.heard_from(Some(at(2)), None);
    assert_eq!(state.health(at(3)), Health::Healthy);
    call(&mut state, 5, false, failure(), at(3));
    assert_eq!(state.health(at(3)), Health::Failing);
}

#[test]
fn only_a_check_that_was_failing_is_a_sign_of_life() {
    let mut state = ProviderState::default();
    state.observe_check(true, at(1));
    state.observe_check(false, at(2));
    assert_eq!(state.alive_at(), None);
    state.observe_check(true, at(3));
    state.observe_check(true, at(4));
    assert_eq!(state.alive_at(), Some(at(3)));
}

#[test]
fn probes_alternate_at_doubling_gaps_until_one_is_accepted() {
    let mut state = ProviderState::default();
    (1..=3).for_each(|id| call(&mut state, id, false, failure(), at(0)));
    let (mut now, mut seen) = (at(0), Vec::new());
    while seen.len() < 7 {
        let Allowance::Wait(Some(next)) = state.allowance(now) else { panic!("the state should be waiting") };
        seen.push((next.since(now).as_secs(), state.allowance(next) == Allowance::Probe(ProbeChoice::Newest)));
        now = next;
        call(&mut state, 1, true, failure(), now);
    }
    assert_eq!(seen, [(1, true), (2, false), (4, true), (8, false), (16, true), (30, false), (30, true)]);
    call(&mut state, 1, true, Reply::new(Outcome::Accepted("c".into())), now);
    assert_eq!(state.health(now), Health::Healthy);
}

#[test]
fn a_hold_doubles_once_per_pause_and_obeys_retry_after_for_an_hour_at_most() {
    let mut state = ProviderState::default();
    (1..=5).for_each(|id| call(&mut state, id, false, Reply::new(Outcome::Throttled), at(0)));
    assert_eq!(state.held_until(at(0)), Some(at(1)));
    call(&mut state, 1, false, Reply::new(Outcome::Throttled), at(1));
    assert_eq!(state.held_until(at(1)), Some(at(3)));
    call(&mut state, 1, false, Reply::new(Outcome::Throttled).with_retry_after(Some(Duration::MAX)), at(3));
    assert_eq!(state.held_until(at(3)), Some(at(3603)));
    assert!(!state.is_worth_waiting_for(RULES, at(3)));
}

#[test]
fn a_late_failed_probe_does_not_reopen_a_breaker_that_has_closed() {
    let mut state = ProviderState::default();
    call(&mut state, 1, true, failure(), at(0));
    assert_eq!(state.health(at(0)), Health::Healthy);
}
