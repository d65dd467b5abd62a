//! Whether the issuer for single sign-on answers.

use super::{Check, Severity};
use crate::config::Config;
use crate::config::oidc::CALLBACK_PATH;
use crate::oidc::Issuer;

const SUBJECT: &str = "oidc";

pub(super) async fn examine(config: &Config) -> Option<Check> {
    let settings = config.settings.oidc.as_ref()?;
    let issuer = match Issuer::new(settings) {
        Ok(issuer) => issuer,
        Err(error) => return Some(Check::new(Severity::Broken, SUBJECT, error)),
    };
    let redirect = settings.redirect_url.as_ref().map(|url| url.0.to_string());
    let redirect = redirect.unwrap_or_else(|| format!("/console{CALLBACK_PATH} on the console's address"));
    Some(match issuer.check().await {
        Ok(()) => Check::new(
            Severity::Ok,
            SUBJECT,
            format_args!("{} answers; it must allow the redirect {redirect}", settings.issuer),
        ),
        Err(error) => {
            Check::new(Severity::Warning, SUBJECT, format_args!("{error}; check oidc.issuer. Keys still sign in"))
        }
    })
}
