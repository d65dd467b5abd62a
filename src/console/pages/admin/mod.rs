//! The pages that only an admin sees.

pub(in crate::console) mod audit;
pub(in crate::console) mod erasure;
pub(in crate::console) mod keys;
pub(in crate::console) mod templates;
