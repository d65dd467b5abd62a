//! Batches: how far each has got, and cancelling what is left of one.

use askama::Template;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{PAGE_SIZE, uninterrupted};
use crate::console::breakdown::Breakdown;
use crate::console::failure::Failure;
use crate::console::filters::Filters;
use crate::console::localizer::Phrase;
use crate::console::notice::Notice;
use crate::console::visit::{PageResult, Visit};
use crate::domain::batch::BatchProgress;
use crate::domain::ids::Source;
use crate::domain::vocabulary::State;
use crate::service::OutboxError;
use crate::service::batches::{BatchFilter, CancelledBatch};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Template)]
#[template(path = "batches.html")]
struct BatchesPage<'a> {
    v: &'a Visit,
    batches: Vec<Shown>,
    older: Option<String>,
}

#[derive(Template)]
#[template(path = "batch.html")]
struct BatchPage<'a> {
    v: &'a Visit,
    label: &'a str,
    /// One for each source.
    batches: Vec<Shown>,
}

struct Shown {
    batch: BatchProgress,
    breakdown: Breakdown,
    link: String,
    cancel: String,
    progress: Phrase,
    waiting: u64,
}

impl Shown {
    fn new(v: &Visit, batch: BatchProgress) -> Self {
        let (label, source) = (batch.label.as_str(), ("source", Some(batch.source.as_str())));
        let (total, open) = (batch.outcomes.total().number, batch.outcomes.open());
        let progress = v.t(if open == 0 { "batch-ended" } else { "batch-going" }).count(&total.saturating_sub(open));
        Self {
            breakdown: Breakdown::new(v, &batch.outcomes, &[("batch", Some(label)), source]),
            link: v.batch_link(label, &batch.source),
            cancel: v.link(&format!("{}/cancel", path_of(label)), []),
            progress: progress.with("total", v.figure(&total)),
            waiting: batch.outcomes.in_state(State::Pending).number,
            batch,
        }
    }
}

impl Visit {
    pub(super) fn batch_link(&self, label: &str, source: &Source) -> String {
        self.link(&path_of(label), [("source", Some(source.as_str()))])
    }
}

/// A browser takes `.` and `..` out of a path, however they are escaped. A label is read without the space before it.
fn path_of(label: &str) -> String {
    let space = if matches!(label, "." | "..") { "%20" } else { "" };
    format!("/batches/{space}{}", utf8_percent_encode(label, ESCAPED))
}

pub(in crate::console) async fn list(v: Visit) -> PageResult {
    let Filters { since, until, source, channel, cause } = Filters::of(&v)?;
    let filter = BatchFilter { since, until, source, channel, cause, before: v.parsed("before")? };
    let (batches, next) = v.outbox.batches(v.caller()?, &filter, PAGE_SIZE).await?;
    let older = next.map(|id| v.filtered_link("/batches", &[], ("before", Some(&id.to_string()))));
    v.render(&BatchesPage { v: &v, batches: batches.into_iter().map(|batch| Shown::new(&v, batch)).collect(), older })
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let label = v.field("label").ok_or(Failure::NO_SUCH_PAGE)?;
    let batches = match v.outbox.batch_progress(v.caller()?, label, v.field("source").map(Into::into)).await {
        Ok(batches) if !batches.is_empty() => batches,
        Ok(_) | Err(OutboxError::Invalid(_)) => return Err(Failure::NO_SUCH_PAGE),
        Err(error) => return Err(error.into()),
    };
    v.render(&BatchPage { v: &v, label, batches: batches.into_iter().map(|batch| Shown::new(&v, batch)).collect() })
}

/// It takes only the messages that the page had counted.
pub(in crate::console) async fn cancel(v: Visit) -> PageResult {
    let (label, source) = (v.required::<String>("label")?, Source::from(&*v.required::<String>("source")?));
    let page = v.batch_link(&label, &source);
    let (outbox, caller, through) = (v.outbox.clone(), v.caller()?.clone(), v.required("through")?);
    let CancelledBatch { count, already_cancelled, too_late, fallback_cancelled } =
        uninterrupted(async move { outbox.cancel_batch_through(&caller, &label, source, through).await }).await?;
    let notice = match (count, fallback_cancelled) {
        (0, 0) => Notice::warning("notice-batch-unchanged"),
        (_, 0) => Notice::done("notice-batch-cancelled").count(count),
        _ => Notice::done("notice-batch-steps-cancelled").count(count).with("steps", v.figure(&fallback_cancelled)),
    };
    v.done(notice.with("before", v.figure(&already_cancelled)).with("late", v.figure(&too_late)), &page)
}
