//! What the email adapters share: who a message is from and to, and how addresses are written.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Outgoing, Setup};
use crate::config::ConfigError;
use crate::domain::address::Mailbox;
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::content::Content;
use crate::domain::ids::MessageId;
use crate::domain::needs::{Abilities, Need};
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::domain::recipient::{Recipient, RecipientKey};
use crate::domain::submission::Template;
use crate::domain::vocabulary::Channel;

/// What a provider carries that holds templates and fills them by name. Its templates have one
/// language each, so a message's is only a note.
pub(super) const TEMPLATES: [Need; 3] = [Need::Template, Need::NamedVariables, Need::TemplateWithoutLanguage];

/// The `from` setting.
pub(super) struct DefaultSender(Option<Mailbox>);

impl DefaultSender {
    pub(super) fn new(setup: &Setup<'_>) -> Result<Self, ConfigError> {
        let from = setup.config.shared.from.as_deref().map(str::parse).transpose();
        from.map(Self).map_err(|error| setup.config.fault("from", error))
    }

    pub(super) fn is_set(&self) -> bool {
        self.0.is_some()
    }

    /// Those of a provider that carries everything in an ordinary email, and `more`.
    pub(super) fn abilities(&self, more: impl IntoIterator<Item = Need>) -> Abilities {
        let ordinary =
            [Need::Subject, Need::Html, Need::Copies, Need::ReplyTo, Need::Headers, Need::Attachments, Need::OwnSender];
        let carries = ordinary.into_iter().chain(more).chain(self.is_set().then_some(Need::DefaultSender));
        Abilities::new(&[Channel::Email], carries.collect())
    }

    /// Addresses a message. It fails only for one that the abilities rule out.
    pub(super) fn address<'a>(&self, message: &'a Outgoing) -> Result<Email<'a>, Reply> {
        let content = &message.content;
        let from = content.from.as_ref().map_or_else(|| self.0.clone(), |from| from.parse().ok());
        let (Some(from), Recipient::Email(to)) = (from, &message.to) else {
            let reply = Reply::new(Outcome::Failed(Scope::Message)).with_code("no sender");
            return Err(reply.with_detail("an email needs an address to be from and one to go to"));
        };
        // Some providers refuse a message that names an address twice, and others send it twice.
        let mut named = BTreeSet::from([RecipientKey::of_mailbox(to)]);
        let mut unnamed = |copies: &'a [Mailbox]| -> Vec<_> {
            copies.iter().filter(|copy| named.insert(RecipientKey::of_mailbox(copy))).collect()
        };
        let (cc, bcc) = (unnamed(&content.cc), unnamed(&content.bcc));
        let own_sender = self.0.as_ref().map(RecipientKey::of_mailbox) != Some(RecipientKey::of_mailbox(&from));
        Ok(Email { id: message.id, from, own_sender, to, cc, bcc, content })
    }
}

/// A message with its sender settled, and each recipient named once.
pub(super) struct Email<'a> {
    pub(super) id: MessageId,
    pub(super) from: Mailbox,
    /// Whether `from` is another address than the configured one.
    pub(super) own_sender: bool,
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

    /// The outcome when the provider will not send as `from`.
    pub(super) fn sender_refused(&self) -> Outcome {
        super::sender_refused(self.own_sender)
    }
}

/// The bare address, with a domain that has accents in Punycode, which every mail system takes.
pub(super) fn bare(mailbox: &Mailbox) -> String {
    match mailbox.address() {
        plain if plain.is_ascii() => plain.to_owned(),
        _ => format!("{}@{}", mailbox.local_part(), mailbox.ascii_domain()),
    }
}

pub(super) fn for_lettre(mailbox: &Mailbox) -> lettre::message::Mailbox {
    let address = bare(mailbox);
    let domain = address.rsplit_once('@').map_or("", |(_, domain)| domain);
    // Both parts were checked when the mailbox was parsed.
    let address = lettre::Address::new_dangerous(mailbox.local_part(), domain);
    lettre::message::Mailbox::new(mailbox.name().map(str::to_owned), address)
}

/// `Name <address>`, with the name quoted where a comma or the like would make it two addresses.
pub(super) fn written(mailbox: &Mailbox) -> String {
    for_lettre(mailbox).to_string()
}

pub(super) fn each_written(mailboxes: &[&Mailbox]) -> Vec<String> {
    mailboxes.iter().copied().map(written).collect()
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
    Reply::new(Outcome::Rejected(None)).with_code("malformed").with_detail("a header or attachment cannot be encoded")
}

/// One receipt for each address in an event, or the receipt alone if the event names none.
pub(super) fn for_each_recipient(receipt: Receipt, addresses: &[Value]) -> Vec<Receipt> {
    match addresses {
        [] => vec![receipt],
        _ => addresses.iter().map(|address| receipt.clone().with_recipient(address.as_str())).collect(),
    }
}

/// A bounce in Amazon SES's terms, which Resend passes on. A permanent one that comes from a
/// suppression list was never tried, so it shows nothing about the recipient.
pub(super) fn ses_bounce(kind: &str, subtype: &str, words: &str) -> ReceiptKind {
    match kind.eq_ignore_ascii_case("permanent") && !subtype.contains("Suppress") {
        true => ReceiptKind::permanent_bounce(words),
        false => ReceiptKind::SoftBounce,
    }
}
