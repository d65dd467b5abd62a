//! The parts of `remito doctor`'s findings that are alike for all providers.

use super::http::Answer;
use super::{Diagnosis, Setup};
use crate::domain::attempt::Reply;

/// What a provider's configuration lacks, noted when the adapter is built.
pub(super) struct Checkup {
    /// `providers.NAME`.
    table: String,
    gaps: Vec<Diagnosis>,
}

impl Checkup {
    pub(super) fn new(setup: &Setup<'_>) -> Self {
        Self { table: format!("providers.{}", setup.config.name), gaps: Vec::new() }
    }

    /// For a provider whose webhooks have to find us.
    pub(super) fn with_webhooks(setup: &Setup<'_>) -> Self {
        let mut checkup = Self::new(setup);
        if setup.public_url.is_none() {
            let advice = "public_url is not set, so the webhook URL has this machine's own address; \
                          set it to the address at which the provider can reach Remito";
            checkup.gaps.push(Diagnosis::Doubtful(advice.to_owned()));
        }
        checkup
    }

    /// `consequence` continues "KEY is not set, so", and says how to mend it.
    pub(super) fn wants(mut self, key: &str, is_set: bool, consequence: &str) -> Self {
        if !is_set {
            self.gaps.push(Diagnosis::Doubtful(format!("{}.{key} is not set, so {consequence}", self.table)));
        }
        self
    }

    pub(super) fn wants_secrets(self, are_set: bool, source: &str) -> Self {
        self.wants("webhook_secrets", are_set, &format!("every webhook is refused; set it to {source}"))
    }

    pub(super) fn wants_sender(self, is_set: bool) -> Self {
        self.wants("from", is_set, "a message that names no sender is refused; set it to your usual sender")
    }

    /// What the answer to a read-only call says about the credentials in the settings `keys`.
    pub(super) fn credentials(&self, keys: &str, answer: &Result<Answer, Reply>) -> Diagnosis {
        let table = &self.table;
        match answer.as_ref().map(|answer| answer.status) {
            Ok(200..300) => Diagnosis::Fine(format!("the provider accepts the credentials in {keys}")),
            Ok(401) => self.refused(keys),
            Ok(403) => Diagnosis::Doubtful(format!(
                "the credentials may not read the account, so they could not be checked; \
                 if sending is refused too, check {keys} in {table}"
            )),
            Ok(status) => Diagnosis::Doubtful(format!(
                "the provider answered {status}, so the credentials could not be checked; \
                 check base_url and {keys} in {table}"
            )),
            Err(reply) => self.unreachable("base_url", reply),
        }
    }

    pub(super) fn refused(&self, keys: &str) -> Diagnosis {
        Diagnosis::Broken(format!("the provider refuses the credentials; check {keys} in {}", self.table))
    }

    pub(super) fn unreachable(&self, keys: &str, reply: &Reply) -> Diagnosis {
        let why = reply.label() + &reply.detail.as_ref().map(|words| format!(": {words}")).unwrap_or_default();
        Diagnosis::Broken(format!(
            "the provider cannot be used ({why}); check the network, and {keys} in {}",
            self.table
        ))
    }

    /// `finding`, and then the gaps.
    pub(super) fn report(&self, finding: Diagnosis) -> Vec<Diagnosis> {
        std::iter::once(finding).chain(self.gaps.iter().cloned()).collect()
    }
}
