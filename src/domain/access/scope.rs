//! What a key may submit: on which channels, how urgently, and in whose name.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::domain::admission::Admission;
use crate::domain::message::address::Mailbox;
use crate::domain::message::recipient::Recipient;
use crate::domain::message::submission::{FieldError, NewMessage};
use crate::domain::rules::{Rules, Traffic};
use crate::domain::text;
use crate::domain::vocabulary::{Channel, Priority};

/// The headers that say who a mail is from.
pub(crate) const SENDER_HEADERS: [&str; 5] = ["from", "sender", "resent-from", "resent-sender", "return-path"];
const LONGEST_SENDER_ID: usize = 100;

/// Each part that is `None` allows everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct KeyScope {
    pub(crate) channels: Option<Vec<Channel>>,
    pub(crate) max_priority: Option<Priority>,
    pub(crate) from: Option<Vec<AllowedSender>>,
}

/// An address, `@` and a domain, a number, or a sender ID, in the one spelling that it is compared in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct AllowedSender(String);

impl FromStr for AllowedSender {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let is_odd = |c: char| c.is_control() || "*,@".contains(c);
        let read = match text.strip_prefix('*').unwrap_or(text).strip_prefix('@') {
            Some(domain) => idna::domain_to_ascii_strict(domain).ok().map(|domain| format!("@{domain}")),
            None if text.contains('@') || text.starts_with('+') => recipient(text).map(|it| it.normalised()),
            None if text.contains(is_odd) || !(1..=LONGEST_SENDER_ID).contains(&text.len()) => None,
            None => Some(recipient(text).map_or_else(|| text.to_owned(), |it| it.normalised())),
        };
        read.filter(|read| !read.contains(['*', ','])).map(Self).ok_or(
            "expected an address, a domain such as @example.com, a number with + and a country code, or a sender ID",
        )
    }
}

impl fmt::Display for AllowedSender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn recipient(text: &str) -> Option<Recipient> {
    Recipient::parse(if text.contains('@') { Channel::Email } else { Channel::Sms }, text).ok()
}

impl AllowedSender {
    fn covers(&self, sender: &str) -> bool {
        match recipient(sender) {
            Some(Recipient::Email(at)) if self.0.trim_start_matches('@').eq_ignore_ascii_case(at.ascii_domain()) => {
                true
            }
            Some(sender) => self.0 == sender.normalised(),
            None => !self.0.contains('@') && self.0.eq_ignore_ascii_case(sender.trim()),
        }
    }
}

