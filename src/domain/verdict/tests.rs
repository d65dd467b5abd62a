use std::collections::BTreeSet;
use std::time::Duration;

use super::chain::{ChainOutcome, outcome};
use super::*;
use crate::domain::admission::admit;
use crate::domain::attempt::{Lease, Outcome, Reply, Scope};
use crate::domain::ids::{MessageId, ReplayId};
use crate::domain::lifecycle::{self, Context, Input, Refusal, Seen, Transition};
use crate::domain::message::submission::NewMessage;
use crate::domain::receipt::{LookupAnswer, Receipt, ReceiptKind};
use crate::domain::rules::Rules;
use crate::domain::rules::backoff::Jitter;
use crate::domain::schedule::{Health, Observation, Pause, ProviderState, ProviderStates};
use crate::domain::screening::Screening;
use crate::domain::vocabulary::{Channel, Reason};

const ANA: &str = "ana@example.com";
const BEN: &str = "ben@example.com";

/// A message, and all that has happened to it.
#[derive(Clone)]
struct Life {
    rules: Rules,
    now: Timestamp,
    message: Message,
    events: Vec<Event>,
}

/// What a verdict depends on besides the message.
#[derive(Clone, Copy, Debug)]
struct Setting {
    main: Health,
    backup: Health,
    /// Whether Ana is suppressed, and if so whether by her own wish.
    listed: Option<bool>,
    content_kept: bool,
}

const ALL_WELL: Setting = Setting { main: Health::Healthy, backup: Health::Healthy, listed: None, content_kept: true };

fn every_setting() -> Vec<Setting> {
    let mut settings = Vec::new();
    for (main, backup) in Health::ALL.iter().flat_map(|main| Health::ALL.iter().map(move |backup| (*main, *backup))) {
        for (listed, content_kept) in [(None, true), (None, false), (Some(false), true), (Some(true), true)] {
            settings.push(Setting { main, backup, listed, content_kept });
        }
    }
    settings
}

fn recipient(address: &str) -> Recipient {
    Recipient::recognise(address).unwrap()
}

impl Life {
    fn begin(change: impl FnOnce(&mut NewMessage, Timestamp)) -> Self {
        let (mut rules, now) = (Rules::example(), Timestamp::from_millis(1_900_000_000_000));
        rules.retry.max_attempts = 3;
        let mut new = NewMessage::text(Channel::Email, ANA, "Hi");
        change(&mut new, now);
        let admission = admit(new, &"shop".into(), MessageId::default(), &rules, now).unwrap();
        let context = Context { rules: &rules, now, jitter: Jitter(0.0) };
        let Transition { message, events, .. } = lifecycle::begin(&admission, &Screening::default(), context);
        Self { rules, now, message, events }
    }

    fn step(&self, input: Input) -> Result<Transition, Refusal> {
        lifecycle::step(&self.message, input, Context { rules: &self.rules, now: self.now, jitter: Jitter(0.0) })
    }

    fn then(mut self, input: Input) -> Self {
        if let Ok(Transition { message, events, .. }) = self.step(input) {
            self.message = message;
            self.events.extend(events);
        }
        self
    }

    fn claim(self, barred: Option<Cause>) -> Self {
        self.then(Input::Claim { provider: "main".into(), probe: false, barred, alive_at: None })
    }

    fn report(self, outcome: Outcome) -> Self {
        let Some(lease) = self.message.progress.lease.clone() else { return self };
        self.then(Input::Report { lease, reply: Reply::new(outcome) })
    }

    fn receipt(self, kind: ReceiptKind, about: Option<&str>) -> Self {
        let receipt = Receipt { recipient: about.map(str::to_owned), ..Receipt::new(kind) };
        self.then(Input::Receipt { provider: "main".into(), receipt: receipt.with_correlation_id(Some("c1")) })
    }

