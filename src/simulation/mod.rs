//! A seeded simulation of the real store, dispatcher and reconciler under faults.
