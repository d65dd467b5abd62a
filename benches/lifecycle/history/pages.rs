//! The time of traces, totals and the console's pages.

use anyhow::{Context, Result};
use hyper::Method;
use uuid::Uuid;

use super::Figures;
use crate::contender::Server;
use crate::provider::correlation_id;

/// `sent` is the message to trace.
pub async fn time_all(server: &Server, sent: Uuid) -> Result<Figures> {
    let message = server.connect().await?.get(&format!("/v1/messages/{sent}")).await?;
    let recipient = message["to"].as_str().context("no recipient")?;
    let mut figures = Figures::new();
    for (what, method, path) in [
        ("Trace by correlation ID", Method::GET, format!("/v1/trace?q={}", correlation_id(sent))),
        ("Trace by recipient", Method::GET, format!("/v1/trace?q={recipient}")),
        ("Trace by external ID", Method::GET, "/v1/trace?q=audit-0".to_owned()),
        ("Stats", Method::GET, "/v1/stats".to_owned()),
        ("Metrics", Method::GET, "/metrics".to_owned()),
        ("Reconciliation with nothing to do", Method::POST, "/v1/reconcile".to_owned()),
    ] {
        figures.push((what.to_owned(), format!("{:.1} ms", server.time(method, &path).await?.0)));
    }
    let mut slowest = (0.0, String::new());
    for page in console_pages(recipient) {
        let (took, _) = server.time(Method::GET, &page).await?;
        slowest = if took > slowest.0 { (took, page) } else { slowest };
    }
    figures.push(("The slowest console page".to_owned(), format!("{:.1} ms, `{}`", slowest.0, slowest.1)));
    Ok(figures)
}

fn console_pages(recipient: &str) -> Vec<String> {
    let pages = [
        "",
        "/overview",
        "/dead-letters",
        "/dead-letters?from=2020-01-01&to=2098-12-31&channel=email",
        "/dead-letters/replay",
        "/dead-letters/replay?reason=rejected",
        "/replays",
        "/suppressions",
        "/trace?q=nothing",
        &format!("/trace?q={recipient}"),
        &format!("/person?q={recipient}&state=BOUNCED&channel=email"),
        "/trace?q=Order+%23AUDIT-0+for+nobody@example.com,+tel.+%2B52+55+1234+5678",
        "/messages?cause=mailbox_full&source=audit&channel=sms",
        "/messages?from=2020-01-01&to=2020-12-31",
        "/batches",
        "/batches?source=audit",
        "/batches?channel=sms&cause=mailbox_full",
        "/batches/statements",
        "/messages?batch=statements&source=billing&state=BOUNCED",
        "/messages?batch=statements&source=billing&state=CANCELLED",
        "/sources",
        "/sources?from=2020-01-01&source=shop&channel=email",
        "/set-aside",
        "/admin/templates",
        "/admin/keys",
        "/admin/audit",
        "/admin/audit?actor=nobody&action=content_read",
        "/admin/erasure",
    ];
    let lists =
        ["PENDING", "QUEUED", "SENT", "BOUNCED", "DEAD_LETTER"].map(|state| format!("/console/messages?state={state}"));
    pages.iter().map(|page| format!("/console{page}")).chain(lists).collect()
}
