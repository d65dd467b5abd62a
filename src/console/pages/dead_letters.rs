//! The dead letters by cause, their export, and replays of them.

use std::time::Duration;

use askama::Template;
use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};

use super::list;
use crate::console::failure::Failure;
use crate::console::localizer::Phrase;
use crate::console::notice::Notice;
use crate::console::visit::{PageResult, Visit};
use crate::domain::schedule::Health;
use crate::domain::vocabulary::{Reason, State};
use crate::service::OutboxError;
use crate::service::overview::{DeadLetterGroup, DeadLetters};
use crate::service::providers::ProviderView;
use crate::service::replays::{Replay, ReplayRequest};

const REPLAYS_SHOWN: usize = 10;
/// Without it, Excel reads UTF-8 as the machine's legacy encoding.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Template)]
#[template(path = "dead_letters.html")]
struct DeadLettersPage<'a> {
    v: &'a Visit,
    dead: DeadLetters,
    /// Those that have not ended come first.
    replays: Vec<Replay>,
}

/// The groups that share a reason.
struct Heap<'a> {
    reason: Reason,
    count: u64,
    replayable: u64,
    groups: Vec<&'a DeadLetterGroup>,
}

impl DeadLettersPage<'_> {
    /// Those that a replay can mend come first.
    fn heaps(&self) -> Vec<Heap<'_>> {
        let reasons = [
            Reason::Exhausted,
            Reason::Rejected,
            Reason::Unconfirmed,
            Reason::Unreadable,
            Reason::Expired,
            Reason::Invalid,
        ];
        let heap = |reason| {
            let groups: Vec<_> = self.dead.groups.iter().filter(|group| group.reason == reason).collect();
            let count = groups.iter().map(|group| group.count).sum();
            Heap { reason, count, replayable: groups.iter().map(|group| group.replayable).sum(), groups }
        };
        reasons.into_iter().map(heap).filter(|heap| heap.count > 0).collect()
    }

    /// How many the groups hold, if that is not all.
    fn grouped_only(&self) -> Option<u64> {
        Some(self.dead.groups.iter().map(|group| group.count).sum()).filter(|grouped| *grouped < self.dead.total)
    }

    fn progress(&self, replay: &Replay) -> Phrase {
        let progress = self.v.t("replay-progress").count(&replay.skipped);
        progress.with("released", self.v.figure(&replay.released)).with("total", self.v.figure(&replay.count))
    }

    fn time_left(&self, replay: &Replay) -> String {
        self.v.lasting(&self.v.outbox.time_left_of(replay).max(Duration::from_secs(1)))
    }

    fn link(&self, page: &str, group: &DeadLetterGroup) -> String {
        let fields = [
            ("state", Some(State::DeadLetter.as_str())),
            ("reason", Some(group.reason.as_str())),
            ("provider", group.provider.as_ref().map(|name| name.as_str())),
            ("error", group.error.as_deref()),
        ];
        self.v.link(page, fields)
    }
}

#[derive(Template)]
#[template(path = "replay.html")]
struct PreviewPage<'a> {
    v: &'a Visit,
    reason: Reason,
    count: u64,
    takes: Duration,
    /// Providers that would hold it up.
    unwell: Vec<ProviderView>,
    behind_another: bool,
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let dead = v.outbox.dead_letter_groups(v.caller()?).await?;
    let mut replays = v.outbox.replays(v.caller()?, 10 * REPLAYS_SHOWN).await?;
    replays.sort_by_key(|replay| replay.ended_at.is_some());
    replays.truncate(REPLAYS_SHOWN);
    v.render(&DeadLettersPage { v: &v, dead, replays })
}

/// Streams the file, after a first piece that shows the database to be there.
pub(in crate::console) async fn export(v: Visit) -> PageResult {
    let mut export = v.outbox.export_dead_letters(v.caller()?, list::filter(&v)?);
    let first = [BYTE_ORDER_MARK, &export.next().await?.unwrap_or_default()].concat();
    let rest = stream::try_unfold(export, |mut export| async {
        Ok::<_, OutboxError>(export.next().await?.map(|piece| (piece, export)))
    });
    let headers =
        [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=\"dead-letters.csv\"")];
    Ok((headers, Body::from_stream(stream::iter([Ok(first)]).chain(rest))).into_response())
}

fn requested(v: &Visit) -> Result<(Reason, ReplayRequest), Failure> {
    let reason = v.parsed("reason")?.unwrap_or(Reason::Exhausted);
    let (provider, error, limit) = (v.parsed("provider")?, v.parsed("error")?, v.parsed("limit")?);
    Ok((reason, ReplayRequest { reasons: Some(vec![reason]), provider, error, limit, ..ReplayRequest::default() }))
}

pub(in crate::console) async fn preview(v: Visit) -> PageResult {
    let (outbox, caller, (reason, request)) = (&v.outbox, v.caller()?, requested(&v)?);
    let preview = outbox.preview_replay(caller, &request).await?;
    let mut unwell = outbox.providers(caller).await?;
    unwell.retain(|provider| provider.state != Health::Healthy);
    let behind_another = outbox.replays(caller, REPLAYS_SHOWN).await?.iter().any(|replay| replay.ended_at.is_none());
    let takes = Duration::from_secs(preview.seconds);
    v.render(&PreviewPage { v: &v, reason, count: preview.count, takes, unwell, behind_another })
}

pub(in crate::console) async fn start_replay(v: Visit) -> PageResult {
    v.outbox.start_replay(v.caller()?, &requested(&v)?.1).await?;
    v.done(Notice::done("notice-replay_started"), &v.link("/dead-letters", []))
}

pub(in crate::console) async fn stop_replay(v: Visit) -> PageResult {
    v.outbox.stop_replay(v.caller()?, v.id()?).await?;
    v.done(Notice::done("notice-replay_stopped"), &v.link("/dead-letters", []))
}
