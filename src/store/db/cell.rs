//! How the domain's types sit in columns. There are four kinds: integers, text, UUIDs and bytes.

use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::StoreError;
use super::raw_row::RawRow;
use crate::domain::access::Role;
use crate::domain::attempt::OutcomeKind;
use crate::domain::cause::Cause;
use crate::domain::ids::{
    Actor, AuditId, BatchLabel, CallbackId, CorrelationId, ListName, MessageId, ProviderName, ReplayId, ReplyId, Source,
};
use crate::domain::message::country::Country;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::time::Timestamp;
use crate::domain::timeline::event::EventKind;
use crate::domain::vocabulary::{Channel, Priority, Reason, State, SuppressionCause, Topic};

/// A value to bind. A null keeps its kind, which PostgreSQL needs to know.
#[derive(Clone, Debug)]
pub(in crate::store) enum Cell {
    Int(Option<i64>),
    Text(Option<String>),
    Id(Option<Uuid>),
    Bytes(Option<Vec<u8>>),
}

/// A type that can be bound.
pub(in crate::store) trait ToCell {
    const NULL: Cell;

    fn cell(self) -> Cell;
}

/// A type that can be read from a column.
pub(in crate::store) trait FromColumn: Sized {
    /// `None` for a null.
    fn read(row: &RawRow, index: usize) -> Result<Option<Self>, StoreError>;
}

impl<T: ToCell> ToCell for Option<T> {
    const NULL: Cell = T::NULL;

    fn cell(self) -> Cell {
        self.map_or(T::NULL, T::cell)
    }
}

impl<T: ToCell + Clone> ToCell for &T {
    const NULL: Cell = T::NULL;

    fn cell(self) -> Cell {
        self.clone().cell()
    }
}

/// For a value whose column decides its kind, and which is never null as a whole.
impl ToCell for Cell {
    const NULL: Cell = Cell::Text(None);

    fn cell(self) -> Cell {
        self
    }
}

impl ToCell for &str {
    const NULL: Cell = Cell::Text(None);

    fn cell(self) -> Cell {
        Cell::Text(Some(self.to_owned()))
    }
}

/// Stores each listed type in a column of one kind. Reading gives `None` for a value that no
/// release could have written.
macro_rules! stored_as {
    (words: $($type:ty),+) => {
        stored_as!(Text(String): $($type),+; |value| value.as_str().to_owned(), |column| column.parse().ok());
    };
    ($kind:ident($raw:ty): $($type:ty),+; |$value:ident| $write:expr, |$column:ident| $read:expr) => {$(
        impl $crate::store::db::cell::ToCell for $type {
            const NULL: $crate::store::db::cell::Cell = $crate::store::db::cell::Cell::$kind(None);

            fn cell(self) -> $crate::store::db::cell::Cell {
                let $value = self;
                $crate::store::db::cell::Cell::$kind(Some($write))
            }
        }

        impl $crate::store::db::cell::FromColumn for $type {
            fn read(row: &$crate::store::db::raw_row::RawRow, index: usize) -> Result<Option<Self>, StoreError> {
                let Some($column) = row.get::<$raw>(index)? else { return Ok(None) };
                let value: Option<Self> = $read;
                value.map(Some).ok_or(StoreError::Unreadable(stringify!($type)))
            }
        }
    )+};
}
pub(in crate::store) use stored_as;

stored_as!(Int(i64): i64; |value| value, |column| Some(column));
stored_as!(Int(i64): u16, u32; |value| i64::from(value), |column| column.try_into().ok());
stored_as!(Int(i64): u64, usize; |value| value.try_into().unwrap_or(i64::MAX), |column| column.try_into().ok());
stored_as!(Int(i64): bool; |value| i64::from(value), |column| Some(column != 0));
stored_as!(Int(i64): Timestamp; |value| value.millis(), |column| Some(Timestamp::from_millis(column)));
stored_as!(Id(Uuid): Uuid; |value| value, |column| Some(column));
stored_as!(Id(Uuid): MessageId, ReplayId, ReplyId, CallbackId, AuditId, RecipientKey; |value| value.0, |column| Some(Self(column)));
stored_as!(Bytes(Vec<u8>): Vec<u8>; |value| value, |column| Some(column));
stored_as!(Text(String): Country; |value| value.to_string(), |column| column.parse().ok());
stored_as!(Text(String): String; |value| value, |column| Some(column));
stored_as!(Text(String): Actor, BatchLabel, CorrelationId, ListName, ProviderName, Source;
    |value| value.as_str().to_owned(), |column| Some(column.as_str().into()));
stored_as!(words: Cause, Channel, EventKind, OutcomeKind, Priority, Reason, Role, State, SuppressionCause, Topic);

/// A value kept as JSON text.
pub(in crate::store) struct Json<T>(pub(in crate::store) T);

impl<T: Serialize> ToCell for Json<T> {
    const NULL: Cell = Cell::Text(None);

    fn cell(self) -> Cell {
        Cell::Text(serde_json::to_string(&self.0).ok())
    }
}

impl<T: DeserializeOwned> FromColumn for Json<T> {
    fn read(row: &RawRow, index: usize) -> Result<Option<Self>, StoreError> {
        let parse =
            |text: String| serde_json::from_str(&text).map_err(|_| StoreError::Unreadable(std::any::type_name::<T>()));
        String::read(row, index)?.map(parse).transpose().map(|value| value.map(Json))
    }
}
