//! Words that the pages for whoever is on call share.

use std::collections::BTreeSet;

use super::localizer::Localizer;
use crate::domain::attempt::OutcomeKind;
use crate::domain::ids::ProviderName;
use crate::domain::schedule::Pause;

/// How the labels start that Remito writes in English where a provider gave no status or code.
const OWN_LABELS: [&str; 3] = ["handed back", "lease lapsed", "no encryption key"];

impl Localizer {
    pub(super) fn names(&self, providers: &BTreeSet<ProviderName>) -> String {
        providers.iter().map(ProviderName::as_str).collect::<Vec<_>>().join(", ")
    }

    /// An error's label if it is the provider's own status or code. Remito's labels say no more than the cause does.
    pub(super) fn providers_code<'a>(&self, label: &'a str) -> Option<&'a str> {
        let own = label.parse::<OutcomeKind>().is_ok() || OWN_LABELS.iter().any(|own| label.starts_with(own));
        (!own).then_some(label)
    }

    pub(super) fn pause_reason(&self, pause: &Pause) -> String {
        match pause.reason.as_str() {
            Pause::NO_REASON => self.t("pause-no-reason").to_string(),
            Pause::STATE_LOST => self.t("pause-state-lost").to_string(),
            written => self.t("pause-quoted").with("reason", written).to_string(),
        }
    }
}
