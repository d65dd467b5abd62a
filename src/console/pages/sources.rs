//! Each source's volume, failures and quota.

use askama::Template;
use jiff::ToSpan;

use crate::console::breakdown::Breakdown;
use crate::console::filters::{FIELDS, Filters};
use crate::console::visit::{PageResult, Visit};
use crate::service::messages::MessageFilter;
use crate::service::sources::SourceView;

/// Each with the number of days that it has before today.
const PERIODS: [(&str, Option<i32>); 4] = [("all", None), ("today", Some(0)), ("week", Some(6)), ("month", Some(29))];

#[derive(Template)]
#[template(path = "sources.html")]
struct SourcesPage<'a> {
    v: &'a Visit,
    sources: Vec<(SourceView, Breakdown)>,
}

struct Period {
    name: &'static str,
    link: String,
    is_chosen: bool,
}

impl SourcesPage<'_> {
    fn periods(&self) -> [Period; PERIODS.len()] {
        let (v, today) = (self.v, self.v.zone.to_datetime(self.v.now.to_jiff()).date());
        PERIODS.map(|(name, days)| {
            let from = days.map(|days| today.saturating_sub(days.days()).to_string());
            let period = [("from", from.as_deref()), ("zone", days.map(|_| v.zone_name()))];
            let kept = ["source", "channel", "cause"].map(|name| (name, v.field(name)));
            let is_chosen = v.field("from") == from.as_deref() && v.field("to").is_none();
            Period { name, link: v.link("/sources", period.into_iter().chain(kept)), is_chosen }
        })
    }

    fn is_cut_short(&self) -> bool {
        self.sources.iter().any(|(source, _)| source.outcomes.total().cut_short)
    }
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let Filters { since: created_after, until: created_before, source, channel, cause } = Filters::of(&v)?;
    let filter = MessageFilter { created_after, created_before, source, channel, cause, ..MessageFilter::default() };
    let with_breakdown = |source: SourceView| {
        let counted =
            FIELDS.map(|name| (name, if name == "source" { Some(source.name.as_str()) } else { v.field(name) }));
        let breakdown = Breakdown::new(&v, &source.outcomes, &counted);
        (source, breakdown)
    };
    let sources = v.outbox.sources(v.caller()?, &filter).await?.into_iter().map(with_breakdown).collect();
    v.render(&SourcesPage { v: &v, sources })
}
