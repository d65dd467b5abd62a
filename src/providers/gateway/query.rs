//! Asking a gateway how a message fared.

use percent_encoding::utf8_percent_encode;
use serde::Deserialize;
use serde_json::Value;

use super::report::{Field, Fields, Meaning, StatusMapping, Statuses};
use crate::config::{ConfigError, HttpUrl};
use crate::domain::receipt::{LookupAnswer, ReceiptKind};
use crate::providers::{Lookup, Setup, http};

const PLACEHOLDER: &str = "{id}";

/// The `query` table. An empty path says that the gateway cannot be asked that way.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct QuerySettings {
    by_correlation_id: String,
    by_reference: String,
    fields: Fields,
    statuses: Statuses,
}

impl Default for QuerySettings {
    fn default() -> Self {
        Self {
            by_correlation_id: "/v1/messages?correlation_id={id}".to_owned(),
            by_reference: "/v1/messages?reference={id}".to_owned(),
            fields: Fields::new(),
            statuses: Statuses::new(),
        }
    }
}

pub(super) struct QueryMapping {
    pub(super) by_correlation_id: Option<String>,
    pub(super) by_reference: Option<String>,
    report: StatusMapping,
}

impl QueryMapping {
    pub(super) fn new(
        setup: &Setup<'_>,
        base_url: &HttpUrl,
        settings: QuerySettings,
        is_on: bool,
        sends_reference: bool,
    ) -> Result<Self, ConfigError> {
        let url = |key, path: &str| match path {
            "" => Ok(None),
            _ if path.contains(PLACEHOLDER) => super::url_of(setup, key, base_url, path).map(Some),
            _ => Err(setup.config.fault(key, format_args!("must have {PLACEHOLDER} where the ID goes"))),
        };
        let usual_words = [Meaning::Queued, Meaning::Delivered, Meaning::Bounced, Meaning::NotFound];
        Ok(Self {
            by_correlation_id: url("query.by_correlation_id", &settings.by_correlation_id)?.filter(|_| is_on),
            // A gateway that is never told our ID would deny having any message.
            by_reference: url("query.by_reference", &settings.by_reference)?.filter(|_| is_on && sends_reference),
            report: StatusMapping::new(
                settings.fields,
                "",
                settings.statuses,
                &usual_words.map(|word| (word, word.as_str())),
            ),
        })
    }

    pub(super) fn url(&self, question: &Lookup) -> Option<String> {
        let (pattern, id) = match &question.correlation_id {
            Some(id) => (self.by_correlation_id.as_ref()?, id.to_string()),
            None => (self.by_reference.as_ref()?, question.message_id.to_string()),
        };
        // In a path these would name another resource, however they were encoded.
        let climbs = matches!(id.as_str(), "." | "..") && !pattern.split(PLACEHOLDER).next()?.contains('?');
        (!climbs).then(|| pattern.replace(PLACEHOLDER, &utf8_percent_encode(&id, http::RESERVED).to_string()))
    }

    pub(super) fn finding(&self, found: &Value) -> LookupAnswer {
        if self.report.meaning(Field::Status, found) == Some(Meaning::NotFound) {
            return LookupAnswer::NotFound;
        }
        let receipt = self.report.receipt(found).filter(|receipt| receipt.kind != ReceiptKind::Note);
        receipt.map_or(LookupAnswer::CannotSay, LookupAnswer::Found)
    }
}
