//! The audit trail: its entries, their export, and the check of its chain.

use askama::Template;
use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};

use crate::console::failure::Failure;
use crate::console::filters::{AUDIT_FIELDS, Filters};
use crate::console::localizer::Phrase;
use crate::console::notice::Notice;
use crate::console::pages::{BYTE_ORDER_MARK, PAGE_SIZE};
use crate::console::visit::{PageResult, Visit};
use crate::domain::access::audit_chain::ChainFault;
use crate::service::OutboxError;
use crate::service::audit::{Action, AuditEntry, AuditFilter};
use crate::service::erasure::ErasureRecord;

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage<'a> {
    v: &'a Visit,
    entries: Vec<AuditEntry>,
    older: Option<String>,
}

impl AuditPage<'_> {
    fn kind(&self, action: &Action) -> Phrase {
        self.v.word("action", action).with("actor", self.v.t("audit.someone")).with("subject", "…")
    }

    fn same_actor(&self, entry: &AuditEntry) -> String {
        self.v.filtered_link("/admin/audit", &AUDIT_FIELDS, ("actor", Some(entry.actor.as_str())))
    }

    fn export_link(&self) -> String {
        self.v.filtered_link("/admin/audit/export", &AUDIT_FIELDS, ("before", None))
    }
}

impl Visit {
    /// Who did what.
    pub(super) fn audited(&self, entry: &AuditEntry) -> Phrase {
        let subject = entry.subject.clone().unwrap_or_else(|| self.t("erased").to_string());
        let erasure = ErasureRecord::read(&subject).filter(|_| entry.action == Action::RecipientErased);
        let phrase = match erasure {
            Some(ErasureRecord { messages, copies, reference }) => {
                let phrase = self.t(if reference.is_some() { "audit-erasure.referenced" } else { "audit-erasure" });
                phrase
                    .count(&messages)
                    .with("copies", self.figure(&copies))
                    .with("reference", reference.unwrap_or_default())
            }
            None => self.word("action", entry.action).with("subject", &subject),
        };
        phrase.with("actor", self.name_of(&entry.actor))
    }
}

fn filter(v: &Visit) -> Result<AuditFilter, Failure> {
    let Filters { since, until, .. } = Filters::without_cause(v)?;
    let (actor, action, message) = (v.parsed("actor")?, v.parsed("action")?, v.parsed("message")?);
    Ok(AuditFilter { message, actor, action, since, until, before: v.parsed("before")? })
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let trail = v.outbox.audit_trail(v.caller()?, &filter(&v)?, PAGE_SIZE).await?;
    let older =
        trail.next_cursor.map(|id| v.filtered_link("/admin/audit", &AUDIT_FIELDS, ("before", Some(&id.to_string()))));
    v.render(&AuditPage { v: &v, entries: trail.actions, older })
}

/// Streams the file, after a first piece that shows the database to be there.
pub(in crate::console) async fn export(v: Visit) -> PageResult {
    let filter = filter(&v)?;
    let kind = filter.action.map(|action| format!("{action}_")).unwrap_or_default();
    let made = v.zone.to_datetime(v.now.to_jiff()).strftime("%Y-%m-%dT%H%M%S").to_string();
    let disposition = format!("attachment; filename=\"audit-trail_{kind}{made}.csv\"");
    let mut export = v.outbox.export_audit_trail(v.caller()?, filter).await?;
    let first = [BYTE_ORDER_MARK, &export.next_csv().await?.unwrap_or_default()].concat();
    let rest = stream::try_unfold(export, |mut export| async {
        Ok::<_, OutboxError>(export.next_csv().await?.map(|piece| (piece, export)))
    });
    let headers = [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, &disposition)];
    Ok((headers, Body::from_stream(stream::iter([Ok(first)]).chain(rest))).into_response())
}

/// It reads every entry, so it is done on request and not with each page.
pub(in crate::console) async fn verify(v: Visit) -> PageResult {
    let found = v.outbox.verify_audit_trail(v.caller()?, None).await?;
    let notice = match found.faults.first() {
        None => Notice::done("notice-chain-whole").count(found.entries).with("head", &found.head),
        Some(ChainFault::Altered { position } | ChainFault::Rewritten { position }) => {
            Notice::warning("notice-chain-altered").with("position", position)
        }
        Some(ChainFault::Removed { first: position, .. } | ChainFault::OutOfReach { position, .. }) => {
            Notice::warning("notice-chain-removed").with("position", position)
        }
        Some(ChainFault::Added { .. } | ChainFault::EndLost) => Notice::warning("notice-chain-ends"),
    };
    v.done(notice, &v.link("/admin/audit", []))
}
