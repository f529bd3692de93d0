//! Where a span stands in its trace.

use super::Tracer;
use crate::base::id::random;
use crate::data::span_context::SpanContext;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Parent {
    Local(SpanContext),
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

impl Tracer {
    /// The ids of a new span under `parent`, or of the root of a new trace.
    pub(crate) fn new_span_context(&self, parent: Option<Parent>) -> SpanContext {
        let (trace_id, parent_id, asked) = match parent {
            Some(Parent::Local(parent)) => return parent.child(),
            Some(Parent::Remote { trace_id, span_id, is_sampled }) => (trace_id, Some(span_id), Some(is_sampled)),
            None => (u128::from(random().max(1)) << 64 | u128::from(random()), None, None),
        };
        let is_sampled = self.recorder.samples(trace_id, asked);
        SpanContext { trace_id, span_id: random().max(1), parent_id, depth: 0, is_sampled }
    }
}

impl SpanContext {
    pub(super) fn child(self) -> Self {
        Self { span_id: random().max(1), parent_id: Some(self.span_id), depth: self.depth.saturating_add(1), ..self }
    }
}
