//! A span, as a recorder receives it.

use std::time::{Duration, SystemTime};

use serde_json::{Map, Value};
use uuid::Uuid;

use crate::Visibility;
use crate::base::id::split_suffix;
use crate::data::span_context::SpanContext;
use crate::store::StoredVisibility;

/// What a span stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SpanKind {
    Publish,
    Run,
    /// An attempt that has failed, and after which its run has gone on.
    Attempt,
    Model,
    Tool,
    Custom,
}

/// Why a span failed.
#[derive(Clone, Debug)]
pub struct SpanError {
    /// A fixed word such as `cancelled`, which never contains content.
    pub kind: String,
    /// The text of the error, which may quote a payload.
    pub message: String,
}

/// What a span holds of content, if payloads are kept. All but the gist is JSON.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct SpanPayloads {
    /// The beginning of the input, as one line.
    pub gist: Option<String>,
    pub input: Option<String>,
    /// What a model was sent beside its messages, such as tools and a schema.
    pub request: Option<String>,
    pub output: Option<String>,
}

/// A span that has ended, or an open one as it stands.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Span {
    pub trace_id: u128,
    pub span_id: u64,
    pub parent_id: Option<u64>,
    /// How many ancestors the span has in this process.
    pub depth: u32,
    pub is_sampled: bool,
    /// The trace id and span id that made each input of a run other than the first.
    pub links: Vec<(u128, u64)>,
    pub kind: SpanKind,
    pub name: String,
    pub agent: Option<String>,
    pub correlation_id: Option<String>,
    pub started_at: SystemTime,
    pub duration: Duration,
    pub error: Option<SpanError>,
    pub attributes: Map<String, Value>,
    pub payloads: SpanPayloads,
    /// The ids of what a run has published.
    pub output_ids: Vec<String>,
    /// Who may know of the span, and see the input and error of a run.
    pub visibility: Visibility,
    /// Who may see its output and their ids, and the input and error of any span but a run.
    pub content_visibility: Visibility,
}

impl Span {
    pub(super) fn new(span_context: SpanContext, kind: SpanKind, name: String, started_at: SystemTime) -> Self {
        let SpanContext { trace_id, span_id, parent_id, depth, is_sampled } = span_context;
        Self {
            trace_id,
            span_id,
            parent_id,
            depth,
            is_sampled,
            links: Vec::new(),
            kind,
            name,
            agent: None,
            correlation_id: None,
            started_at,
            duration: Duration::ZERO,
            error: None,
            attributes: Map::new(),
            payloads: SpanPayloads::default(),
            output_ids: Vec::new(),
            visibility: Visibility::Public,
            content_visibility: Visibility::Public,
        }
    }
}

/// Whether `text` is the last 8 or more characters of a generated `id`, with any `@rerun` or `@call` after them.
pub fn is_short_for(text: &str, id: &str) -> bool {
    // The id of a trace reads as a UUID too.
    let is_generated = |id: &str| Uuid::try_parse(id).is_ok() || id.len() == 16 && u64::from_str_radix(id, 16).is_ok();
    id.ends_with(text) && split_suffix(text).0.len() >= 8 && is_generated(split_suffix(id).0)
}

/// Serialises a visibility as the JSON that stores keep.
pub fn write_visibility(visibility: &Visibility) -> String {
    serde_json::to_string(&StoredVisibility::from(visibility)).unwrap_or_default()
}

/// Parses the JSON of [`write_visibility`]. Invalid JSON gives a visibility that hides everything.
pub fn read_visibility(json: &str) -> Visibility {
    serde_json::from_str::<StoredVisibility>(json).map_or(Visibility::Private(Vec::new()), Into::into)
}
