//! Replays: their list, and the preview, start, progress and stop of one.

use std::time::Duration;

use askama::Template;

use super::{PAGE_SIZE, dead_letters};
use crate::console::failure::Failure;
use crate::console::filters::Filters;
use crate::console::localizer::Phrase;
use crate::console::notice::Notice;
use crate::console::visit::{PageResult, Visit};
use crate::domain::ids::Actor;
use crate::domain::replay::{Pace, Standing};
use crate::domain::vocabulary::Reason;
use crate::service::messages::MessageFilter;
use crate::service::replays::{Effect, Replay, ReplayFilter, ReplayPreview, ReplayRequest, ReplayStatus};

const REPLAYS_SHOWN: usize = 10;

/// A replay as the page of dead letters shows it.
pub(super) struct Followed {
    pub(super) replay: Replay,
    /// `None` once it has stopped or ended, and in the list of all replays.
    pace: Option<Pace>,
    behind_another: bool,
}

/// Newest first.
pub(super) async fn followed(v: &Visit) -> Result<Vec<Followed>, Failure> {
    let found = v.outbox.followed_replays(v.caller()?, REPLAYS_SHOWN).await?;
    let releases =
        |(replay, pace): &&(Replay, Option<Pace>)| pace.as_ref().is_some_and(|pace| replay.holds_turn(pace, v.now));
    let first = found.iter().filter(releases).map(|(replay, _)| replay.id).min();
    let follow = |(replay, pace): (Replay, _)| {
        let behind_another = replay.status == ReplayStatus::Waiting && first.is_some_and(|first| first < replay.id);
        Followed { replay, pace, behind_another }
    };
    Ok(found.into_iter().map(follow).collect())
}

/// To the second, and never nothing.
fn about(length: Duration, v: &Visit) -> String {
    v.lasting(&Duration::from_secs((length.as_secs_f64().ceil() as u64).max(1)))
}

impl Followed {
    /// The name of its icon and colour.
    pub(super) fn mood(&self) -> &'static str {
        match self.replay.standing() {
            Standing::AllDelivered => "good",
            Standing::PartlyDelivered => "warning",
            Standing::NoneDelivered => "bad",
            Standing::Waiting | Standing::Running | Standing::Stopping | Standing::Unsettled => "QUEUED",
            Standing::Stopped | Standing::NothingSent | Standing::NotRecorded => "CANCELLED",
        }
    }

    /// Its messages, and where they stand.
    pub(super) fn progress(&self, v: &Visit) -> String {
        let replay = &self.replay;
        let stopped = replay.status == ReplayStatus::Stopped;
        let rest = if stopped { v.t("replayed-given-back") } else { v.t("replayed-to-come") };
        let outcomes = replay.outcomes.listed().map(|(outcome, count)| (v.word("replayed", outcome), count));
        let parts = outcomes.chain([(rest, replay.unreleased()), (v.t("replayed-skipped"), replay.skipped)]);
        let told: Vec<_> =
            parts.filter(|(_, count)| *count > 0).map(|(it, count)| it.count(&count).to_string()).collect();
        let all = v.t("messages").count(&replay.count);
        if told.is_empty() { all.to_string() } else { format!("{all}: {}", told.join(", ")) }
    }

    /// What it was limited to.
    pub(super) fn subject(&self, v: &Visit) -> Vec<String> {
        let Some(selection) = &self.replay.taken_from else { return Vec::new() };
        let limits = [
            selection.provider.as_ref().map(ToString::to_string),
            selection.no_provider.then(|| v.t("dead-never-tried").to_string()),
            selection.channel.map(|channel| v.word("channel", channel).to_string()),
            selection.source.as_ref().map(|source| format!("{}: {source}", v.t("field-source"))),
            selection.cause.map(|cause| v.why(&cause).to_string()),
        ];
        let reasons = selection.reasons.iter().map(|reason| v.word("dead", reason).to_string());
        reasons.chain(limits.into_iter().flatten()).collect()
    }

    pub(super) fn starter(&self, v: &Visit) -> Phrase {
        if self.replay.automatic { v.t("replay-automatic") } else { v.actor(&self.replay.actor) }
    }

    pub(super) fn time_left(&self, v: &Visit) -> Option<Phrase> {
        let Pace { takes, held_by } = self.pace.as_ref()?;
        let phrase = match (held_by.is_empty(), self.behind_another) {
            _ if self.replay.unreleased() == 0 && self.replay.outcomes.waiting == 0 => return None,
            (false, _) => v.t("replay-held"),
            (true, true) => v.t("replay-behind"),
            (true, false) => v.t("replay-left"),
        };
        Some(phrase.with("length", about(*takes, v)).with("providers", v.names(held_by)))
    }
}

