//! Every decision, with no I/O: callers supply the time and any randomness.

pub(crate) mod address;
pub(crate) mod admission;
pub(crate) mod attempt;
pub(crate) mod backoff;
pub(crate) mod clues;
pub(crate) mod content;
pub(crate) mod event;
pub(crate) mod flow;
pub(crate) mod ids;
pub(crate) mod key;
pub(crate) mod lifecycle;
pub(crate) mod message;
pub(crate) mod needs;
pub(crate) mod pending_row;
pub(crate) mod queue;
pub(crate) mod receipt;
pub(crate) mod recipient;
pub(crate) mod replay;
pub(crate) mod rules;
pub(crate) mod screening;
pub(crate) mod submission;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod view;
pub(crate) mod vocabulary;
