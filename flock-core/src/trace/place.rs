//! Where a span stands in its trace.

use std::sync::Arc;

use super::Tracer;
use crate::artifact::Markings;
use crate::id::random;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cluster", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Place {
    #[cfg_attr(feature = "cluster", serde(with = "crate::cluster::halves"))]
    pub(super) trace_id: u128,
    pub(super) span_id: u64,
    pub(super) parent_id: Option<u64>,
    pub(super) depth: u32,
    pub(super) is_sampled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Parent {
    Local(Place),
    Remote { trace_id: u128, span_id: u64, is_sampled: bool },
}

impl Parent {
    /// Reads a W3C `traceparent`. A later version than 00 may have more fields.
    pub(crate) fn parse(traceparent: &str) -> Option<Self> {
        let mut fields = traceparent.trim_matches([' ', '\t']).split('-');
        let mut hex = |digits: usize| {
            let is_hex = |text: &&str| text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(fields.next().filter(|text| text.len() == digits).filter(is_hex)?, 16).ok()
        };
        let (version, trace_id, span_id, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)?);
        let is_valid = version != 0xff && trace_id != 0 && span_id != 0 && (version > 0 || fields.next().is_none());
        is_valid.then_some(Self::Remote { trace_id, span_id, is_sampled: flags & 1 == 1 })
    }
}

impl Place {
    pub(crate) fn under(parent: Option<Parent>, tracer: &Tracer) -> Self {
        let (trace_id, parent_id, asked) = match parent {
            Some(Parent::Local(parent)) => return parent.child(),
            Some(Parent::Remote { trace_id, span_id, is_sampled }) => (trace_id, Some(span_id), Some(is_sampled)),
            None => (u128::from(random().max(1)) << 64 | u128::from(random()), None, None),
        };
        let is_sampled = tracer.recorder.samples(trace_id, asked);
        Self { trace_id, span_id: random().max(1), parent_id, depth: 0, is_sampled }
    }

    pub(super) fn child(self) -> Self {
        Self { span_id: random().max(1), parent_id: Some(self.span_id), depth: self.depth.saturating_add(1), ..self }
    }

    /// The markings of an artifact that this span made.
    pub(crate) fn mark(self, markings: Option<Arc<Markings>>) -> Option<Arc<Markings>> {
        let markings = markings.map(Arc::unwrap_or_clone).unwrap_or_default();
        Some(Arc::new(Markings { made_in: Some(Arc::new(self)), ..markings }))
    }
}
