//! Mail that comes by SMTP: what it says, and the message that it makes for each recipient of its envelope.

mod body;
pub(crate) mod charset;
mod headers;
pub(crate) mod part;
mod repair;
pub(crate) mod report;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use uuid::Uuid;

use self::part::{Part, lines, with_crlf};
use crate::domain::access::scope::{KeyScope, SENDER_HEADERS};
use crate::domain::admission::{self, Admission, ByMail, Idempotency};
use crate::domain::ids::{CorrelationId, MessageId, Source};
use crate::domain::message::address::Mailbox;
use crate::domain::message::content::RawMail;
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::message::submission::{FieldError, NewMessage, numbers};
use crate::domain::rules::{Rules, Traffic};
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;

/// RFC 5321's limit, less the line break.
const LONGEST_LINE: usize = 998;
const MOST_REPLY_ADDRESSES: usize = 10;

/// A mail that has been read.
#[derive(Debug)]
pub(crate) struct Mail {
    /// It has no recipient yet.
    message: NewMessage,
    /// Why it can go to nobody.
    fault: Option<FieldError>,
    /// `None` if it would not arrive readable as it was written.
    raw: Option<Arc<RawMail>>,
    /// Why it can go only as it was written.
    unsupported: Option<FieldError>,
    message_id: Option<CorrelationId>,
    /// The message that it left as, if some Remito has sent it before.
    pub(crate) sent_as: Option<MessageId>,
    /// The client's own idempotency key.
    key: Option<String>,
    fingerprint: Uuid,
}

impl Mail {
    /// `sender` is the envelope's, which stands in for a `From` that is missing or unusable.
    pub(crate) fn read(bytes: &[u8], sender: &str) -> Self {
        let message = NewMessage::new(Channel::Email, "");
        let mut mail = Self {
            message,
            fault: None,
            raw: None,
            unsupported: None,
            message_id: None,
            sent_as: None,
            key: None,
            fingerprint: Uuid::nil(),
        };
        mail.fault = mail.fill(&repair::repaired(bytes), sender).err();
        mail.key = mail.message.idempotency_key.take();
        mail.fingerprint = fingerprint(&mail.message);
        mail
    }

    fn fill(&mut self, bytes: &[u8], sender: &str) -> Result<(), FieldError> {
        let top = Part::read(bytes).map_err(|error| FieldError::new("body", error))?;
        let (message, from) = (&mut self.message, headers::mailboxes(top.field("from")).into_iter().next());
        self.message_id =
            top.field("message-id").and_then(|id| CorrelationId::new(id.unfolded().trim_matches(['<', '>'])));
        self.sent_as = top.text_of("x-outbox-id").and_then(|id| id.parse().ok());
        let left_out = if from.is_some() { "" } else { "from" };
        message.from = from.or_else(|| sender.parse::<Mailbox>().ok()).map(String::from);
        let reply_to = headers::mailboxes(top.field("reply-to")).into_iter().take(MOST_REPLY_ADDRESSES);
        message.reply_to = reply_to.map(String::from).reduce(|all, next| format!("{all}, {next}"));
        message.subject = top.text_of("subject");
        message.headers = headers::others(&top);
        message.traceparent = top.text_of("traceparent");
        let ours = headers::apply_ours(&top, message);

        let leaves = top.leaves().map_err(|error| FieldError::new("body", error))?;
        let is_signed = top.media_type == "multipart/signed";
        let body::Legibility { readable: labelled, unsupported } = body::take_apart(&leaves, is_signed, message);
        let problem =
            |name: String| format!("is in {}, which Remito cannot decode for this provider", text::tidy(&name, 40));
        self.unsupported = unsupported.map(|name| FieldError::new("body", problem(name)));
        let described = leaves.iter().flat_map(|leaf| &leaf.fields).filter(|field| field.is_among("content-*"));
        let readable = labelled && described.into_iter().all(|field| field.value.is_ascii());
        if lines(bytes).all(is_fit_for_smtp) && (readable || is_signed) {
            let kept = top.fields.iter().filter(|field| !field.is_among(headers::PRIVATE) && !field.is_among(left_out));
            let head: String = kept.flat_map(|field| [field.name, ":", &field.value]).collect();
            let head = head.lines().flat_map(|line| [line, "\r\n"]).collect();
            self.raw = Some(Arc::new(RawMail { head, body: with_crlf(top.body) }));
        }
        ours
    }

