//! Mail that comes back about a message: RFC 3464 reports, RFC 5965 complaints, and servers' plain-text bounces.

use super::headers::mailboxes;
use super::part::Part;
use crate::domain::message::address::Mailbox;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::receipt::bounce::BounceClass;
use crate::domain::receipt::{Receipt, ReceiptKind};
use crate::domain::text;

/// What matters comes first, and the returned message last.
pub(crate) const LONGEST_READ: usize = 128 * 1024;
/// More than one message can have.
const MOST_RECIPIENTS: usize = 256;

const DAEMONS: [&str; 4] = ["mailer-daemon", "mailer_daemon", "postmaster", "microsoftexchange"];

const DELAYED: &str = "has not yet been delivered|not been delivered yet|is delayed|has been delayed|delivery delayed|\
    delayed mail|warning message only|warning only|will be retried|will keep trying|will retry|still trying|\
    attempts will continue|could not send message for past";
const FAILED: &str = "could not be delivered|couldn't be delivered|cannot be delivered|can't be delivered|\
    not delivered|wasn't delivered|undeliver|unable to deliver|wasn't able to deliver|delivery has failed|\
    delivery failed|delivery failure|failure notice|failed permanently|permanent error|permanent fatal error|\
    returned mail|did not reach|error occurred while trying to deliver|(failure)|\
    error has occurred while attempting to deliver|no se pudo entregar|no se puede entregar";
/// From a line with one of these on, a bounce quotes the message, whose words say nothing about the failure.
const QUOTE_STARTS: &str = "copy of the message|copy of the original|copy of your message|original message|\
    message headers follow|original mail|below this line|unsent message follows|encabezados de mensajes originales";

/// What a report says of one address, or of the message as a whole.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ReportEntry {
    pub(crate) receipt: Receipt,
    /// The address that we gave, where the report names one.
    pub(crate) recipient: Option<Mailbox>,
    /// The failure is of another address, to which ours was forwarded.
    pub(crate) forwarded: bool,
}

impl ReportEntry {
    fn about(recipient: Option<Mailbox>, receipt: Receipt) -> Self {
        Self { receipt, recipient, forwarded: false }
    }

    /// Its receipt, for a message with these recipients. Whoever got the message can write a report about it, so a
    /// report speaks only for those, and a bounce of any other address suppresses nobody.
    pub(crate) fn receipt_for(self, recipients: &[RecipientKey]) -> Receipt {
        let Self { mut receipt, recipient, forwarded } = self;
        let named = recipient.is_some();
        let ours = recipient.filter(|mailbox| recipients.contains(&RecipientKey::of_mailbox(mailbox)));
        let is_bounce = matches!(receipt.kind, ReceiptKind::HardBounce | ReceiptKind::SoftBounce);
        if is_bounce && ours.is_none() && recipients.len() > 1 {
            (receipt.kind, receipt.cause) = (ReceiptKind::Note, None);
        } else if receipt.kind == ReceiptKind::HardBounce && (forwarded || named && ours.is_none()) {
            (receipt.kind, receipt.cause) = (ReceiptKind::SoftBounce, None);
        }
        receipt.with_recipient(ours.as_ref().map(Mailbox::address))
    }
}

