use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use super::*;
use crate::domain::access::Role;
use crate::domain::cause::Cause;
use crate::domain::replay::{Outcome, Standing};
use crate::domain::schedule::Health;
use crate::domain::state::chain::ChainEnd;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::{Missed, Note};
use crate::domain::verdict::chain::ChainOutcome;
use crate::domain::verdict::{Advice, Remedy, Situation};
use crate::domain::vocabulary::{Channel, Priority, Reason, State, SuppressionCause};
use crate::store::audit::Action;
use crate::store::set_aside::Damaged;

fn localizer(language: Language) -> Localizer {
    Localizer { language, zone: TimeZone::get("America/Mexico_City").unwrap(), now: at("2030-03-03T18:00:00Z") }
}

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// The text of every file in and under a folder of the console.
fn files(folder: &str) -> String {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/console").join(folder)).unwrap();
    let text_of = |path: std::path::PathBuf| match path.is_dir() {
        true => files(path.to_str().unwrap()),
        false if path.ends_with("tests.rs") => String::new(),
        false => std::fs::read_to_string(path).unwrap(),
    };
    entries.map(|entry| text_of(entry.unwrap().path())).collect()
}

fn name_at(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next().unwrap()
}

/// Each sentence and attribute, with the values that it takes.
fn sentences(language: Language) -> BTreeMap<String, BTreeSet<String>> {
    let (mut sentences, mut message, mut key) = (BTreeMap::<_, BTreeSet<_>>::new(), String::new(), String::new());
    for line in files(&format!("locales/{language}")).lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with(char::is_alphabetic) {
            message = name_at(line).to_owned();
            key = message.clone();
        } else if line.starts_with("    .") {
            key = format!("{message}{}", name_at(line.trim()));
        }
        let values = line.split('$').skip(1).map(|rest| name_at(rest).to_owned()).filter(|name| name != "count");
        sentences.entry(key.clone()).or_default().extend(values);
    }
    sentences.remove("");
    sentences
}

#[test]
fn both_languages_have_the_same_sentences_with_the_same_values() {
    let english = sentences(Language::English);
    assert!(english.contains_key("verdict-delivered.next"));
    assert_eq!(english, sentences(Language::Spanish));
    for (key, language) in english.keys().flat_map(|key| Language::ALL.iter().map(move |language| (key, language))) {
        let names = english.values().flatten().collect::<BTreeSet<_>>();
        let mut values: HashMap<&str, FluentValue> = names.iter().map(|name| (name.as_str(), "x".into())).collect();
        values.insert("count", 2.into());
        let said = LOCALES.lookup_single_language(&language.identifier(), key, Some(&values));
        assert!(said.is_ok(), "{key} in {language}: {said:?}");
    }
}

#[test]
fn every_fixed_word_has_its_sentences() {
    fn keys<Word: Display>(set: &str, words: &[Word], parts: &[&str]) -> Vec<String> {
        words.iter().flat_map(|word| parts.iter().map(move |part| format!("{set}-{word}{part}"))).collect()
    }
    let wanted = [
        keys("state", State::ALL, &["", ".meaning"]),
        keys("reason", Reason::ALL, &[""]),
        keys("channel", Channel::ALL, &["", ".to"]),
        keys("priority", Priority::ALL, &[""]),
        keys("event", EventKind::ALL, &[""]),
        keys("cause", SuppressionCause::ALL, &["", ".story", ".caution"]),
        keys("why", Cause::ALL, &[""]),
        keys("dropped", ChainEnd::ALL, &["", ".alone"]),
        keys("verdict", Situation::ALL, &["", ".next"]),
        keys("verdict", &Situation::ALL[Situation::CopyLeftOut as usize..], &[".badge"]),
        keys("advice", Advice::ALL, &[""]),
        keys("remedy", Remedy::ALL, &[""]),
        keys("chain", ChainOutcome::ALL, &[""]),
        keys("missed", Missed::ALL, &[""]),
        keys("health", Health::ALL, &[""]),
        keys("action", Action::ALL, &[""]),
        keys("replay", Standing::ALL, &[""]),
        keys("replayed", Outcome::ALL, &[""]),
        keys("role", Role::ALL, &[""]),
        keys("damaged", Damaged::ALL, &["", ".next"]),
    ];
    let known = sentences(Language::English);
    assert_eq!(wanted.concat().into_iter().filter(|key| !known.contains_key(key)).collect::<Vec<_>>(), [""; 0]);
}

