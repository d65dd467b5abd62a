//! What people and applications ask for: cancel, replay, resend and erase.

use std::time::Duration;

use super::{Change, Decided, Refusal};
use crate::domain::cause::Cause;
use crate::domain::ids::{Actor, MessageId, ReplayId};
use crate::domain::state::chain::ChainEnd;
use crate::domain::state::{Replaying, Resent};
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;
use crate::domain::vocabulary::{Reason, State};

/// A second resend within this time is taken for a double click.
const DOUBLE_CLICK: Duration = Duration::from_secs(60);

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
        progress.replaying = Some(Replaying { replay, reason });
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
        self.note(EventKind::ReplayStopped, None, by)
    }

    pub(super) fn resend(&mut self, copy: MessageId, by: &Actor) -> Decided {
        let message = &self.message;
        match message.progress.resent {
            Some(resent) if self.now < resent.at + DOUBLE_CLICK => return Err(Refusal::JustResent(resent.copy)),
            _ if message.progress.sensitive => return Err(Refusal::Sensitive),
            _ if message.state == State::Pending => return Err(Refusal::StillWaiting),
            _ if message.is_erased() => return Err(Refusal::ContentGone),
            _ if message.reason == Some(Reason::Invalid) => return Err(Refusal::Invalid),
            _ if message.is_expired(self.now) => return Err(Refusal::Expired),
            _ => {}
        }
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
