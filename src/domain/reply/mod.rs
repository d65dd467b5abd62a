//! What a person wrote back, in words common to all providers, and which message it answers.

pub(crate) mod keyword;

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use self::keyword::Keyword;
use crate::domain::ids::{CorrelationId, MessageId, ProviderName, ReplyId, Source};
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::state::{HandoffStatus, Message};
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, words};

/// WhatsApp's 4,096 characters, at four bytes each.
const LONGEST_TEXT: usize = 16 * 1024;
const MOST_MEDIA: usize = 10;
/// A reply that quotes nothing can answer a message that left up to this long before it.
const ANSWERED_WITHIN: Duration = Duration::from_hours(72);
/// How far a provider's clock may be behind ours.
const CLOCK_SLACK: Duration = Duration::from_mins(1);
/// A time further ahead than this is wrong, and would outrank all that the person says until then.
const FURTHEST_AHEAD: Duration = Duration::from_hours(1);

/// A reply from a verified webhook.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Inbound {
    pub(crate) channel: Channel,
    /// The bare address or number, or else what the provider wrote, such as a short code.
    pub(crate) from: String,
    pub(crate) sent_at: Option<Timestamp>,
    /// The provider's ID for the message that it quotes.
    pub(crate) quotes: Option<CorrelationId>,
    /// Our ID for that message.
    pub(crate) reference: Option<MessageId>,
    pub(crate) keyword: Option<Keyword>,
    pub(crate) content: ReplyContent,
}

/// What a reply says. It is stored as JSON under these names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub(crate) struct ReplyContent {
    /// The provider's ID for the reply. WhatsApp's holds the sender's number.
    pub(crate) correlation_id: Option<CorrelationId>,
    /// The address or number that was written to.
    pub(crate) to: Option<String>,
    /// What was typed, a button's label, a caption or a reaction.
    pub(crate) text: Option<String>,
    /// The payload or ID of the button that was pressed.
    pub(crate) button: Option<String>,
    /// A URL or a media ID for each file. The files stay with the provider.
    pub(crate) media: Vec<String>,
}

impl Inbound {
    /// `None` without an ID, by which a repeat is known, or without a sender.
    pub(crate) fn new(id: &str, channel: Channel, from: &str) -> Option<Self> {
        Some(Self {
            channel,
            from: address(from)?,
            sent_at: None,
            quotes: None,
            reference: None,
            keyword: None,
            content: ReplyContent { correlation_id: Some(CorrelationId::new(id)?), ..ReplyContent::default() },
        })
    }

    /// `button` is given if the text is a button's label.
    pub(crate) fn saying(mut self, said: &str, button: Option<&str>) -> Self {
        let kept = said[..said.floor_char_boundary(LONGEST_TEXT)].replace("\r\n", "\n");
        let kept = kept.replace(|c: char| c.is_control() && c != '\n' && c != '\t', " ");
        self.content.text = Some(kept).filter(|kept| !kept.trim().is_empty());
        self.content.button = button.and_then(text::detail);
        self.keyword = Keyword::in_reply(said, self.channel, button.is_some());
        self
    }

    pub(crate) fn written_to(mut self, to: Option<&str>) -> Self {
        self.content.to = to.and_then(address);
        self
    }

