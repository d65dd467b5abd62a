use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use uuid::Uuid;

use super::*;
use crate::domain::attempt::{Lease, Outcome, Reply, Scope};
use crate::domain::ids::{ProviderName, ReplayId};
use crate::domain::message::submission::NewMessage;
use crate::domain::receipt::{Handback, LookupAnswer, Receipt, ReceiptKind};
use crate::domain::vocabulary::Channel;

const REPLAY: ReplayId = ReplayId(Uuid::from_u128(7));
const DAYS_LATER: Duration = Duration::from_hours(100);

/// A message, and all that has happened to it.
#[derive(Clone)]
struct Story {
    rules: Rules,
    now: Timestamp,
    message: Message,
    suppressed: bool,
}

impl Story {
    fn begin(to: &str, screening: &Screening, change: impl FnOnce(&mut NewMessage, Timestamp)) -> Self {
        let (mut rules, now) = (Rules::example(), Timestamp::from_millis(1_900_000_000_000));
        rules.providers.values_mut().for_each(|provider| provider.abilities.looks_up_our_id = true);
        let mut new = NewMessage::text(Channel::Email, to, "Hi");
        change(&mut new, now);
        let admission =
            crate::domain::admission::admit(new, &"shop".into(), MessageId::default(), &rules, now).unwrap();
        let message = begin(&admission, screening, Context { rules: &rules, now, jitter: Jitter(0.0) }).message;
        Self { rules, now, message, suppressed: false }
    }

    fn waiting() -> Self {
        Self::begin("ana@example.com", &Screening::default(), |_, _| ())
    }

    fn step(&self, input: Input) -> Result<Transition, Refusal> {
        step(&self.message, input, Context { rules: &self.rules, now: self.now, jitter: Jitter(0.0) })
    }

    /// An input that is refused leaves it as it was.
    fn then(mut self, input: Input) -> Self {
        if let Ok(transition) = self.step(input) {
            self.suppressed |= transition.suppress.is_some();
            self.message = transition.message;
        }
        self
    }

    fn later(self, by: Duration) -> Self {
        Self { now: self.now + by, ..self }
    }

    fn standing(&self) -> String {
        standing(&self.message)
    }
}

fn standing(message: &Message) -> String {
    message.reason.map_or_else(|| message.state.to_string(), |reason| reason.to_string())
}

fn claim() -> Input {
    Input::Claim { provider: "main".into(), probe: false, barred: None, alive_at: None }
}

fn report(attempt: u32, outcome: Outcome) -> Input {
    let (started_at, until) = (Timestamp::EARLIEST, Timestamp::LATEST);
    let lease = Lease { attempt, provider: "main".into(), started_at, until, probe: false, repeats: None };
    Input::Report { lease, reply: Reply::new(outcome) }
}

fn accepted(attempt: u32) -> Input {
    report(attempt, Outcome::Accepted(format!("c{attempt}").as_str().into()))
}

fn receipt(attempt: u32, kind: ReceiptKind) -> Input {
    let receipt = Receipt::new(kind).with_correlation_id(Some(&format!("c{attempt}")));
    Input::Receipt { provider: "main".into(), receipt }
}

fn answer(answer: LookupAnswer) -> Input {
    Input::Answer { provider: "main".into(), attempt: 1, answer }
}

fn replay() -> Input {
    Input::Replay { replay: REPLAY, due_at: Timestamp::EARLIEST, automatic: false, by: "admin".into() }
}

fn situation(name: &str) -> Story {
    let give_up = Input::GiveUp { provider_last_heard: None };
    let unscreened = &Screening::default();
    match name {
        "waiting" => Story::waiting(),
        "scheduled" => Story::begin("a@example.com", unscreened, |new, now| new.send_at = Some(now + 9 * DAYS_LATER)),
        "leased" => Story::waiting().then(claim()),
        "unknown_one" => situation("leased").then(report(1, Outcome::Unknown)),
        "replayed" => Story { now: Timestamp::EARLIEST, ..situation("exhausted") }.then(replay()),
        "QUEUED" => situation("leased").then(accepted(1)),
        "SENT" => situation("QUEUED").then(receipt(1, ReceiptKind::Delivered)),
        "soft" => situation("QUEUED").then(receipt(1, ReceiptKind::SoftBounce)),
        "hard" => situation("QUEUED").then(receipt(1, ReceiptKind::HardBounce)),
        "rejected" => situation("leased").then(report(1, Outcome::Rejected(None))),
        "exhausted" => Story::waiting().later(DAYS_LATER).then(Input::Overdue),
        "unconfirmed" => situation("QUEUED").later(DAYS_LATER).then(give_up),
        "expired" => Story::begin("a@example.com", unscreened, |new, now| new.expires_at = Some(now)).then(claim()),
        "invalid" => Story::begin("a@@example.com", unscreened, |_, _| ()),
        "list" => Story::begin(
            "a@example.com",
            &Screening { barred: Some(Cause::Suppressed), dropped: Vec::new() },
            |_, _| (),
        ),
        "CANCELLED" => Story::waiting().then(Input::Cancel { by: "shop".into() }),
        _ => panic!("no situation is called {name}"),
    }
}

