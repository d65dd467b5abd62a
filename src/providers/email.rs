//! What the email adapters share: who a message is from and to, and how addresses are written.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::json::list;
use super::{Outgoing, Setup, code};
use crate::config::ConfigError;
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::message::address::{Mailbox, is_atom, quoted};
use crate::domain::message::content::Content;
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::message::submission::Template;
use crate::domain::receipt::Receipt;
use crate::domain::receipt::bounce::BounceClass;
use crate::domain::vocabulary::Channel;

/// What a provider carries that holds templates and fills them by name. Its templates have one
/// language each, so a message's is only a note.
pub(super) const TEMPLATES: [Need; 3] = [Need::Template, Need::NamedVariables, Need::TemplateWithoutLanguage];

/// What a provider carries that takes as many tags as a message can have, with any of their characters.
pub(super) const ANY_TAGS: [Need; 3] = [Need::Tags, Need::SeveralTags, Need::FreeTags];

/// More than one message can have. An event's words are repeated for each recipient that it names.
const MOST_RECIPIENTS: usize = 256;

/// The `from` setting.
pub(super) struct DefaultSender(Option<Mailbox>);

impl DefaultSender {
    pub(super) fn new(setup: &Setup<'_>) -> Result<Self, ConfigError> {
        let from = setup.config.shared.from.as_deref().map(str::parse).transpose();
        from.map(Self).map_err(|error| setup.config.fault("from", error))
    }

    pub(super) fn get(&self) -> Option<&Mailbox> {
        self.0.as_ref()
    }

    pub(super) fn is_set(&self) -> bool {
        self.0.is_some()
    }

    /// Those of a provider that carries everything in an ordinary email, and `more`.
    pub(super) fn abilities(&self, more: impl IntoIterator<Item = Need>) -> Abilities {
        use Need::*;
        let ordinary = [Subject, Html, Copies, ReplyTo, SeveralReplyTo, Headers, Attachments, InlineParts, OwnSender];
        let carries = ordinary.into_iter().chain(more).chain(self.is_set().then_some(Need::DefaultSender));
        Abilities {
            sender: self.get().map(RecipientKey::of_mailbox),
            ..Abilities::new(&[Channel::Email], carries.collect())
        }
    }

    /// Addresses a message. It fails only for one that the abilities rule out.
    pub(super) fn address<'a>(&self, message: &'a Outgoing) -> Result<Email<'a>, Reply> {
        let content = &message.content;
        let from = content.from.as_ref().map_or_else(|| self.0.clone(), |from| from.parse().ok());
        let (Some(from), Recipient::Email(to)) = (from, &message.to) else {
            return Err(Reply::new(Outcome::Failed(Scope::Sender)).with_code("no sender"));
        };
        // Some providers refuse a message that names an address twice, and others send it twice.
        let mut named = BTreeSet::from([RecipientKey::of_mailbox(to)]);
        let mut unnamed = |copies: &'a [Mailbox]| -> Vec<_> {
            copies.iter().filter(|copy| named.insert(RecipientKey::of_mailbox(copy))).collect()
        };
        let (cc, bcc) = (unnamed(&content.cc), unnamed(&content.bcc));
        Ok(Email { id: message.id, from, to, cc, bcc, content })
    }
}

/// A message with its sender settled, and each recipient named once.
pub(super) struct Email<'a> {
    pub(super) id: MessageId,
    pub(super) from: Mailbox,
    pub(super) to: &'a Mailbox,
    pub(super) cc: Vec<&'a Mailbox>,
    pub(super) bcc: Vec<&'a Mailbox>,
    pub(super) content: &'a Content,
}

impl Email<'_> {
    /// A message of attachments alone gets a blank text, since providers insist on some body.
    pub(super) fn text(&self) -> Option<&str> {
        let bodiless = self.content.html.is_none() && self.content.template.is_none();
        self.content.text.as_deref().or(bodiless.then_some(" "))
    }

    /// Where replies go, with each address named once.
    pub(super) fn reply_addresses(&self) -> Vec<&Mailbox> {
        let mut named = BTreeSet::new();
        self.content.reply_to.iter().filter(|mailbox| named.insert(RecipientKey::of_mailbox(mailbox))).collect()
    }

    /// Whether a provider's sentence holds a recipient's address, and not the sender's.
    pub(super) fn only_recipient_is_named_in(&self, words: &str) -> bool {
        let mut recipients = std::iter::once(&self.to).chain(&self.cc).chain(&self.bcc);
        recipients.any(|mailbox| is_named_in(words, mailbox)) && !is_named_in(words, &self.from)
    }

    /// The message's headers less those `left_out`, which are in lower case and separated by white space. One that
    /// ends in `*` covers every name that starts so.
    pub(super) fn headers_except(&self, left_out: &str) -> BTreeMap<&str, &str> {
        let is_left_out = |name: &str| {
            let name = name.to_ascii_lowercase();
            let covers = |it: &str| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start));
            left_out.split_whitespace().any(covers)
        };
        let headers = self.content.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        headers.filter(|(name, _)| !is_left_out(name)).collect()
    }
}