#[derive(Template)]
#[template(path = "replays.html")]
struct ListPage<'a> {
    v: &'a Visit,
    replays: Vec<Followed>,
    older: Option<String>,
}

pub(in crate::console) async fn list(v: Visit) -> PageResult {
    let Filters { since, until, source, channel, cause } = Filters::of(&v)?;
    let filter = ReplayFilter { since, until, source, channel, cause, before: v.parsed("before")? };
    let (found, next) = v.outbox.matching_replays(v.caller()?, &filter, PAGE_SIZE).await?;
    v.render(&ListPage {
        v: &v,
        replays: found.into_iter().map(|replay| Followed { replay, pace: None, behind_another: false }).collect(),
        older: next.map(|id| v.filtered_link("/replays", &[], ("before", Some(&id.to_string())))),
    })
}

#[derive(Template)]
#[template(path = "replay.html")]
struct PreviewPage<'a> {
    v: &'a Visit,
    filter: MessageFilter,
    reason: Reason,
    fields: Vec<(&'a str, &'a str)>,
    preview: ReplayPreview,
    takes: String,
    behind_another: bool,
}

pub(in crate::console) async fn preview(v: Visit) -> PageResult {
    let filter = dead_letters::filter(&v)?;
    let preview = v.outbox.preview_replay(v.caller()?, &ReplayRequest::matching(&filter)).await?;
    v.render(&PreviewPage {
        v: &v,
        reason: filter.reason.unwrap_or(Reason::Exhausted),
        filter,
        fields: dead_letters::fields(&v),
        takes: about(Duration::from_secs(preview.seconds), &v),
        preview,
        behind_another: followed(&v).await?.iter().any(|other| other.pace.is_some() && other.replay.unreleased() > 0),
    })
}

pub(in crate::console) async fn start(v: Visit) -> PageResult {
    let limit = [v.parsed::<u64>("limit")?, v.parsed("shown")?].into_iter().flatten().min();
    let request =
        ReplayRequest { limit, preview: v.parsed("preview")?, ..ReplayRequest::matching(&dead_letters::filter(&v)?) };
    let notice = match v.outbox.start_replay_once(v.caller()?, &request).await? {
        Effect::MadeAlready(earlier) => {
            Notice::warning("notice-replay-started-already").by(&earlier.actor).at(earlier.created_at)
        }
        Effect::Made(Replay { taken_through: Some(_), .. }) => Notice::done("notice-replay-taking"),
        Effect::Made(Replay { count: 0, .. }) => Notice::warning("notice-replay-nothing-left"),
        Effect::Made(Replay { count, .. }) if limit > Some(count) => {
            Notice::warning("notice-replay-fewer").count(count)
        }
        Effect::Made(Replay { count, .. }) => Notice::done("notice-replay-started").count(count),
    };
    v.done(notice, &v.link("/dead-letters", []))
}

pub(in crate::console) async fn stop(v: Visit) -> PageResult {
    let notice = match v.outbox.stop_replay_once(v.caller()?, v.id()?).await? {
        Effect::Made(replay) => Notice::done("notice-replay-stopped").count(replay.unreleased()),
        Effect::MadeAlready(Replay { status: ReplayStatus::Done, .. }) => Notice::warning("notice-replay-too-late"),
        Effect::MadeAlready(Replay { stopped_by, .. }) => {
            Notice::warning("notice-replay-stopped-already").by(&stopped_by.unwrap_or_else(Actor::reconciler))
        }
    };
    v.done(notice, &v.link("/dead-letters", []))
}
