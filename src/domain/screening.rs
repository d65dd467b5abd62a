//! Who may be written to: the environment filter, the suppression list, and the lists that people have left.

use std::collections::{HashMap, HashSet};

use super::cause::Cause;
use super::ids::ListName;
use super::message::address::Mailbox;
use super::message::content::Content;
use super::message::recipient::{Recipient, RecipientKey};
use super::rules::Rules;
use super::state::{Message, Progress};
use super::vocabulary::{Channel, Reason};

/// What is known against the recipients of the messages in hand.
#[derive(Debug, Default)]
pub(crate) struct Suppressed {
    /// Entries of the suppression list, and whether each holds the person's own opt-out. One with no channel covers
    /// them all; a bounce covers only its own, since a number without WhatsApp can still get SMS.
    entries: HashMap<(RecipientKey, Option<Channel>), bool>,
    left: HashSet<(RecipientKey, ListName)>,
}

impl Suppressed {
    pub(crate) fn add(&mut self, key: RecipientKey, channel: Option<Channel>, opted_out: bool) {
        *self.entries.entry((key, channel)).or_default() |= opted_out;
    }

    pub(crate) fn add_left(&mut self, key: RecipientKey, list: ListName) {
        self.left.insert((key, list));
    }

    fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.left.is_empty()
    }

    /// Why a message on this channel and list must not go to `key`: `OptedOut`, `LeftList` or `Suppressed`. The person's
    /// own wish is named first.
    pub(crate) fn bars(&self, key: RecipientKey, channel: Channel, list: Option<&ListName>) -> Option<Cause> {
        let opted_out = self.entries.get(&(key, Some(channel))).max(self.entries.get(&(key, None)));
        match opted_out {
            Some(true) => Some(Cause::OptedOut),
            _ if list.is_some_and(|list| self.left.contains(&(key, list.clone()))) => Some(Cause::LeftList),
            listed => listed.map(|_| Cause::Suppressed),
        }
    }

    /// Whether the message's recipient has since said STOP on its channel, or left its list.
    pub(crate) fn has_opted_out(&self, message: &Message) -> bool {
        let Progress { recipient, list, .. } = &message.progress;
        let cause = recipient.and_then(|key| self.bars(key, message.channel, list.as_ref()));
        matches!(cause, Some(Cause::OptedOut | Cause::LeftList))
    }
}

/// What the filter and the list make of a message's recipients.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Screening {
    /// Why its `to` must not be written to.
    pub(crate) barred: Option<Cause>,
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

/// Why `facade.countries`, the environment filter or the suppression list stops one recipient, if any does.
pub(crate) fn bar(
    rules: &Rules,
    suppressed: &Suppressed,
    channel: Channel,
    list: Option<&ListName>,
    recipient: &Recipient,
) -> Option<Cause> {
    let filtered = !rules.facade.production && rules.reaches_people(channel);
    // The setting may have changed since the message was taken.
    if let Err(error) = rules.facade.check_country(recipient) {
        Some(error.cause())
    } else if filtered && !rules.facade.allows(&recipient.normalised()) {
        Some(Cause::NotOnAllowList)
    } else if suppressed.is_empty() {
        None
    } else {
        suppressed.bars(recipient.key(), channel, list)
    }
}

/// The reason that goes with a cause from [`bar`].
pub(crate) fn reason_for(cause: Cause) -> Reason {
    match cause {
        Cause::NotOnAllowList => Reason::Environment,
        // No replay and no resend takes an invalid message.
        Cause::CountryNotAllowed | Cause::RecipientLimitReached => Reason::Invalid,
        _ => Reason::List,
    }
}

/// Applies the environment filter and the suppression list.
pub(crate) fn screen(
    rules: &Rules,
    suppressed: &Suppressed,
    channel: Channel,
    list: Option<&ListName>,
    to: &Recipient,
    content: &Content,
) -> Screening {
    match bar(rules, suppressed, channel, list, to) {
        None => screen_copies(rules, suppressed, channel, content),
        barred => Screening { barred, dropped: Vec::new() },
    }
}

/// As [`screen`], for the cc and bcc addresses alone.
pub(crate) fn screen_copies(rules: &Rules, suppressed: &Suppressed, channel: Channel, content: &Content) -> Screening {
    let dropped = |copy: &Mailbox| {
        Some((copy.clone(), reason_for(bar(rules, suppressed, channel, None, &Recipient::Email(copy.clone()))?)))
    };
    Screening { barred: None, dropped: content.copies().filter_map(dropped).collect() }
}
