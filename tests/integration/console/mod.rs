//! The support console: over HTTP, as a browser without scripts uses it, and in Chromium.

mod access;
mod accessibility;
mod admin;
mod batches;
mod causes;
mod chromium;
mod dead_letters;
mod interruptions;
mod journeys;
mod live;
mod messages;
mod overview;
mod people;
#[cfg(feature = "reference")]
mod reference;
mod replays;
mod resending;
mod search;
#[cfg(feature = "oidc")]
mod single_sign_on;
mod sources;
mod suppressions;
mod visitor;
