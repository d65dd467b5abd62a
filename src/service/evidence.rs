//! All that is known of one message, for a dispute.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Map, Value};

use super::outbox::require;
use super::suppressions::Suppression;
use super::{LONGEST_PAGE, Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::MessageId;
use crate::domain::message::content::Content;
use crate::domain::message::submission::Attachment;
use crate::domain::reply::ReplyView;
use crate::domain::time::Timestamp;
use crate::domain::view::Trace;
use crate::store;
use crate::store::audit::{Action, AuditEntry, AuditFilter, NewEntry};
use crate::store::callbacks::Unacknowledged;
use crate::store::replies::ReplyFilter;

#[derive(Serialize)]
pub(crate) struct Evidence {
    exported_at: Timestamp,
    version: &'static str,
    /// As the API gives it.
    message: Trace,
    #[serde(flatten)]
    rest: Option<RestOfContent>,
    replies: Vec<ReplyView>,
    /// Its recipient's, as they are now.
    suppressions: Vec<Suppression>,
    unacknowledged_callbacks: Vec<Unacknowledged>,
    audit: Vec<AuditEntry>,
}

/// What the API leaves out.
#[derive(Serialize)]
struct RestOfContent {
    headers: BTreeMap<String, String>,
    attachments: Vec<Attachment>,
    tracking: bool,
    provider_options: Map<String, Value>,
    /// The mail as it came by SMTP, in base64.
    raw_mime: Option<String>,
}

impl From<Content> for RestOfContent {
    fn from(Content { headers, attachments, untracked, provider_options, raw, .. }: Content) -> Self {
        let raw_mime = raw.map(|raw| BASE64_STANDARD.encode([raw.head.as_bytes(), b"\r\n", &raw.body].concat()));
        Self { headers, attachments, tracking: !untracked, provider_options, raw_mime }
    }
}

impl Outbox {
    pub(crate) async fn evidence(&self, caller: &Caller, id: MessageId) -> Result<Evidence, OutboxError> {
        require(caller, Right::Operate)?;
        let (message, content) = self.message_and_content(caller, id).await?;
        self.store.audit(vec![NewEntry::new(caller, Action::MessageExported, Some(id))]).await?;
        self.chain_audit_trail().await?;

        let (mut replies, mut before) = (Vec::new(), None);
        loop {
            let filter = ReplyFilter { recipient: None, message: Some(id), source: None, before };
            let page = store::replies::page(&self.store, &filter, true, LONGEST_PAGE).await?;
            before = page.last().map(|last| last.id).filter(|_| page.len() == LONGEST_PAGE);
            replies.extend(page);
            if before.is_none() {
                break;
            }
        }
        let (mut audit, mut filter) = (Vec::new(), Some(AuditFilter { message: Some(id), ..AuditFilter::default() }));
        while let Some(wanted) = filter {
            let (entries, next) = store::audit::page(&self.store, &wanted, LONGEST_PAGE).await?;
            audit.extend(entries);
            filter = next.map(|id| AuditFilter { before: Some(id), ..wanted });
        }
        Ok(Evidence {
            exported_at: self.now(),
            version: env!("CARGO_PKG_VERSION"),
            rest: content.map(Into::into),
            replies,
            suppressions: self.suppressions_of(caller, message.message.to.as_deref().unwrap_or_default()).await?,
            unacknowledged_callbacks: store::callbacks::unacknowledged(&self.store, id).await?,
            audit,
            message,
        })
    }
}
