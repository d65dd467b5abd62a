//! A notification outbox: every accepted message ends delivered, or recorded with the reason why not.
//!
//! A Rust application needs two things from this crate. [`enqueue`] saves a message in the
//! application's own transaction, and a [`Service`] in the same process sends it, hears how it
//! ended, and serves the API and the console. The [`sandbox`] stands in for a provider in tests.

mod answer_budget;
mod api;
mod body_budget;
mod callbacks;
mod cli;
mod clock;
mod config;
mod console;
mod dispatch;
mod domain;
mod encryption;
mod http_client;
mod http_peer;
mod intake;
mod oidc;
mod providers;
mod receipts;
mod reconcile;
pub mod sandbox;
mod service;
#[cfg(test)]
mod simulation;
mod smtp;
mod store;
mod supervisor;
mod telemetry;
mod templates;
mod tls;

#[doc(hidden)]
pub use cli::run as run_command_line;
pub use clock::Clock;
pub use config::{Config, ConfigError};
pub use domain::message::submission::{Attachment, Fallback, FieldError, Media, NewMessage, Template};
pub use domain::time::{InvalidTimestamp, Timestamp};
pub use domain::vocabulary::{Channel, Priority, UnknownWord};
pub use intake::{EnqueueError, enqueue, withdraw};
pub use service::{Service, StartError};
