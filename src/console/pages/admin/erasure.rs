//! Erasing a recipient: a dry run, and then just what it showed. Both are posted, so no address holds the recipient.

use askama::Template;
use axum::http::StatusCode;
use axum::response::IntoResponse;

use crate::console::notice::Notice;
use crate::console::pages::uninterrupted;
use crate::console::visit::{PageResult, Visit};
use crate::service::OutboxError;
use crate::service::audit::{Action, AuditEntry, AuditFilter};
use crate::service::erasure::{Erased, Erasure};

const RECENT: usize = 10;

#[derive(Template)]
#[template(path = "erasure.html")]
struct ErasurePage<'a> {
    v: &'a Visit,
    step: Step,
    recent: Vec<AuditEntry>,
    near_matches: Vec<String>,
}

enum Step {
    Ask,
    /// With the field that cannot be used.
    Refused(&'static str),
    Confirm(Erased),
    /// What was confirmed is no longer what there is.
    ConfirmAgain(Erased),
}

impl ErasurePage<'_> {
    fn dry_run(&self) -> Option<&Erased> {
        match &self.step {
            Step::Confirm(found) | Step::ConfirmAgain(found) => Some(found),
            Step::Ask | Step::Refused(_) => None,
        }
    }

    fn refuses(&self, field: &str) -> bool {
        matches!(self.step, Step::Refused(refused) if refused == field)
    }

    fn has_changed(&self) -> bool {
        matches!(self.step, Step::ConfirmAgain(_))
    }
}

/// Each with its name in `locales`.
fn counts(found: &Erased) -> [(&'static str, u64); 6] {
    [
        ("messages", found.messages),
        ("cancelled", found.cancelled),
        ("being-sent", found.being_sent),
        ("copies", found.copies),
        ("steps", found.steps),
        ("replies", found.replies.unwrap_or(0)),
    ]
    .map(|(name, count)| (name, count as u64))
}

fn requested(v: &Visit, dry_run: bool) -> Erasure {
    let (recipient, reference) = (v.field("recipient").unwrap_or_default().to_owned(), v.field("reference"));
    Erasure { recipient, reference: reference.map(str::to_owned), dry_run: Some(dry_run) }
}

async fn render(v: &Visit, step: Step) -> PageResult {
    let status = match step {
        Step::Ask | Step::Confirm(_) => StatusCode::OK,
        Step::Refused(_) => StatusCode::UNPROCESSABLE_ENTITY,
        Step::ConfirmAgain(_) => StatusCode::CONFLICT,
    };
    let erasures = AuditFilter { action: Some(Action::RecipientErased), ..AuditFilter::default() };
    let recent = v.outbox.audit_trail(v.caller()?, &erasures, RECENT).await?.actions;
    let near_matches = v.outbox.recorded_without_country(v.caller()?, v.field("recipient").unwrap_or_default()).await?;
    Ok((status, v.render(&ErasurePage { v, step, recent, near_matches })?).into_response())
}

async fn render_dry_run(v: &Visit, step: fn(Erased) -> Step) -> PageResult {
    let (caller, erasure) = (v.caller()?, requested(v, true));
    let found = async {
        v.outbox.check_erasable(caller, &erasure.recipient).await?;
        v.outbox.erase(caller, erasure).await
    };
    let step = match found.await {
        Ok(found) => step(found),
        Err(OutboxError::Invalid(error)) if error.field() == "reference" => Step::Refused("reference"),
        Err(OutboxError::Invalid(_)) => Step::Refused("recipient"),
        Err(error) => return Err(error.into()),
    };
    render(v, step).await
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    render(&v, Step::Ask).await
}

pub(in crate::console) async fn dry_run(v: Visit) -> PageResult {
    render_dry_run(&v, Step::Confirm).await
}

pub(in crate::console) async fn erase(v: Visit) -> PageResult {
    let Some(version) = v.parsed("version")? else { return render_dry_run(&v, Step::Confirm).await };
    let (outbox, caller, erasure) = (v.outbox.clone(), v.caller()?.clone(), requested(&v, false));
    let erased = match uninterrupted(async move { outbox.erase_as_shown(&caller, erasure, Some(version)).await }).await
    {
        Ok(erased) => erased,
        Err(OutboxError::Conflict(_) | OutboxError::Invalid(_)) => return render_dry_run(&v, Step::ConfirmAgain).await,
        Err(error) => return Err(error.into()),
    };
    let notice = match erased {
        Erased { rows_unread: true, .. } => Notice::warning("notice-erased-in-part"),
        Erased { log_not_emptied: true, .. } => Notice::warning("notice-erased-but-in-log"),
        Erased { being_sent: 1.., .. } => Notice::warning("notice-erased-in-flight"),
        _ => Notice::done("notice-erased"),
    };
    let notice = counts(&erased).into_iter().fold(notice, |notice, (name, count)| notice.with(name, v.figure(&count)));
    v.done(notice, &v.link("/admin/erasure", []))
}
