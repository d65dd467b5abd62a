//! The `ses` kind in a build without the `aws` feature.

use std::sync::Arc;

use super::{Provider, Setup};
use crate::config::ConfigError;

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    Err(setup.config.fault("kind", "ses needs the Cargo feature `aws`, which this build leaves out"))
}