/// An input, and how long after the situation arose it comes.
fn input(name: &str) -> (Input, Duration) {
    let by = || Actor::from("admin");
    let at_once = match name {
        "lapse" => return (Input::LeaseLapsed, DAYS_LATER),
        "overdue" => return (Input::Overdue, DAYS_LATER),
        "ask" => return (Input::Ask, DAYS_LATER),
        "give_up" => return (Input::GiveUp { provider_last_heard: None }, DAYS_LATER),
        "claim" => claim(),
        "unsendable" => Input::Unsendable { attempt: 1, cause: Cause::Unreadable },
        "accepted" => accepted(1),
        "rejected" => report(1, Outcome::Rejected(None)),
        "failed" => report(1, Outcome::Failed(Scope::Provider)),
        "throttled" => report(1, Outcome::Throttled),
        "blocked" => report(1, Outcome::Blocked),
        "unknown" => report(1, Outcome::Unknown),
        "deferred" => receipt(1, ReceiptKind::Deferred),
        "delivered" => receipt(1, ReceiptKind::Delivered),
        "hard" => receipt(1, ReceiptKind::HardBounce),
        "soft" => receipt(1, ReceiptKind::SoftBounce),
        "complaint" => receipt(1, ReceiptKind::Complained),
        "returned" => receipt(1, ReceiptKind::Returned(Handback::Throttled)),
        "found" => answer(LookupAnswer::Found(Receipt::new(ReceiptKind::Delivered))),
        "not_found" => answer(LookupAnswer::NotFound),
        "replay" => replay(),
        "stop" => Input::StopReplay { replay: REPLAY, by: by() },
        "cancel" => Input::Cancel { by: by() },
        "resend" => Input::Resend { copy: MessageId::default(), seen: None, by: by() },
        "lift" => Input::Annotate { kind: EventKind::SuppressionLifted, note: None, by: by() },
        "erase" => Input::Erase { by: by() },
        _ => panic!("no input is called {name}"),
    };
    (at_once, Duration::ZERO)
}

