//! A span's position in its trace. An artifact carries the context of the span that made it.

use std::sync::Arc;

use super::artifact::Metadata;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SpanContext {
    pub(crate) trace_id: u128,
    pub(crate) span_id: u64,
    pub(crate) parent_id: Option<u64>,
    /// How many ancestors the span has.
    pub(crate) depth: u32,
    pub(crate) is_sampled: bool,
}

impl SpanContext {
    /// Records in an artifact's `metadata` that this span made it.
    pub(crate) fn attach_to(self, metadata: Option<Arc<Metadata>>) -> Option<Arc<Metadata>> {
        let metadata = metadata.map(Arc::unwrap_or_clone).unwrap_or_default();
        Some(Arc::new(Metadata { span_context: Some(Arc::new(self)), ..metadata }))
    }
}