    /// A provider may be given its headers as they were written, so each that names a sender counts, and in both forms.
    pub(crate) fn check_scope(&self, scope: &KeyScope) -> Result<(), FieldError> {
        scope.check(&self.message)?;
        let Some(raw) = self.raw.as_ref().filter(|_| scope.from.is_some()) else { return Ok(()) };
        let top = Part::read(raw.head.as_bytes()).map_err(|error| FieldError::new("headers", error))?;
        for field in top.fields.iter().filter(|field| SENDER_HEADERS.iter().any(|name| field.is_among(name))) {
            let name = format!("headers.{}", field.name);
            scope.check_sender(&name, &field.unfolded()).and(scope.check_sender(&name, &field.text()))?;
        }
        Ok(())
    }

    /// Its message for one recipient. What cannot be sent is a dead letter, since the client would not know what to do
    /// with a refusal.
    pub(crate) fn admit(&self, to: &str, source: &Source, id: MessageId, rules: &Rules, now: Timestamp) -> Admission {
        let traffic = Traffic { channel: Channel::Email, priority: self.message.priority, source, country: None };
        let on_the_route = |holds: fn(&Abilities) -> bool| {
            rules.route(traffic).iter().filter_map(|provider| rules.abilities(provider)).any(holds)
        };
        let mut message = NewMessage { to: to.to_owned(), ..self.message.clone() };
        // Every mail has some, and its sender did not choose them.
        if !on_the_route(|able| able.carries.contains(Need::Headers)) {
            message.headers.clear();
        }
        let raw = self.raw.clone().filter(|_| on_the_route(|able| able.takes_raw_mail));
        let fault = self.fault.clone().or_else(|| self.unsupported.clone().filter(|_| raw.is_none()));
        let checked = fault.map_or_else(|| admission::admit_mail(message, raw, source, id, rules, now), Err);
        match checked {
            Ok(admission) => self.keyed(admission),
            Err(error) => self.dead_letter(to, error, source, id, now),
        }
    }

    pub(crate) fn dead_letter(
        &self,
        to: &str,
        error: FieldError,
        source: &Source,
        id: MessageId,
        now: Timestamp,
    ) -> Admission {
        let remains = NewMessage { to: to.to_owned(), ..self.message.clone() };
        self.keyed(Admission::invalid(remains, error, source, id, now))
    }

    /// A client that lost the answer sends again. Its own key names one message for each recipient, unless that was
    /// invalid; a `Message-ID` does so only together with the content, since some programs use one for everything.
    fn keyed(&self, mut admission: Admission) -> Admission {
        let to = admission.recipient_key.0;
        let fingerprint = match self.message.sensitive && self.key.is_some() {
            true => admission::shortened(self.fingerprint, ""),
            false => self.fingerprint,
        };
        let key = match (&self.key, &self.message_id) {
            (Some(key), _) if admission.recipient.is_ok() => Some(format!("{key}\n{to}")),
            (Some(key), _) => Some(format!("{key}\n{to}\n{fingerprint}")),
            (None, Some(id)) => {
                let all = text::digest(&[id.as_str(), &to.to_string(), &fingerprint.to_string()]);
                Some(format!("\n{}", hex::encode(all)))
            }
            (None, None) => None,
        };
        admission.idempotency = key.map(|key| Idempotency { key, fingerprint });
        admission.by_mail = Some(ByMail { message_id: self.message_id.clone() });
        admission
    }
}

/// A lone CR could end the data early at some server on the way.
fn is_fit_for_smtp(line: &[u8]) -> bool {
    let text = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n"));
    text.is_some_and(|text| text.len() <= LONGEST_LINE && !text.contains(&b'\r') && !text.contains(&0))
}

/// Of what a reader sees, and of our own headers. A client that tries again may write the date, the boundaries and the
/// encodings anew. Stored keys depend on it, so it must not change from one version to the next.
fn fingerprint(m: &NewMessage) -> Uuid {
    let times = [m.send_at, m.expires_at].map(|time| time.map(|time| time.millis().to_string()));
    let metadata = numbers::to_json(&m.metadata.clone().into());
    let texts = [&m.from, &m.reply_to, &m.subject, &m.text, &m.html, &m.external_id].into_iter().chain(&times);
    let texts =
        texts.map(|text| text.as_deref().unwrap_or_default().trim_end()).chain([m.priority.as_str(), &metadata]);
    let files = m.attachments.iter().flat_map(|file| [&*file.filename, &file.content]);
    text::digest_id(&texts.chain(files).chain(m.sensitive.then_some("sensitive")).collect::<Vec<_>>())
}
