//! A message that came to one of our numbers.

use crate::domain::reply::Inbound;
use crate::domain::vocabulary::Channel;
use crate::providers::Acknowledgement;

/// Twilio logs an error for JSON, and sends plain text on to the person.
pub(super) const NO_ANSWER: Acknowledgement =
    Acknowledgement { media_type: "text/xml", body: r#"<?xml version="1.0" encoding="UTF-8"?><Response></Response>"# };

/// Twilio gives no time, so its replies count in the order of their arrival.
pub(super) fn reply<'a>(field: impl Fn(&str) -> Option<&'a str>) -> Option<Inbound> {
    let given = |name: &str| field(name).filter(|value| !value.is_empty());
    let from = given("From")?;
    let channel = if from.starts_with("whatsapp:") { Channel::Whatsapp } else { Channel::Sms };
    let (label, media) = (given("ButtonText"), (0..10).filter_map(|place| given(&format!("MediaUrl{place}"))));
    let reply = Inbound::new(given("MessageSid").or(given("SmsSid"))?, channel, from)?
        .saying(label.or(given("Body")).unwrap_or_default(), given("ButtonPayload").or(label))
        .written_to(given("To"))
        .with_media(media)
        .quoting(given("OriginalRepliedMessageSid"));
    // With Advanced Opt-Out the account has keywords of its own, and Twilio says STOP, START or HELP for them.
    Some(Inbound { keyword: given("OptOutType").map_or(reply.keyword, |kind| kind.parse().ok()), ..reply })
}
