//! What leaves when, and through whom: routing, turns, and leases that instances take without a shared lock.

mod leases;
mod routing;
mod turns;
