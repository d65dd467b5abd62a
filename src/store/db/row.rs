//! A row that a query gave, read so that one damaged value need not fail the rest.

use std::sync::LazyLock;

use super::StoreError;
use super::cell::FromColumn;
use super::raw_row::RawRow;
use crate::telemetry::log_limit::LogLimit;

/// A row, read from left to right.
pub(in crate::store) struct Row {
    inner: RawRow,
    next: usize,
    /// Whether [`Row::or`] or [`Row::or_none`] has met a value that it could not read.
    pub(in crate::store) damaged: bool,
}

impl Row {
    pub(super) fn new(inner: RawRow) -> Self {
        Self { inner, next: 0, damaged: false }
    }

    /// A group commit reads no entities.
    pub(super) fn into_query_result(self) -> Result<sea_orm::QueryResult, StoreError> {
        match self.inner {
            RawRow::Sqlite(row) => Ok(row.into()),
            RawRow::Cells(_) => Err(StoreError::Unreadable("entity")),
            RawRow::Postgres(row) => Ok(row.into()),
        }
    }

    pub(in crate::store) fn optional<T: FromColumn>(&mut self) -> Result<Option<T>, StoreError> {
        self.next += 1;
        T::read(&self.inner, self.next - 1)
    }

    pub(in crate::store) fn get<T: FromColumn>(&mut self) -> Result<T, StoreError> {
        self.optional()?.ok_or(StoreError::Unreadable(std::any::type_name::<T>()))
    }

    /// As [`Row::optional`], for a row that must be shown or set aside whatever it holds.
    pub(in crate::store) fn or_none<T: FromColumn>(&mut self) -> Option<T> {
        self.optional().inspect_err(|_| self.damaged = true).ok().flatten()
    }

    /// As [`Row::get`], likewise.
    pub(in crate::store) fn or<T: FromColumn>(&mut self, stand_in: T) -> T {
        self.get().inspect_err(|_| self.damaged = true).unwrap_or(stand_in)
    }
}

/// Logs a row that could not be read.
pub(super) fn passing_over<T>(read: Result<T, StoreError>) -> Option<T> {
    static LOG: LazyLock<LogLimit> = LazyLock::new(Default::default);
    let note = |error: &StoreError| {
        if let Some(left_out) = LOG.allow() {
            tracing::warn!(%error, record = std::any::type_name::<T>(), left_out, "a row was passed over");
        }
    };
    read.inspect_err(note).ok()
}
