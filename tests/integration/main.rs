//! Remito as its users meet it: over HTTP, SQL and the command line, on SQLite and PostgreSQL.

#[macro_use]
mod harness;

mod access;
mod audit;
mod batches;
mod cancel_and_resend;
mod commands;
mod console;
mod content;
mod database_faults;
mod fallback;
mod fault_scopes;
mod flow_control;
mod guarantees;
mod guards;
mod keys;
mod kit;
mod layout;
mod lifecycle;
mod lists;
mod manual;
mod production;
mod providers;
mod reconciliation;
mod releases;
mod replay;
mod replies;
mod retention;
mod rights;
mod scheduling;
mod schema;
mod serving;
mod smtp_in;
mod submission;
mod templates;
mod tls;
mod tracing;
mod webhooks;