/// What a report says, which is nothing if it cannot be read.
pub(crate) fn read(bytes: &[u8]) -> Vec<ReportEntry> {
    let Ok(top) = Part::read(bytes) else { return Vec::new() };
    let leaves = top.leaves().unwrap_or_default();
    let part = |kinds: &[&str]| leaves.iter().find(|leaf| kinds.contains(&leaf.media_type.as_str()));
    if let Some(feedback) = part(&["message/feedback-report"]) {
        return complaint(&feedback.bytes()).into_iter().collect();
    }
    let quoted =
        part(&["message/rfc822", "text/rfc822-headers", "message/global"]).map(Part::bytes).unwrap_or_default();
    let quoted = Part::read(&quoted).unwrap_or_default();
    // Outlook's complaints are the message itself, with this header.
    if let Some(named) = quoted.text_of("x-hmxmroriginalrecipient").filter(|_| leaves.len() == 1) {
        return vec![ReportEntry::about(named.parse().ok(), Receipt::new(ReceiptKind::Complained).with_code("abuse"))];
    }
    let html = || part(&["text/html"]).map(|html| mail_parser::decoders::html::html_to_text(&html.text().0));
    let notice = part(&["text/plain"]).map(|plain| plain.text().0).or_else(html).unwrap_or_default();
    let own: Vec<_> = notice.lines().take_while(|line| !starts_the_quote(line)).collect();
    let is_a_server = is_from_a_server(&top);
    let status = part(&["message/delivery-status", "message/global-delivery-status"]).map(Part::bytes);
    // Some servers write the status among their own words.
    let in_words = || own.iter().position(|line| is_a_server && line.starts_with("Reporting-MTA:"));
    let status = status.or_else(|| in_words().map(|start| own[start..].join("\n").into_bytes().into()));
    let plain = if is_a_server || status.is_some() { plain_bounce(&top, &own) } else { Vec::new() };
    let mut entries = Some(statuses(&status.unwrap_or_default(), &plain)).filter(|it| !it.is_empty()).unwrap_or(plain);
    if let Some(sender) = mailboxes(quoted.field("from")).first().map(RecipientKey::of_mailbox) {
        let is_another =
            |entry: &&mut ReportEntry| entry.recipient.as_ref().map(RecipientKey::of_mailbox) != Some(sender);
        for entry in entries.iter_mut().filter(|entry| entry.receipt.kind == ReceiptKind::HardBounce).filter(is_another)
        {
            entry.receipt = entry.receipt.clone().unless_about(sender);
        }
    }
    // An absent person's words are no part of our record.
    let is_a_reply = entries.is_empty() && !is_a_server && is_automatic(&top);
    entries.extend(
        is_a_reply.then(|| ReportEntry::about(None, Receipt::new(ReceiptKind::Note).with_code("automatic reply"))),
    );
    entries
}

/// The value of a field such as `rfc822; ana@example.com`, less its type.
fn typed(group: &Part<'_>, name: &str) -> Option<String> {
    let value = group.text_of(name)?;
    let is_type = |word: &str| word.trim().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    Some(value.split_once(';').filter(|(kind, _)| is_type(kind)).map_or(&*value, |(_, rest)| rest.trim()).to_owned())
}

fn complaint(fields: &[u8]) -> Option<ReportEntry> {
    let report = Part::read(fields.trim_ascii_start()).ok()?;
    let receipt = match report.text_of("feedback-type")?.to_lowercase().as_str() {
        kind @ ("abuse" | "fraud" | "opt-out") => Receipt::new(ReceiptKind::Complained).with_code(kind),
        _ => Receipt::new(ReceiptKind::Note).with_code("feedback"),
    };
    Some(ReportEntry::about(typed(&report, "original-rcpt-to").and_then(|text| text.parse().ok()), receipt))
}

/// A delivery status has one group of fields for the message, and one for each recipient.
fn statuses(mut groups: &[u8], in_words: &[ReportEntry]) -> Vec<ReportEntry> {
    let mut entries = Vec::new();
    while let Ok(group) = Part::read(groups.trim_ascii_start())
        && !group.fields.is_empty()
        && entries.len() < MOST_RECIPIENTS
    {
        entries.extend(status(&group, in_words));
        groups = group.body;
    }
    entries
}

fn status(group: &Part<'_>, in_words: &[ReportEntry]) -> Option<ReportEntry> {
    let address = |name| typed(group, name)?.parse::<Mailbox>().ok();
    let (given, reached) = (address("original-recipient"), address("final-recipient"));
    let code = group.text_of("status").unwrap_or_default();
    let told = || {
        in_words.iter().find(|entry| entry.recipient.is_some() && entry.recipient == reached)?.receipt.detail.clone()
    };
    let words = typed(group, "diagnostic-code").or_else(told).unwrap_or_default();
    // The server's own answer comes first, since a relay often gives only 5.0.0.
    let answer = format!("{words} smtp; {code}");
    let receipt = match group.text_of("action")?.to_lowercase().split(|c: char| !c.is_alphabetic()).next()? {
        "failed" | "failure" if code.starts_with('4') => Receipt::bounce(BounceClass::Temporary, &answer, "failed"),
        "failed" | "failure" => Receipt::bounce(BounceClass::Permanent, &answer, "failed"),
        action @ ("delayed" | "delivered" | "relayed" | "expanded") => {
            Receipt::new(ReceiptKind::Note).with_code(action)
        }
        _ => return None,
    };
    let keys = given.as_ref().zip(reached.as_ref()).map(|(a, b)| [a, b].map(RecipientKey::of_mailbox));
    let forwarded = keys.is_some_and(|[given, reached]| given != reached);
    let receipt = receipt.with_detail(if words.is_empty() { &code } else { &words });
    Some(ReportEntry { receipt, recipient: given.or(reached), forwarded })
}

