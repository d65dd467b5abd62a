//! The real providers' adapters in the running service, against stand-ins on loopback.

mod aws;
// The adapters' own tests use the rest of it.
#[allow(dead_code)]
#[path = "../../../src/providers/conformance/counterparts/mod.rs"]
pub mod counterparts;
mod email;
mod fields;
mod first_message;
mod lookups;
mod phone;
mod proxy;
pub mod rig;
mod smtp;
mod spellings;
mod suppressions;
