//! What a message asks of a provider, and what a provider can do.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::message::content::Content;
use crate::domain::message::media::MediaKind;
use crate::domain::message::provider_options::ReservedFields;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::message::variables;
use crate::domain::vocabulary::Channel;

/// One thing that not every provider can carry. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    Subject = 0,
    Html = 1,
    Copies = 2,
    ReplyTo = 3,
    Headers = 4,
    Attachments = 5,
    Template = 6,
    /// Template variables as a list.
    ListedVariables = 7,
    /// Template variables as an object.
    NamedVariables = 8,
    TemplateWithoutLanguage = 9,
    /// A template together with text or HTML.
    TemplateWithBody = 10,
    /// The message names its own sender.
    OwnSender = 11,
    /// The message names no sender, so the provider's configuration must.
    DefaultSender = 12,
    /// An address with accents before the `@`.
    UnicodeAddress = 13,
    /// A template together with a subject.
    TemplateWithSubject = 14,
    /// An email with neither a subject nor a template.
    NoSubject = 15,
    /// Attachments with a `content_id`.
    InlineParts = 16,
    SeveralReplyTo = 17,
    /// More than 50 recipients in all.
    ManyCopies = 18,
    Tags = 19,
    SeveralTags = 20,
    /// A tag with anything but letters, digits, `_` and `-`.
    FreeTags = 21,
    NoTracking = 22,
    Media = 23,
    TemplateWithMedia = 24,
    /// This and the rest are for WhatsApp alone: a variable that is null or empty.
    BlankVariable = 25,
    /// A variable with a line break, a tab or a long run of spaces.
    VariableWithLayout = 26,
    /// A variable in the Cloud API's own form.
    TypedVariable = 27,
    /// A variable that is any other object, or a list.
    NestedVariable = 28,
    /// Variables with numbers for names, which are not just 1, 2, 3 and so on.
    IrregularNumbers = 29,
    /// Text together with media that is not an image.
    TextWithFile = 35,
    /// Audio together with text or a template.
    AudioWithWords = 36,
    /// More than 1,024 characters of text together with media.
    LongCaption = 37,
    /// More than 4,096 characters of text.
    VeryLongText = 38,
    /// More than 1,600 characters of text. This is for SMS too.
    LongText = 39,
}

impl Need {
    const ALL: [Self; 35] = [
        Self::Template,
        Self::Subject,
        Self::Html,
        Self::Copies,
        Self::ReplyTo,
        Self::Headers,
        Self::Attachments,
        Self::ListedVariables,
        Self::NamedVariables,
        Self::TemplateWithoutLanguage,
        Self::TemplateWithBody,
        Self::TemplateWithSubject,
        Self::OwnSender,
        Self::DefaultSender,
        Self::UnicodeAddress,
        Self::NoSubject,
        Self::InlineParts,
        Self::SeveralReplyTo,
        Self::ManyCopies,
        Self::Tags,
        Self::SeveralTags,
        Self::FreeTags,
        Self::NoTracking,
        Self::Media,
        Self::TemplateWithMedia,
        Self::BlankVariable,
        Self::VariableWithLayout,
        Self::TypedVariable,
        Self::NestedVariable,
        Self::IrregularNumbers,
        Self::TextWithFile,
        Self::AudioWithWords,
        Self::LongCaption,
        Self::LongText,
        Self::VeryLongText,
    ];

