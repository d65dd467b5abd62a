//! What a checked message says.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::domain::ids::ProviderName;
use crate::domain::message::address::{Mailbox, MailboxList};
use crate::domain::message::provider_options::ReservedFields;
use crate::domain::message::rendering::{Rendered, Stage};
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
    /// One that the provider holds.
    pub(crate) template: Option<Template>,
    /// The template file that it was made from.
    #[cfg_attr(test, serde(skip))]
    pub(crate) rendered: Option<Rendered>,
    /// The same as the fields above, for a provider that takes it.
    #[cfg_attr(test, serde(skip))]
    pub(crate) raw: Option<Arc<RawMail>>,
}

/// A mail as its sender wrote it, less the headers that go to nobody. Every line fits SMTP, and ends in CRLF.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RawMail {
    pub(crate) head: String,
    pub(crate) body: Vec<u8>,
}

impl Content {
    pub(crate) fn copies(&self) -> impl Iterator<Item = &Mailbox> {
        self.cc.iter().chain(&self.bcc)
    }

    /// Roughly the bytes that it takes in memory and on the wire.
    pub(crate) fn size(&self) -> usize {
        let bodies = [&self.subject, &self.text, &self.html].into_iter().flatten().map(String::len);
        let attachments = self.attachments.iter().map(|attachment| attachment.content.len());
        let headers = self.headers.iter().map(|(name, value)| name.len() + value.len());
        let templates = self.template.iter().chain(self.provider_templates().map(|(_, template)| template));
        let variables = templates.map(|template| template.variables.to_string().len());
        let options = self.provider_options.values().map(|options| options.to_string().len());
        let media = self.media.iter().map(|media| media.url.len());
        let raw = self.raw.iter().map(|raw| raw.head.len() + raw.body.len());
        bodies.chain(attachments).chain(headers).chain(variables).chain(options).chain(media).chain(raw).sum()
    }

    /// The options for one provider. They are checked again, since its name may now stand for another kind.
    pub(crate) fn options_for(&self, provider: &ProviderName, reserved: Option<&ReservedFields>) -> Map<String, Value> {
        let options = self.provider_options.get(provider.as_str()).and_then(Value::as_object);
        let allowed = options.filter(|options| reserved.is_some_and(|reserved| reserved.first_in(options).is_none()));
        allowed.cloned().unwrap_or_default()
    }

    /// What each WhatsApp provider that has a template of its own is sent, in place of the text.
    pub(crate) fn provider_templates(&self) -> impl Iterator<Item = (&ProviderName, &Template)> {
        self.rendered.iter().flat_map(|rendered| &rendered.providers)
    }

    /// Leaves the one rendering that this provider is sent. False if there is none for it.
    pub(crate) fn choose_rendering(&mut self, provider: &ProviderName) -> bool {
        let Some(mut rendered) = self.rendered.take().filter(|it| !it.providers.is_empty()) else { return true };
        self.template = rendered.providers.remove(provider);
        self.text.take_if(|_| self.template.is_some());
        self.template.is_some() || self.text.is_some()
    }

    /// A submission that says the same, and is not rendered again.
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
            stage: Stage::Final(self.rendered),
            ..NewMessage::new(channel, to)
        }
    }
}