/// A row per situation and a column per input. A cell is the state or reason that follows: `=` if
/// the input is taken and changes neither, and `-` if it is refused.
const EVERY_PAIR: [&str; 4] = [
    "
    .           claim unsendable accepted rejected failed throttled blocked unknown
    waiting     =     -          =        -        -      -         -       -
    scheduled   -     -          =        -        -      -         -       -
    leased      -     unreadable QUEUED   rejected =      =         =       =
    unknown_one     -     -          =        -        -      -         -       -
    replayed    =     -          =        -        -      -         -       -
    QUEUED      -     -          -        -        -      -         -       -
    SENT        -     -          -        -        -      -         -       -
    soft        -     -          -        -        -      -         -       -
    hard        -     -          -        -        -      -         -       -
    rejected    -     -          =        -        -      -         -       -
    exhausted   -     -          =        -        -      -         -       -
    unconfirmed -     -          -        -        -      -         -       -
    expired     -     -          =        -        -      -         -       -
    invalid     -     -          =        -        -      -         -       -
    list        -     -          =        -        -      -         -       -
    CANCELLED   -     -          =        -        -      -         -       -",
    "
    .           deferred delivered hard soft complaint returned
    waiting     QUEUED   SENT      hard soft =         =
    scheduled   QUEUED   SENT      hard soft =         =
    leased      =        SENT      hard soft =         =
    unknown_one     QUEUED   SENT      hard soft =         =
    replayed    QUEUED   SENT      hard soft =         =
    QUEUED      =        SENT      hard soft =         PENDING
    SENT        =        -         hard =    =         =
    soft        =        SENT      hard -    =         =
    hard        =        =         -    =    =         =
    rejected    =        SENT      hard soft =         =
    exhausted   =        SENT      hard soft =         =
    unconfirmed =        SENT      hard soft =         =
    expired     =        SENT      hard soft =         =
    invalid     =        SENT      hard soft =         =
    list        =        SENT      hard soft =         =
    CANCELLED   =        SENT      hard soft =         =",
    "
    .           lapse     overdue   ask found not_found give_up
    waiting     -         exhausted -   -     -         -
    scheduled   -         -         -   -     -         -
    leased      exhausted -         -   -     -         -
    unknown_one     -         exhausted =   SENT  =         -
    replayed    -         exhausted -   -     -         -
    QUEUED      -         -         =   SENT  PENDING   unconfirmed
    SENT        -         -         -   -     -         -
    soft        -         -         -   -     -         -
    hard        -         -         -   -     -         -
    rejected    -         -         -   -     -         -
    exhausted   -         -         -   -     -         -
    unconfirmed -         -         -   -     -         -
    expired     -         -         -   -     -         -
    invalid     -         -         -   -     -         -
    list        -         -         -   -     -         -
    CANCELLED   -         -         -   -     -         -",
    "
    .           replay  stop      cancel    resend lift erase
    waiting     -       -         CANCELLED -      =    CANCELLED
    scheduled   -       -         CANCELLED -      =    CANCELLED
    leased      -       -         -         -      =    =
    unknown_one     -       -         -         -      =    CANCELLED
    replayed    -       exhausted CANCELLED -      =    CANCELLED
    QUEUED      -       -         -         =      =    =
    SENT        -       -         -         =      =    =
    soft        -       -         -         =      =    =
    hard        -       -         -         =      =    =
    rejected    PENDING -         -         =      =    =
    exhausted   PENDING -         -         =      =    =
    unconfirmed PENDING -         -         =      =    =
    expired     -       -         -         -      =    =
    invalid     -       -         -         -      =    =
    list        -       -         -         =      =    =
    CANCELLED   -       -         -         =      =    =",
];

