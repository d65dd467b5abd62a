//! What the simulation reads and does behind the store's back.
