//! Exports spans to a collector, with an exporter of its own and no global provider.

use flock_core::unstable::trace::{Span, SpanKind};
use flock_core::{BoxError, Visibility};
use opentelemetry::trace::{self, Link, SpanContext, SpanId, Status, TraceFlags, TraceState};
use opentelemetry::{Array, InstrumentationScope, KeyValue};
use opentelemetry_sdk::trace::{Sampler, SamplingDecision, ShouldSample, SpanData, SpanLinks};
use serde_json::Value;

use crate::environment::{number, text};
use crate::queue::Queue;
use crate::transport::{Endpoint, Transport};

pub(crate) struct Otlp {
    pub(crate) queue: Queue,
    pub(crate) has_payloads: bool,
    sampler: Sampler,
    follows_parent: bool,
}

impl Otlp {
    pub(crate) fn start(endpoint: &Endpoint, has_payloads: bool) -> Result<Self, BoxError> {
        let (sampler, follows_parent) = sampler()?;
        let transport = Transport::new(endpoint)?;
        let queue = Queue::start(format!("the collector at {}", transport.origin), move |spans| {
            transport.send(spans.into_iter().map(|span| convert(span, has_payloads)).collect())
        })?;
        Ok(Self { queue, has_payloads, sampler, follows_parent })
    }

    pub(crate) fn samples(&self, trace_id: u128, parent: Option<bool>) -> bool {
        parent.filter(|_| self.follows_parent).unwrap_or_else(|| {
            let sampled = self.sampler.should_sample(None, trace_id.into(), "", &trace::SpanKind::Internal, &[], &[]);
            sampled.decision == SamplingDecision::RecordAndSample
        })
    }
}

/// The SDK would read these variables too, but it samples everything when it does not understand one.
fn sampler() -> Result<(Sampler, bool), String> {
    let name = text("OTEL_TRACES_SAMPLER").map_or("parentbased_always_on".to_owned(), |name| name.to_lowercase());
    let root = name.strip_prefix("parentbased_");
    let sampler = match root.unwrap_or(&name) {
        "always_on" => Sampler::AlwaysOn,
        "always_off" => Sampler::AlwaysOff,
        "traceidratio" => match number("OTEL_TRACES_SAMPLER_ARG")?.unwrap_or(1.0) {
            ratio @ 0.0..=1.0 => Sampler::TraceIdRatioBased(ratio),
            ratio => return Err(format!("OTEL_TRACES_SAMPLER_ARG is {ratio}: set it to a number from 0 to 1")),
        },
        _ => {
            return Err(format!(
                "OTEL_TRACES_SAMPLER is `{name}`: set it to `always_on`, `always_off` or `traceidratio`, with or \
                 without `parentbased_` before it"
            ));
        }
    };
    Ok((sampler, root.is_some()))
}

fn convert(span: Span, has_payloads: bool) -> SpanData {
    let context = |trace_id: u128, span_id: u64| {
        SpanContext::new(trace_id.into(), span_id.into(), TraceFlags::SAMPLED, false, TraceState::NONE)
    };
    let (span_kind, input, output) = match span.kind {
        SpanKind::Publish => (trace::SpanKind::Producer, "flock.input", "flock.output"),
        SpanKind::Run | SpanKind::Attempt | SpanKind::Custom => {
            (trace::SpanKind::Internal, "flock.input", "flock.output")
        }
        SpanKind::Model => (trace::SpanKind::Client, "gen_ai.input.messages", "gen_ai.output.messages"),
        SpanKind::Tool => (trace::SpanKind::Internal, "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    };
    let texts = [
        ("flock.correlation_id", span.correlation_id),
        (input, span.payloads.input),
        ("flock.request", span.payloads.request),
        (output, span.payloads.output),
    ];
    let texts = texts.into_iter().filter_map(|(name, text)| Some(KeyValue::new(name, text?)));
    let mut links = SpanLinks::default();
    links.links.extend(span.links.iter().map(|&(trace_id, span_id)| Link::with_context(context(trace_id, span_id))));
    // A message may quote a payload.
    let may_quote = has_payloads || span.content_visibility == Visibility::Public;
    SpanData {
        span_context: context(span.trace_id, span.span_id),
        parent_span_id: span.parent_id.map_or(SpanId::INVALID, SpanId::from),
        parent_span_is_remote: span.parent_id.is_some() && span.depth == 0,
        span_kind,
        name: span.name.into(),
        start_time: span.started_at,
        end_time: span.started_at + span.duration,
        attributes: span.attributes.into_iter().map(attribute).chain(texts).collect(),
        dropped_attributes_count: 0,
        events: Default::default(),
        links,
        status: span.error.map_or(Status::Unset, |it| Status::error(if may_quote { it.message } else { it.kind })),
        instrumentation_scope: InstrumentationScope::builder("flock").with_version(env!("CARGO_PKG_VERSION")).build(),
    }
}

fn attribute((name, value): (String, Value)) -> KeyValue {
    match (value.as_i64(), value.as_f64(), value) {
        (Some(integer), ..) => KeyValue::new(name, integer),
        (_, Some(float), _) => KeyValue::new(name, float),
        (.., Value::String(text)) => KeyValue::new(name, text),
        (.., Value::Array(items)) => {
            let texts = items.iter().filter_map(Value::as_str).map(|text| text.to_owned().into());
            KeyValue::new(name, opentelemetry::Value::Array(Array::String(texts.collect())))
        }
        (.., other) => KeyValue::new(name, other.to_string()),
    }
}
