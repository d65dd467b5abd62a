//! Recognising a recipient who is being erased, in text that is about something else.

use std::collections::BTreeSet;

use super::content::Content;
use super::recipient::{Recipient, RecipientKey};

/// A recipient's key, and every spelling of them met so far.
#[derive(Debug)]
pub(crate) struct Subject {
    pub(crate) key: RecipientKey,
    /// In lower case, and numbers without their `+`, as providers often write them.
    spellings: BTreeSet<String>,
}

impl Subject {
    /// Text that is no address can be erased too, since an invalid recipient is recorded.
    pub(crate) fn new(text: &str) -> Self {
        let mut subject = Self { key: RecipientKey::of_text(text), spellings: BTreeSet::new() };
        subject.also_spelt(text);
        subject
    }

    pub(crate) fn also_spelt(&mut self, text: &str) {
        let spellings =
            Recipient::recognise(text).into_iter().flat_map(|known| [known.address().to_owned(), known.normalised()]);
        self.spellings.extend(spellings.map(|spelling| spelling.trim_start_matches('+').to_lowercase()));
    }

    pub(crate) fn spellings(&self) -> impl Iterator<Item = &str> {
        self.spellings.iter().map(String::as_str)
    }

    pub(crate) fn is_named_in(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.spellings().any(|spelling| text.contains(spelling))
    }

    /// Takes the recipient off someone else's message.
    pub(crate) fn remove_from_copies(&mut self, content: &mut Content) {
        let key = self.key;
        for copies in [&mut content.cc, &mut content.bcc] {
            for copy in copies.extract_if(.., |copy| RecipientKey::of_mailbox(copy) == key) {
                self.also_spelt(copy.address());
            }
        }
    }
}