    fn provider_that_is(&self, health: Health) -> ProviderState {
        let mut state = ProviderState::default();
        let outcome = match health {
            Health::Healthy | Health::Paused => Outcome::Rejected(None),
            Health::Throttled => Outcome::Throttled,
            Health::Failing => Outcome::Failed(Scope::Provider),
            Health::Blocked => Outcome::Blocked,
        };
        for number in 0..self.rules.breaker.failures {
            let lease = Lease {
                attempt: 1,
                provider: "main".into(),
                started_at: self.now,
                until: self.now,
                probe: false,
                repeats: None,
            };
            let (message, reply) = (MessageId(uuid::Uuid::from_u128(number.into())), Reply::new(outcome.clone()));
            let call = Observation::Call { message, recipient: None, lease, reply };
            state.observe(&call, self.rules.breaker, self.now);
        }
        state.pause =
            (health == Health::Paused).then(|| Pause { reason: String::new(), by: "admin".into(), at: self.now });
        assert_eq!(state.health(self.now), health);
        state
    }

    /// Its verdict in each of the settings.
    fn verdicts(&self, settings: &[Setting], about: &Addressee) -> Vec<Verdict> {
        let ana = recipient(ANA);
        let states: Vec<_> = Health::ALL.iter().map(|health| self.provider_that_is(*health)).collect();
        let verdict = |setting: &Setting| {
            let named = [("main", setting.main), ("backup", setting.backup)];
            let providers: ProviderStates = named.map(|(name, is)| (name.into(), states[is as usize].clone())).into();
            let mut suppressed = Suppressed::default();
            setting.listed.into_iter().for_each(|opted_out| suppressed.add(ana.key(), None, opted_out));
            let facts = Facts {
                message: &self.message,
                events: &self.events,
                to: Some(&ana).filter(|_| !self.message.is_erased()),
                routing: Routing { rules: &self.rules, providers: &providers, now: self.now },
                suppressed: &suppressed,
                content_kept: setting.content_kept,
                steps: &[],
                in_replay: false,
            };
            Verdict::of(facts, about)
        };
        settings.iter().map(verdict).collect()
    }

    fn situation_for(&self, address: &str) -> Situation {
        let about = if address == ANA { Addressee::Main } else { Addressee::Copy(recipient(address)) };
        self.verdicts(&[ALL_WELL], &about)[0].situation
    }

    fn by_chance(self, chance: &mut fastrand::Rng) -> Self {
        let (by, attempt) = ("admin".into(), self.message.progress.attempts);
        let outcomes = [Outcome::Rejected(None), Outcome::Failed(Scope::Provider), Outcome::Unknown, Outcome::Unknown];
        let receipts =
            [ReceiptKind::Deferred, ReceiptKind::Delivered, ReceiptKind::HardBounce, ReceiptKind::SoftBounce];
        match chance.u8(..40) {
            0..12 => self.claim(None).report(chance.choice(outcomes).unwrap()),
            12 | 13 => self.claim(None).report(Outcome::Accepted("c1".into())),
            14 => self.claim(chance.choice([None, Some(Cause::Suppressed), Some(Cause::NotOnAllowList)]).unwrap()),
            15 => self.receipt(chance.choice(receipts).unwrap(), None),
            16 => self.receipt(ReceiptKind::Complained, None),
            17..23 => self.then(Input::Ask).then(Input::Answer {
                provider: "main".into(),
                attempt,
                answer: LookupAnswer::CannotSay,
            }),
            23 => self.then(Input::Overdue).then(Input::GiveUp { provider_last_heard: None }).then(Input::LeaseLapsed),
            24 | 25 => {
                let due_at = self.now + Duration::from_secs(5);
                self.then(Input::Replay { replay: ReplayId::default(), due_at, automatic: false, by })
            }
            26 => self.then(Input::Cancel { by }),
            27 => self.then(Input::Resend { copy: MessageId::default(), seen: None, by }),
            28 if chance.u8(..4) == 0 => self.then(Input::Erase { by }),
            29 => Self { now: self.now + Duration::from_hours(80), ..self },
            _ => Self { now: self.now + Duration::from_secs(chance.u64(30..200)), ..self },
        }
    }
}

