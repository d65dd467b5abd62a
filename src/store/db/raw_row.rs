//! A row as its driver gave it.

use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Decode, Postgres, Row, Sqlite, Type};
use uuid::Uuid;

use super::StoreError;
use super::cell::Cell;

pub(in crate::store) enum RawRow {
    Sqlite(SqliteRow),
    /// From the connection for SQLite's group commits.
    Cells(Vec<Cell>),
    Postgres(PgRow),
}

/// One of the four kinds that a column can hold.
pub(in crate::store) trait RawValue:
    for<'r> Decode<'r, Sqlite> + Type<Sqlite> + for<'r> Decode<'r, Postgres> + Type<Postgres>
{
    /// `None` for a cell of another kind.
    fn of(cell: &Cell) -> Option<Self>;
}

impl RawValue for i64 {
    fn of(cell: &Cell) -> Option<Self> {
        if let Cell::Int(number) = cell { *number } else { None }
    }
}

impl RawValue for String {
    fn of(cell: &Cell) -> Option<Self> {
        if let Cell::Text(text) = cell { text.clone() } else { None }
    }
}

impl RawValue for Vec<u8> {
    fn of(cell: &Cell) -> Option<Self> {
        if let Cell::Bytes(bytes) = cell { bytes.clone() } else { String::of(cell).map(String::into_bytes) }
    }
}

impl RawValue for Uuid {
    fn of(cell: &Cell) -> Option<Self> {
        Self::from_slice(&Vec::of(cell)?).ok()
    }
}

impl RawRow {
    /// `None` for a null.
    pub(in crate::store) fn get<T: RawValue>(&self, index: usize) -> Result<Option<T>, StoreError> {
        let value = match self {
            Self::Sqlite(row) => row.try_get(index).ok(),
            Self::Cells(cells) if matches!(cells.get(index), Some(Cell::Int(None))) => Some(None),
            Self::Cells(cells) => cells.get(index).and_then(T::of).map(Some),
            Self::Postgres(row) => row.try_get(index).ok(),
        };
        value.ok_or(StoreError::Unreadable(std::any::type_name::<T>()))
    }
}
