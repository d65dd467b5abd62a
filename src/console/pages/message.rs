//! One message: what became of it, its timeline, and what support can do about it.

use askama::Template;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse};

use crate::console::failure::Failure;
use crate::console::notice::Notice;
use crate::console::timeline::{self, Step};
use crate::console::verdict::{Circumstances, Verdict};
use crate::console::visit::{PageResult, Visit};
use crate::domain::ids::MessageId;
use crate::domain::timeline::note::Note;
use crate::domain::view::MessageView;
use crate::domain::vocabulary::{Reason, State};
use crate::service::messages::Resent;
use crate::service::overview::Case;

/// `sandbox` holds even if the body is opened outside its frame.
const MAIL_POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; \
    form-action 'none'; base-uri 'none'; frame-ancestors 'self'";
/// Tags that make a browser connect to a host ahead of time, which no policy forbids.
const CONNECTING_TAGS: [&str; 3] = ["link", "iframe", "frame"];

#[derive(Template)]
#[template(path = "message.html")]
struct MessagePage<'a> {
    v: &'a Visit,
    case: &'a Case,
    m: &'a MessageView,
    verdict: Verdict<'a>,
    steps: Vec<Step<'a>>,
    /// Its own address, to share.
    url: String,
}

impl MessagePage<'_> {
    /// Why it cannot be resent, where its next step may say to.
    fn resend_obstacle(&self) -> Option<&'static str> {
        match self.m {
            _ if !self.is_of_a_kind_to_resend() => None,
            MessageView { sensitive: true, .. } => Some("obstacle-sensitive"),
            _ if !self.case.content_kept => Some("obstacle-content-gone"),
            MessageView { expires_at: Some(at), .. } if *at <= self.v.now => Some("obstacle-expired"),
            _ => None,
        }
    }

    fn is_of_a_kind_to_resend(&self) -> bool {
        let m = self.m;
        m.state != State::Pending && m.to.is_some() && !matches!(m.reason, Some(Reason::Invalid | Reason::Expired))
    }

    /// A resend to a suppressed recipient would only be suppressed.
    fn offers_resend(&self) -> bool {
        self.is_of_a_kind_to_resend() && self.resend_obstacle().is_none() && self.case.suppression.is_none()
    }

    /// The button stands out where sending it again is the likely remedy.
    fn resend_style(&self) -> &'static str {
        let needless = matches!(self.m.state, State::Sent | State::Queued | State::Cancelled);
        if needless || self.m.resent_as.is_some() { "" } else { "primary" }
    }

    /// What the provider, or a check, said about the way that it stands.
    fn last_word(&self) -> Option<&str> {
        let explains = matches!(self.m.state, State::Bounced | State::DeadLetter);
        self.steps
            .iter()
            .rev()
            .filter(|_| explains)
            .take_while(|step| step.moved_to != Some(State::Queued))
            .find_map(|step| step.quote)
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
        let (v, m) = (self.v, self.m);
        let state = m.reason.map_or(m.state.to_string(), |reason| format!("{}/{reason}", m.state));
        let facts = [
            ("to", m.to.as_ref().map(|to| format!("{to} ({})", v.word("channel", m.channel)))),
            ("state", Some(state)),
            ("cause", m.cause.map(|cause| format!("{} ({cause})", v.why(&cause)))),
            ("submitted", Some(format!("{} {} ({})", v.date(&m.created_at), v.clock(&m.created_at), v.zone_name()))),
            ("external-id", m.external_id.clone()),
            ("provider", m.provider.as_ref().map(ToString::to_string)),
            ("correlation-id", m.correlation_id.as_ref().map(ToString::to_string)),
            ("id", Some(m.id.to_string())),
        ];
        let lines =
            facts.into_iter().filter_map(|(name, value)| Some(format!("{}: {}", v.word("field", name), value?)));
        std::iter::once(self.verdict.dated_sentence(v).to_string()).chain(lines).collect::<Vec<_>>().join("\n")
    }
}

fn url(v: &Visit, id: MessageId) -> String {
    format!("{}/messages/{id}", v.root)
}

pub(super) async fn render(v: &Visit, id: MessageId) -> PageResult {
    let case = v.outbox.case(v.caller()?, id).await?;
    let around = Circumstances {
        providers: &v.outbox.providers(v.caller()?).await?,
        queued_after: v.outbox.rules().queued_after,
        suppressed: case.suppression.is_some(),
    };
    let (verdict, steps) = (Verdict::of(&case.trace, &around, v.now), timeline::steps(&case.trace, v));
    v.render(&MessagePage { v, case: &case, m: &case.trace.message, verdict, steps, url: url(v, id) })
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    render(&v, v.id()?).await
}

/// An email's own HTML, for the frame on its page.
pub(in crate::console) async fn html_body(v: Visit) -> PageResult {
    if !v.caller()?.sees_content() {
        return Err(Failure::ADMIN_ONLY);
    }
    let content = v.outbox.message(v.caller()?, v.id()?).await?.content;
    let html = content.and_then(|content| content.html).ok_or(Failure::NO_SUCH_PAGE)?;
    Ok(([(CONTENT_SECURITY_POLICY, MAIL_POLICY)], Html(without_connections(&html))).into_response())
}

/// Renames the [`CONNECTING_TAGS`] to ones that mean nothing. Links are aimed at a new window,
/// which the sandbox refuses to open.
fn without_connections(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let opens = |tag: &&str| piece.get(..tag.len()).is_some_and(|name| name.eq_ignore_ascii_case(tag));
        safe.extend([if CONNECTING_TAGS.iter().any(opens) { "<inert-" } else { "<" }, piece]);
    }
    safe + r#"<base target="_blank">"#
}

pub(in crate::console) async fn resend(v: Visit) -> PageResult {
    let (Resent::Now(copy) | Resent::AMomentAgo(copy)) = v.outbox.resend(v.caller()?, v.id()?).await?;
    v.done(Notice::done("notice-resent"), &url(&v, copy))
}

pub(in crate::console) async fn cancel(v: Visit) -> PageResult {
    let cancelled = v.outbox.cancel(v.caller()?, v.id()?).await?;
    v.done(Notice::done("notice-cancelled"), &url(&v, cancelled.message.id))
}