#[test]
fn every_pair_of_state_and_input_ends_as_the_table_says() {
    let mut wrong = Vec::new();
    for table in EVERY_PAIR {
        let rows: Vec<Vec<&str>> = table.trim().lines().map(|line| line.split_whitespace().collect()).collect();
        for (row, column) in rows[1..].iter().flat_map(|row| (1..rows[0].len()).map(move |column| (row, column))) {
            let (input, wait) = input(rows[0][column]);
            let story = situation(row[0]).later(wait);
            let got = match story.step(input) {
                Err(_) => "-".to_owned(),
                Ok(next) if standing(&next.message) == story.standing() => "=".to_owned(),
                Ok(Transition { message, events, .. }) => {
                    let on_record =
                        events.iter().any(|event| (event.state, event.reason) == (message.state, message.reason));
                    assert!(on_record, "{} and {} change the state with no event", row[0], rows[0][column]);
                    assert_eq!(message.closed_at.is_some(), message.queue().is_none());
                    standing(&message)
                }
            };
            if got != row[column] {
                wrong.push(format!("{} and {} give {got}, not {}", row[0], rows[0][column], row[column]));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_lapsed_lease_and_a_late_acceptance_keep_the_id_in_either_order() {
    let leased = situation("leased").later(Duration::from_secs(61));
    let recorded_first = leased.clone().then(accepted(1));
    assert_eq!(recorded_first.step(Input::LeaseLapsed).unwrap_err(), Refusal::Stale);

    let rescued_first = leased.then(Input::LeaseLapsed).then(accepted(1));
    assert_eq!((&*rescued_first.standing(), rescued_first.message.correlation_id()), ("PENDING", Some(&"c1".into())));
    let next = rescued_first
        .later(Duration::from_secs(60))
        .then(Input::Ask)
        .then(answer(LookupAnswer::CannotSay))
        .then(claim());
    assert_eq!((&*next.standing(), next.message.progress.attempts), ("QUEUED", 1), "it must not be sent again");
}

/// Tries it on `main`, with this sign of life, and lets the call, the grace and the lookup come to nothing.
fn unanswered(story: Story, alive_at: Option<Timestamp>) -> Story {
    let leased = story.then(Input::Claim { provider: "main".into(), probe: false, barred: None, alive_at });
    let Some(lease) = leased.message.progress.lease.clone() else { return leased };
    let attempt = lease.attempt;
    let unknown_one =
        leased.then(Input::Report { lease, reply: Reply::new(Outcome::Unknown) }).later(Duration::from_secs(60));
    unknown_one.then(Input::Ask).then(Input::Answer {
        provider: "main".into(),
        attempt,
        answer: LookupAnswer::CannotSay,
    })
}

#[test]
fn the_last_copy_is_saved_until_a_sign_of_life_or_its_time_and_a_person_may_grant_one_more() {
    let attempts = |story: &Story| (story.message.progress.attempts, story.standing());
    let saved = (0..5).fold(Story::waiting(), |story, _| unanswered(story, None));
    assert_eq!(attempts(&saved), (2, "PENDING".to_owned()));
    assert_eq!(saved.message.due_at, saved.now + Duration::from_mins(9));
    let stale_sign = Some(saved.now - Duration::from_secs(61));
    assert_eq!(attempts(&unanswered(saved.clone(), stale_sign)).0, 2);

    let elsewhere = Input::Claim { provider: "backup".into(), probe: false, barred: None, alive_at: None };
    assert_eq!(attempts(&saved.clone().then(elsewhere)).0, 3);
    assert_eq!(attempts(&unanswered(saved.clone(), Some(saved.now))), (3, "unconfirmed".to_owned()));
    let spent = unanswered(saved.later(Duration::from_mins(9)), None);
    assert_eq!((attempts(&spent).0, spent.message.cause), (3, Some(Cause::CopiesSpent)));

    let due_at = spent.now;
    let replayed = spent.then(Input::Replay { replay: REPLAY, due_at, automatic: false, by: "admin".into() });
    let asked = replayed.then(Input::Answer { provider: "main".into(), attempt: 3, answer: LookupAnswer::CannotSay });
    assert_eq!(attempts(&(0..5).fold(asked, |story, _| unanswered(story, None))), (4, "unconfirmed".to_owned()));
}

#[test]
fn calls_that_a_provider_deduplicates_are_one_copy_until_it_forgets_the_key() {
    let mut story = Story::waiting();
    story.rules.retry.max_copies = 1;
    story.rules.providers.get_mut(&"main".into()).unwrap().abilities.deduplicates_for = Some(Duration::from_mins(10));
    let story = (0..20).fold(story, |story, _| unanswered(story, None));
    let progress = &story.message.progress;
    assert_eq!((progress.attempts, progress.possible_duplicate, &*story.standing()), (9, false, "unconfirmed"));
}

#[test]
fn what_is_kept_for_one_message_stops_growing_whatever_a_provider_reports() {
    use ReceiptKind::*;
    for kind in [InTransit, Delivered, SoftBounce, Returned(Handback::Passing), Note] {
        let flood = |story: Story, number: u32| {
            let alias = crate::domain::ids::CorrelationId::new(&format!("alias{number}"));
            let receipt = Receipt { alias, ..Receipt::new(kind) }.with_correlation_id(Some(&format!("id{number}")));
            story.then(Input::Receipt { provider: "main".into(), receipt })
        };
        let flooded = (0..2000).fold(situation("QUEUED"), flood);
        let size = serde_json::to_string(&flooded.message.progress).unwrap().len();
        assert!(size < 12_000, "{kind:?} left {size} bytes");
        assert_eq!(flooded.then(receipt(9999, Delivered)).standing(), "SENT", "after {kind:?}");
    }
}

#[test]
fn what_a_later_version_added_to_the_progress_is_kept() {
    let mut story = Story::waiting();
    story.message.progress =
        serde_json::from_str(r#"{"needs": 0, "size": 2, "events": 0, "later": {"a": [1]}}"#).unwrap();
    let written = serde_json::to_value(story.then(claim()).message.progress).unwrap();
    assert_eq!(written["later"], serde_json::json!({"a": [1]}));
}

/// Accepted as `c1` and given up on, then accepted again as `c2`.
fn accepted_twice() -> Story {
    let again = situation("QUEUED").then(answer(LookupAnswer::NotFound)).later(Duration::from_secs(60));
    again.then(claim()).then(accepted(2))
}

/// What the design says of a set of receipts, worked out without the state machine.
fn rightful_standing(receipts: &[(u32, ReceiptKind)], newest: u32) -> &'static str {
    let highest = |attempt| {
        let ranked =
            [(ReceiptKind::HardBounce, "hard"), (ReceiptKind::Delivered, "SENT"), (ReceiptKind::SoftBounce, "soft")];
        ranked.into_iter().find(|(kind, _)| receipts.contains(&(attempt, *kind))).map_or("QUEUED", |(_, word)| word)
    };
    if (1..=newest).any(|attempt| highest(attempt) == "SENT") { "SENT" } else { highest(newest) }
}

fn receipts() -> impl Strategy<Value = Vec<(u32, ReceiptKind)>> {
    use ReceiptKind::*;
    let kind = prop::sample::select(vec![InTransit, Deferred, Delivered, HardBounce, SoftBounce, Complained, Note]);
    let some = prop::collection::vec((1..=2u32, kind), 0..6);
    (some, 1..4usize).prop_flat_map(|(some, times)| Just(some.repeat(times)).prop_shuffle())
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_order_and_repetition_of_receipts_never_change_the_result(receipts in receipts(), answer_comes in 0..20usize) {
        let suppresses = |(_, kind): &(u32, ReceiptKind)| matches!(kind, ReceiptKind::HardBounce | ReceiptKind::Complained);
        let apply = |story: Story, (attempt, kind): &(u32, ReceiptKind)| story.then(receipt(*attempt, *kind));

        let twice = receipts.iter().fold(accepted_twice(), apply);
        prop_assert_eq!(twice.standing(), rightful_standing(&receipts, 2));
        prop_assert_eq!(twice.suppressed, receipts.iter().any(suppresses));

        // With one handoff, the provider's answer to the send may come anywhere among them.
        let own: Vec<_> = receipts.iter().map(|(_, kind)| (1, *kind)).collect();
        let (early, late) = own.split_at(answer_comes.min(own.len()));
        let once = late.iter().fold(early.iter().fold(situation("leased"), apply).then(accepted(1)), apply);
        prop_assert_eq!(once.standing(), rightful_standing(&own, 1));
        prop_assert_eq!((once.suppressed, once.message.progress.possible_duplicate), (own.iter().any(suppresses), false));
    }
}

/// Goes through every sequence of `calls` more calls, an hour apart. `held` has what the providers really hold.
fn check_copies(story: &Story, held: &BTreeSet<String>, calls: u32, so_far: &str) {
    assert_eq!((&*story.standing(), story.message.progress.copies.len()), ("PENDING", held.len()), "{so_far}");
    for name in ["main", "backup"].into_iter().filter(|_| calls > 0) {
        let provider = || ProviderName::from(name);
        let claim = Input::Claim { provider: provider(), probe: false, barred: None, alive_at: None };
        let leased = story.clone().later(Duration::from_hours(1)).then(claim);
        let lease = leased.message.progress.lease.clone().unwrap();
        let id = match story.rules.abilities(&provider()).unwrap().deduplicates_for > Some(Duration::from_hours(1)) {
            true => format!("{name}-key-{}", leased.message.progress.keys_used),
            false => format!("{name}-call-{}", lease.attempt),
        };
        let result = |outcome| Input::Report { lease: lease.clone(), reply: Reply::new(outcome) };
        let accepted = || result(Outcome::Accepted(id.as_str().into()));
        let receipt = Receipt::new(ReceiptKind::Returned(Handback::Passing)).with_correlation_id(Some(&id));
        let handback = || Input::Receipt { provider: provider(), receipt: receipt.clone() };
        let cannot_say =
            Input::Answer { provider: provider(), attempt: lease.attempt, answer: LookupAnswer::CannotSay };
        let unknown = leased.clone().then(result(Outcome::Unknown)).later(Duration::from_mins(5));
        let this = BTreeSet::from([id.clone()]);
        for (how, next, held) in [
            ("unknown", unknown.clone().then(Input::Ask).then(cannot_say), held | &this),
            ("unknown then handed back", unknown.then(handback()), held - &this),
            ("accepted then handed back", leased.clone().then(accepted()).then(handback()), held - &this),
            ("handed back then accepted", leased.clone().then(handback()).then(accepted()), held - &this),
        ] {
            check_copies(&next, &held, calls - 1, &format!("{so_far}; {name}: {how}"));
        }
    }
}

#[test]
fn the_possible_copies_are_what_the_providers_hold_in_any_order_of_results_and_handbacks() {
    // It takes no key, forgets one between two calls, or keeps it.
    for window in [None, Some(Duration::from_mins(10)), Some(Duration::from_hours(24))] {
        let mut story = Story::waiting();
        story.rules.retry.max_copies = 10;
        story.rules.providers.get_mut(&"main".into()).unwrap().abilities.deduplicates_for = window;
        check_copies(&story, &BTreeSet::new(), 4, &format!("main deduplicates for {window:?}"));
    }
}
