//! Checks the set-up, and says how to mend it.
