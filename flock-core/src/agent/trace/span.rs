//! A finished span, as a recorder receives it.

use std::time::{Duration, SystemTime};

use serde_json::{Map, Value};

use crate::Visibility;
use crate::store::StoredVisibility;

/// What a span stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SpanKind {
    Publish,
    Run,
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

/// A span that has ended.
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
    /// The input as JSON, if payloads are kept.
    pub input: Option<String>,
    /// The output as JSON, if payloads are kept.
    pub output: Option<String>,
    /// Who may know of the span, and see the input and error of a run.
    pub visibility: Visibility,
    /// Who may see its output, and the input and error of a model or tool.
    pub content_visibility: Visibility,
}

/// Serialises a visibility as the JSON that stores keep.
pub fn write_visibility(visibility: &Visibility) -> String {
    serde_json::to_string(&StoredVisibility::from(visibility)).unwrap_or_default()
}

/// Parses the JSON of [`write_visibility`]. Invalid JSON gives a visibility that hides everything.
pub fn read_visibility(json: &str) -> Visibility {
    serde_json::from_str::<StoredVisibility>(json).map_or(Visibility::Private(Vec::new()), Into::into)
}
