use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::*;
use crate::console::localizer::{Language, Localizer};
use crate::domain::ids::MessageId;
use crate::domain::rules::{RoutingRule, Rules};
use crate::domain::schedule::ProviderStates;
use crate::domain::state::Message;
use crate::domain::state::queue::Queue;
use crate::domain::vocabulary::Channel;

const NOW: Timestamp = Timestamp::EXAMPLE;
const HOUR: Duration = Duration::from_hours(1);

/// A provider's state, the fault that it shows, and whether messages go past it.
fn conditions() -> Vec<(Value, Option<Fault>, bool)> {
    let (earlier, later) = (NOW - HOUR, NOW - HOUR / 2);
    let error =
        |outcome| json!({"at": earlier, "message_id": MessageId::default(), "outcome": outcome, "error": "500"});
    let open = |cause| json!({"open": {"cause": cause, "since": earlier, "next_probe": NOW, "probes": 1}});
    let unpaused = [
        (json!({}), None, false),
        (json!({"last_error": error("failed"), "last_accepted_at": later}), None, false),
        (json!({"last_error": error("failed"), "last_accepted_at": earlier}), None, false),
        (json!({"last_error": error("failed")}), Some(Fault::LastCallFailed), false),
        (
            json!({"last_error": error("unknown"), "last_accepted_at": earlier - HOUR}),
            Some(Fault::LastCallFailed),
            false,
        ),
        (json!({"last_error": error("blocked")}), Some(Fault::LastCallRefused), false),
        (json!({"held_until": NOW + Duration::from_secs(1)}), Some(Fault::Throttled), false),
        (json!({"held_until": NOW + HOUR}), Some(Fault::Throttled), true),
        (json!({"last_error": error("failed"), "breaker": open("failing")}), Some(Fault::Failing), true),
        (json!({"last_error": error("blocked"), "breaker": open("blocked")}), Some(Fault::Blocked), true),
    ];
    let paused = unpaused.clone().map(|(mut state, fault, _)| {
        state["pause"] = json!({"reason": "", "by": "omar", "at": NOW});
        (state, fault, true)
    });
    unpaused.into_iter().chain(paused).collect()
}

fn diagnose(rules: &Rules, [main, backup]: [&Value; 2], waiting: Option<(Lane, Timestamp)>) -> Vec<Finding> {
    let state = |(name, state): (&str, &Value)| (name.into(), serde_json::from_value(state.clone()).unwrap());
    let providers: ProviderStates = [("main", main), ("backup", backup)].map(state).into();
    let heads = &waiting.into_iter().map(|(lane, head)| (Queue::Send(lane), head)).collect();
    let routing = Routing { rules, providers: &providers, now: NOW };
    findings(Facts { routing, heads, unanswered: &BTreeMap::new(), reconciliations: &[] })
}

fn gravest(found: &[Finding]) -> Gravity {
    found.first().map_or(Gravity::Fine, Finding::gravity)
}

fn paused() -> Value {
    json!({"pause": {"reason": "", "by": "omar", "at": NOW}})
}

#[test]
fn every_pair_of_conditions_is_told_as_routing_treats_it() {
    let (rules, conditions) = (Rules::example(), conditions());
    for ((main, main_fault, main_out), (backup, backup_fault, backup_out)) in
        conditions.iter().flat_map(|main| conditions.iter().map(move |backup| (main, backup)))
    {
        for waits in [false, true] {
            let found = diagnose(&rules, [main, backup], waits.then(|| (Message::example().lane(), NOW)));
            for (name, state, fault) in [("main", main, main_fault), ("backup", backup, backup_fault)] {
                let own = found.iter().filter(|finding| finding.provider == Some(name.into()));
                let expected = state.get("pause").map(|_| Fault::Paused).into_iter().chain(*fault);
                assert!(own.map(|finding| finding.fault).eq(expected), "{state}: {found:?}");
            }
            let expected = match (main_out, backup_out) {
                (true, true) if waits => Gravity::HeldUp,
                (true, true) => Gravity::CannotSend,
                (true, false) if backup_fault.is_none() => Gravity::Carried,
                (false, false) if main_fault.or(*backup_fault).is_none() => Gravity::Fine,
                _ => Gravity::NeedsALook,
            };
            assert_eq!(gravest(&found), expected, "{main} {backup}");
        }
    }
}

#[test]
fn a_routing_rule_with_no_backup_holds_its_own_messages() {
    let rule = |providers: &[&str]| RoutingRule {
        channel: Channel::Sms,
        priorities: None,
        sources: Some(vec!["shop".into()]),
        countries: None,
        providers: providers.iter().map(|name| (*name).into()).collect(),
    };
    let with = |routing, waiting| diagnose(&Rules { routing, ..Rules::example() }, [&paused(), &json!({})], waiting);
    let found = with(vec![rule(&["main"])], None);
    let partly = Diversion { backups: ["backup".into()].into(), some_held: true, ..Diversion::default() };
    assert_eq!((gravest(&found), &found[0].diversion), (Gravity::CannotSend, &Some(partly)));
    assert_eq!(gravest(&with(vec![rule(&["main"])], Some((Message::example().lane(), NOW)))), Gravity::HeldUp);
    assert_eq!(gravest(&with(vec![rule(&["backup"]), rule(&["main"])], None)), Gravity::Carried);
}

#[test]
fn a_message_that_the_backup_cannot_carry_is_held_up_once_it_is_due() {
    let lane = Lane { only_through: vec!["main".into()], ..Message::example().lane() };
    let due = |at| gravest(&diagnose(&Rules::example(), [&paused(), &json!({})], Some((lane.clone(), at))));
    assert_eq!([due(NOW), due(NOW + HOUR * 48)], [Gravity::HeldUp, Gravity::Carried]);
}

#[test]
fn another_providers_trouble_does_not_explain_a_queue_that_stands_still() {
    let late = || Some((Message::example().lane(), NOW - HOUR));
    let faults =
        |main| diagnose(&Rules::example(), [&main, &paused()], late()).iter().map(|it| it.fault).collect::<Vec<_>>();
    assert_eq!(faults(json!({})), [Fault::Stuck, Fault::Paused]);
    assert_eq!(faults(json!({"last_accepted_at": NOW})), [Fault::Paused, Fault::Backlog]);
    assert_eq!(faults(paused()), [Fault::Paused, Fault::Paused]);
}

#[test]
fn every_finding_is_worded_in_both_languages() {
    for language in Language::ALL {
        let v = Localizer { language: *language, zone: TimeZone::UTC, now: NOW };
        let sentences = Fault::ALL.iter().map(|fault| Finding::new(*fault, None, NOW).sentence(&v));
        let headings = Gravity::ALL.iter().map(|gravity| v.word("status", gravity));
        for said in sentences.flat_map(|sentence| [sentence.part("next"), sentence]).chain(headings) {
            assert!(!said.to_string().contains('⟦'), "{said}");
        }
    }
}
