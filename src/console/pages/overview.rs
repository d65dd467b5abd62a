//! The page for whoever is on call.

use askama::Template;

use crate::console::diagnosis::{self, Observation, Side};
use crate::console::diagram::LAYOUTS;
use crate::console::notice::Notice;
use crate::console::plots::{self, Plot, Span};
use crate::console::visit::{PageResult, Visit};
use crate::domain::vocabulary::State;
use crate::service::audit::AuditEntry;
use crate::service::overview::{Overview, Period};
use crate::service::stats::Reconciliation;

const ACTIONS_SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    v: &'a Visit,
    overview: &'a Overview,
    findings: Vec<Observation>,
    span: Span,
    periods: &'a [Period],
    plots: [Plot; 3],
    actions: Vec<AuditEntry>,
}

/// The name of the icon and colour for the gravest of these findings.
fn mood<'a>(findings: impl IntoIterator<Item = &'a Observation>) -> &'static str {
    findings.into_iter().next().map_or("good", |gravest| if gravest.stops_sending { "bad" } else { "warning" })
}

impl OverviewPage<'_> {
    fn mood(&self) -> &'static str {
        mood(&self.findings)
    }

    fn mood_of(&self, side: &Side) -> &'static str {
        mood(self.findings.iter().filter(|finding| finding.side == *side))
    }

    fn count(&self, state: &State) -> String {
        self.v.figure(self.overview.stats.states.get(state).unwrap_or(&0))
    }

    /// The times under a chart: of its first bar, and of its middle one.
    fn axis(&self) -> Vec<String> {
        let marked = self.periods.iter().step_by(self.periods.len().div_ceil(2).max(1));
        marked.map(|period| self.v.clock(&period.start)).collect()
    }

    fn work_of(&self, run: &Reconciliation) -> String {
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
        let told: Vec<_> =
            done.map(|(name, count)| self.v.word("run", name).count(&(count as u64)).to_string()).collect();
        if told.is_empty() { self.v.t("run-idle").to_string() } else { told.join(", ") }
    }
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let (outbox, caller) = (&v.outbox, v.caller()?);
    let span = v.parsed("span")?.unwrap_or(Span::Hour);
    let (minutes, count) = span.bars();
    let (overview, periods) = (outbox.overview(caller).await?, outbox.closings(caller, minutes, count).await?);
    let actions = outbox.notable_actions(caller, ACTIONS_SHOWN).await?;
    v.render(&OverviewPage {
        v: &v,
        overview: &overview,
        findings: diagnosis::findings(&overview, &v),
        span,
        periods: &periods,
        plots: plots::plots(&periods, &v),
        actions,
    })
}

pub(in crate::console) async fn pause(v: Visit) -> PageResult {
    v.outbox.pause_provider(v.caller()?, v.field("name").unwrap_or_default(), v.field("reason")).await?;
    v.done(Notice::done("notice-paused"), &v.link("/overview", []))
}

pub(in crate::console) async fn resume(v: Visit) -> PageResult {
    v.outbox.resume_provider(v.caller()?, v.field("name").unwrap_or_default()).await?;
    v.done(Notice::done("notice-resumed"), &v.link("/overview", []))
}

pub(in crate::console) async fn reconcile(v: Visit) -> PageResult {
    v.outbox.reconcile(v.caller()?).await?;
    v.done(Notice::done("notice-reconciled"), &v.link("/overview", []))
}
