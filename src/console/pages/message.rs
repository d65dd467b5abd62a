//! One message: what became of it, its timeline, and what support can do about it.

use askama::Template;

use crate::console::failure::Failure;
use crate::console::localizer::{Localizer, Phrase};
use crate::console::mail_frame;
use crate::console::notice::Notice;
use crate::console::timeline::{self, Step};
use crate::console::visit::{PageResult, Visit};
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Seen;
use crate::domain::message::search_terms::SearchTerms;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;
use crate::domain::verdict::Remedy;
use crate::domain::verdict::chain::{ChainOutcome, Prospect};
use crate::domain::view::MessageView;
use crate::domain::vocabulary::State;
use crate::service::OutboxError;
use crate::service::cases::{Case, Judged, StoryStep};
use crate::service::messages::{Cancelled, ResendResult};

#[derive(Template)]
#[template(path = "message.html")]
struct MessagePage<'a> {
    v: &'a Visit,
    case: &'a Case,
    judged: &'a Judged,
    m: &'a MessageView,
    steps: Vec<Step<'a>>,
    /// What was searched for, if a search led straight here.
    terms: Option<&'a SearchTerms>,
    /// Its own address, less whom it is shown for.
    url: String,
}

impl MessagePage<'_> {
    /// The page follows a message, and its chain, until nothing more can change by itself.
    fn is_live(&self) -> bool {
        let is_open = |step: &StoryStep| match step {
            StoryStep::Released(step) => !step.message.state.is_closed(),
            step => matches!(step, StoryStep::Waiting(..)),
        };
        !self.m.state.is_closed()
            || matches!(self.judged.verdict.remedy, Some(Remedy::AutomaticReplay | Remedy::InReplay))
            || self.case.story.iter().flat_map(|story| &story.steps).any(is_open)
    }

    /// The button stands out where sending it again is the remedy.
    fn resend_style(&self) -> &'static str {
        if self.judged.verdict.remedy == Some(Remedy::Resend) { "primary" } else { "" }
    }

    fn cancel_key(&self) -> &'static str {
        if self.case.trace.cancellable { "cancel" } else { "cancel-steps" }
    }

    /// What whoever confirms a resend should know.
    fn resend_cautions(&self) -> Vec<Phrase> {
        let (v, m) = (self.v, self.m);
        let earlier = self.case.trace.events.iter().rfind(|event| event.kind == EventKind::Resent);
        let outcome = self.case.story.as_ref().map(|story| story.outcome);
        let may_arrive = matches!(m.state, State::Sent | State::Queued)
            || self.judged.verdict.situation.is_in_doubt()
            || outcome.is_some_and(|outcome| outcome != ChainOutcome::Failed);
        let cautions = [
            self.replacement().map(|_| v.t("resend.replaced")),
            earlier.map(|it| v.t("resend.again").with("who", v.name_of(&it.actor)).with("when", v.when(&it.at))),
            m.send_at.filter(|at| *at > v.now).map(|at| v.t("resend.date").with("when", v.when(&at))),
            may_arrive.then(|| v.t("resend.twice")),
            self.judged.has_copies.then(|| v.t("resend.copies")),
            outcome.map(|_| v.t(if m.steps_waiting > 0 { "resend.steps-wait" } else { "resend.chain" })),
        ];
        cautions.into_iter().flatten().collect()
    }

    /// What the provider said about the way that it stands.
    fn last_word(&self) -> Option<&str> {
        let explains =
            matches!(self.m.state, State::Bounced | State::DeadLetter) && self.judged.about.other().is_none();
        let since_taken = self.steps.iter().rev().take_while(|step| explains && step.moved_to != Some(State::Queued));
        let from_provider = |step: &&Step| step.event.provider.is_some() && step.event.kind != EventKind::CopyReported;
        since_taken.filter(from_provider).find_map(|step| step.quote)
    }

    fn replacement(&self) -> Option<MessageId> {
        self.case.trace.events.iter().find_map(|event| match event.note {
            Some(Note::ReplacedBy { replacement }) => Some(replacement),
            _ => None,
        })
    }

    fn sees_content(&self) -> bool {
        self.v.caller().is_ok_and(|caller| caller.sees_content())
    }

    /// Plain text for a ticket. It never holds a subject or body.
    fn summary(&self) -> String {
        let (v, m, Judged { about, verdict, .. }) = (self.v, self.m, self.judged);
        let state = m.reason.map_or(m.state.to_string(), |reason| format!("{}/{reason}", m.state));
        let (own, to) = (about.other().is_none(), about.other().map(ToString::to_string).or(m.to.clone()));
        let cause = verdict.cause.or(m.cause.filter(|_| own));
        let facts = [
            ("to", to.map(|to| format!("{to} ({})", v.word("channel", self.judged.channel)))),
            ("state", own.then_some(state)),
            ("cause", cause.map(|cause| format!("{} ({cause})", v.why(&cause)))),
            ("fallback", self.case.story.as_ref().map(|story| v.chain_outcome(story).to_string())),
            ("resent-as", m.resent_as.map(|id| id.to_string())),
            ("submitted", Some(format!("{} {} ({})", v.date(&m.created_at), v.clock(&m.created_at), v.zone_name()))),
            ("external-id", m.external_id.clone()),
            ("provider", m.provider.as_ref().map(ToString::to_string)),
            ("correlation-id", m.correlation_id.as_ref().map(ToString::to_string)),
            ("id", Some(m.id.to_string())),
        ];
        let lines =
            facts.into_iter().filter_map(|(name, value)| Some(format!("{}: {}", v.word("field", name), value?)));
        let sentence = v.verdict_with(self.judged, Localizer::when_dated).to_string();
        std::iter::once(sentence).chain(lines).collect::<Vec<_>>().join("\n")
    }
}

