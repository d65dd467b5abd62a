//! A finding in the viewer's words.

use super::{Diversion, Finding, Gravity};
use crate::console::localizer::{Localizer, Phrase};

impl Gravity {
    /// The name of its icon and colour.
    pub(in crate::console) fn mood(self) -> &'static str {
        match self {
            Self::HeldUp | Self::CannotSend => "bad",
            Self::NeedsALook | Self::Carried => "warning",
            Self::Fine => "good",
        }
    }
}

impl Finding {
    /// With the step for an admin to take as `.next`.
    pub(in crate::console) fn sentence(&self, v: &Localizer) -> Phrase {
        let provider = self.provider.as_ref().map_or("", |name| name.as_str());
        let sentence = v.word("finding", self.fault).with("provider", provider);
        sentence.with("when", v.when(&self.at)).with("length", v.age(&self.at))
    }

    /// What it means for the provider's messages.
    pub(in crate::console) fn effect(&self, v: &Localizer) -> Option<Phrase> {
        let Diversion { backups, backup_in_doubt, some_held, .. } = self.diversion.as_ref()?;
        let effect = match (backups.is_empty(), some_held, backup_in_doubt) {
            (true, true, _) => v.t("diverted-held"),
            (true, false, _) => v.t("diverted-unused"),
            (false, true, _) => v.t("diverted-partly"),
            (false, false, true) => v.t("diverted-in-doubt"),
            (false, false, false) => v.t("diverted-carried"),
        };
        Some(effect.with("backups", v.names(backups)))
    }
}
