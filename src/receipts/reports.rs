//! Bounces and complaints that come by mail.

use serde::Serialize;

use super::early::EarlyEvents;
use super::file_all;
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::mail::report::{self, LONGEST_READ};
use crate::domain::receipt::Receipt;
use crate::domain::text;
use crate::domain::vocabulary::ReportResult;
use crate::providers::{Item, Providers};
use crate::store::{self, Store, StoreError};

/// What mail to an address is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Addressed {
    /// It is to no provider's `bounce_address`.
    Elsewhere,
    /// The address is signed. Or it is bare, as for a complaint, which quotes the signed one.
    Report,
    Forged,
}

/// What became of a report.
#[derive(Debug, Serialize)]
pub(crate) struct Reported {
    pub(crate) result: ReportResult,
    pub(crate) message_id: Option<MessageId>,
}

pub(crate) fn addressed(providers: &Providers, address: &str) -> Addressed {
    let ours: Vec<_> = providers.bounce_addresses().filter(|(_, ours)| ours.covers(address)).collect();
    match ours.iter().any(|(_, ours)| ours.is_bare(address) || ours.message_in(address).is_some()) {
        true => Addressed::Report,
        false if ours.is_empty() => Addressed::Elsewhere,
        false => Addressed::Forged,
    }
}

fn signed_in<'a>(providers: &'a Providers, text: &str) -> Option<(&'a ProviderName, MessageId)> {
    providers.bounce_addresses().find_map(|(provider, ours)| Some((provider, ours.message_in(text)?)))
}

/// Commits what a report says. `to` is its envelope's recipient, if that is known. A forged one is not stored.
pub(crate) async fn receive(
    store: &Store,
    providers: &Providers,
    early: &EarlyEvents,
    to: &str,
    report: &[u8],
) -> Result<Reported, StoreError> {
    let report = &report[..report.len().min(LONGEST_READ)];
    let signed = signed_in(providers, to).or_else(|| signed_in(providers, &text::decode(report)));
    let Some((provider, id)) = signed.filter(|_| addressed(providers, to) != Addressed::Forged) else {
        return Ok(Reported { result: ReportResult::Forged, message_id: None });
    };
    let (entries, recipients) = (report::read(report), store::envelopes::recipient_keys(store, id).await?);
    let receipts = entries.into_iter().map(|entry| Receipt { message_id: Some(id), ..entry.receipt_for(&recipients) });
    let mut items: Vec<_> = receipts.map(Item::Receipt).collect();
    if items.is_empty() {
        items.push(Item::unreadable(report));
    }
    let stored = file_all(store, early, provider, items, None).await?;
    let counts = [
        (stored.applied, ReportResult::Applied),
        (stored.duplicates, ReportResult::Duplicate),
        (stored.unmatched, ReportResult::Unmatched),
    ];
    let result =
        counts.into_iter().find(|(count, _)| *count > 0).map_or(ReportResult::Unreadable, |(_, result)| result);
    Ok(Reported { result, message_id: Some(id) })
}

/// Keeps a forged report among the unmatched events, which is how a process that serves no metrics counts one.
pub(crate) async fn keep_forged(
    store: &Store,
    providers: &Providers,
    early: &EarlyEvents,
    report: &[u8],
) -> Result<(), StoreError> {
    let Some((provider, _)) = providers.bounce_addresses().next() else { return Ok(()) };
    file_all(store, early, provider, vec![Item::unreadable(report)], None).await.map(drop)
}