/// The bare address, with a domain that has accents in Punycode, which every mail system takes.
pub(super) fn bare(mailbox: &Mailbox) -> String {
    match mailbox.address() {
        plain if plain.is_ascii() => plain.to_owned(),
        _ => format!("{}@{}", mailbox.local_part(), mailbox.ascii_domain()),
    }
}

/// `Name <address>`, with the name quoted where a comma or the like would make it two addresses.
pub(super) fn written(mailbox: &Mailbox) -> String {
    match mailbox.name() {
        None => bare(mailbox),
        Some(name) if name.split(' ').all(is_atom) => format!("{name} <{}>", bare(mailbox)),
        Some(name) => format!("{} <{}>", quoted(name), bare(mailbox)),
    }
}

pub(super) fn each_written(mailboxes: &[&Mailbox]) -> Vec<String> {
    mailboxes.iter().copied().map(written).collect()
}

/// The mailboxes with commas between them, or `None` if there are none.
pub(super) fn joined(mailboxes: &[&Mailbox]) -> Option<String> {
    (!mailboxes.is_empty()).then(|| each_written(mailboxes).join(", "))
}

/// Whether a provider's sentence holds this address.
pub(super) fn is_named_in(words: &str, mailbox: &Mailbox) -> bool {
    let address = bare(mailbox);
    words.split([' ', ',', '<', '>']).any(|word| word.trim_end_matches('.').eq_ignore_ascii_case(&address))
}

/// A template's variables by name. With none, that is an empty object.
pub(super) fn named_variables(template: &Template) -> Value {
    if template.variables.is_object() { template.variables.clone() } else { json!({}) }
}

/// The reply for a header or attachment that cannot be written, which the facade does not let in.
pub(super) fn malformed() -> Reply {
    Reply::new(Outcome::Rejected(None)).with_code("malformed")
}

/// The recipients in an event's list.
pub(super) fn recipients(named: &Value) -> &[Value] {
    let named = list(named);
    &named[..named.len().min(MOST_RECIPIENTS)]
}

/// One receipt for each address in an event, or the receipt alone if the event names none.
pub(super) fn for_each_recipient(receipt: Receipt, addresses: &Value) -> Vec<Receipt> {
    match recipients(addresses) {
        [] => vec![receipt],
        named => named.iter().map(|address| receipt.clone().with_recipient(address.as_str())).collect(),
    }
}

/// A bounce in Amazon SES's terms, which Resend passes on. A permanent one that comes from a
/// suppression list was never tried, so it shows nothing about the recipient.
pub(super) fn ses_bounce(kind: &str, subtype: &str, answer: &str) -> Receipt {
    const SUBTYPES: &str = "General NoEmail Suppressed OnAccountSuppressionList OnTenantSuppressionList \
        EmailValidationSuppressed UnsubscribedRecipient MailboxFull MessageTooLarge ContentRejected AttachmentRejected \
        Undetermined";
    let class = match subtype {
        _ if subtype.contains("Suppress") || subtype == "UnsubscribedRecipient" => {
            BounceClass::Other(Cause::ProviderSuppressed)
        }
        "MailboxFull" => BounceClass::Other(Cause::MailboxFull),
        "MessageTooLarge" => BounceClass::Other(Cause::TooLarge),
        "ContentRejected" | "AttachmentRejected" => BounceClass::Other(Cause::SpamPolicy),
        _ if !kind.eq_ignore_ascii_case("permanent") => BounceClass::Temporary,
        "NoEmail" => BounceClass::NoSuchRecipient,
        _ => BounceClass::Permanent,
    };
    Receipt::bounce(class, answer, code::known(SUBTYPES, subtype))
}
