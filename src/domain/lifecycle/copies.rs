//! Counting possible copies, and holding a message to its cap.

use super::Change;
use crate::domain::attempt::Lease;
use crate::domain::ids::{Actor, ProviderName};
use crate::domain::state::copies::{Avoided, Copies, LastResort, Permission, PossibleCopy};
use crate::domain::state::queue::Queue;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;

impl Change<'_> {
    pub(super) fn copies(&self) -> Copies<'_> {
        Copies { message: &self.message, rules: self.rules }
    }

    /// The call with this number may have been taken, and nothing more is expected of it.
    pub(super) fn count_copy(&mut self, provider: &ProviderName, attempt: u32, started_at: Timestamp) {
        let counted = self.message.progress.copies.iter().position(|copy| copy.attempt == attempt);
        let same = counted.or(self.copies().repeated_by(provider, started_at));
        let (progress, ended_at) = (&mut self.message.progress, self.now);
        match same.and_then(|place| progress.copies.get_mut(place)) {
            Some(copy) => (copy.attempt, copy.ended_at) = (attempt, ended_at),
            None => {
                let (provider, key) = (provider.clone(), progress.keys_used);
                progress.copies.push(PossibleCopy { provider, attempt, key, started_at, ended_at });
            }
        }
    }

    /// An accepted repeat is the copy that it repeats, so a handback of the one must find the other.
    pub(super) fn renumber_repeated_copy(&mut self, lease: &Lease) {
        let mut copies = self.message.progress.copies.iter_mut();
        if let Some(copy) = copies.find(|copy| copy.provider == lease.provider && Some(copy.attempt) == lease.repeats) {
            copy.attempt = lease.attempt;
        }
    }

    /// The provider has handed that call's message back, or says that it does not have it.
    pub(super) fn discount_copy(&mut self, provider: &ProviderName, attempt: u32) {
        let progress = &mut self.message.progress;
        let repeated = progress.lease.as_ref().filter(|lease| lease.attempt == attempt).and_then(|lease| lease.repeats);
        progress.copies.retain(|copy| copy.provider != *provider || copy.attempt != repeated.unwrap_or(attempt));
    }

    /// The first release counted no copies. Its unknown attempt is one, and its mark of a duplicate another.
    pub(super) fn count_uncounted_attempt(&mut self) {
        let (progress, ended_at) = (&mut self.message.progress, self.message.updated_at);
        let Some(unknown) =
            progress.unknown_attempt.as_ref().filter(|_| progress.attempts > 0 && progress.copies.is_empty())
        else {
            return;
        };
        let attempts = [0, unknown.attempt].into_iter().skip(usize::from(!progress.possible_duplicate));
        let (provider, key, started_at) = (&unknown.provider, progress.keys_used, unknown.since);
        let copy = |attempt| PossibleCopy { provider: provider.clone(), attempt, key, started_at, ended_at };
        progress.copies = attempts.map(copy).collect();
    }

    /// Whether this call may be made. If not, the message is left in the lane that its copies call for.
    pub(super) fn may_call(&mut self, provider: &ProviderName, probe: bool, alive_at: Option<Timestamp>) -> bool {
        match self.copies().permission(provider, probe, alive_at, self.now) {
            Permission::Granted => return true,
            Permission::Denied => {}
            Permission::SavedUntil(until) => {
                self.message.due_at = until;
                let last_resort = &mut self.message.progress.avoided.last_resort;
                if std::mem::replace(last_resort, LastResort::OnceAlive) != LastResort::OnceAlive {
                    self.record(EventKind::LastCopySaved, &Actor::dispatcher()).note =
                        Some(Note::LastCopySaved { until });
                }
            }
        }
        false
    }

    /// Only a claim starts the saving of a last copy, so that it never cuts a backoff short.
    pub(super) fn update_avoided(&mut self) {
        let waiting = matches!(self.message.queue(), Some(Queue::Send(_)));
        let was_saved = self.message.progress.avoided.last_resort == LastResort::OnceAlive;
        let last_resort = match self.copies().left() {
            _ if !waiting => LastResort::AtOnce,
            0 => LastResort::Never,
            1 if was_saved => LastResort::OnceAlive,
            _ => LastResort::AtOnce,
        };
        if waiting && was_saved && last_resort != LastResort::OnceAlive {
            self.message.due_at = self.message.due_at.min(self.now);
        }
        let has_copies = waiting && !self.message.progress.copies.is_empty();
        let places = if has_copies { self.copies().avoided_places(self.now) } else { 0 };
        self.message.progress.avoided = Avoided { places, last_resort };
    }
}