    /// The field to blame when a provider lacks this, and the words that follow its name.
    pub(crate) fn complaint(self) -> (&'static str, &'static str) {
        match self {
            Self::Subject => ("subject", "cannot carry a subject"),
            Self::Html => ("html", "cannot carry HTML"),
            Self::Copies => ("cc", "cannot carry cc or bcc"),
            Self::ReplyTo => ("reply_to", "cannot carry a reply address"),
            Self::Headers => ("headers", "cannot carry headers"),
            Self::Attachments => ("attachments", "cannot carry attachments"),
            Self::Template => ("template", "holds no templates"),
            Self::ListedVariables => ("template.variables", "takes variables by name, as an object"),
            Self::NamedVariables => ("template.variables", "takes variables in order, as a list"),
            Self::TemplateWithoutLanguage => ("template.language", "needs the template's language"),
            Self::TemplateWithBody => ("template", "cannot carry text or html together with a template"),
            Self::TemplateWithSubject => ("subject", "takes the subject from the template"),
            Self::OwnSender => ("from", "sends only from its configured sender"),
            Self::DefaultSender => ("from", "has no sender configured, so the message must name one"),
            Self::UnicodeAddress => ("to", "cannot reach an address with accents before the @"),
            Self::NoSubject => ("subject", "sends no email without a subject"),
            Self::InlineParts => ("attachments.content_id", "cannot carry inline parts"),
            Self::SeveralReplyTo => ("reply_to", "carries only one reply address"),
            Self::ManyCopies => ("cc", "takes at most 50 recipients in to, cc and bcc together"),
            Self::Tags => ("tags", "cannot carry tags"),
            Self::SeveralTags => ("tags", "carries only one tag"),
            Self::FreeTags => ("tags", "takes only letters, digits, _ and - in a tag"),
            Self::NoTracking => ("tracking", "cannot turn tracking off for one message"),
            Self::Media => ("media", "cannot carry media"),
            Self::TemplateWithMedia => ("media", "cannot carry media together with a template"),
            Self::BlankVariable => ("template.variables", "takes no variable that is null or empty"),
            Self::VariableWithLayout => {
                ("template.variables", "takes no variable with a line break, a tab or more than four spaces in a row")
            }
            Self::TypedVariable | Self::NestedVariable => {
                ("template.variables", "cannot fill a variable with this list or object; give it as text")
            }
            Self::IrregularNumbers => ("template.variables", "takes names, or the numbers from 1 with none left out"),
            Self::TextWithFile => ("media", "carries text on WhatsApp only beside an image named .jpg or .png"),
            Self::AudioWithWords => ("media", "cannot carry audio together with text or a template"),
            Self::LongCaption => ("text", "takes at most 1,024 characters beside media on WhatsApp"),
            Self::LongText => ("text", "takes at most 1,600 characters"),
            Self::VeryLongText => ("text", "takes at most 4,096 characters"),
        }
    }
}

/// A set of [`Need`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Needs(pub(crate) u64);

impl Needs {
    pub(crate) const EVERYTHING: Self = Self(u64::MAX);

    pub(crate) fn of(channel: Channel, to: &Recipient, content: &Content) -> Self {
        let template = content.template.as_ref();
        let variables = template.map_or(&Value::Null, |template| &template.variables);
        let unicode_to = matches!(to, Recipient::Email(mailbox) if !mailbox.local_part().is_ascii());
        let is_plain = |tag: &String| tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let for_whatsapp = if channel == Channel::Whatsapp { variables } else { &Value::Null };
        let any_variable = |is: fn(&Value) -> bool| variables::values(for_whatsapp).any(is);
        let irregular = for_whatsapp.as_object().is_some_and(|named| {
            named.keys().any(|name| variables::is_numbered(name)) && variables::by_position(named).is_none()
        });
        let (on_whatsapp, has_text) = (channel == Channel::Whatsapp, content.text.is_some());
        let shown = content.media.first().filter(|_| on_whatsapp).map(MediaKind::of);
        let longer_than = |most| content.text.as_ref().is_some_and(|text| text.chars().nth(most).is_some());
        [
            (Need::Subject, content.subject.is_some()),
            (Need::Html, content.html.is_some()),
            (Need::Copies, content.copies().next().is_some()),
            (Need::ReplyTo, !content.reply_to.is_empty()),
            (Need::Headers, !content.headers.is_empty()),
            (Need::Attachments, !content.attachments.is_empty()),
            (Need::Template, template.is_some()),
            (Need::ListedVariables, variables.as_array().is_some_and(|list| !list.is_empty())),
            (Need::NamedVariables, variables.as_object().is_some_and(|object| !object.is_empty())),
            (Need::TemplateWithoutLanguage, template.is_some_and(|template| template.language.is_none())),
            (Need::TemplateWithBody, template.is_some() && (content.text.is_some() || content.html.is_some())),
            (Need::TemplateWithSubject, template.is_some() && content.subject.is_some()),
            (Need::OwnSender, content.from.is_some()),
            (Need::DefaultSender, content.from.is_none()),
            (Need::UnicodeAddress, unicode_to || content.copies().any(|copy| !copy.local_part().is_ascii())),
            (Need::NoSubject, channel == Channel::Email && content.subject.is_none() && template.is_none()),
            (Need::InlineParts, content.attachments.iter().any(|file| file.content_id.is_some())),
            (Need::SeveralReplyTo, content.reply_to.len() > 1),
            (Need::ManyCopies, content.copies().count() >= 50),
            (Need::Tags, !content.tags.is_empty()),
            (Need::SeveralTags, content.tags.len() > 1),
            (Need::FreeTags, !content.tags.iter().all(is_plain)),
            (Need::NoTracking, content.untracked),
            (Need::Media, !content.media.is_empty()),
            (Need::TemplateWithMedia, template.is_some() && !content.media.is_empty()),
            (Need::BlankVariable, any_variable(variables::is_blank)),
            (Need::VariableWithLayout, any_variable(variables::has_layout)),
            (Need::TypedVariable, any_variable(variables::is_typed)),
            (Need::NestedVariable, any_variable(variables::is_nested)),
            (Need::IrregularNumbers, irregular),
            (Need::TextWithFile, has_text && shown.is_some_and(|kind| kind != MediaKind::Image)),
            (Need::AudioWithWords, shown == Some(MediaKind::Audio) && (has_text || template.is_some())),
            (Need::LongCaption, shown.is_some() && longer_than(1024)),
            (Need::LongText, channel != Channel::Email && longer_than(1600)),
            (Need::VeryLongText, on_whatsapp && longer_than(4096)),
        ]
        .into_iter()
        .filter_map(|(need, present)| present.then_some(need))
        .collect()
    }

