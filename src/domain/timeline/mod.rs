//! A message's timeline: its events, and Remito's own notes on them.

pub(crate) mod event;
pub(crate) mod note;
