//! Whether the listeners' certificate, and those that we show as a client, can be used.

use std::time::Duration;

use super::{Check, Severity};
use crate::config::Config;
use crate::domain::time::Timestamp;
use crate::tls::PairFiles;

const SUBJECT: &str = "tls";
/// Tools that renew a certificate unasked have done so well before this.
const WARN_BEFORE: Duration = Duration::from_hours(14 * 24);

pub(super) fn examine(config: &Config, now: Timestamp) -> Vec<Check> {
    let settings = &config.settings;
    let callbacks = settings.callbacks.iter().map(|(name, callback)| callback.tls(name));
    let clients = config
        .providers
        .values()
        .map(|provider| provider.tls())
        .chain(callbacks)
        .chain(settings.oidc.iter().map(|oidc| oidc.tls()));
    // A client's files that cannot be read are a fault of the settings, and are named there.
    let clients = clients.filter_map(|files| PairFiles::of_client(&files).ok()?).filter(|pair| pair.read().is_ok());
    settings.tls.iter().map(PairFiles::of_listeners).chain(clients).map(|files| check(&files, now)).collect()
}

fn check(files: &PairFiles, now: Timestamp) -> Check {
    let valid = match files.read() {
        Ok(pair) => pair.valid,
        Err(error) => return Check::new(Severity::Broken, SUBJECT, error),
    };
    let (verdict, finding) = match valid {
        None => (Severity::Warning, "matches its key, but its dates cannot be read".to_owned()),
        Some(valid) if valid.end <= now => (Severity::Broken, format!("expired at {}; renew it", valid.end)),
        Some(valid) if now < valid.start => (Severity::Broken, format!("is not valid until {}", valid.start)),
        Some(valid) if valid.end < now + WARN_BEFORE => {
            (Severity::Warning, format!("expires soon, at {}; renew it", valid.end))
        }
        Some(valid) => (Severity::Ok, format!("matches its key, and is valid until {}", valid.end)),
    };
    Check::new(verdict, SUBJECT, format_args!("{}: the certificate {finding}", files.setting()))
}
