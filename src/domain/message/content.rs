//! What a checked message says.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::domain::ids::ProviderName;
use crate::domain::message::address::{Mailbox, MailboxList};
use crate::domain::message::provider_options::ReservedFields;
use crate::domain::message::submission::{Attachment, Media, NewMessage, Template};
use crate::domain::vocabulary::Channel;

pub(crate) const LARGEST_MESSAGE: usize = 30 * 1024 * 1024;
pub(crate) const TOO_LARGE: &str = "a message must be at most 30 MB";
pub(crate) const LONGEST_KEY: usize = 255;
pub(crate) const LONGEST_RECIPIENT: usize = 998;

/// Everything that a provider needs besides the recipient. Retention removes it as one piece.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(test, derive(serde::Deserialize), serde(default))]
pub(crate) struct Content {
    /// A mailbox for email; a number or sender ID otherwise.
    pub(crate) from: Option<String>,
    pub(crate) reply_to: MailboxList,
    pub(crate) cc: Vec<Mailbox>,
    pub(crate) bcc: Vec<Mailbox>,
    pub(crate) subject: Option<String>,
    pub(crate) text: Option<String>,
    pub(crate) html: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) media: Vec<Media>,
    pub(crate) tags: Vec<String>,
    /// The provider must not track opens and clicks.
    pub(crate) untracked: bool,
    /// An object for each provider, by its name.
    pub(crate) provider_options: Map<String, Value>,
    pub(crate) template: Option<Template>,
    /// The same as the fields above, for a provider that takes it.
    #[cfg_attr(test, serde(skip))]
    pub(crate) raw: Option<Arc<RawMail>>,
}

/// A mail as its sender wrote it, less the headers that go to nobody. Every line fits SMTP, and ends in CRLF.
#[derive(Debug, PartialEq)]
pub(crate) struct RawMail {
    pub(crate) head: String,
    pub(crate) body: Vec<u8>,
}

impl Content {
    pub(crate) fn copies(&self) -> impl Iterator<Item = &Mailbox> {
        self.cc.iter().chain(&self.bcc)
    }

    /// The options for one provider. They are checked again, since its name may now stand for another kind.
    pub(crate) fn options_for(&self, provider: &ProviderName, reserved: Option<&ReservedFields>) -> Map<String, Value> {
        let options = self.provider_options.get(provider.as_str()).and_then(Value::as_object);
        let allowed = options.filter(|options| reserved.is_some_and(|reserved| reserved.first_in(options).is_none()));
        allowed.cloned().unwrap_or_default()
    }

    /// A submission that says the same.
    pub(crate) fn addressed(self, channel: Channel, to: String) -> NewMessage {
        NewMessage {
            from: self.from,
            reply_to: self.reply_to.written(),
            cc: self.cc.into_iter().map(String::from).collect(),
            bcc: self.bcc.into_iter().map(String::from).collect(),
            subject: self.subject,
            text: self.text,
            html: self.html,
            headers: self.headers,
            attachments: self.attachments,
            media: self.media,
            tags: self.tags,
            tracking: !self.untracked,
            provider_options: self.provider_options,
            template: self.template,
            ..NewMessage::new(channel, to)
        }
    }
}
