//! The parent of a span, and the ids of a new span under it.

use super::Tracer;
use crate::RunId;
use crate::base::const_text::hash_name;
use crate::base::id::random;
use crate::data::span_context::SpanContext;

/// The parent of a new span: a span of this process, or one that a `traceparent` names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ParentSpan {
    Local(SpanContext),
    Remote { trace_id: u128, span_id: u64, is_sampled: bool },
}

impl ParentSpan {
    /// Reads a W3C `traceparent`. A later version than 00 may have more fields.
    pub(crate) fn parse(traceparent: &str) -> Option<Self> {
        let mut fields = traceparent.trim_matches([' ', '\t']).split('-');
        let version = parse_hex(fields.next()?, 2)?;
        let trace_id = parse_hex(fields.next()?, 32)?;
        let span_id = parse_hex(fields.next()?, 16)? as u64;
        let flags = parse_hex(fields.next()?, 2)?;
        let is_valid = version != 0xff && trace_id != 0 && span_id != 0 && (version > 0 || fields.next().is_none());
        is_valid.then_some(Self::Remote { trace_id, span_id, is_sampled: flags & 1 == 1 })
    }
}

/// Parses exactly `digits` lower-case hex digits.
fn parse_hex(text: &str, digits: usize) -> Option<u128> {
    let is_valid = text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    if is_valid { u128::from_str_radix(text, 16).ok() } else { None }
}

impl Tracer {
    /// The ids of a new span under `parent`, or of the root of a new trace.
    pub(crate) fn new_span_context(&self, parent: Option<ParentSpan>) -> SpanContext {
        let (trace_id, parent_id, is_parent_sampled) = match parent {
            Some(ParentSpan::Local(parent)) => return parent.child(),
            Some(ParentSpan::Remote { trace_id, span_id, is_sampled }) => (trace_id, Some(span_id), Some(is_sampled)),
            None => (u128::from(random().max(1)) << 64 | u128::from(random()), None, None),
        };
        let is_sampled = self.recorder.samples(trace_id, is_parent_sampled);
        SpanContext { trace_id, span_id: random().max(1), parent_id, depth: 0, is_sampled }
    }

    /// The ids of a root span in a trace that follows from the run's id, and so is the same for each of its executions.
    pub(super) fn root_for_run(&self, run: &RunId) -> SpanContext {
        let half = |name: &str| u128::from(hash_name(&format!("{name} {run}")).max(1));
        let trace_id = half("high") << 64 | half("low");
        let is_sampled = self.recorder.samples(trace_id, None);
        SpanContext { trace_id, span_id: random().max(1), parent_id: None, depth: 0, is_sampled }
    }
}

impl SpanContext {
    pub(super) fn child(self) -> Self {
        Self { span_id: random().max(1), parent_id: Some(self.span_id), depth: self.depth.saturating_add(1), ..self }
    }
}
