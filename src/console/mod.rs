//! The support console, rendered on the server.
//!
//! [`access`] turns a request into a [`visit::Visit`] and guards it. A handler in [`pages`] calls the
//! service and fills a template. Every sentence is in `locales`, and is reached through [`localizer`].

mod access;
mod assets;
mod breakdown;
mod cookies;
mod diagnosis;
mod diagram;
mod failure;
mod filters;
mod localizer;
mod mail_frame;
mod notes;
mod notice;
mod operations;
mod pages;
mod plots;
mod timeline;
mod unsubscribe;
mod verdict;
mod visit;

use axum::Router;
use axum::routing::{get, post};
use uuid::Uuid;

use self::access::{for_admins, open, signed_in};
use self::failure::Failure;
use self::pages::admin::{audit, erasure, keys, templates};
use self::pages::{dead_letters, entry, list, message, overview, search, single_sign_on, suppressions};
pub(crate) use self::unsubscribe::UnsubscribeStep;
use crate::service::Outbox;

pub(crate) fn routes() -> Router<Outbox> {
    Router::new()
        .route("/console", get(signed_in(search::show)))
        .route("/console/", get(signed_in(search::show)))
        .route("/console/trace", get(signed_in(search::show)))
        .route("/console/person", get(signed_in(search::person)))
        .route("/console/person/rejoin", post(signed_in(search::rejoin)))
        .route("/console/messages", get(signed_in(list::show)))
        .route("/console/messages/{id}", get(signed_in(message::show)))
        .route("/console/messages/{id}/html", get(signed_in(message::html_body)))
        .route("/console/messages/{id}/resend", post(signed_in(message::resend)))
        .route("/console/messages/{id}/cancel", post(signed_in(message::cancel)))
        .route("/console/overview", get(signed_in(overview::show)))
        .route("/console/providers/{name}/pause", post(signed_in(overview::pause)))
        .route("/console/providers/{name}/resume", post(signed_in(overview::resume)))
        .route("/console/reconcile", post(signed_in(overview::reconcile)))
        .route("/console/dead-letters", get(signed_in(dead_letters::show)))
        .route("/console/dead-letters/export", get(signed_in(dead_letters::export)))
        .route("/console/dead-letters/replay", get(signed_in(pages::replays::preview)))
        .route("/console/replays", get(signed_in(pages::replays::list)).post(signed_in(pages::replays::start)))
        .route("/console/replays/{id}/stop", post(signed_in(pages::replays::stop)))
        .route("/console/suppressions", get(signed_in(suppressions::show)).post(signed_in(suppressions::add)))
        .route("/console/suppressions/lift", post(signed_in(suppressions::lift)))
        .route("/console/batches", get(signed_in(pages::batches::list)))
        .route("/console/batches/{label}", get(signed_in(pages::batches::show)))
        .route("/console/batches/{label}/cancel", post(for_admins(pages::batches::cancel)))
        .route("/console/sources", get(signed_in(pages::sources::show)))
        .route("/console/set-aside", get(signed_in(pages::set_aside::show)))
        .route("/console/admin", get(for_admins(templates::list)))
        .route("/console/admin/templates", get(for_admins(templates::list)))
        .route("/console/admin/templates/{name}", get(for_admins(templates::show)))
        .route("/console/admin/templates/{name}/html", get(for_admins(templates::html)))
        .route("/console/admin/keys", get(for_admins(keys::show)).post(for_admins(keys::create)))
        .route("/console/admin/keys/rotate", post(for_admins(keys::rotate)))
        .route("/console/admin/keys/revoke", post(for_admins(keys::revoke)))
        .route("/console/admin/audit", get(for_admins(audit::show)))
        .route("/console/admin/audit/export", get(for_admins(audit::export)))
        .route("/console/admin/audit/verify", post(for_admins(audit::verify)))
        .route("/console/admin/erasure", get(for_admins(erasure::show)).post(for_admins(erasure::erase)))
        .route("/console/admin/erasure/dry-run", post(for_admins(erasure::dry_run)))
        .route("/console/sign-in", get(open(entry::form)).post(open(entry::sign_in)))
        .route("/console/oidc/start", get(open(single_sign_on::begin)))
        .route("/console/oidc/callback", get(open(single_sign_on::finish)))
        .route("/console/sign-out", post(signed_in(entry::sign_out)))
        .route("/console/language", get(open(entry::choose_language)))
        .route("/console/assets/{name}", get(assets::serve))
        .route("/console/{*unknown}", get(signed_in(|_| async { Err(Failure::NO_SUCH_PAGE) })))
}

/// A path that nobody can guess, and the route there, which signs a browser in with `key`.
/// Only the demo serves one.
pub(crate) fn entrance(key: &str) -> (String, Router<Outbox>) {
    let (path, key) = (format!("/console/demo/{}", Uuid::new_v4().simple()), key.to_owned());
    let router = Router::new().route(&path, get(open(move |visit| entry::admit(visit, key.clone()))));
    (path, router)
}