fn url(v: &Visit, id: MessageId) -> String {
    format!("{}/messages/{id}", v.root)
}

impl Visit {
    /// A message's page, for the same person as this verdict.
    pub(in crate::console) fn link_to(&self, judged: &Judged) -> String {
        let about = judged.about.other().map(|other| other.address());
        self.link(&format!("/messages/{}", judged.message.id), [("for", about)])
    }
}

pub(super) async fn render(v: &Visit, id: MessageId, about: Option<&str>, terms: Option<&SearchTerms>) -> PageResult {
    let case = &v.outbox.case(v.caller()?, id, about).await?;
    let (judged, m, steps) = (&case.judged, &case.trace.message, timeline::steps(case, v));
    v.render(&MessagePage { v, case, judged, m, steps, terms, url: url(v, id) })
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    render(&v, v.id()?, v.field("for"), None).await
}

/// An email's own HTML, for the frame on its page.
pub(in crate::console) async fn html_body(v: Visit) -> PageResult {
    if !v.caller()?.sees_content() {
        return Err(Failure::ADMIN_ONLY);
    }
    let content = v.outbox.message(v.caller()?, v.id()?).await?.content;
    Ok(mail_frame::response(&content.and_then(|content| content.html).ok_or(Failure::NO_SUCH_PAGE)?))
}

pub(in crate::console) async fn resend(v: Visit) -> PageResult {
    let resent_as = v.parsed("resent_as")?;
    let seen = v.parsed("state")?.map(|state| Seen { state, resent_as });
    let resent = v.outbox.resend(v.caller()?, v.id()?, seen).await?;
    let (ResendResult::Now(copy) | ResendResult::Earlier(copy)) = resent;
    let (m, by) = v.outbox.resend_made(v.caller()?, copy).await?;
    let notice = match (resent, by) {
        (ResendResult::Earlier(_), Some(by)) => Notice::warning("notice-resent-earlier").by(&by).at(m.created_at),
        (ResendResult::Earlier(_), None) => Notice::warning("notice-resent-before").at(m.created_at),
        _ if m.state == State::Suppressed => Notice::warning("notice-resent-held"),
        _ => match m.send_at {
            Some(at) => Notice::done("notice-resent-for-later").at(at),
            None => Notice::done("notice-resent"),
        },
    };
    v.done(notice, &url(&v, copy))
}

pub(in crate::console) async fn cancel(v: Visit) -> PageResult {
    let notice = match v.outbox.cancel(v.caller()?, v.id()?).await {
        Ok(Cancelled::Message) => Notice::done("notice-cancelled"),
        Ok(Cancelled::Already) => Notice::warning("notice-cancelled-already"),
        Ok(Cancelled::LaterSteps) => Notice::warning("notice-cancelled-steps"),
        Ok(Cancelled::UnlessItLeft) => Notice::warning("notice-cancelled-unless-left"),
        Err(OutboxError::Refused(_)) if v.field("only_steps").is_some() => Notice::warning("notice-no-steps-left"),
        Err(error) => return Err(error.into()),
    };
    v.done(notice, &url(&v, v.id()?))
}
