//! Fallback chains among the traffic, and their audit.

use std::collections::{BTreeMap, HashSet};

use remito::sandbox::Entry;
use serde_json::{Value, json};

/// One message in this many fails twice and then arrives, and another has a step that may overtake it.
const ONE_IN: usize = 19;

pub fn add_steps(number: usize, message: &mut Value) {
    let step = |to: &str| json!({"channel": "email", "to": format!("{to}+{number}@example.com"), "text": "Once more"});
    match number % ONE_IN {
        0 => {
            message["to"] = format!("softbounce+{number}@example.com").into();
            message["fallback"] = json!([step("reject"), step("third"), step("never")]);
        }
        1 => {
            message["fallback"] = json!([step("second")]);
            message["fallback"][0]["after"] = "1s".into();
        }
        _ => {}
    }
}

/// By the number in an external ID or an address.
pub fn is_a_chain(text: &str) -> bool {
    text.trim_matches(|c: char| !c.is_ascii_digit()).parse::<usize>().is_ok_and(|number| number % ONE_IN < 2)
}

/// Checks the stored messages of the chains with these names, newest first, and returns how many steps were released.
pub fn audit(mut names: HashSet<String>, messages: &[Value], ledger: &[Entry]) -> usize {
    let mut chains = BTreeMap::<_, Vec<_>>::new();
    messages.iter().rev().for_each(|it| chains.entry(it["external_id"].as_str().unwrap()).or_default().push(it));
    let mut copies = BTreeMap::<_, usize>::new();
    ledger.iter().for_each(|entry| *copies.entry(entry.reference.as_str()).or_default() += 1);
    for (name, chain) in &chains {
        assert!(names.remove(*name), "{name} was never acknowledged");
        let gave_up = chain.iter().any(|it| it["cause"] == "copies_spent");
        assert!(gave_up || chain.iter().any(|it| it["state"] == "SENT"), "nothing arrived: {chain:#?}");
        assert!(gave_up || chain.len() <= 3, "a step followed a delivery: {chain:#?}");
        for (place, message) in chain.iter().enumerate() {
            let next = chain.get(place + 1).map_or(&Value::Null, |next| &next["id"]);
            assert_eq!((&message["fell_back_to"], &message["steps_waiting"]), (next, &json!(0)), "{chain:#?}");
            let most = if message["state"] == "CANCELLED" {
                0
            } else if message["possible_duplicate"] == true {
                3
            } else {
                1
            };
            assert!(copies.get(message["id"].as_str().unwrap()).is_none_or(|sent| *sent <= most), "{message:#}");
        }
    }
    assert!(names.is_empty(), "lost: {names:?}");
    messages.len() - chains.len()
}
