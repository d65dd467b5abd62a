//! Why the service did not start, or did not do as asked.

use std::time::Duration;

use crate::config::ConfigError;
use crate::domain::access::Role;
use crate::domain::cause::Cause;
use crate::domain::lifecycle::Refusal;
use crate::domain::message::submission::FieldError;
use crate::store::StoreError;

/// Why the service did not start: a setting, or the database.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(String);

impl From<ConfigError> for StartError {
    fn from(error: ConfigError) -> Self {
        Self(error.to_string())
    }
}

impl From<StoreError> for StartError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::MissingKey(id) => Self(format!("encryption.keys: {}", lacks_key(&id))),
            _ => Self(format!("database_url: {error}")),
        }
    }
}

pub(super) fn lacks_key(id: &str) -> String {
    format!(
        "this database is encrypted with the key {id}, which is missing or was replaced by a wrong one; add it again. \
         Only if it is lost for good, see `remito encrypt --help`"
    )
}

/// Why a request was not carried out.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OutboxError {
    #[error(transparent)]
    Invalid(#[from] FieldError),
    #[error("a key with the {0} role may not do this")]
    Forbidden(Role),
    #[error(transparent)]
    OutOfScope(FieldError),
    #[error("this key's quota is spent; try again in {} seconds", whole_seconds(*.0))]
    OverQuota(Duration),
    #[error("there is no such {0}")]
    NotFound(&'static str),
    /// The message's state does not allow it.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A resend would not pass the checks that a new message must.
    #[error("{problem}")]
    CannotResend { problem: String, cause: Cause },
    /// Something else stands in the way.
    #[error("{0}")]
    Conflict(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Rounded up, so that whoever waits this long has waited enough.
pub(crate) fn whole_seconds(wait: Duration) -> u64 {
    wait.as_secs() + u64::from(wait.subsec_nanos() > 0)
}
