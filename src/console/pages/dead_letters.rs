//! The dead letters by cause, and their export.

use askama::Template;
use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};

use super::replays::{self, Followed};
use super::{BYTE_ORDER_MARK, list};
use crate::console::failure::Failure;
use crate::console::visit::{PageResult, Visit};
use crate::domain::cause::Cause;
use crate::domain::vocabulary::{Channel, Reason, State};
use crate::service::OutboxError;
use crate::service::messages::MessageFilter;
use crate::service::overview::{DeadLetterGroup, GroupKey};

/// Of each value in a file's name.
const LONGEST_PART: usize = 32;
/// The fields of an address that [`filter`] reads: those that narrow every group, and those that name one.
const NARROWING: [&str; 4] = ["from", "to", "source", "channel"];
const OF_GROUP: [&str; 6] = ["reason", "cause", "provider", "no_provider", "error", "no_error"];

/// The one filter of a count, its list, its export and its replay.
pub(super) fn filter(v: &Visit) -> Result<MessageFilter, Failure> {
    let (priority, external_id, batch, recipient, before) = Default::default();
    Ok(MessageFilter {
        state: Some(State::DeadLetter),
        priority,
        external_id,
        batch,
        recipient,
        before,
        ..list::filter(v)?
    })
}

/// This request's filter as the fields of a link or a form.
pub(super) fn fields(v: &Visit) -> Vec<(&str, &str)> {
    let zone = v.field("from").or(v.field("to")).map(|_| ("zone", v.zone_of_days()));
    NARROWING.into_iter().chain(OF_GROUP).filter_map(|name| Some((name, v.field(name)?))).chain(zone).collect()
}

/// A page with this request's filter. The fields of `narrower` stand in the place of its own.
fn link(v: &Visit, page: &str, narrower: &[(&str, Option<&str>)]) -> String {
    let own = fields(v).into_iter().filter(|(name, _)| narrower.iter().all(|(replaced, _)| replaced != name));
    v.link(page, narrower.iter().copied().chain(own.map(|(name, value)| (name, Some(value)))))
}

#[derive(Template)]
#[template(path = "dead_letters.html")]
struct DeadLettersPage<'a> {
    v: &'a Visit,
    filter: MessageFilter,
    groups: Vec<DeadLetterGroup>,
    replays: Vec<Followed>,
}

/// The groups that share a reason.
struct Heap<'a> {
    reason: Reason,
    count: u64,
    may_be_replayed: bool,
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
            let groups: Vec<_> = self.groups.iter().filter(|group| group.key.reason == reason).collect();
            let count = groups.iter().map(|group| group.count).sum();
            Heap { reason, count, may_be_replayed: groups.iter().any(|group| group.may_be_replayed), groups }
        };
        reasons.into_iter().map(heap).filter(|heap| heap.count > 0).collect()
    }

    fn total(&self) -> u64 {
        self.groups.iter().map(|group| group.count).sum()
    }

    fn is_narrowed(&self) -> bool {
        !fields(self.v).is_empty()
    }

    /// It changes when a replay starts or ends, which a notice may then no longer be true of.
    fn going(&self) -> String {
        self.replays.iter().filter(|it| it.replay.ended_at.is_none()).map(|it| it.replay.id.to_string()).collect()
    }

    fn link_to_all(&self, page: &str) -> String {
        link(self.v, page, &[("state", Some(State::DeadLetter.as_str()))])
    }

    fn link_to_heap(&self, page: &str, heap: &Heap<'_>) -> String {
        link(self.v, page, &[("reason", Some(heap.reason.as_str()))])
    }

    fn link_to_group(&self, page: &str, group: &DeadLetterGroup) -> String {
        let GroupKey { reason, cause, provider, error } = &group.key;
        let fields = [
            ("state", Some(State::DeadLetter.as_str())),
            ("reason", Some(reason.as_str())),
            ("cause", cause.map(Cause::as_str)),
            ("provider", provider.as_ref().map(|name| name.as_str())),
            ("no_provider", provider.is_none().then_some("true")),
            ("error", error.as_deref()),
            ("no_error", error.is_none().then_some("true")),
        ];
        link(self.v, page, &fields)
    }
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let filter = filter(&v)?;
    let groups = v.outbox.dead_letter_groups(v.caller()?, &filter).await?;
    v.render(&DeadLettersPage { v: &v, filter, groups, replays: replays::followed(&v).await? })
}

/// It says what the file holds and when it was made, in characters that any system takes.
fn file_name(filter: &MessageFilter, v: &Visit) -> String {
    let parts = [
        filter.reason.map(Reason::as_str),
        filter.cause.map(Cause::as_str).filter(|cause| Some(*cause) != filter.reason.map(Reason::as_str)),
        filter.provider.as_ref().map(|name| name.as_str()).or(filter.no_provider.then_some("never-tried")),
        filter.error.as_deref(),
        filter.channel.map(Channel::as_str),
        filter.source.as_ref().map(|name| name.as_str()),
    ];
    let plain = |part: &str| -> String {
        part.chars().take(LONGEST_PART).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
    };
    let days = [("from", v.field("from")), ("to", v.field("to"))];
    let days = days.into_iter().filter_map(|(end, day)| Some(format!("{end}-{}_", plain(day?))));
    let holds: String = parts.into_iter().flatten().map(|part| plain(part) + "_").chain(days).collect();
    format!("dead-letters_{holds}{}.csv", v.zone.to_datetime(v.now.to_jiff()).strftime("%Y-%m-%dT%H%M%S"))
}

/// Streams the file, after a first piece that shows the database to be there.
pub(in crate::console) async fn export(v: Visit) -> PageResult {
    // No page links to it with more than [`filter`] reads, but a script may use any field of the list.
    let filter = list::filter(&v)?;
    let disposition = format!("attachment; filename=\"{}\"", file_name(&filter, &v));
    let mut export = v.outbox.export_dead_letters(v.caller()?, filter);
    let first = [BYTE_ORDER_MARK, &export.next().await?.unwrap_or_default()].concat();
    let rest = stream::try_unfold(export, |mut export| async {
        Ok::<_, OutboxError>(export.next().await?.map(|piece| (piece, export)))
    });
    let headers = [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, &disposition)];
    Ok((headers, Body::from_stream(stream::iter([Ok(first)]).chain(rest))).into_response())
}
