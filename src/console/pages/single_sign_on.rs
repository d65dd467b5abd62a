//! Sending a browser to the issuer, and taking it back.

use askama::Template;
use axum::response::{IntoResponse, Redirect};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use url::Url;

use crate::config::oidc::CALLBACK_PATH;
use crate::console::cookies::{self, Keep};
use crate::console::failure::Failure;
use crate::console::visit::{PageResult, Visit};
use crate::service::single_sign_on::{Return, SignInSecret, SignOnError};

/// A browser drops a cookie of over 4 KB.
const LONGEST_NEXT: usize = 2000;

#[derive(Template)]
#[template(path = "sign_in_failed.html")]
struct FailedPage<'a> {
    v: &'a Visit,
    failure: &'a Failure,
    next: &'a str,
}

/// A false `Host` gains nothing, since the issuer redirects only to what is registered with it.
fn redirect(v: &Visit) -> Result<Url, Failure> {
    let settings = v.outbox.config.settings.oidc.as_ref().ok_or(SignOnError::Off)?;
    let given = settings.redirect_url.as_ref().map(|url| url.0.clone());
    given.or_else(|| v.url_of(CALLBACK_PATH)).ok_or_else(|| Failure::bad_field("Host"))
}

fn failed(mut v: Visit, error: SignOnError, next: &str) -> PageResult {
    // A change of language comes back here, and must not offer the issuer a spent code.
    v.here = v.link("/sign-in", [("next", Some(next))]);
    let failure = Failure::from(error);
    Ok(failure.mark(v.render(&FailedPage { v: &v, failure: &failure, next })?))
}

pub(in crate::console) async fn begin(v: Visit) -> PageResult {
    let next = v.inside(v.field("next").filter(|next| next.len() <= LONGEST_NEXT));
    match v.outbox.begin_single_sign_on(redirect(&v)?).await {
        Ok((SignInSecret(secret), url)) => {
            let kept = format!("{secret}.{}", BASE64_URL_SAFE_NO_PAD.encode(next));
            Ok((v.cookie(cookies::SIGN_IN, kept, Keep::ForASignIn), Redirect::to(url.as_str())).into_response())
        }
        Err(error) => failed(v, error, &next),
    }
}

pub(in crate::console) async fn finish(v: Visit) -> PageResult {
    let (secret, next) = v.sign_in_cookie.as_ref().and_then(|kept| kept.split_once('.')).unzip();
    let next = next.and_then(|next| String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(next).ok()?).ok());
    let next = v.inside(next.as_deref());
    let back = Return {
        secret: secret.map(|secret| SignInSecret(secret.to_owned())),
        state: v.field("state").unwrap_or_default(),
        code: v.field("code").ok_or(v.field("error").unwrap_or_default()),
        redirect: redirect(&v)?,
        origin: v.origin,
    };
    match v.outbox.finish_single_sign_on(back).await {
        Ok(session) => {
            let (spent, opened) = (
                v.cookie(cookies::SIGN_IN, "", Keep::NoLonger),
                v.cookie(cookies::SESSION, session, Keep::UntilClosed),
            );
            Ok((opened, spent, Redirect::to(&next)).into_response())
        }
        Err(error) => failed(v, error, &next),
    }
}
