//! Whether anyone can hand mail to the SMTP listener.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use super::{Check, Severity};
use crate::config::Config;
use crate::domain::access::{Caller, Right};
use crate::domain::time::Timestamp;
use crate::store::keys::Key;

const SUBJECT: &str = "smtp";

/// `keys` is `None` if they could not be read.
pub(super) fn examine(config: &Config, keys: Option<&[Key]>, now: Timestamp) -> Vec<Check> {
    let Some(smtp) = &config.settings.smtp else { return Vec::new() };
    let is_local =
        smtp.listen.parse().map_or(smtp.listen.starts_with("localhost:"), |at: SocketAddr| at.ip().is_loopback());
    let named: BTreeSet<_> = smtp.networks.keys().collect();
    let (verdict, logins) = match (is_local, smtp.allow_plaintext_login) {
        (true, _) => (Severity::Ok, "logins are taken"),
        (false, true) => (Severity::Warning, "tokens cross the network unencrypted"),
        (false, false) if config.settings.tls.is_some() => (Severity::Ok, "logins are taken after STARTTLS"),
        (false, false) if !named.is_empty() => (Severity::Ok, "smtp.networks may send, and no login is taken"),
        (false, false) => (
            Severity::Warning,
            "only bounces are taken; for modules, set [tls], smtp.networks or smtp.allow_plaintext_login",
        ),
    };
    let mut findings = vec![Check::new(verdict, SUBJECT, format_args!("on {}, {logins}", smtp.listen))];
    let may_send = |key: &&Key| {
        let works = key.revoked_at.is_none() && key.expires_at.is_none_or(|at| now < at);
        works && Caller::new(key.name.clone(), key.role).may(Right::Submit)
    };
    for name in named.into_iter().filter(|name| name.as_str() != "admin" || config.settings.admin_token.is_none()) {
        if keys.is_some_and(|keys| keys.iter().filter(may_send).all(|key| key.name != *name)) {
            let advice = format!("make it with `remito keys create {name} --role send`");
            let finding = format_args!("smtp.networks names {name}, which is no key that may send; {advice}");
            findings.push(Check::new(Severity::Broken, SUBJECT, finding));
        }
    }
    findings
}
