//! What can go wrong with the database.

use std::path::PathBuf;
use std::sync::Arc;

use sea_orm::DbErr;

use crate::encryption::CipherError;

/// Why the database did not do as asked. Nothing that gave one of these was acknowledged.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("database: {0}")]
    Database(Arc<dyn std::error::Error + Send + Sync>),
    #[error("cannot open {}: {}", .0.display(), .1)]
    CannotOpen(PathBuf, Arc<sqlx::Error>),
    #[error("the database did not answer in time")]
    Unresponsive,
    #[error("the database is read-only")]
    ReadOnly,
    #[error("someone else holds a lock on a row or table that is needed")]
    Locked,
    /// With a bit for each kind of assumption that did not hold.
    #[error("someone else changed what this was decided on")]
    Outdated(u8),
    #[error("too many operations are waiting for the database")]
    Overloaded,
    #[error("the database holds an unreadable {0}")]
    Unreadable(&'static str),
    #[error("content is encrypted with the key {0}, which is not among this process's encryption.keys")]
    MissingKey(String),
    #[error("the database's encoding is {0}, which cannot hold every character; use one created with ENCODING 'UTF8'")]
    Encoding(String),
    #[error("the database was written by a newer version of Remito (it has migration {0}); upgrade this one")]
    NewerSchema(String),
    #[error("there is a table pending_notifications already, and it {0}; `remito schema pending` prints Remito's")]
    OtherPendingTable(String),
    #[error("this may be a real database, since {0}; the test server deletes what it finds, so give it an empty one")]
    NotForTests(String),
}

impl From<DbErr> for StoreError {
    fn from(error: DbErr) -> Self {
        Self::Database(Arc::new(error))
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error.as_database_error().and_then(|error| error.code()).as_deref() {
            Some("25006") => Self::ReadOnly,
            Some("55P03") => Self::Locked,
            _ => Self::Database(Arc::new(error)),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(Arc::new(error))
    }
}

impl From<CipherError> for StoreError {
    fn from(error: CipherError) -> Self {
        match error {
            CipherError::MissingKey(id) => Self::MissingKey(id),
            CipherError::Unreadable => Self::Unreadable("encrypted value"),
            CipherError::Failed => Self::Unreadable("source of randomness"),
        }
    }
}
