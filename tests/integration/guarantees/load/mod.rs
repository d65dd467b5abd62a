//! What the runs of real processes share: instances, traffic, a provider, and the audit at the end.

pub mod audit;
pub mod chains;
mod fleet;
mod provider;
mod traffic;

pub use fleet::Fleet;
pub use provider::{Keys, provider, settings};
pub use traffic::{Acknowledged, Traffic};
