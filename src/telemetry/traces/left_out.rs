//! In place of the exporter, in a build without the `traces` feature.

use super::span::Span;
use crate::domain::time::Timestamp;
use crate::domain::traceparent::TraceParent;

pub(super) enum Exporter {}

impl Exporter {
    pub(super) fn start() -> Result<Self, String> {
        Err("this build of Remito was made without the `traces` feature".to_owned())
    }

    pub(super) fn sample(&self, _caller: Option<TraceParent>) -> Option<TraceParent> {
        match *self {}
    }

    pub(super) fn add(&self, _span: Span, _now: Timestamp) {}

    pub(super) fn finish(&self) {}
}