    /// An email of a list is given headers as it leaves.
    pub(crate) fn on_a_list(self, channel: Channel) -> Self {
        Self(self.0 | (u64::from(channel == Channel::Email) << Need::Headers as u32))
    }

    pub(crate) fn contains(self, need: Need) -> bool {
        self.0 & (1 << need as u32) != 0
    }

    /// The first of these needs that `offered` lacks.
    pub(crate) fn unmet_by(self, offered: Self) -> Option<Need> {
        Need::ALL.into_iter().find(|need| self.contains(*need) && !offered.contains(*need))
    }
}

impl FromIterator<Need> for Needs {
    fn from_iter<I: IntoIterator<Item = Need>>(needs: I) -> Self {
        Self(needs.into_iter().fold(0, |bits, need| bits | (1 << need as u32)))
    }
}

/// What one configured provider can do.
#[derive(Clone, Debug)]
pub(crate) struct Abilities {
    pub(crate) channels: &'static [Channel],
    pub(crate) carries: Needs,
    /// False only for a provider that prints messages, which is therefore not filtered.
    pub(crate) reaches_people: bool,
    /// Whether webhooks say how a message ended. Without them, acceptance closes it.
    pub(crate) gives_receipts: bool,
    pub(crate) looks_up_correlation_id: bool,
    pub(crate) looks_up_our_id: bool,
    /// How long a repeated idempotency key causes no second send.
    pub(crate) deduplicates_for: Option<Duration>,
    /// The `rate` to use when none is configured.
    pub(crate) default_rate: f64,
    /// Whether its rate counts each segment of an SMS and each recipient of an email, and not calls.
    pub(crate) counts_parts: bool,
    /// Whether it sends a mail that came by SMTP as it was written.
    pub(crate) takes_raw_mail: bool,
    /// Its `from` setting, if that is an email address.
    pub(crate) sender: Option<RecipientKey>,
    /// `None` if it takes no `provider_options`.
    pub(crate) reserved_fields: Option<ReservedFields>,
    /// Set if it times each step of a call itself, so that a call may outlast `timeout` and the first lease.
    pub(crate) longest_call: Option<Duration>,
    /// The shortest gap between two of the reconciler's lookups.
    pub(crate) lookup_gap: Duration,
}

impl Abilities {
    /// A provider with webhooks, and with no lookup or idempotency key.
    pub(crate) fn new(channels: &'static [Channel], carries: Needs) -> Self {
        Self {
            channels,
            carries,
            reaches_people: true,
            gives_receipts: true,
            looks_up_correlation_id: false,
            looks_up_our_id: false,
            deduplicates_for: None,
            default_rate: 50.0,
            counts_parts: false,
            takes_raw_mail: false,
            sender: None,
            reserved_fields: None,
            longest_call: None,
            lookup_gap: Duration::from_millis(100),
        }
    }
}
