//! Possible copies: the calls that a provider may have taken, of which a message has only so many.

use serde::{Deserialize, Serialize};

use crate::domain::ids::ProviderName;
use crate::domain::rules::Rules;
use crate::domain::state::Message;
use crate::domain::time::Timestamp;

/// A call that may have reached the recipient, and that nothing has confirmed. Repeats that the
/// provider deduplicates count with the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PossibleCopy {
    pub(crate) provider: ProviderName,
    pub(crate) attempt: u32,
    /// The message's `keys_used` at the time, which names the idempotency key.
    pub(crate) key: u32,
    pub(crate) started_at: Timestamp,
    pub(crate) ended_at: Timestamp,
}

/// The providers that a message's possible copies keep it from. It is part of the lane, so that
/// such a message stands in nobody's way. Each claim checks it against the copies themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Avoided {
    /// A bit for each place on the route.
    pub(crate) places: u16,
    pub(crate) last_resort: LastResort,
}

/// When an avoided provider is used, if no other is healthy. The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LastResort {
    #[default]
    AtOnce = 0,
    /// Its last copy is being saved.
    OnceAlive = 1,
    /// It has no copy left, so only a provider that deduplicates may be called.
    Never = 2,
}

impl Avoided {
    /// Places past the sixteenth share its bit.
    fn bit(place: usize) -> u16 {
        1 << place.min(15)
    }

    pub(crate) fn includes(self, route: &[ProviderName], provider: &ProviderName) -> bool {
        route.iter().position(|name| name == provider).is_some_and(|place| self.places & Self::bit(place) != 0)
    }
}

/// Whether a call may be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Permission {
    Granted,
    /// It would be the last copy, and the provider has not been seen to work since the one before.
    SavedUntil(Timestamp),
    Denied,
}

/// A message's possible copies, under the rules.
#[derive(Clone, Copy)]
pub(crate) struct Copies<'a> {
    pub(crate) message: &'a Message,
    pub(crate) rules: &'a Rules,
}

impl Copies<'_> {
    pub(crate) fn left(self) -> usize {
        let progress = &self.message.progress;
        (self.rules.retry.max_copies as usize).max(progress.copies_granted).saturating_sub(progress.copies.len())
    }

    /// The place of the copy that `provider` would take a call at this time for a repeat of.
    pub(crate) fn repeated_by(self, provider: &ProviderName, at: Timestamp) -> Option<usize> {
        let (progress, window) = (&self.message.progress, self.rules.abilities(provider)?.deduplicates_for?);
        progress.copies.iter().position(|copy| {
            (&copy.provider, copy.key) == (provider, progress.keys_used)
                && at + self.rules.lease < copy.started_at + window
        })
    }

    fn held_by(self, provider: &ProviderName) -> bool {
        self.message.progress.copies.iter().any(|copy| copy.provider == *provider)
    }

    /// Whether no provider may be called again.
    pub(crate) fn are_spent(self, now: Timestamp) -> bool {
        let mut carriers = self.message.lane().carriers(self.rules);
        self.left() == 0 && carriers.all(|provider| self.repeated_by(provider, now).is_none())
    }

    /// The places on the route where a call would be one copy more, and is unwelcome.
    pub(crate) fn avoided_places(self, now: Timestamp) -> u16 {
        let avoided =
            |provider| self.repeated_by(provider, now).is_none() && (self.left() == 0 || self.held_by(provider));
        let route = self.rules.route(self.message.traffic()).iter().enumerate();
        route.filter(|(_, provider)| avoided(provider)).fold(0, |places, (place, _)| places | Avoided::bit(place))
    }

    /// `alive_at` is when the provider was last seen to work.
    pub(crate) fn permission(
        self,
        provider: &ProviderName,
        probe: bool,
        alive_at: Option<Timestamp>,
        now: Timestamp,
    ) -> Permission {
        let progress = &self.message.progress;
        let Some(latest) = progress.copies.iter().map(|copy| copy.ended_at).max() else { return Permission::Granted };
        let until = latest + self.rules.last_copy_saved_for();
        // The copy that a person's replay granted is theirs to spend.
        let in_doubt =
            (probe || self.held_by(provider)) && progress.copies_granted <= self.rules.retry.max_copies as usize;
        match self.left() {
            _ if self.repeated_by(provider, now).is_some() => Permission::Granted,
            0 => Permission::Denied,
            1 if in_doubt && alive_at <= Some(latest) && now < until => Permission::SavedUntil(until),
            _ => Permission::Granted,
        }
    }
}
