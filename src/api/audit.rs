//! Reading the audit trail.

use axum::Json;
use axum::extract::State;

use super::extract::Params;
use super::problem::Problem;
use crate::domain::access::Caller;
use crate::domain::ids::{AuditId, MessageId};
use crate::domain::time::Timestamp;
use crate::service::Outbox;
use crate::service::audit::{Action, AuditFilter, AuditTrail};

/// Read the audit trail
///
/// Every change but a submission, and every read or export of content, newest first. Everything given must match.
#[utoipa::path(
    get, path = "/v1/audit", tag = "Operations", operation_id = "get_audit_trail",
    params(
        ("message_id" = Option<MessageId>, Query),
        ("actor" = Option<String>, Query, description = "A key's name, a person who signed in, or `cli`."),
        ("action" = Option<Action>, Query),
        ("since" = Option<Timestamp>, Query, description = "At this time or later. A day alone starts at midnight UTC."),
        ("until" = Option<Timestamp>, Query, description = "Before this time."),
        ("cursor" = Option<AuditId>, Query, description = "The last page's `next_cursor`."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "100 unless given."),
    ),
    responses((status = 200, description = "Who did what.", body = AuditTrail))
)]
pub(super) async fn list(
    State(outbox): State<Outbox>,
    caller: Caller,
    mut params: Params,
) -> Result<Json<AuditTrail>, Problem> {
    let filter = AuditFilter {
        message: params.parsed("message_id")?,
        actor: params.text("actor"),
        action: params.parsed("action")?,
        since: params.time("since")?,
        until: params.time("until")?,
        before: params.parsed("cursor")?,
    };
    Ok(Json(outbox.audit_trail(&caller, &filter, params.limit(100)?).await?))
}