/// Holds each verdict to what the lifecycle itself would do, and returns the situations that came up.
fn check(life: &Life, settings: &[Setting]) -> Vec<Situation> {
    use Situation::*;
    let (message, verdicts) = (&life.message, life.verdicts(settings, &Addressee::Main));
    let seen = Some(Seen { state: message.state, resent_as: message.progress.resent.map(|it| it.copy) });
    let resend_is_taken = life.step(Input::Resend { copy: MessageId::default(), seen, by: "marta".into() }).is_ok();
    for (setting, verdict) in settings.iter().zip(&verdicts) {
        let holds = |claim: bool, what: &str| assert!(claim, "{what}: {verdict:?} in {setting:?} of {message:?}");
        let (is, stopped) = (verdict.situation, setting.listed.is_some() && !message.is_erased());
        holds(matches!(is, Delivered | Read | Complained | HandedOver) == (message.state == State::Sent), "arrival");
        holds((is <= Damaged) == (message.state == State::Pending), "waiting");
        holds(is < CopyLeftOut, "it is about the main recipient");
        let says_it_never_left = is <= WillExpire || (Country..=Listed).contains(&is);
        holds(!says_it_never_left || !message.has_left(), "it may have left");
        holds(!stopped || is > NoRoute && is != InDoubt && is != LastCopySaved, "it promises what will be held");

        holds(verdict.can_resend == (resend_is_taken && setting.content_kept && !stopped), "the button");
        let offers = matches!(verdict.remedy, Some(Remedy::Resend | Remedy::ResendWouldWait));
        holds(!offers || verdict.can_resend && message.state != State::Sent, "the advice to resend");
        let some_provider_works = [setting.main, setting.backup].contains(&Health::Healthy);
        holds(some_provider_works || verdict.remedy != Some(Remedy::Resend), "a resend would wait");
        holds(some_provider_works || !matches!(is, InLine | LongWait | Retrying | Replayed), "no provider works");
        for (blamed, health) in [
            (Paused, Health::Paused),
            (Blocked, Health::Blocked),
            (Failing, Health::Failing),
            (Throttled, Health::Throttled),
        ] {
            let named = if verdict.provider == Some("main".into()) { setting.main } else { setting.backup };
            holds(is != blamed || named == health, "the provider is not as it says");
        }
    }
    verdicts.into_iter().map(|verdict| verdict.situation).collect()
}

#[test]
fn whatever_happens_to_a_message_its_verdict_agrees_with_the_lifecycle() {
    let (settings, mut chance, mut seen) = (every_setting(), fastrand::Rng::with_seed(17), BTreeSet::new());
    for _ in 0..400 {
        let mut life = Life::begin(|new, now| {
            new.send_at = (chance.u8(..5) == 0).then_some(now + Duration::from_mins(3));
            new.expires_at = (chance.u8(..4) == 0).then_some(now + Duration::from_mins(4));
        });
        for _ in 0..20 {
            seen.extend(check(&life, &chance.choose_multiple(settings.iter().copied(), 12)));
            seen.extend(check(&life, &[ALL_WELL]));
            life = life.by_chance(&mut chance);
        }
    }
    use Situation::*;
    let open =
        [InLine, LongWait, Scheduled, Retrying, Replayed, Paused, Blocked, Failing, Throttled, WillBeHeld, WillExpire];
    let left =
        [Sending, InDoubt, InDoubtForGood, WithProvider, Deferred, ReceiptLate, Delivered, NoSuchRecipient, Bounced];
    let ended = [Rejected, Exhausted, Expired, Environment, Listed, Cancelled, StoppedInDoubt, ExpiredInDoubt];
    let missed: Vec<_> = [&open[..], &left, &ended].concat().into_iter().filter(|it| !seen.contains(it)).collect();
    assert_eq!(missed, [], "the walk must reach these, to be worth anything");
}

