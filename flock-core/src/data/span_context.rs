//! Where a span stands in its trace. An artifact carries that of the span that made it.

use std::sync::Arc;

use super::artifact::Markings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place {
    pub(crate) trace_id: u128,
    pub(crate) span_id: u64,
    pub(crate) parent_id: Option<u64>,
    pub(crate) depth: u32,
    pub(crate) is_sampled: bool,
}

impl Place {
    /// The markings of an artifact that this span made.
    pub(crate) fn mark(self, markings: Option<Arc<Markings>>) -> Option<Arc<Markings>> {
        let markings = markings.map(Arc::unwrap_or_clone).unwrap_or_default();
        Some(Arc::new(Markings { made_in: Some(Arc::new(self)), ..markings }))
    }
}
