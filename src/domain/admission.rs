//! The facade's decision: whether a submission is refused, recorded as invalid, or taken.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use crate::domain::cause::Cause;
use crate::domain::ids::{BatchLabel, CorrelationId, ListName, MessageId, ProviderName, Source};
use crate::domain::limit::Limit;
use crate::domain::message::address::{AddressError, Mailbox, MailboxList};
use crate::domain::message::checks;
use crate::domain::message::content::{self, Content, LARGEST_MESSAGE, LONGEST_KEY, RawMail};
use crate::domain::message::content_hash;
use crate::domain::message::country::Country;
use crate::domain::message::metadata::Metadata;
use crate::domain::message::needs::Needs;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::message::rendering;
use crate::domain::message::segments::segments;
use crate::domain::message::submission::{ANY_BYTES, FieldError, NewMessage};
use crate::domain::rules::{Rules, Traffic};
use crate::domain::state::Progress;
use crate::domain::state::queue::Lane;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::traceparent::TraceParent;
use crate::domain::vocabulary::{Channel, Priority};

/// What 1,600 characters take in UTF-16. A provider refuses a longer text, which must not hold up others for long.
const MOST_SEGMENTS: usize = 24;

/// The facts about a message that never change and that outlive its content.
#[derive(Clone, Debug)]
pub(crate) struct Envelope {
    pub(crate) id: MessageId,
    pub(crate) source: Source,
    pub(crate) channel: Channel,
    /// `None` once erased.
    pub(crate) to: Option<String>,
    pub(crate) external_id: Option<String>,
    pub(crate) batch: Option<BatchLabel>,
    pub(crate) metadata: Metadata,
    pub(crate) send_at: Option<Timestamp>,
    pub(crate) created_at: Timestamp,
    /// The message that support resent as this one.
    pub(crate) resend_of: Option<MessageId>,
    pub(crate) sensitive: bool,
}

/// An idempotency key, with a hash of what was submitted under it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Idempotency {
    pub(crate) key: String,
    pub(crate) fingerprint: Uuid,
}

impl Idempotency {
    /// For a message that is invalid. A repeat of the refused request finds its record, while a corrected or a later one
    /// can still use the key. No submitted key holds a line break.
    fn free_key(&mut self) {
        self.key = format!("{}\n{}", self.key, self.fingerprint);
    }
}

/// A submission that is to be stored, if only as a dead letter.
#[derive(Clone, Debug)]
pub(crate) struct Admission {
    pub(crate) envelope: Envelope,
    pub(crate) content: Content,
    /// `None` if it is sensitive, or if its content is only what could be made out.
    pub(crate) content_sha256: Option<String>,
    /// If providers have different renderings of it: those that can carry theirs. Otherwise empty.
    pub(crate) only_through: Vec<ProviderName>,
    pub(crate) priority: Priority,
    pub(crate) expires_at: Option<Timestamp>,
    pub(crate) recipient_key: RecipientKey,
    pub(crate) country: Option<Country>,
    pub(crate) list: Option<ListName>,
    /// Its recipient, or why it is `invalid`.
    pub(crate) recipient: Result<Recipient, FieldError>,
    pub(crate) idempotency: Option<Idempotency>,
    /// Whether it takes the place of scheduled messages with its source, external ID and recipient.
    pub(crate) replaces: bool,
    pub(crate) by_mail: Option<ByMail>,
    pub(crate) charge: Option<Charge>,
    /// The recipient of the fallback step that made it invalid, so that a search for them finds it.
    pub(crate) refused_step: Option<RecipientKey>,
    pub(crate) traceparent: Option<TraceParent>,
    /// Its fallback steps, each with its `after`. An invalid message has none.
    pub(crate) steps: Vec<(Admission, Option<Duration>)>,
}

/// The quota that a new message spends one of. A mail's messages must all fit, or none is taken.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Charge {
    pub(crate) quota: Limit,
    /// How many admissions, from this one on, are taken or refused together.
    pub(crate) together: usize,
    /// How many more of them will come in later commits.
    pub(crate) later: usize,
}

/// What is known of a message that came by SMTP.
#[derive(Clone, Debug)]
pub(crate) struct ByMail {
    /// The client's own, without its brackets.
    pub(crate) message_id: Option<CorrelationId>,
}

