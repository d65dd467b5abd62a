//! A gateway's event that brings a person's reply.

use std::collections::BTreeMap;

use super::report::Field;
use crate::domain::reply::Inbound;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::Channel;

/// A smaller number is taken for seconds. As milliseconds, it would be before 1974.
const FIRST_MILLIS: i64 = 100_000_000_000;

/// `channel_names` are the gateway's own, where it has any.
pub(super) fn reply(
    word: impl Fn(Field) -> Option<String>,
    channel_names: &BTreeMap<Channel, String>,
) -> Option<Inbound> {
    let from = word(Field::From)?;
    let channel = match word(Field::Channel) {
        Some(name) => {
            let own = channel_names.iter().find(|(_, own)| **own == name);
            own.map(|(channel, _)| *channel).or(name.parse().ok())?
        }
        None if from.contains('@') => Channel::Email,
        None => Channel::Sms,
    };
    let reply = Inbound::new(&word(Field::Id)?, channel, &from)?
        .saying(&word(Field::Text).unwrap_or_default(), word(Field::Button).as_deref())
        .written_to(word(Field::To).as_deref())
        .quoting(word(Field::CorrelationId).as_deref());
    let reference = word(Field::Reference).and_then(|id| id.parse().ok());
    Some(Inbound { reference, sent_at: word(Field::SentAt).as_deref().and_then(time), ..reply })
}

fn time(text: &str) -> Option<Timestamp> {
    match text.parse::<i64>() {
        Ok(seconds @ 0..FIRST_MILLIS) => Some(Timestamp::from_millis(seconds * 1000)),
        Ok(millis) => (millis > 0).then(|| Timestamp::from_millis(millis)),
        Err(_) => text.parse().ok(),
    }
}