    pub(crate) fn with_media<'a>(mut self, media: impl IntoIterator<Item = &'a str>) -> Self {
        self.content.media = media.into_iter().filter_map(text::detail).take(MOST_MEDIA).collect();
        self
    }

    pub(crate) fn quoting(self, id: Option<&str>) -> Self {
        Self { quotes: id.and_then(CorrelationId::new), ..self }
    }

    pub(crate) fn key(&self) -> RecipientKey {
        RecipientKey::of_text(&self.from)
    }

    /// The same however often `provider` posts it.
    pub(crate) fn fingerprint(&self, provider: &ProviderName) -> Uuid {
        let id = self.content.correlation_id.as_ref().map_or("", CorrelationId::as_str);
        text::digest_id(&[provider.as_str(), id, &self.key().0.to_string()])
    }

    /// When it was written, if the provider says, and can be believed.
    pub(crate) fn credible_time(&self, now: Timestamp) -> Option<Timestamp> {
        self.sent_at.filter(|at| *at <= now + FURTHEST_AHEAD)
    }

    /// When a message must have left, for this to answer it without quoting it.
    pub(crate) fn answers_between(&self, now: Timestamp) -> RangeInclusive<Timestamp> {
        let written = self.credible_time(now).unwrap_or(now);
        written - ANSWERED_WITHIN..=written + CLOCK_SLACK
    }

    /// How its message is to be found. One that quotes something unknown answers nothing else.
    pub(crate) fn linking(&self) -> LinkedBy {
        if self.quotes.is_some() || self.reference.is_some() { LinkedBy::Quote } else { LinkedBy::Latest }
    }

    /// A provider speaks only for what it was given, and a person answers only what was sent to them.
    pub(crate) fn can_answer(&self, provider: &ProviderName, message: &Message) -> bool {
        let may_have_arrived = message.progress.handoffs.iter().any(|handoff| {
            handoff.provider == *provider
                && matches!(handoff.status, HandoffStatus::Open | HandoffStatus::HandedOver | HandoffStatus::Delivered)
        });
        message.progress.recipient == Some(self.key())
            && message.channel == self.channel
            && (may_have_arrived || self.linking() == LinkedBy::Quote && message.was_tried_on(provider))
    }
}

fn address(given: &str) -> Option<String> {
    let given = text::detail(given)?;
    Some(Recipient::recognise(&given).map_or(given, |known| known.address().to_owned()))
}

words! {
    /// How a reply's message was found: the provider named it, or it was the latest to that person.
    pub(crate) enum LinkedBy {
        Quote = "quote",
        Latest = "latest",
    }
}

/// What a person wrote back.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Reply)]
pub(crate) struct ReplyView {
    pub(crate) id: ReplyId,
    pub(crate) provider: ProviderName,
    pub(crate) channel: Channel,
    /// Who wrote it.
    pub(crate) from: String,
    /// The message that it answers, where that is known.
    pub(crate) in_reply_to: Option<MessageId>,
    pub(crate) linked_by: Option<LinkedBy>,
    /// That message's source.
    pub(crate) source: Option<Source>,
    /// That message's external ID, while the message is kept.
    pub(crate) external_id: Option<String>,
    pub(crate) keyword: Option<Keyword>,
    /// When it was written, if the provider says.
    pub(crate) sent_at: Option<Timestamp>,
    pub(crate) received_at: Timestamp,
    /// Empty for the `support` role, and once retention has removed it.
    #[serde(flatten)]
    pub(crate) content: ReplyContent,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::state::Handoff;

    fn from(number: &str) -> Inbound {
        Inbound::new("r1", Channel::Sms, number).unwrap()
    }

    #[test]
    fn text_keeps_its_lines_and_loses_what_a_database_would_refuse() {
        let said = |text: &str| from("+525500000101").saying(text, None).content.text;
        assert_eq!(said("a\r\nb\0c\u{1b}").as_deref(), Some("a\nb c "));
        assert_eq!(said(" \n"), None);
        assert_eq!(said(&"€".repeat(LONGEST_TEXT)).unwrap().len(), LONGEST_TEXT - 1);
    }

    #[test]
    fn a_reply_answers_only_what_may_have_reached_its_writer_through_its_provider() {
        let (main, ana) = (ProviderName::from("main"), from("5215500000101"));
        let sent = |status| {
            let mut message = Message { provider: Some(main.clone()), ..Message::example() };
            let handoff = Handoff { provider: main.clone(), attempt: 1, correlation_id: None, status, cause: None };
            message.progress.handoffs.push(handoff);
            message
        };
        let (delivered, bounced) = (sent(HandoffStatus::Delivered), sent(HandoffStatus::SoftBounce));
        assert!(ana.can_answer(&main, &delivered));
        assert!(!ana.can_answer(&main, &bounced));
        assert!(ana.clone().quoting(Some("x")).can_answer(&main, &bounced));
        assert!(!ana.clone().quoting(Some("x")).can_answer(&"backup".into(), &delivered));
        assert!(!from("+525500000102").quoting(Some("x")).can_answer(&main, &delivered));
    }
}
