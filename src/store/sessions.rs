//! The console's sessions.
