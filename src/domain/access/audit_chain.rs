//! The hashes that chain the audit trail, and the check that finds an entry altered or removed.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::domain::time::Timestamp;

/// An entry's place in the chain, and its hash, which stands for all the entries up to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct ChainLink {
    pub(crate) position: u64,
    pub(crate) hash: String,
}

impl fmt::Display for ChainLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.position, self.hash)
    }
}

impl FromStr for ChainLink {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (position, hash) = text.trim().split_once(':').unwrap_or_default();
        let link = position.parse().ok().map(|position| Self { position, hash: hash.to_ascii_lowercase() });
        link.filter(|_| hash.len() == 64).ok_or("expected POSITION:HASH, as `audit verify` and the log give it")
    }
}

/// An entry as it is stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct EntryFields {
    /// Its ID, time, actor, action, message, way in, address and forwarded address.
    pub(crate) fixed: [Option<String>; 8],
    pub(crate) subject: Option<String>,
    /// Where the subject names a person, the chain holds only this hash of it and a salt. Erasure takes the
    /// subject and the salt, so the chain stands, and no guess can be tested against it.
    pub(crate) subject_hash: Option<String>,
    pub(crate) salt: Option<String>,
}

/// SHA-256 of a JSON array.
fn hash_of<'a>(parts: impl IntoIterator<Item = Option<&'a str>>) -> String {
    hex::encode(Sha256::digest(parts.into_iter().collect::<serde_json::Value>().to_string()))
}

impl EntryFields {
    pub(crate) fn make_erasable(&mut self, salt: String) {
        self.salt = Some(salt);
        self.subject_hash = Some(self.hash_of_subject());
    }

    fn hash_of_subject(&self) -> String {
        hash_of([self.salt.as_deref(), self.subject.as_deref()])
    }

    fn subject_is_whole_or_erased(&self) -> bool {
        let erased = self.subject.is_none() && self.salt.is_none();
        erased || self.subject_hash.as_ref().is_none_or(|hash| *hash == self.hash_of_subject())
    }
}

impl ChainLink {
    pub(crate) fn followed_by(&self, facts: &EntryFields) -> Self {
        let position = self.position.saturating_add(1);
        let (place, plain) = (position.to_string(), facts.subject.as_deref().filter(|_| facts.subject_hash.is_none()));
        let fixed = facts.fixed.iter().map(Option::as_deref);
        let parts = [Some(&*self.hash), Some(&*place)].into_iter().chain(fixed);
        Self { position, hash: hash_of(parts.chain([plain, facts.subject_hash.as_deref()])) }
    }
}

/// What is wrong with a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "fault", rename_all = "snake_case")]
pub(crate) enum ChainFault {
    #[error("entry {position} was altered")]
    Altered { position: u64 },
    #[error("{}", if first == last { format!("entry {first} was removed") } else { format!("entries {first} to {last} were removed") })]
    Removed { first: u64, last: u64 },
    #[error("entry {position} does not have the hash that was given, so the trail was rewritten at or before it")]
    Rewritten { position: u64 },
    #[error("entry {position} is not in the trail, which runs from {first} to {last}")]
    OutOfReach { position: u64, first: u64, last: u64 },
    #[error("an entry was put in at {position}, before the start of the chain")]
    Added { position: i64 },
    #[error("the record of where the chain ends was altered or removed")]
    EndLost,
}

/// A check of a chain, which is given its entries in order.
#[derive(Debug, Serialize)]
pub(crate) struct Verification {
    /// How many entries were checked.
    pub(crate) entries: u64,
    /// How many entries before them retention has removed.
    pub(crate) expired: u64,
    /// The time of the first entry that is kept.
    pub(crate) starts_at: Option<Timestamp>,
    pub(crate) head: ChainLink,
    /// The first [`MOST_FAULTS`].
    pub(crate) faults: Vec<ChainFault>,
    /// A link that someone noted earlier, outside the database.
    #[serde(skip)]
    known: Option<ChainLink>,
}

const MOST_FAULTS: usize = 100;

