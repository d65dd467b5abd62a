//! Mail that comes in: messages from modules, and reports from mail servers.

use super::outbox::require;
use super::{Outbox, OutboxError, StoreError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::MessageId;
use crate::domain::vocabulary::ReportResult;
use crate::intake;
pub(crate) use crate::intake::mail::MOST_BYTES_AT_ONCE;
use crate::intake::mail::MailError;
use crate::receipts::reports;
pub(crate) use crate::receipts::reports::{Addressed, Reported};

impl Outbox {
    /// Stores a message for each recipient, and returns their IDs in order.
    pub(crate) async fn submit_mail(
        &self,
        caller: &Caller,
        mail: Vec<u8>,
        sender: &str,
        recipients: &[String],
    ) -> Result<Vec<MessageId>, OutboxError> {
        require(caller, Right::Submit)?;
        intake::mail::submit(&self.store, caller, mail, sender, recipients).await.map_err(|error| match error {
            MailError::Loop(_) => OutboxError::Conflict(error.to_string()),
            MailError::OutOfScope(error) => {
                self.metrics.out_of_scope.add(1);
                OutboxError::OutOfScope(error)
            }
            MailError::OverQuota(wait) => {
                self.metrics.over_quota.add(1);
                OutboxError::OverQuota(wait)
            }
            MailError::Store(error) => error.into(),
        })
    }

    pub(crate) fn takes_reports(&self) -> bool {
        self.providers.bounce_addresses().next().is_some()
    }

    pub(crate) fn addressed(&self, address: &str) -> Addressed {
        reports::addressed(&self.providers, address)
    }

    /// `to` is the recipient of its envelope, or blank.
    pub(crate) async fn receive_report(&self, to: &str, report: &[u8]) -> Result<Reported, StoreError> {
        let reported = reports::receive(&self.store, &self.providers, &self.early_events, to, report).await?;
        self.metrics.count_report(reported.result);
        Ok(reported)
    }

    /// As [`Outbox::receive_report`], for a command, whose own counts nobody reads.
    pub(crate) async fn receive_piped_report(&self, to: &str, report: &[u8]) -> Result<Reported, StoreError> {
        let reported = self.receive_report(to, report).await?;
        if reported.result == ReportResult::Forged {
            reports::keep_forged(&self.store, &self.providers, &self.early_events, report).await?;
        }
        Ok(reported)
    }
}
