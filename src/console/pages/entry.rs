//! Signing in and out, and the choice of language.

use askama::Template;
use axum::response::{IntoResponse, Redirect};

use crate::console::cookies::{self, Keep};
use crate::console::failure::Failure;
use crate::console::localizer::Language;
use crate::console::notice::Notice;
use crate::console::visit::{PageResult, Visit};
use crate::service::OutboxError;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    v: &'a Visit,
    failure: Option<&'a Failure>,
}

pub(in crate::console) async fn form(v: Visit) -> PageResult {
    match v.user {
        Some(_) => Ok(Redirect::to(&v.next()).into_response()),
        None => v.render(&SignInPage { v: &v, failure: None }),
    }
}

pub(in crate::console) async fn sign_in(v: Visit) -> PageResult {
    let key = v.field("key").unwrap_or_default().to_owned();
    admit(v, key).await
}

/// Opens a session with `key`, or shows the form with the reason why not.
pub(in crate::console) async fn admit(v: Visit, key: String) -> PageResult {
    let refuse = |failure: Failure| Ok(failure.mark(v.render(&SignInPage { v: &v, failure: Some(&failure) })?));
    if let Err(error) = v.outbox.identify(&key, v.origin.address()).await {
        return refuse(error.into());
    }
    let failure = match v.outbox.sign_in(&key, v.origin).await {
        Ok(Some(session)) => {
            let cookie = v.cookie(cookies::SESSION, session, Keep::UntilClosed);
            return Ok((cookie, Redirect::to(&v.next())).into_response());
        }
        Ok(None) => Failure::UNKNOWN_KEY,
        Err(OutboxError::Forbidden(_)) => Failure::SEND_KEY,
        Err(error) => error.into(),
    };
    refuse(failure)
}

pub(in crate::console) async fn sign_out(v: Visit) -> PageResult {
    if let Some(session) = v.user.as_ref().and_then(|user| user.session.as_ref()) {
        v.outbox.sign_out(v.caller()?, session).await?;
    }
    let leaving = v.done(Notice::done("notice-signed_out"), &v.link("/sign-in", []))?;
    Ok((v.cookie(cookies::SESSION, "", Keep::NoLonger), leaving).into_response())
}

pub(in crate::console) async fn choose_language(v: Visit) -> PageResult {
    let language: Language = v.parsed("to")?.unwrap_or(v.language);
    Ok((v.cookie(cookies::LANGUAGE, language, Keep::ForAYear), Redirect::to(&v.next())).into_response())
}
