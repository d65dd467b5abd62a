//! The page for whoever is on call.

use askama::Template;

use crate::console::diagnosis::{self, Facts, Finding, Gravity, Side};
use crate::console::diagram::LAYOUTS;
use crate::console::notice::Notice;
use crate::console::plots::{self, Plot, Span};
use crate::console::visit::{PageResult, Visit};
use crate::domain::ids::ProviderName;
use crate::domain::schedule::{Health, Pause, Routing};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Priority, State};
use crate::service::audit::AuditEntry;
use crate::service::overview::{Overview, Period};
use crate::service::providers::{ProviderView, Switched};
use crate::service::stats::Reconciliation;

const ACTIONS_SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    v: &'a Visit,
    overview: &'a Overview,
    findings: Vec<Finding>,
    span: Span,
    periods: &'a [Period],
    plots: [Plot; 3],
    actions: Vec<AuditEntry>,
}

impl OverviewPage<'_> {
    fn gravity(&self) -> Gravity {
        self.findings.first().map_or(Gravity::Fine, Finding::gravity)
    }

    /// What becomes of a provider's messages is said once.
    fn is_first_of_provider(&self, finding: &Finding) -> bool {
        self.findings.iter().find(|other| other.provider == finding.provider && other.diversion.is_some())
            == Some(finding)
    }

    /// The name of a side's icon and colour.
    fn mood_of(&self, side: &Side) -> &'static str {
        let own = self.findings.iter().filter(|finding| finding.side() == *side);
        own.map(Finding::is_outage).max().map_or("good", |outage| if outage { "bad" } else { "warning" })
    }

    /// Each is the name of an icon and colour, and of a word. A pause does not hide a failure.
    fn badges(&self, name: &ProviderName) -> Vec<(&'static str, &'static str)> {
        let Some(state) = self.overview.providers.get(name) else { return Vec::new() };
        let health = match state.health_but_for_pause(self.v.now) {
            Health::Healthy if state.standing_error().is_some() => Some(("warning", "last_call_failed")),
            Health::Healthy if state.pause.is_some() => None,
            health => Some((health.as_str(), health.as_str())),
        };
        state.pause.iter().map(|_| ("paused", "paused")).chain(health).collect()
    }

    /// It changes with any pause or resume, which a notice may then no longer be true of.
    fn pauses(&self) -> String {
        self.overview.providers.values().filter_map(|state| state.pause.as_ref().map(Pause::mark)).collect()
    }

    /// One that is overdue is waiting for a message to be made with.
    fn next_probe(&self, provider: &ProviderView) -> Option<Timestamp> {
        provider.next_probe_at.filter(|at| *at > self.v.now)
    }

    fn scheduled(&self, priority: &Priority) -> u64 {
        self.overview.scheduled.get(priority).copied().unwrap_or(0)
    }

    fn all_scheduled(&self) -> u64 {
        self.overview.scheduled.values().sum()
    }

    fn count(&self, state: &State) -> String {
        let apart = if *state == State::Pending { self.all_scheduled() } else { 0 };
        self.v.figure(&self.overview.stats.states.get(state).unwrap_or(&0).saturating_sub(apart))
    }

    /// The times under a chart: of its first bar, and of its middle one.
    fn axis(&self) -> Vec<String> {
        let marked = self.periods.iter().step_by(self.periods.len().div_ceil(2).max(1));
        marked.map(|period| self.v.clock(&period.start)).collect()
    }

    fn work_of(&self, run: &Reconciliation) -> String {
        work_of(run, self.v).unwrap_or_else(|| self.v.t("run-idle").to_string())
    }
}

/// `None` if it found nothing to do.
fn work_of(run: &Reconciliation, v: &Visit) -> Option<String> {
    let c = &run.counts;
    let counts = [
        ("matched", c.matched),
        ("rescued", c.rescued),
        ("expired", c.expired),
        ("exhausted", c.exhausted),
        ("looked-up", c.looked_up),
        ("closed", c.closed),
        ("requeued", c.requeued),
        ("unconfirmed", c.unconfirmed),
        ("replayed", c.replayed),
        ("swept", c.swept),
        ("purged", c.purged),
    ];
    let done = counts.into_iter().filter(|(_, count)| *count > 0);
    let told: Vec<_> = done.map(|(name, count)| v.word("run", name).count(&(count as u64)).to_string()).collect();
    (!told.is_empty()).then(|| told.join(", "))
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let (outbox, caller) = (&v.outbox, v.caller()?);
    let span = v.parsed("span")?.unwrap_or(Span::Hour);
    let (minutes, count) = span.bars();
    let (overview, periods) = (outbox.overview(caller).await?, outbox.closings(caller, minutes, count).await?);
    let actions = outbox.notable_actions(caller, ACTIONS_SHOWN).await?;
    let facts = Facts {
        routing: Routing { rules: outbox.rules(), providers: &overview.providers, now: v.now },
        heads: &overview.heads,
        unanswered: &overview.unanswered,
        reconciliations: &overview.reconciliations,
    };
    v.render(&OverviewPage {
        v: &v,
        overview: &overview,
        findings: diagnosis::findings(facts),
        span,
        periods: &periods,
        plots: plots::plots(&periods, &v),
        actions,
    })
}

/// Names the provider, and tells of the pause that it has now.
fn about(notice: Notice, provider: &ProviderView, v: &Visit) -> Notice {
    let notice = notice.with("provider", &provider.name);
    match &provider.pause {
        Some(pause) => notice.by(&pause.by).at(pause.at).with("reason", v.pause_reason(pause)),
        None => notice.at(v.now),
    }
}

pub(in crate::console) async fn pause(v: Visit) -> PageResult {
    let name = v.field("name").unwrap_or_default();
    let seen = v.parsed("resumed")?.map(Timestamp::from_millis);
    let Switched { provider, changed } = v.outbox.pause_provider(v.caller()?, name, v.field("reason"), seen).await?;
    let notice = match (changed, &provider.pause) {
        (true, _) => Notice::done("notice-paused"),
        (false, Some(_)) => Notice::warning("notice-paused-already"),
        (false, None) => Notice::warning("notice-resumed-since"),
    };
    v.done(about(notice, &provider, &v), &v.link("/overview", []))
}

pub(in crate::console) async fn resume(v: Visit) -> PageResult {
    let name = v.field("name").unwrap_or_default();
    let Switched { provider, changed } = v.outbox.resume_provider(v.caller()?, name, v.field("pause")).await?;
    let notice = match (changed, &provider.pause) {
        (true, _) if provider.last_call_failed => Notice::warning("notice-resumed-failing"),
        (true, _) => Notice::done("notice-resumed"),
        (false, Some(_)) => Notice::warning("notice-paused-anew"),
        (false, None) => Notice::warning("notice-resumed-already"),
    };
    v.done(about(notice, &provider, &v), &v.link("/overview", []))
}

pub(in crate::console) async fn reconcile(v: Visit) -> PageResult {
    let notice = match work_of(&v.outbox.reconcile(v.caller()?).await?, &v) {
        Some(work) => Notice::done("notice-reconciled").with("work", work),
        None => Notice::done("notice-reconciled-idle"),
    };
    v.done(notice, &v.link("/overview", []))
}
