//! Who may be written to: the environment filter and the suppression list.

use std::collections::HashSet;

use super::message::address::Mailbox;
use super::message::content::Content;
use super::message::recipient::{Recipient, RecipientKey};
use super::rules::Rules;
use super::vocabulary::{Channel, Reason};

/// The part of the suppression list that concerns the messages in hand. An entry with no channel
/// covers them all; a bounce covers only its own, since a number without WhatsApp can still get SMS.
#[derive(Debug, Default)]
pub(crate) struct Suppressed(pub(crate) HashSet<(RecipientKey, Option<Channel>)>);

impl Suppressed {
    fn covers(&self, key: RecipientKey, channel: Channel) -> bool {
        self.0.contains(&(key, Some(channel))) || self.0.contains(&(key, None))
    }
}

/// What the filter and the list make of a message's recipients.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Screening {
    /// Why its `to` must not be written to.
    pub(crate) barred: Option<Reason>,
    /// Copies that were taken off it, and why.
    pub(crate) dropped: Vec<(Mailbox, Reason)>,
}

impl Screening {
    pub(crate) fn drop_copies_from(&self, content: &mut Content) {
        for copies in [&mut content.cc, &mut content.bcc] {
            copies.retain(|copy| self.dropped.iter().all(|(dropped, _)| dropped != copy));
        }
    }
}

/// Why the environment filter or the suppression list stops one recipient, if either does.
pub(crate) fn bar(rules: &Rules, suppressed: &Suppressed, channel: Channel, recipient: &Recipient) -> Option<Reason> {
    let filtered = !rules.screen.production && rules.reaches_people(channel);
    if filtered && !rules.screen.allows(&recipient.normalised()) {
        Some(Reason::Environment)
    } else {
        (!suppressed.0.is_empty() && suppressed.covers(recipient.key(), channel)).then_some(Reason::List)
    }
}

/// Applies the environment filter and the suppression list.
pub(crate) fn screen(
    rules: &Rules,
    suppressed: &Suppressed,
    channel: Channel,
    to: &Recipient,
    content: &Content,
) -> Screening {
    match bar(rules, suppressed, channel, to) {
        None => screen_copies(rules, suppressed, channel, content),
        barred => Screening { barred, dropped: Vec::new() },
    }
}

/// As [`screen`], for the cc and bcc addresses alone.
pub(crate) fn screen_copies(rules: &Rules, suppressed: &Suppressed, channel: Channel, content: &Content) -> Screening {
    let dropped =
        |copy: &Mailbox| Some((copy.clone(), bar(rules, suppressed, channel, &Recipient::Email(copy.clone()))?));
    Screening { barred: None, dropped: content.copies().filter_map(dropped).collect() }
}
