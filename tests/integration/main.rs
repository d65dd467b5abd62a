//! Remito as its users meet it: over HTTP, SQL and the command line, on SQLite and PostgreSQL.

#[macro_use]
mod harness;

mod commands;
mod console;
mod guarantees;
mod lifecycle;
mod production;
mod providers;
