//! What was submitted: content, recipients, checks and limits.

pub(crate) mod address;
pub(crate) mod checks;
pub(crate) mod content;
pub(crate) mod content_hash;
pub(crate) mod country;
pub(crate) mod erasure;
pub(crate) mod language;
pub(crate) mod media;
pub(crate) mod metadata;
pub(crate) mod needs;
pub(crate) mod pending_order;
pub(crate) mod pending_row;
pub(crate) mod phone;
pub(crate) mod provider_options;
pub(crate) mod recipient;
pub(crate) mod rendering;
pub(crate) mod search_terms;
pub(crate) mod segments;
pub(crate) mod submission;
pub(crate) mod variables;