impl Verification {
    pub(crate) fn new(start: ChainLink, known: Option<ChainLink>) -> Self {
        let mut new =
            Self { entries: 0, expired: start.position, starts_at: None, head: start, faults: Vec::new(), known };
        new.compare_known();
        new
    }

    pub(crate) fn note(&mut self, fault: ChainFault) {
        if self.faults.len() < MOST_FAULTS {
            self.faults.push(fault);
        }
    }

    fn compare_known(&mut self) {
        if self.known.take_if(|known| known.position == self.head.position).is_some_and(|known| known != self.head) {
            self.note(ChainFault::Rewritten { position: self.head.position });
        }
    }

    /// It goes on from the stored hash, so that one fault does not hide the next.
    pub(crate) fn check(&mut self, stored: ChainLink, facts: &EntryFields) {
        let expected = self.head.followed_by(facts);
        if stored.position > expected.position {
            self.note(ChainFault::Removed { first: expected.position, last: stored.position - 1 });
        } else if stored != expected || !facts.subject_is_whole_or_erased() {
            self.note(ChainFault::Altered { position: stored.position });
        }
        (self.head, self.entries) = (stored, self.entries + 1);
        self.compare_known();
    }

    /// Retention has removed entries since the check began.
    pub(crate) fn skip_to(&mut self, start: ChainLink) {
        if start.position > self.head.position {
            (self.expired, self.head) = (start.position, start);
            self.compare_known();
        }
    }

    /// `end` is where the chain is recorded to end.
    pub(crate) fn finish(mut self, end: &ChainLink) -> Self {
        if end.position > self.head.position {
            self.note(ChainFault::Removed { first: self.head.position + 1, last: end.position });
        } else if *end != self.head {
            self.note(ChainFault::EndLost);
        }
        if let Some(ChainLink { position, .. }) = self.known.take() {
            self.note(ChainFault::OutOfReach { position, first: self.expired + 1, last: self.head.position });
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chain() -> Vec<(ChainLink, EntryFields)> {
        let mut head = ChainLink::default();
        let entry = |number: u64| {
            let mut facts = EntryFields { subject: Some(format!("subject {number}")), ..EntryFields::default() };
            if number == 2 {
                facts.make_erasable("salt".to_owned());
            }
            head = head.followed_by(&facts);
            (head.clone(), facts)
        };
        (1..=4).map(entry).collect()
    }

    fn faults(known: Option<ChainLink>, change: impl FnOnce(&mut Vec<(ChainLink, EntryFields)>)) -> Vec<ChainFault> {
        let (mut entries, mut check) = (chain(), Verification::new(ChainLink::default(), known));
        change(&mut entries);
        entries.into_iter().for_each(|(link, facts)| check.check(link, &facts));
        check.finish(&chain()[3].0).faults
    }

    #[test]
    fn only_the_erasure_of_a_person_changes_an_entry_unnoticed() {
        use ChainFault::{Altered, OutOfReach, Removed, Rewritten};
        assert_eq!(faults(Some(chain()[2].0.clone()), |all| (all[1].1.subject, all[1].1.salt) = (None, None)), []);
        assert_eq!(faults(None, |all| all[0].1.subject = None), [Altered { position: 1 }]);
        assert_eq!(faults(None, |all| all[1].1.subject = Some("another".into())), [Altered { position: 2 }]);
        for field in 0..8 {
            assert_eq!(faults(None, |all| all[2].1.fixed[field] = Some(String::new())), [Altered { position: 3 }]);
        }
        assert_eq!(faults(None, |all| drop(all.drain(..2))), [Removed { first: 1, last: 2 }]);
        assert_eq!(faults(None, |all| all.truncate(3)), [Removed { first: 4, last: 4 }]);
        let known = |position| Some(ChainLink { position, hash: "other".into() });
        assert_eq!(faults(known(3), |_| ()), [Rewritten { position: 3 }]);
        assert_eq!(faults(known(5), |_| ()), [OutOfReach { position: 5, first: 1, last: 4 }]);
    }
}