/// Checks a submission. An `Err` is refused and leaves no trace.
pub(crate) fn admit(
    message: NewMessage,
    source: &Source,
    id: MessageId,
    rules: &Rules,
    now: Timestamp,
) -> Result<Admission, FieldError> {
    let mut m = checks::well_formed(message)?;
    if !rules.providers.keys().any(|provider| rules.serves(provider, m.channel)) {
        return Err(FieldError::new("channel", format!("no provider is configured for {}", m.channel)));
    }
    // It says what to do with other messages, so it is no part of this one's fingerprint.
    let replace = std::mem::take(&mut m.replace);
    let mut idempotency = m.idempotency_key.take().map(|key| Idempotency { key, fingerprint: fingerprint(&m) });
    let steps = admit_steps(&mut m, source, id, rules, now);
    // A fault in the template that the steps inherit is the first message's.
    let (rendered, steps) = rendering::render(&mut m, rules.templates.as_deref())
        .and_then(|rendered| Ok((rendered, steps?)))
        .map_err(|error| error.unless_repeat(idempotency.take().map(|it| (it.key, it.fingerprint))))?;
    if let (Channel::Email, Some(from)) = (m.channel, &mut m.from) {
        *from = from.parse::<Mailbox>().map_err(|error| error.in_field("from"))?.into();
    }
    let reply_to =
        m.reply_to.as_deref().map(str::parse::<MailboxList>).transpose().map_err(|error| error.in_field("reply_to"))?;
    for file in m.attachments.iter_mut().filter(|file| file.content_type.is_empty()) {
        file.content_type = mime_guess::from_path(&file.filename).first_raw().unwrap_or(ANY_BYTES).to_owned();
    }
    let (recipient, cc, bcc) = match recipients(&m, rules) {
        Ok((to, cc, bcc)) => (Ok(to), cc, bcc),
        Err(error) => (Err(error), Vec::new(), Vec::new()),
    };
    let refused_step = first_refused(&steps).filter(|_| recipient.is_ok());
    let recipient = refused_step.clone().map_or(recipient, |(_, error)| Err(error));
    let content = Content {
        from: m.from.map(|from| from.trim().to_owned()),
        reply_to: reply_to.unwrap_or_default(),
        cc,
        bcc,
        subject: m.subject,
        text: m.text,
        html: m.html,
        headers: m.headers,
        attachments: m.attachments,
        media: m.media,
        tags: m.tags,
        untracked: !m.tracking,
        provider_options: m.provider_options,
        template: m.template,
        rendered,
        raw: None,
    };
    if content.size() + steps.iter().map(|(step, _)| step.size()).sum::<usize>() > LARGEST_MESSAGE {
        return Err(FieldError::new("body", content::TOO_LARGE));
    }
    let country = recipient.as_ref().ok().and_then(Country::of);
    let traffic = Traffic { channel: m.channel, priority: m.priority, source, country };
    let mut only_through = Vec::new();
    match (&recipient, &mut idempotency) {
        (Ok(to), _) => {
            only_through = rules.check_carried(traffic, to, &content)?;
            rules.check_options(traffic, &content)?;
            if m.list.is_some() && m.channel == Channel::Email {
                rules.check_link_can_be_sent(traffic, Needs::of(m.channel, to, &content))?;
            }
        }
        (Err(_), Some(idempotency)) => idempotency.free_key(),
        (Err(_), None) => {}
    }
    Ok(Admission {
        recipient_key: recipient.as_ref().map_or_else(|_| RecipientKey::of_text(&m.to), Recipient::key),
        envelope: Envelope {
            id,
            source: source.clone(),
            channel: m.channel,
            to: Some(
                recipient
                    .as_ref()
                    .map_or_else(|_| text::tidy(m.to.trim(), content::LONGEST_RECIPIENT), Recipient::to_string),
            ),
            external_id: m.external_id,
            batch: m.batch.as_deref().map(BatchLabel::from),
            metadata: Metadata::new(&m.metadata),
            send_at: m.send_at,
            created_at: id.created_at(),
            resend_of: None,
            sensitive: m.sensitive,
        },
        country,
        list: m.list.as_deref().map(ListName::from),
        content_sha256: (!m.sensitive).then(|| content_hash::sha256(&content)),
        content,
        only_through,
        priority: m.priority,
        expires_at: m.expires_at,
        replaces: replace && recipient.is_ok(),
        steps: if recipient.is_ok() { steps } else { Vec::new() },
        recipient,
        idempotency,
        by_mail: None,
        charge: None,
        refused_step: refused_step.map(|(key, _)| key),
        traceparent: m.traceparent.as_deref().and_then(TraceParent::parse),
    })
}

