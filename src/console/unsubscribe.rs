//! The page behind an email's unsubscribe link. It is for recipients, and shares only the console's languages.

use askama::Template;
use jiff::tz::TimeZone;

use super::localizer::{Language, Localizer, Phrase};
use crate::domain::ids::ListName;
use crate::domain::time::Timestamp;

/// How far a person has got with leaving a list.
#[derive(Clone, Copy)]
pub(crate) enum UnsubscribeStep<'a> {
    Asking(&'a ListName),
    Done(&'a ListName),
    /// The link is not one of ours.
    Unknown,
}

#[derive(Template)]
#[template(path = "unsubscribe.html")]
struct Page {
    language: Language,
    title: Phrase,
    lead: Phrase,
    button: Option<Phrase>,
}

impl UnsubscribeStep<'_> {
    pub(crate) fn page(self, accept_language: &str, now: Timestamp) -> String {
        let language = Language::preferred(accept_language);
        let v = Localizer { language, zone: TimeZone::UTC, now };
        let (title, button) = match self {
            Self::Asking(list) => (v.t("unsubscribe-ask").with("list", list), Some(v.t("unsubscribe-button"))),
            Self::Done(list) => (v.t("unsubscribe-done").with("list", list), None),
            Self::Unknown => (v.t("unsubscribe-unknown"), None),
        };
        Page { language, lead: title.part("lead"), title, button }.to_string()
    }
}