fn is_from_a_server(top: &Part<'_>) -> bool {
    let from = top.text_of("from").unwrap_or_default().to_lowercase();
    let is_a_person = mailboxes(top.field("from"))
        .first()
        .is_some_and(|mailbox| DAEMONS.iter().all(|daemon| !mailbox.local_part().to_lowercase().starts_with(daemon)));
    top.field("x-failed-recipients").is_some()
        || says(&from, "mailer daemon|mail delivery")
        || !is_a_person && !from.is_empty()
}

fn is_automatic(top: &Part<'_>) -> bool {
    let says = |name, start| top.text_of(name).is_some_and(|value| value.to_lowercase().starts_with(start));
    let marked = top.fields.iter().any(|field| field.is_among("x-autoreply x-autorespond"));
    marked || says("auto-submitted", "auto") || says("precedence", "auto_reply") || says("subject", "automatic reply")
}

fn says(text: &str, phrases: &str) -> bool {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    phrases.split('|').any(|phrase| text.contains(phrase))
}

fn starts_the_quote(line: &str) -> bool {
    let is_trace = ["Received:", "Return-Path:", "Return-path:"].iter().any(|name| line.starts_with(name));
    // Sendmail's own words start so.
    is_trace || says(line, QUOTE_STARTS) && !says(line, "original message was received")
}

/// Servers write a sentence, and then each address on a line of its own, with its reason after it.
fn plain_bounce(top: &Part<'_>, own: &[&str]) -> Vec<ReportEntry> {
    // A bounce's subject may quote the message's, after a colon.
    let subject = top.text_of("subject").unwrap_or_default();
    let all = format!("{} {}", subject.split(':').next().unwrap_or_default(), own.join(" "));
    if says(&all, DELAYED) {
        return vec![ReportEntry::about(
            None,
            Receipt::new(ReceiptKind::Note).with_code("delayed").with_detail(&own.join(" ")),
        )];
    } else if !says(&all, FAILED) && top.field("x-failed-recipients").is_none() {
        return Vec::new();
    }
    let (mut reasons, mut current) = (Vec::<(Mailbox, String)>::new(), None);
    for line in own {
        if let Some(address) = leading_address(line).filter(|_| reasons.len() < MOST_RECIPIENTS) {
            let known = reasons.iter().position(|(named, _)| named.address() == address.address());
            current = Some(known.unwrap_or(reasons.len()));
            reasons.extend(known.is_none().then(|| (address, String::new())));
        }
        if let Some((_, words)) = current.and_then(|place| reasons.get_mut(place)) {
            words.extend([line.trim(), " "]);
        }
    }
    let bounce = |words: &str| Receipt::bounce(BounceClass::Permanent, words, "failed").with_detail(words);
    if reasons.is_empty() {
        let named = mailboxes(top.field("x-failed-recipients")).into_iter().next().or_else(|| any_address(own));
        return vec![ReportEntry::about(named, bounce(&own.join(" ")))];
    }
    reasons.into_iter().map(|(address, words)| ReportEntry::about(Some(address), bounce(&words))).collect()
}

fn as_address(word: &str) -> Option<Mailbox> {
    let bare = word.trim_matches(|c: char| "<>()[]:;,.*\"'".contains(c));
    bare.contains('@').then(|| text::tidy(bare, 320).parse().ok())?
}

fn leading_address(line: &str) -> Option<Mailbox> {
    line.split_whitespace().find(|word| !["*", "-"].contains(word)).and_then(as_address)
}

/// The first that a sentence names, other than the server's own.
fn any_address(lines: &[&str]) -> Option<Mailbox> {
    let mut named = lines.iter().flat_map(|line| line.split_whitespace()).filter_map(as_address);
    named.find(|mailbox| DAEMONS.iter().all(|daemon| !mailbox.local_part().eq_ignore_ascii_case(daemon)))
}
