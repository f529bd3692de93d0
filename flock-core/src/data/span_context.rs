//! Where a span stands in its trace. An artifact carries that of the span that made it.

use std::sync::Arc;

use super::artifact::Metadata;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SpanContext {
    pub(crate) trace_id: u128,
    pub(crate) span_id: u64,
    pub(crate) parent_id: Option<u64>,
    pub(crate) depth: u32,
    pub(crate) is_sampled: bool,
}

impl SpanContext {
    /// The metadata of an artifact that this span made.
    pub(crate) fn mark(self, metadata: Option<Arc<Metadata>>) -> Option<Arc<Metadata>> {
        let metadata = metadata.map(Arc::unwrap_or_clone).unwrap_or_default();
        Some(Arc::new(Metadata { made_in: Some(Arc::new(self)), ..metadata }))
    }
}
