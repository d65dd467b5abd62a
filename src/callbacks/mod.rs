//! Outcomes out to applications.