/// A step passes every check now, since nobody will be there to be refused when it is released. Its ID follows the first's.
fn admit_steps(
    first: &mut NewMessage,
    source: &Source,
    mut id: MessageId,
    rules: &Rules,
    now: Timestamp,
) -> Result<Vec<(Admission, Option<Duration>)>, FieldError> {
    first.take_steps(|step, after| {
        id = MessageId(Uuid::from_u128(id.0.as_u128().wrapping_add(1)));
        let step = admit(step, source, id, rules, now)?;
        match &step.recipient {
            // That one goes on record, as the first message's fault.
            Err(error) if error.cause != Cause::CountryNotAllowed => Err(error.clone()),
            _ => Ok((step, after)),
        }
    })
}

fn first_refused(steps: &[(Admission, Option<Duration>)]) -> Option<(RecipientKey, FieldError)> {
    steps
        .iter()
        .enumerate()
        .find_map(|(place, (step, _))| Some((step.recipient_key, step.recipient.clone().err()?.in_step(place))))
}

/// As [`admit`], for a message that may have come by SMTP. Such a one can be a subject alone.
pub(crate) fn admit_mail(
    mut message: NewMessage,
    raw: Option<Arc<RawMail>>,
    source: &Source,
    id: MessageId,
    rules: &Rules,
    now: Timestamp,
) -> Result<Admission, FieldError> {
    let is_blank = |text: &Option<String>| text.as_deref().is_none_or(|text| text.trim().is_empty());
    let has_more = !message.attachments.is_empty() || !message.media.is_empty() || message.has_template();
    let subject_alone = !has_more && is_blank(&message.text) && is_blank(&message.html);
    if subject_alone {
        message.text = message.subject.clone();
    }
    let mut admission = admit(message, source, id, rules, now)?;
    if subject_alone {
        // Providers insist on some body.
        admission.content.text = Some(" ".to_owned());
        admission.content_sha256 = admission.content_sha256.map(|_| content_hash::sha256(&admission.content));
    }
    admission.content.raw = raw.filter(|_| admission.recipient.is_ok());
    Ok(admission)
}

impl Admission {
    /// A record of something that could not be refused to its sender's face, such as a bad row of
    /// `pending_notifications`, holding what support needs to find it.
    pub(crate) fn invalid(
        remains: NewMessage,
        error: FieldError,
        source: &Source,
        id: MessageId,
        now: Timestamp,
    ) -> Self {
        let to = text::tidy(remains.to.trim(), content::LONGEST_RECIPIENT);
        let without_nul =
            |text: Option<String>| text.map(|text| text.replace('\0', "")).filter(|text| text.len() <= LARGEST_MESSAGE);
        Self {
            recipient_key: RecipientKey::of_text(&to),
            envelope: Envelope {
                id,
                source: source.clone(),
                channel: remains.channel,
                to: Some(to),
                external_id: remains.external_id.map(|id| text::tidy(id.trim(), LONGEST_KEY)),
                batch: remains.batch.as_deref().and_then(BatchLabel::nearest),
                metadata: match checks::check_object("metadata", &remains.metadata) {
                    Ok(()) => Metadata::new(&remains.metadata),
                    Err(_) => Metadata::default(),
                },
                send_at: None,
                created_at: id.created_at().min(now),
                resend_of: None,
                sensitive: remains.sensitive,
            },
            content_sha256: None,
            content: Content {
                subject: without_nul(remains.subject),
                text: without_nul(remains.text),
                html: without_nul(remains.html),
                ..Content::default()
            },
            only_through: Vec::new(),
            country: None,
            list: None,
            priority: remains.priority,
            expires_at: None,
            recipient: Err(error),
            idempotency: None,
            replaces: false,
            by_mail: None,
            charge: None,
            refused_step: None,
            traceparent: remains.traceparent.as_deref().and_then(TraceParent::parse),
            steps: Vec::new(),
        }
    }

    /// The record of its refusal under `facade.per_recipient`, and the reason.
    pub(crate) fn over_limit(&self) -> (Self, FieldError) {
        let (mut record, error) = (self.clone(), AddressError::LimitReached.in_field("to"));
        (record.recipient, record.replaces, record.charge) = (Err(error.clone()), false, None);
        (record.steps, record.content.raw) = (Vec::new(), None);
        record.idempotency.iter_mut().for_each(Idempotency::free_key);
        (record, error)
    }

