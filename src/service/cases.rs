//! A message as support deals with it: its verdict, its fallback chain, and what stands in its way.

use std::collections::BTreeMap;

use super::outbox::require;
use super::suppressions::Suppression;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::{Actor, MessageId};
use crate::domain::message::needs::Need;
use crate::domain::message::recipient::Recipient;
use crate::domain::schedule::Routing;
use crate::domain::state::chain::{Chain, ChainEnd, Next};
use crate::domain::timeline::note::Note;
use crate::domain::verdict::chain::{self, ChainOutcome, Prospect, WaitingStep};
use crate::domain::verdict::{Addressee, Facts, Verdict};
use crate::domain::view::{MessageView, Trace};
use crate::domain::vocabulary::Channel;
use crate::store;
use crate::store::StoreError;
use crate::store::search::History;

/// A message, and what became of it for one of those whom it is addressed to.
pub(crate) struct Judged {
    pub(crate) message: MessageView,
    pub(crate) about: Addressee,
    /// That of the message, or of the step that `about` names.
    pub(crate) channel: Channel,
    pub(crate) verdict: Verdict,
    pub(crate) chain: Option<Chain>,
    pub(crate) has_copies: bool,
    cancellable: bool,
    /// Of the steps that wait on it.
    prospects: Vec<(MessageId, Prospect)>,
    steps_dropped: Option<ChainEnd>,
}

impl Judged {
    /// The first message of its chain, or itself.
    pub(crate) fn first_of_chain(&self) -> MessageId {
        self.chain.as_ref().and_then(|chain| chain.earlier.first().copied()).unwrap_or(self.message.id)
    }
}

pub(crate) struct Case {
    pub(crate) trace: Trace,
    pub(crate) judged: Judged,
    pub(crate) story: Option<Story>,
    /// The entries that would stop a message like it now.
    pub(crate) suppressions: Vec<Suppression>,
    /// Who made it, if it is a resend and its original is still kept.
    pub(crate) resent_by: Option<Actor>,
}

impl Case {
    /// Whether a cancel would stop it, or any step after it.
    pub(crate) fn can_cancel(&self) -> bool {
        let mut steps = self.story.iter().flat_map(|story| &story.steps);
        self.judged.cancellable
            || steps.any(|step| match step {
                StoryStep::Released(step) => step.cancellable && step.message.id > self.judged.message.id,
                StoryStep::Waiting(..) => true,
                StoryStep::NotKept | StoryStep::Dropped(_) => false,
            })
    }
}

/// A fallback chain, from its first message.
pub(crate) struct Story {
    pub(crate) steps: Vec<StoryStep>,
    pub(crate) outcome: ChainOutcome,
    /// The place of the step that the outcome is about.
    pub(crate) decisive: usize,
}

pub(crate) enum StoryStep {
    Released(Box<Judged>),
    /// It was released, and retention has removed it.
    NotKept,
    Waiting(WaitingStep, Prospect),
    Dropped(Option<ChainEnd>),
}

impl Outbox {
    /// `about` may name someone in its cc or bcc, or the recipient of a step that waits on it.
    pub(crate) async fn case(&self, caller: &Caller, id: MessageId, about: Option<&str>) -> Result<Case, OutboxError> {
        require(caller, Right::Support)?;
        let history = self.history(caller, id).await?;
        let about = self.addressee(&history, about.and_then(Recipient::recognise)).await?;
        let judged = self.judge(vec![(history.clone(), about)]).await?.pop().ok_or(OutboxError::NotFound("message"))?;
        let (mut trace, _) = self.with_content(caller, history).await?;
        self.record_reads(caller, std::slice::from_mut(&mut trace)).await?;
        let whose = judged.about.other().map(Recipient::address).or(trace.message.to.as_deref());
        let mut suppressions = self.suppressions_of(caller, whose.unwrap_or_default()).await?;
        suppressions.retain(|entry| entry.channel.is_none_or(|channel| channel == judged.channel));
        let (story, resent_by) = (self.story(&judged).await?, self.resent_by(&trace.message).await?);
        Ok(Case { trace, judged, story, suppressions, resent_by })
    }

    async fn addressee(&self, history: &History, named: Option<Recipient>) -> Result<Addressee, StoreError> {
        let message = &history.record.message;
        let Some(named) = named.filter(|named| Some(named.key()) != message.progress.recipient) else {
            return Ok(Addressee::Main);
        };
        if store::envelopes::recipient_keys(&self.store, message.id).await?.contains(&named.key()) {
            return Ok(Addressee::Copy(named));
        }
        let later = message.progress.chain.as_ref().map_or(&[][..], |chain| &chain.later);
        let steps = store::steps::waiting_among(&self.store, later).await?;
        let waits = steps.values().any(|step| step.is_to(&named));
        Ok(if waits { Addressee::Step(named) } else { Addressee::Main })
    }

