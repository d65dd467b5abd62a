//! How the domain's types sit in columns. There are three kinds: integers, text and UUIDs.

use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::StoreError;
use super::connection::RawRow;
use crate::domain::attempt::OutcomeKind;
use crate::domain::cause::Cause;
use crate::domain::copies::{Avoided, LastResort};
use crate::domain::event::EventKind;
use crate::domain::ids::{Actor, CallbackId, CorrelationId, MessageId, ProviderName, ReplayId, Source};
use crate::domain::key::Role;
use crate::domain::needs::Needs;
use crate::domain::queue::{Lane, Queue};
use crate::domain::recipient::RecipientKey;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, Priority, Reason, State, SuppressionCause};

/// A value to bind. A null keeps its kind, which PostgreSQL needs to know.
#[derive(Clone, Debug)]
pub(super) enum Cell {
    Int(Option<i64>),
    Text(Option<String>),
    Id(Option<Uuid>),
}

/// A type that can be bound.
pub(super) trait ToCell {
    const NULL: Cell;

    fn cell(self) -> Cell;
}

/// A type that can be read from a column.
pub(super) trait FromColumn: Sized {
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

impl ToCell for &str {
    const NULL: Cell = Cell::Text(None);

    fn cell(self) -> Cell {
        Cell::Text(Some(self.to_owned()))
    }
}

impl FromColumn for Vec<u8> {
    fn read(row: &RawRow, index: usize) -> Result<Option<Self>, StoreError> {
        row.get(index)
    }
}

/// Stores each listed type in a column of one kind. Reading gives `None` for a value that no
/// release could have written.
macro_rules! stored_as {
    ($kind:ident($raw:ty): $($type:ty),+; |$value:ident| $write:expr, |$column:ident| $read:expr) => {$(
        impl $crate::store::cell::ToCell for $type {
            const NULL: $crate::store::cell::Cell = $crate::store::cell::Cell::$kind(None);

            fn cell(self) -> $crate::store::cell::Cell {
                let $value = self;
                $crate::store::cell::Cell::$kind(Some($write))
            }
        }

        impl $crate::store::cell::FromColumn for $type {
            fn read(row: &$crate::store::connection::RawRow, index: usize) -> Result<Option<Self>, StoreError> {
                let Some($column) = row.get::<$raw>(index)? else { return Ok(None) };
                let value: Option<Self> = $read;
                value.map(Some).ok_or(StoreError::Unreadable(stringify!($type)))
            }
        }
    )+};
}
pub(super) use stored_as;

stored_as!(Int(i64): i64; |value| value, |column| Some(column));
stored_as!(Int(i64): u16, u32; |value| i64::from(value), |column| column.try_into().ok());
stored_as!(Int(i64): u64, usize; |value| value.try_into().unwrap_or(i64::MAX), |column| column.try_into().ok());
stored_as!(Int(i64): bool; |value| i64::from(value), |column| Some(column != 0));
stored_as!(Int(i64): Timestamp; |value| value.millis(), |column| Some(Timestamp::from_millis(column)));
stored_as!(Int(i64): Queue; |value| queue_number(value), |column| numbered_queue(column));
stored_as!(Id(Uuid): Uuid; |value| value, |column| Some(column));
stored_as!(Id(Uuid): MessageId, ReplayId, CallbackId, RecipientKey; |value| value.0, |column| Some(Self(column)));
stored_as!(Text(String): String; |value| value, |column| Some(column));
stored_as!(Text(String): Actor, CorrelationId, ProviderName, Source;
    |value| value.as_str().to_owned(), |column| Some(column.as_str().into()));
stored_as!(Text(String): Cause, Channel, EventKind, OutcomeKind, Priority, Reason, Role, State, SuppressionCause;
    |value| value.as_str().to_owned(), |column| column.parse().ok());

/// A value kept as JSON text.
pub(super) struct Json<T>(pub(super) T);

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

/// These numbers are in the database, and the schema's partial indexes name the lowest.
pub(super) fn queue_number(queue: Queue) -> i64 {
    match queue {
        Queue::Leased => -4,
        Queue::Receipt => -3,
        Queue::FollowUp => -2,
        Queue::Inquiry => -1,
        Queue::Send(Lane { priority, channel, needs, detour, avoided }) => {
            let ([a, b], [c, d]) = (avoided.places.to_be_bytes(), needs.0.to_be_bytes());
            i64::from_be_bytes([avoided.last_resort as u8, a, b, c, d, detour, channel as u8, priority as u8])
        }
    }
}

fn numbered_queue(number: i64) -> Option<Queue> {
    if number < 0 {
        return [Queue::Leased, Queue::Receipt, Queue::FollowUp, Queue::Inquiry]
            .into_iter()
            .find(|queue| queue_number(*queue) == number);
    }
    let [last_resort, places_high, places_low, needs_high, needs_low, detour, channel, priority] = number.to_be_bytes();
    Some(Queue::Send(Lane {
        priority: *Priority::ALL.get(usize::from(priority))?,
        channel: *Channel::ALL.get(usize::from(channel))?,
        needs: Needs(u16::from_be_bytes([needs_high, needs_low])),
        detour,
        avoided: Avoided {
            places: u16::from_be_bytes([places_high, places_low]),
            last_resort: *[LastResort::AtOnce, LastResort::OnceAlive, LastResort::Never]
                .get(usize::from(last_resort))?,
        },
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queue_numbers_stay_as_databases_hold_them() {
        let lane = Lane {
            priority: Priority::Low,
            channel: Channel::Sms,
            needs: Needs(0x1001),
            detour: 1,
            avoided: Avoided::default(),
        };
        let saved = Lane { avoided: Avoided { places: 0x8002, last_resort: LastResort::OnceAlive }, ..lane };
        for (queue, number) in [
            (Queue::Send(lane), 0x10_0101_0203),
            (Queue::Send(saved), 0x0180_0210_0101_0203),
            (Queue::Leased, -4),
            (Queue::Inquiry, -1),
        ] {
            assert_eq!((queue_number(queue), numbered_queue(number)), (number, Some(queue)));
        }
    }
}
