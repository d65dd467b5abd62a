//! A notification outbox: every accepted message ends delivered, or recorded with the reason why not.

mod clock;
mod config;
mod domain;
mod providers;
mod store;

pub use clock::Clock;
pub use config::{Config, ConfigError};
pub use domain::submission::{Attachment, FieldError, NewMessage, Template};
pub use domain::time::{InvalidTimestamp, Timestamp};
pub use domain::vocabulary::{Channel, Priority, UnknownWord};
