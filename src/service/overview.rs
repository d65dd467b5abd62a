//! The history and the dead letters that the console shows.
