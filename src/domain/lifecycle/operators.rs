//! What people and applications ask for: cancel, replay, resend and erase.

use std::time::Duration;

use super::{Change, Decided, Refusal};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId, ReplayId};
use crate::domain::state::chain::ChainEnd;
use crate::domain::state::{Message, Replaying, Resent};
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::{Reason, State};

/// A second resend within this time, from someone who does not say what they saw, is taken for a double click.
const DOUBLE_CLICK: Duration = Duration::from_secs(60);

/// How a message stood on the page where someone asked for a resend.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seen {
    pub(crate) state: State,
    pub(crate) resent_as: Option<MessageId>,
}

impl Message {
    /// Why it cannot be resent, as far as its own state tells.
    pub(crate) fn resend_refusal(&self, now: Timestamp) -> Option<Refusal> {
        Some(match self.state {
            _ if self.damaged => Refusal::Stale,
            _ if self.progress.sensitive => Refusal::Sensitive,
            State::Pending => Refusal::StillWaiting,
            _ if self.is_erased() => Refusal::ContentGone,
            _ if self.reason == Some(Reason::Invalid) => Refusal::Invalid,
            _ if self.is_expired(now) => Refusal::Expired,
            _ => return None,
        })
    }
}

impl Change<'_> {
    /// One that may have left goes on, but its fallback steps do not.
    pub(super) fn cancel(&mut self, replacement: Option<MessageId>, by: &Actor) -> Decided {
        let cancelled = match self.message.state {
            State::Cancelled => Err(Refusal::Duplicate),
            state if state.is_closed() => Err(Refusal::AlreadyClosed(state)),
            _ if !self.message.is_cancellable() => self.cancel_when_possible(by),
            _ => {
                self.close(State::Cancelled, None, replacement.map(|_| Cause::Replaced));
                self.record_closing(EventKind::Cancelled, by).note =
                    replacement.map(|replacement| Note::ReplacedBy { replacement });
                Ok(())
            }
        };
        self.drop_steps(ChainEnd::Cancelled, by).or(cancelled)
    }

    pub(super) fn replay(&mut self, replay: ReplayId, due_at: Timestamp, automatic: bool, by: &Actor) -> Decided {
        let reason = self.message.reason.filter(|_| self.message.is_replayable()).ok_or(Refusal::Stale)?;
        if self.message.is_expired(due_at) {
            return Err(Refusal::Expired);
        }
        self.open(State::Pending, due_at);
        let progress = &mut self.message.progress;
        (progress.spent, progress.setbacks, progress.faults, progress.detour) = (0, 0, 0, 0);
        progress.replays += u32::from(automatic);
        if !automatic && progress.copies.len() >= self.rules.retry.max_copies as usize {
            progress.copies_granted = progress.copies.len() + 1;
        }
        (progress.replaying, progress.replayed_by) = (Some(Replaying { replay, reason }), Some(replay));
        if let Some(unknown) = &progress.unknown_attempt {
            progress.inquiring =
                self.rules.abilities(&unknown.provider).is_some_and(|abilities| abilities.looks_up_our_id);
        }
        self.note(EventKind::Replayed, Some(Note::Replay { replay, due_at }), by)
    }

    pub(super) fn stop_replay(&mut self, replay: ReplayId, by: &Actor) -> Decided {
        let replaying =
            self.message.progress.replaying.filter(|replaying| replaying.replay == replay).ok_or(Refusal::Stale)?;
        self.close(State::DeadLetter, Some(replaying.reason), self.message.cause);
        self.message.progress.replayed_by = None;
        self.never_replay_automatically(by)
    }

    /// Only exhausted messages are replayed unasked.
    pub(super) fn keep_from_automatic_replay(&mut self, by: &Actor) -> Decided {
        if self.message.reason != Some(Reason::Exhausted) || self.message.is_kept_from_automatic_replay() {
            return Err(Refusal::Stale);
        }
        self.never_replay_automatically(by)
    }

    fn never_replay_automatically(&mut self, by: &Actor) -> Decided {
        (self.message.due_at, self.message.due_since) = (Timestamp::LATEST, Timestamp::LATEST);
        self.note(EventKind::ReplayStopped, None, by)
    }

    pub(super) fn resend(&mut self, copy: MessageId, seen: Option<Seen>, by: &Actor) -> Decided {
        let message = &self.message;
        let unheard_of = |resent: &Resent| match seen {
            Some(seen) => seen.resent_as != Some(resent.copy),
            None => self.now < resent.at + DOUBLE_CLICK,
        };
        if let Some(resent) = message.progress.resent.filter(unheard_of) {
            return Err(Refusal::JustResent(resent.copy));
        }
        let moved_on = seen.is_some_and(|seen| seen.state != message.state).then_some(Refusal::Stale);
        message.resend_refusal(self.now).or(moved_on).map_or(Ok(()), Err)?;
        self.message.progress.resent = Some(Resent { copy, at: self.now });
        self.note(EventKind::Resent, Some(Note::ResentAs { copy }), by)
    }

    /// A message in flight keeps its state, and is cancelled if it ever comes back to wait.
    pub(super) fn erase(&mut self, by: &Actor) -> Decided {
        self.message.progress.recipient.take().ok_or(Refusal::Duplicate)?;
        // These are hashes of addresses and of providers' words.
        self.message.progress.seen.clear();
        self.stop_if_spent(by);
        self.note(EventKind::Erased, None, by)
    }

    pub(super) fn erase_copy(&mut self, by: &Actor) -> Decided {
        self.message.progress.seen.clear();
        self.message.progress.copy_erased = true;
        if self.message.is_cancellable() {
            self.record(EventKind::CopyDropped, by).cause = Some(Cause::Erased);
        }
        Ok(())
    }

    pub(super) fn note(&mut self, kind: EventKind, note: Option<Note>, by: &Actor) -> Decided {
        self.record(kind, by).note = note;
        Ok(())
    }
}
