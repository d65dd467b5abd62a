//! No pass over other people's text grows it, or costs more than linear time.
//!
//! Nothing is timed. Each pass reads only a bounded start of its text, which is checked, or goes
//! through it once, and then gets a text so long that a quadratic pass would never end.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::domain::ids::CorrelationId;
use crate::domain::message::recipient::Recipient;
use crate::domain::message::search_terms::{MOST_TERMS, SearchTerms};
use crate::domain::message::submission::numbers;
use crate::domain::receipt::bounce::BounceClass;
use crate::domain::receipt::mail_status::{LONGEST_READ, MailStatus};
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::domain::rules::facade::AllowPattern;

/// What the passes look for, and letters that are longer in another case.
const PIECES: &[&str] = &[
    "a",
    "1",
    " ",
    "\n",
    "\0",
    "\u{85}",
    "\u{200b}",
    "İ",
    "Ⱥ",
    "ΐ",
    "ŉ",
    "@",
    "<",
    ">",
    "\"",
    "\\",
    ".",
    "_",
    "*",
    "+",
    "(0)",
    "00",
    "mailto:",
    "550 ",
    "5.7.",
    "5.1.1",
    "mailbox full",
    "ana@example.com",
    "525500000101",
    "[con\ntent\n",
];

fn texts() -> impl Strategy<Value = String> {
    let pieces = prop::collection::vec(prop::sample::select(PIECES), 0..6).prop_map(|pieces| pieces.concat());
    (pieces.clone(), pieces, 0..40_usize).prop_map(|(start, repeated, times)| start + &repeated.repeat(times))
}

#[track_caller]
fn assert_nothing_grows(text: &str) {
    let status = MailStatus::read(text);
    let kept = [
        ("tidy", Some(tidy(text, usize::MAX))),
        ("detail", detail(text)),
        ("code", code(text)),
        ("correlation ID", CorrelationId::new(text).map(|id| id.to_string())),
        ("enhanced status", Some(status.code.to_owned())),
        ("mail server's words", Some(status.words)),
        // A number gains its plus sign.
        ("recipient", Recipient::recognise(text).map(|found| found.to_string().replacen('+', "", 1))),
    ];
    for (pass, kept) in kept {
        assert!(kept.unwrap_or_default().len() <= text.len(), "{pass} grows {text:.100?}");
    }
    // A search also tries the term in angle brackets.
    if let Some(read) = SearchTerms::read(text) {
        let (correlation_ids, external_ids) = (read.correlation_ids(), read.external_ids());
        assert!(correlation_ids.len().max(external_ids.len()) <= 7 + 5 * MOST_TERMS);
        let mut terms =
            correlation_ids.iter().map(CorrelationId::as_str).chain(external_ids.iter().map(String::as_str));
        assert!(terms.all(|term| term.len() <= text.len() + 2), "a search grows {text:.100?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_pass_grows_a_text(text in texts()) {
        assert_nothing_grows(&text);
    }

    #[test]
    fn decoding_grows_no_bytes_and_keeps_what_is_text(bytes: Vec<u8>) {
        let decoded = decode(&bytes);
        prop_assert!(decoded.len() <= bytes.len());
        prop_assert_eq!(decoded.replace('\u{fffd}', "?"), String::from_utf8_lossy(&bytes).replace('\u{fffd}', "?"));
    }

    /// The SMTP adapter, too, sees an answer through this alone.
    #[test]
    fn only_the_start_of_a_mail_servers_answer_is_read(start in texts(), rest in texts()) {
        let start = start + &" ".repeat(LONGEST_READ);
        let whole = start.clone() + &rest;
        prop_assert_eq!(MailStatus::read(&whole), MailStatus::read(&start));
    }
}

#[test]
fn a_megabyte_of_one_piece_is_nothing_special() {
    for piece in ["[con\ntent\n", "5.", "<a@", "ΐ"] {
        let text = piece.repeat(1024 * 1024 / piece.len());
        assert_nothing_grows(&text);
        assert_eq!(Receipt::bounce(BounceClass::Permanent, &text, "").kind, ReceiptKind::SoftBounce);
    }
}

#[test]
fn a_pattern_with_many_stars_never_goes_back() {
    let pattern: AllowPattern = format!("{}*b", "*aa".repeat(10_000)).parse().unwrap();
    let text = "a".repeat(1024 * 1024);
    assert!(!pattern.matches(&text) && pattern.matches(&(text + "b")));
}

#[test]
fn long_numbers_are_read_in_one_pass_and_written_no_longer() {
    let many = format!("[{}0]", "1234567890123456789012345,".repeat(20_000));
    for json in [many, format!("[0.{}]", "1".repeat(1024 * 1024))] {
        assert!(numbers::to_json(&numbers::parse(&json).unwrap()) == json);
    }
}
