//! The providers' side of each protocol, on loopback. It uses nothing of the crate, so that it
//! cannot share an adapter's mistake, and so that the integration tests can use it too.

pub(crate) mod account;
pub(crate) mod authority;
pub(crate) mod fixtures;
pub(crate) mod in_house;
pub(crate) mod mail_server;
pub(crate) mod postfix;
pub(crate) mod signing;
pub(crate) mod sns;
pub(crate) mod stand_in;
