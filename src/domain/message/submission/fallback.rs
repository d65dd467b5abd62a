//! The steps of `fallback`, and what each takes from the message before it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::empty::{self, or_default};
use super::{Attachment, FieldError, Media, NewMessage, Template, numbers};
use crate::domain::time;
use crate::domain::vocabulary::Channel;

const MOST_STEPS: usize = 3;

/// A message to send if the one before it fails, or has not arrived in time.
///
/// ```
/// use std::time::Duration;
///
/// use remito::{Channel, Fallback, NewMessage, Template};
///
/// let mut notice = NewMessage::new(Channel::Whatsapp, "+525500000101");
/// notice.template = Some(Template::new("booking_confirmed"));
/// notice.fallback = vec![Fallback::new(Channel::Sms).after(Duration::from_mins(5))];
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(description = "A message to send if the one before it fails, or has not arrived in time. \
    Its content has the fields of a message. With no `text`, `html` or `template`, it has the first message's template.")]
#[non_exhaustive]
pub struct Fallback {
    /// How it travels.
    pub channel: Channel,
    /// If it is left out, the latest address or number before it that fits the channel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// How long after the step before was due it goes, such as `5m`. If it is left out, only a failure sends it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The sender, in place of the provider's configured one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Where replies to an email go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    /// Addresses that get a visible copy.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub cc: Vec<String>,
    /// Addresses that get a hidden copy.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub bcc: Vec<String>,
    /// An email's subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The plain-text body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// An email's HTML body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
    /// Extra mail headers.
    #[serde(default, deserialize_with = "empty::headers", skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(nullable)]
    pub headers: BTreeMap<String, String>,
    /// Files to attach.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub attachments: Vec<Attachment>,
    /// Images and documents for MMS or WhatsApp.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub media: Vec<Media>,
    /// Labels for the provider's own statistics.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schema(nullable)]
    pub tags: Vec<String>,
    /// False turns off the provider's tracking. If it is left out, as for the first message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracking: Option<bool>,
    /// Fields to merge into a provider's request, under that provider's name in the settings.
    #[serde(default, deserialize_with = "empty::object", skip_serializing_if = "Map::is_empty")]
    #[serde(serialize_with = "numbers::serialize")]
    #[schema(value_type = Option<Object>)]
    pub provider_options: Map<String, Value>,
    /// A template of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<Template>,
}

impl Fallback {
    /// A step with the first message's template, which only a failure sends.
    pub fn new(channel: Channel) -> Self {
        let (to, after, from, reply_to, cc, bcc, subject, text, html) = Default::default();
        let (headers, attachments, media, tags, tracking, provider_options, template) = Default::default();
        Self {
            channel,
            to,
            after,
            from,
            reply_to,
            cc,
            bcc,
            subject,
            text,
            html,
            headers,
            attachments,
            media,
            tags,
            tracking,
            provider_options,
            template,
        }
    }

    /// Also sends it once the step before has been due for this long.
    pub fn after(self, wait: Duration) -> Self {
        Self { after: Some(format!("{}ms", wait.as_millis())), ..self }
    }

    fn wait(&self) -> Result<Option<Duration>, FieldError> {
        let read = |text: &String| match time::length(text) {
            Some(wait) if wait.as_millis() > 0 => Ok(wait),
            Some(_) => Err(FieldError::new("after", "must be longer than zero")),
            None => Err(FieldError::new("after", time::LENGTH_FORM)),
        };
        self.after.as_ref().filter(|text| !text.trim().is_empty()).map(read).transpose()
    }

    /// `earlier` is the chain so far, from its first message.
    fn following(
        self,
        first: &NewMessage,
        earlier: &[(NewMessage, Option<Duration>)],
    ) -> Result<NewMessage, FieldError> {
        let fits = |it: &&NewMessage| (it.channel == Channel::Email) == (self.channel == Channel::Email);
        let inherited = earlier.iter().map(|(step, _)| step).rev().chain([first]).find(fits).map(|it| it.to.clone());
        let to = self.to.filter(|to| !to.trim().is_empty()).or(inherited);
        let to = to
            .ok_or_else(|| FieldError::new("to", format!("is required, since no earlier one fits {}", self.channel)))?;
        let has_words = [&self.text, &self.html].into_iter().flatten().any(|words| !words.trim().is_empty());
        Ok(NewMessage {
            from: self.from,
            reply_to: self.reply_to,
            cc: self.cc,
            bcc: self.bcc,
            subject: self.subject,
            text: self.text,
            html: self.html,
            headers: self.headers,
            attachments: self.attachments,
            media: self.media,
            tags: self.tags,
            tracking: self.tracking.unwrap_or(first.tracking),
            provider_options: self.provider_options,
            template: self.template.or_else(|| first.template.clone().filter(|_| !has_words)),
            priority: first.priority,
            list: first.list.clone(),
            sensitive: first.sensitive,
            ..NewMessage::new(self.channel, to)
        })
    }
}

impl NewMessage {
    /// Takes out its steps, each as a message with its wait, and has `check` look at that.
    pub(crate) fn take_steps<T>(
        &mut self,
        mut check: impl FnMut(NewMessage, Option<Duration>) -> Result<T, FieldError>,
    ) -> Result<Vec<T>, FieldError> {
        if self.fallback.len() > MOST_STEPS {
            return Err(FieldError::new("fallback", "must have at most 3 steps"));
        }
        let in_step = |place: usize| move |error: FieldError| error.in_step(place);
        let mut steps = Vec::new();
        for (place, step) in std::mem::take(&mut self.fallback).into_iter().enumerate() {
            let wait = step.wait().map_err(in_step(place))?;
            steps.push((step.following(self, &steps).map_err(in_step(place))?, wait));
        }
        steps.into_iter().enumerate().map(|(place, (step, wait))| check(step, wait).map_err(in_step(place))).collect()
    }
}