/// With commas between them.
pub(crate) fn listed(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

fn outside(field: impl Into<String>, allowed: impl fmt::Display) -> FieldError {
    FieldError::new(field, format!("is outside this key's scope, which allows {allowed}"))
}

/// Whether an option of this name could choose the sender at some provider.
fn names_a_sender(option: &str) -> bool {
    let name: String = option.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let words = ["sender", "originator", "returnpath", "messagingservice"];
    name.starts_with("from") || name.ends_with("from") || words.iter().any(|word| name.contains(word))
}

impl KeyScope {
    /// Checks what a submission and its fallback steps ask for.
    pub(crate) fn check(&self, m: &NewMessage) -> Result<(), FieldError> {
        self.check_step(m.channel, m.from.as_deref(), &m.headers, &m.provider_options)?;
        // The most urgent sorts first.
        if let Some(highest) = self.max_priority.filter(|highest| m.priority < *highest) {
            return Err(outside("priority", format_args!("{highest} at most")));
        }
        m.fallback.iter().enumerate().try_for_each(|(place, step)| {
            self.check_step(step.channel, step.from.as_deref(), &step.headers, &step.provider_options)
                .map_err(|error| error.in_step(place))
        })
    }

    fn check_step(
        &self,
        channel: Channel,
        from: Option<&str>,
        headers: &BTreeMap<String, String>,
        options: &Map<String, Value>,
    ) -> Result<(), FieldError> {
        if let Some(channels) = self.channels.as_ref().filter(|channels| !channels.contains(&channel)) {
            return Err(outside("channel", listed(channels)));
        }
        if self.from.is_none() {
            return Ok(());
        }
        from.filter(|from| !from.trim().is_empty()).map_or(Ok(()), |from| self.check_sender("from", from))?;
        for (name, value) in headers {
            if SENDER_HEADERS.iter().any(|header| header.eq_ignore_ascii_case(name)) {
                self.check_sender(&format!("headers.{name}"), value)?;
            }
        }
        // The first level has the providers' names.
        options.iter().try_for_each(|(provider, fields)| {
            self.check_options(&format!("provider_options.{}", text::tidy(provider, 60)), fields, false)
        })
    }

    /// Each adapter refuses the sender fields that it knows of. An in-house gateway may have others.
    fn check_options(&self, path: &str, value: &Value, is_sender: bool) -> Result<(), FieldError> {
        match value {
            Value::Object(fields) => fields.iter().try_for_each(|(name, value)| {
                let path = text::tidy(&format!("{path}.{}", text::tidy(name, 60)), 200);
                self.check_options(&path, value, is_sender || names_a_sender(name))
            }),
            Value::Array(items) => items.iter().try_for_each(|item| self.check_options(path, item, is_sender)),
            Value::String(sender) if is_sender => self.check_sender(path, sender),
            Value::Number(sender) if is_sender => self.check_sender(path, &sender.to_string()),
            _ => Ok(()),
        }
    }

    /// Every address in `sender` must be allowed, wherever it stands: mail programs differ on which one counts, and a
    /// reader may be shown only the display name.
    pub(crate) fn check_sender(&self, field: &str, sender: &str) -> Result<(), FieldError> {
        let Some(allowed) = &self.from else { return Ok(()) };
        let covered = |sender: &str| allowed.iter().any(|it| it.covers(sender));
        let seen = text::as_seen(sender);
        let words = seen.split(|c: char| c.is_whitespace() || "<>()\",;:".contains(c));
        let holds = match seen.contains('@') {
            true => words.filter(|word| word.contains('@')).all(covered),
            false => covered(sender),
        };
        let as_one = sender.parse::<Mailbox>().map_or(true, |mailbox| covered(mailbox.address()));
        if holds && as_one { Ok(()) } else { Err(outside(field, listed(allowed))) }
    }

    /// A message that names no sender leaves as its provider's `from`, so that must be allowed too.
    pub(crate) fn check_default_senders(&self, admission: &Admission, rules: &Rules) -> Result<(), FieldError> {
        let Some(allowed) = self.from.as_ref().filter(|_| admission.recipient.is_ok()) else { return Ok(()) };
        let Admission { envelope, priority, country, .. } = admission;
        let traffic =
            Traffic { channel: envelope.channel, priority: *priority, source: &envelope.source, country: *country };
        let mut defaults = rules.route(traffic).iter().filter_map(|name| rules.providers.get(name)?.from.as_ref());
        if admission.content.from.is_none() && defaults.any(|from| self.check_sender("from", from).is_err()) {
            let problem = "is required, since the default sender is outside this key's scope, which allows";
            return Err(FieldError::new("from", format!("{problem} {}", listed(allowed))));
        }
        admission.steps.iter().enumerate().try_for_each(|(place, (step, _))| {
            self.check_default_senders(step, rules).map_err(|error| error.in_step(place))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_is_allowed_in_any_spelling_and_no_other_hides_beside_it() {
        let allowed = ["Shop@Bank.example", "*@news.example", "+52 55 0000 0101", "MiBanco", "cards.example"];
        let from = Some(allowed.map(|text| text.parse().unwrap()).into());
        let scope = KeyScope { from, ..KeyScope::default() };
        for sender in [
            "shop@bank.example",
            "\"Shop, The\" <SHOP@BANK.example>",
            "anyone@news.example, other@cards.example",
            "whatsapp:+5215500000101",
            " mibanco ",
        ] {
            assert_eq!(scope.check_sender("from", sender), Ok(()), "{sender}");
        }
        for sender in [
            "ceo@bank.example",
            "shop@bank.example.org",
            "a@sub.news.example",
            "a@fakenews.example",
            "shop@bank.example, ceo@bank.example",
            "\"ceo@bank.example\" <shop@bank.example>",
            "\"shop@bank.example\" <ceo@bank.example>",
            "ceo＠bank.example <shop@bank.example>",
            "ceo @ bank.example (shop@bank.example)",
            "\"ceo shop@bank.example\"@bank.example",
            "@news.example",
            "+525500000102",
            "MiBanco2",
            "",
        ] {
            assert!(scope.check_sender("from", sender).is_err(), "{sender}");
        }
        for bad in ["", "@", "*", "a@", "+12", "shop*@bank.example", "@bad domain"] {
            assert!(bad.parse::<AllowedSender>().is_err(), "{bad}");
        }
    }
}