    pub(super) async fn judge(&self, found: Vec<(History, Addressee)>) -> Result<Vec<Judged>, StoreError> {
        let to = |History { record, .. }: &History| {
            Recipient::parse(record.envelope.channel, record.envelope.to.as_ref()?).ok()
        };
        let people = found.iter().flat_map(|(history, about)| to(history).into_iter().chain(about.other().cloned()));
        let later = |History { record, .. }: &History| {
            let waited_on = record.message.progress.chain.as_ref().filter(|chain| chain.next == Next::Waiting);
            waited_on.map(|chain| chain.later.clone()).unwrap_or_default()
        };
        let mut keys: Vec<_> = people.map(|recipient| recipient.key()).collect();
        let steps: Vec<_> = found.iter().flat_map(|(history, _)| later(history)).collect();
        let waiting = store::steps::waiting_among(&self.store, &steps).await?;
        keys.extend(waiting.values().filter_map(|step| Some(step.recipient()?.key())));
        let ids: Vec<_> = found.iter().map(|(history, _)| history.record.envelope.id).collect();
        let suppressed = &store::suppressions::against(&self.store, &keys).await?;
        let kept = store::contents::kept_among(&self.store, &ids).await?;
        let replayed = store::replays::unreleased_among(&self.store, &ids).await?;
        let providers = &store::providers::states(&self.store, self.rules()).await?;
        let routing = Routing { rules: self.rules(), providers, now: self.now() };
        let judge = |(history, about): (History, Addressee)| {
            let steps: Vec<_> = later(&history).iter().filter_map(|id| waiting.get(id).cloned()).collect();
            let (to, History { record, events }) = (to(&history), history);
            let (message, content_kept) = (&record.message, kept.contains(&record.envelope.id));
            let (to, steps, in_replay) = (to.as_ref(), &steps[..], replayed.contains(&message.id));
            let facts = Facts { message, events: &events, to, routing, suppressed, content_kept, steps, in_replay };
            let is_theirs = |step: &&WaitingStep| matches!(&about, Addressee::Step(named) if step.is_to(named));
            Judged {
                verdict: Verdict::of(facts, &about),
                channel: steps.iter().find(is_theirs).map_or(message.channel, |step| step.channel),
                prospects: steps.iter().map(|step| (step.id, step.prospect(facts))).collect(),
                about,
                chain: message.progress.chain.clone(),
                has_copies: message.progress.needs.contains(Need::Copies),
                cancellable: message.is_cancellable(),
                steps_dropped: events.iter().find_map(|event| match event.note {
                    Some(Note::StepsDropped { why, .. }) => Some(why),
                    _ => None,
                }),
                message: record.into(),
            }
        };
        Ok(found.into_iter().map(judge).collect())
    }

    async fn story(&self, judged: &Judged) -> Result<Option<Story>, StoreError> {
        let Some(Chain { earlier, later, .. }) = &judged.chain else { return Ok(None) };
        let ids = [&earlier[..], &[judged.message.id], later].concat();
        // In this order, a step that is released meanwhile is found twice, and not missed.
        let mut waiting = store::steps::waiting_among(&self.store, later).await?;
        let histories = store::search::histories(&self.store, &ids).await?;
        let mut released = self.judge(histories.into_iter().map(|it| (it, Addressee::Main)).collect()).await?;
        let prospects: BTreeMap<_, _> = released.iter().flat_map(|step| step.prospects.clone()).collect();
        let mut steps = Vec::new();
        for id in ids {
            let own = released.iter().position(|step| step.message.id == id).map(|place| released.remove(place));
            steps.push(match (own, waiting.remove(&id), steps.last()) {
                (Some(step), ..) => StoryStep::Released(Box::new(step)),
                (_, Some(step), _) => StoryStep::Waiting(step, prospects.get(&id).copied().unwrap_or(Prospect::Goes)),
                (.., Some(StoryStep::Released(before))) if before.message.fell_back_to.is_none() => {
                    StoryStep::Dropped(before.steps_dropped)
                }
                (.., Some(StoryStep::Dropped(why))) => StoryStep::Dropped(*why),
                _ => StoryStep::NotKept,
            });
        }
        let verdicts = steps.iter().filter_map(|step| match step {
            StoryStep::Released(step) => Some(Some(&step.verdict)),
            StoryStep::NotKept => Some(None),
            StoryStep::Waiting(..) | StoryStep::Dropped(_) => None,
        });
        let more_wait = steps.iter().any(|step| matches!(step, StoryStep::Waiting(..)));
        let (outcome, decisive) = chain::outcome(&verdicts.collect::<Vec<_>>(), more_wait);
        Ok(Some(Story { steps, outcome, decisive }))
    }

    /// The message that a resend made, and who asked for it.
    pub(crate) async fn resend_made(
        &self,
        caller: &Caller,
        copy: MessageId,
    ) -> Result<(MessageView, Option<Actor>), OutboxError> {
        let copy = MessageView::from(self.history(caller, copy).await?.record);
        let by = self.resent_by(&copy).await?;
        Ok((copy, by))
    }

    async fn resent_by(&self, copy: &MessageView) -> Result<Option<Actor>, StoreError> {
        let Some(original) = copy.resend_of else { return Ok(None) };
        let events = store::search::history(&self.store, original).await?.into_iter().flat_map(|it| it.events);
        let made_it = Some(Note::ResentAs { copy: copy.id });
        Ok(events.into_iter().find(|event| event.note == made_it).map(|event| event.actor))
    }
}
