//! The overview's bar charts: what closed, what failed, and how long delivery took.

use std::time::Duration;

use super::localizer::{Localizer, Phrase};
use crate::domain::vocabulary::{State, words};
use crate::service::overview::{Counts, DELIVERY_BOUNDS, Period, Tally};

/// A chart's height in the units of its SVG. A bar is one unit wide.
const HEIGHT: f64 = 100.0;
/// So that one failure among thousands can still be seen.
const LOWEST_BAR: f64 = 2.0;

words! {
    /// How far back the charts go.
    pub(super) enum Span {
        Hour = "hour",
        Day = "day",
    }
}

impl Span {
    /// The minutes in a bar, and the number of bars.
    pub(super) fn bars(self) -> (u16, u16) {
        match self {
            Self::Hour => (1, 60),
            Self::Day => (30, 48),
        }
    }
}

pub(super) struct Plot {
    /// Its name in `locales` and in the style sheet.
    pub(super) name: &'static str,
    /// The figure for the whole span.
    pub(super) headline: String,
    pub(super) caption: Phrase,
    /// The value at its top edge.
    pub(super) scale: String,
    pub(super) bars: Vec<Bar>,
    /// What its solid and its hollow parts stand for, if it has both.
    pub(super) legend: Option<(Phrase, Phrase)>,
}

/// A solid part, with a hollow one on top.
pub(super) struct Bar {
    pub(super) place: usize,
    pub(super) solid: f64,
    pub(super) hollow: f64,
    pub(super) tip: String,
}

fn closed(counts: &Counts, state: State) -> u64 {
    counts.get(Tally::Closed(state))
}

fn all_closed(counts: &Counts) -> u64 {
    State::ALL.iter().map(|state| closed(counts, *state)).sum()
}

fn mean_delivery_millis(counts: &Counts) -> Option<u64> {
    counts.get(Tally::DeliveryMillis).checked_div(closed(counts, State::Sent))
}

/// The least bound that 95 in 100 deliveries were within. `None` if that is beyond the last.
fn bound_of_most_deliveries(counts: &Counts) -> Option<Duration> {
    let mut within = 0;
    let bound = DELIVERY_BOUNDS.into_iter().find(|bound| {
        within += counts.get(Tally::DeliveredWithin(*bound));
        within * 20 >= closed(counts, State::Sent) * 19
    });
    bound.filter(|bound| *bound < u32::MAX).map(|bound| Duration::from_secs(bound.into()))
}

/// The least of 1, 2, 5, 10, 20 and so on that holds `highest`.
fn round_up(highest: u64) -> u64 {
    let steps = (0..19).flat_map(|power| [1, 2, 5].map(|step| step * 10u64.pow(power)));
    steps.into_iter().find(|step| *step >= highest).unwrap_or(highest)
}

/// The bars of the periods that have a value, and the value at the top edge.
fn draw(
    periods: &[Period],
    v: &Localizer,
    parts: impl Fn(&Counts) -> Option<(u64, u64)>,
    tell: impl Fn(u64, u64) -> String,
) -> (Vec<Bar>, u64) {
    let valued =
        || periods.iter().enumerate().filter_map(|(place, period)| Some((place, period, parts(&period.counts)?)));
    let top = round_up(valued().map(|(.., (solid, hollow))| solid + hollow).max().unwrap_or(0));
    let height =
        |value: u64| if value == 0 { 0.0 } else { (value as f64 / top as f64 * HEIGHT).round().max(LOWEST_BAR) };
    let bars = valued().map(|(place, period, (solid, hollow))| {
        let tip = format!("{} · {}", v.clock(&period.start), tell(solid, hollow));
        Bar { place, solid: height(solid), hollow: height(hollow), tip }
    });
    (bars.collect(), top)
}

pub(super) fn plots(periods: &[Period], v: &Localizer) -> [Plot; 3] {
    let whole: Counts = periods.iter().map(|period| &period.counts).sum();
    let stacked = |name, parts: fn(&Counts) -> (u64, u64)| {
        let tell = |solid: u64, hollow: u64| {
            v.word("plot", name).part("parts").with("solid", v.figure(&solid)).with("hollow", v.figure(&hollow))
        };
        let any = |counts: &Counts| Some(parts(counts)).filter(|parts| *parts != (0, 0));
        let (bars, top) = draw(periods, v, any, |solid, hollow| tell(solid, hollow).to_string());
        let ((solid, hollow), title) = (parts(&whole), v.word("plot", name));
        let legend = Some((title.part("solid"), title.part("hollow")));
        Plot {
            name,
            headline: v.figure(&(solid + hollow)),
            caption: tell(solid, hollow),
            scale: v.figure(&top),
            bars,
            legend,
        }
    };
    [
        stacked("closed", |counts| (closed(counts, State::Sent), all_closed(counts) - closed(counts, State::Sent))),
        stacked("failed", |counts| (closed(counts, State::DeadLetter), closed(counts, State::Bounced))),
        delivery(periods, &whole, v),
    ]
}

fn delivery(periods: &[Period], whole: &Counts, v: &Localizer) -> Plot {
    let lasting = |millis| v.lasting(&Duration::from_millis(millis));
    let (bars, top) = draw(periods, v, |counts| Some((mean_delivery_millis(counts)?, 0)), |mean, _| lasting(mean));
    let (mean, title) = (mean_delivery_millis(whole), v.t("plot-delivery"));
    let caption = match (mean, bound_of_most_deliveries(whole)) {
        (None, _) => title.part("none"),
        (_, None) => title.part("slow"),
        (_, Some(bound)) => title.part("within").with("length", v.lasting(&bound)),
    };
    Plot {
        name: "delivery",
        headline: mean.map_or("–".to_owned(), lasting),
        caption,
        scale: lasting(top),
        bars,
        legend: None,
    }
}