/// A remedy is given only where the service would allow it, so nothing else may suggest one.
#[test]
fn only_a_remedy_speaks_of_resending() {
    for (language, word) in [(Language::English, "resend"), (Language::Spanish, "reenv")] {
        let usual = Situation::ALL.iter().map(|situation| format!("verdict-{situation}.next"));
        for key in usual.chain(Advice::ALL.iter().map(|advice| format!("advice-{advice}"))) {
            let phrase = localizer(language).t(&key).with("channel", "email").with("provider", "main").with("when", "");
            let said = phrase.to_string().to_lowercase();
            assert!(!said.contains(word) && !said.contains('⟦'), "{said}");
        }
    }
}

#[test]
fn every_note_is_worded_in_both_languages() {
    let (id, time) = (uuid::Uuid::nil(), "2030-03-03T16:31:00Z");
    let note = |name: &str| {
        serde_json::from_value::<Note>(serde_json::json!({
            "note": name, "field": "to", "address": "ana@example.com", "event": "bounced", "id": "a1", "attempts": 1,
            "until": time, "due_at": time, "copies": 3, "replay": id, "copy": id, "original": id, "replacement": id,
            "cancelled": 1, "too_late": 0, "source": "shop", "step": id, "earlier": id, "channel": "sms", "steps": 2,
            "reply": id, "list": "news", "why": if name == "steps_dropped" { "expired" } else { "too_late" },
        }))
    };
    // serde lists every name, between backticks, when it meets one that it does not know.
    let refusal = note("").unwrap_err().to_string();
    let names: Vec<_> = refusal.split('`').skip(3).step_by(2).collect();
    assert!(names.contains(&"set_aside"), "{refusal}");
    for name in names {
        let [english, spanish] = [Language::English, Language::Spanish]
            .map(|language| localizer(language).note(&note(name).unwrap(), "main").to_string());
        assert!(english != spanish && !english.contains('⟦') && !spanish.contains('⟦'), "{english} {spanish}");
    }
}

#[test]
fn every_sentence_that_the_code_names_exists() {
    let (known, source) = (sentences(Language::English), files(""));
    for (opening, kept, part) in [(".t(\"", 4, ""), ("(\"notice-", 2, ""), ("\"failure-", 1, ".next")] {
        let keys: Vec<_> = source.match_indices(opening).map(|(place, _)| name_at(&source[place + kept..])).collect();
        assert!(!keys.is_empty(), "{opening}");
        for key in keys.into_iter().filter(|key| *key != "notice-") {
            assert!(known.contains_key(&format!("{key}{part}")), "{key}{part}");
        }
    }
}

#[test]
fn the_language_is_the_one_that_the_browser_ranks_highest() {
    for (header, language) in [
        ("es-MX,es;q=0.9,en;q=0.8", Language::Spanish),
        ("en-GB, es", Language::English),
        ("fr, en;q=0.4, ES;q=0.5", Language::Spanish),
        ("es;q=0", Language::English),
        ("de, *;q=0.1, es;q=x", Language::English),
        ("", Language::English),
    ] {
        assert_eq!(Language::preferred(header), language, "{header}");
    }
}

#[test]
fn a_day_is_the_viewers_own() {
    let (english, spanish) = (localizer(Language::English), localizer(Language::Spanish));
    for (time, in_english, in_spanish) in [
        ("2030-03-03T16:31:00Z", "today at 10:31", "hoy a las 10:31"),
        ("2030-03-03T05:59:00Z", "yesterday at 23:59", "ayer a las 23:59"),
        ("2030-03-04T07:05:00Z", "tomorrow at 01:05", "mañana a la 01:05"),
        ("2030-01-01T00:00:00Z", "on 31 Dec 2029 at 18:00", "el 31 dic 2029 a las 18:00"),
        ("9999-12-30T00:00:00Z", "on 29 Dec 9999 at 18:00", "el 29 dic 9999 a las 18:00"),
    ] {
        assert_eq!(
            [english.when(&at(time)), spanish.when(&at(time))].map(|said| said.to_string()),
            [in_english, in_spanish]
        );
    }
}

#[test]
fn figures_and_lengths_are_written_for_people() {
    let english = localizer(Language::English);
    assert_eq!([0, 999, 1_234_567].map(|number| english.figure(&number)), ["0", "999", "1,234,567"]);
    let lengths = [340, 61_000, 86_400_000, 7_530_000].map(|millis| english.lasting(&Duration::from_millis(millis)));
    assert_eq!(lengths, ["340\u{a0}ms", "1 min 1 s", "1 day", "2 h 5 min"]);
}