#[test]
fn every_ending_with_every_cause_is_judged_truly_in_every_setting() {
    use Reason::*;
    let endings = [
        (State::Sent, &[None, Some(HandedOver)][..]),
        (State::Bounced, &[Some(Hard), Some(Soft)]),
        (State::DeadLetter, &[Invalid, Rejected, Exhausted, Expired, Unconfirmed, Unreadable].map(Some)),
        (State::Suppressed, &[Some(Environment), Some(List)]),
        (State::Cancelled, &[None]),
    ];
    let reasons: BTreeSet<_> = endings.iter().flat_map(|(_, reasons)| reasons.iter().flatten()).collect();
    assert_eq!(reasons.len(), Reason::ALL.len());
    let (settings, mut life) = (every_setting(), Life::begin(|_, _| ()));
    life.message.closed_at = Some(life.now);
    for (state, reason) in endings.iter().flat_map(|(state, reasons)| reasons.iter().map(|reason| (*state, *reason))) {
        for cause in Cause::ALL.iter().copied().map(Some).chain([None]) {
            (life.message.state, life.message.reason, life.message.cause) = (state, reason, cause);
            check(&life, &settings);
        }
    }
}

#[test]
fn someone_in_cc_is_never_told_the_main_recipients_fate() {
    let waiting = Life::begin(|new, _| new.cc = vec![BEN.to_owned()]);
    let taken = waiting.clone().claim(None).report(Outcome::Accepted("c1".into()));
    for kind in [ReceiptKind::Delivered, ReceiptKind::HardBounce] {
        assert_eq!(taken.clone().receipt(kind, None).situation_for(BEN), Situation::CopyUnknown);
    }
    assert_eq!(waiting.situation_for(BEN), Situation::InLine);
    assert_eq!(waiting.clone().claim(Some(Cause::Suppressed)).situation_for(BEN), Situation::CopyNotSent);

    let dropped = Input::DropCopies(vec![(BEN.parse().unwrap(), Reason::List)]);
    let without = waiting.claim(None).then(dropped).report(Outcome::Accepted("c1".into()));
    let without = without.receipt(ReceiptKind::Delivered, None);
    assert_eq!([ANA, BEN].map(|it| without.situation_for(it)), [Situation::Delivered, Situation::CopyLeftOut]);
}

#[test]
fn a_chain_is_called_failed_only_when_every_step_is_known_to_have_failed() {
    let of = |life: Life| life.verdicts(&[ALL_WELL], &Addressee::Main).remove(0);
    let leased = Life::begin(|_, _| ()).claim(None);
    let taken = leased.clone().report(Outcome::Accepted("c1".into()));
    let quiet = Life { now: taken.now + Duration::from_hours(80), ..taken.clone() };
    let (rejected, open) = (of(leased.report(Outcome::Rejected(None))), of(taken.clone()));
    let delivered = of(taken.receipt(ReceiptKind::Delivered, None));
    let unconfirmed = of(quiet.then(Input::GiveUp { provider_last_heard: None }));
    for (steps, more_wait, expected) in [
        ([Some(&delivered), Some(&rejected)], false, (ChainOutcome::Delivered, 0)),
        ([Some(&open), Some(&rejected)], false, (ChainOutcome::UnderWay, 0)),
        ([Some(&rejected), Some(&rejected)], true, (ChainOutcome::UnderWay, 1)),
        ([Some(&unconfirmed), Some(&rejected)], false, (ChainOutcome::InDoubt, 0)),
        ([None, Some(&rejected)], false, (ChainOutcome::Unknown, 0)),
        ([Some(&rejected), Some(&rejected)], false, (ChainOutcome::Failed, 1)),
    ] {
        assert_eq!(outcome(&steps, more_wait), expected);
    }
}