    /// The `Message-ID` that its sender gave it.
    pub(crate) fn own_message_id(&self) -> Option<&CorrelationId> {
        self.by_mail.as_ref()?.message_id.as_ref()
    }

    /// Roughly the bytes of its content, with that of its steps.
    pub(crate) fn size(&self) -> usize {
        self.content.size() + self.steps.iter().map(|(step, _)| step.size()).sum::<usize>()
    }

    /// The IDs of its chain, which is empty if it has no steps.
    pub(crate) fn chain(&self) -> Vec<MessageId> {
        let first = (!self.steps.is_empty()).then_some(self.envelope.id);
        first.into_iter().chain(self.steps.iter().map(|(step, _)| step.envelope.id)).collect()
    }

    /// What a message has to remember from the start.
    pub(crate) fn progress(&self) -> Progress {
        Progress {
            recipient: Some(self.recipient_key),
            needs: self.needs(),
            only_through: self.only_through.clone(),
            list: self.list.clone(),
            batch: self.envelope.batch.clone(),
            sensitive: self.envelope.sensitive,
            size: self.content.size(),
            extra_parts: self.parts() - 1,
            ..Progress::default()
        }
    }

    pub(crate) fn needs(&self) -> Needs {
        let channel = self.envelope.channel;
        // Each rendering has needs of its own, which `only_through` has met.
        let to = self.recipient.as_ref().ok().filter(|_| self.only_through.is_empty());
        let needs = to.map(|to| Needs::of(channel, to, &self.content)).unwrap_or_default();
        if self.list.is_some() { needs.on_a_list(channel) } else { needs }
    }

    /// What some providers' rates count it as: the segments of an SMS, or the recipients of an email.
    pub(crate) fn parts(&self) -> usize {
        match (self.envelope.channel, &self.content.text) {
            (Channel::Sms, Some(text)) if self.content.media.is_empty() => segments(text).min(MOST_SEGMENTS),
            _ => 1 + self.content.copies().count(),
        }
    }

    /// The lane that it will wait in, if it could be sent at `now`.
    pub(crate) fn lane_if_due(&self, now: Timestamp) -> Option<Lane> {
        let Envelope { channel, ref source, send_at, .. } = self.envelope;
        let due = send_at.is_none_or(|at| at <= now) && self.expires_at.is_none_or(|at| now < at);
        (due && self.recipient.is_ok()).then(|| Lane {
            priority: self.priority,
            channel,
            source: source.clone(),
            country: self.country,
            needs: self.needs(),
            only_through: self.only_through.clone(),
            detour: 0,
            avoided: Default::default(),
        })
    }

    /// Every key that the suppression list must be asked about.
    pub(crate) fn recipient_keys(&self) -> impl Iterator<Item = RecipientKey> {
        self.content.copies().map(RecipientKey::of_mailbox).chain([self.recipient_key])
    }
}

fn fingerprint(message: &NewMessage) -> Uuid {
    let whole = text::digest_id(&[&message.canonical()]);
    if message.sensitive { shortened(whole, &message.to) } else { whole }
}

/// A fingerprint outlasts the content, and a short code can be guessed from it. That of a sensitive message keeps 8
/// bits, which still show a key that is reused for other content 255 times in 256.
pub(crate) fn shortened(fingerprint: Uuid, to: &str) -> Uuid {
    text::digest_id(&["sensitive", to, &fingerprint.as_bytes()[0].to_string()])
}

fn recipients(m: &NewMessage, rules: &Rules) -> Result<(Recipient, Vec<Mailbox>, Vec<Mailbox>), FieldError> {
    let to = Recipient::parse(m.channel, &m.to).map_err(|error| error.in_field("to"))?;
    if let Recipient::Email(mailbox) = &to {
        rules.facade.check_domain(mailbox).map_err(|error| error.in_field("to"))?;
    }
    rules.facade.check_country(&to).map_err(|error| error.in_field("to"))?;
    // Some providers refuse a message that names one address twice.
    let mut named = vec![to.key()];
    let mut copies = |field: &str, texts: &[String]| {
        let mut kept = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            let checked = text.parse().and_then(|copy| rules.facade.check_domain(&copy).map(|()| copy));
            let copy = checked.map_err(|error| error.in_field(&format!("{field}[{index}]")))?;
            let key = RecipientKey::of_mailbox(&copy);
            if !named.contains(&key) {
                named.push(key);
                kept.push(copy);
            }
        }
        Ok(kept)
    };
    Ok((to, copies("cc", &m.cc)?, copies("bcc", &m.bcc)?))
}
