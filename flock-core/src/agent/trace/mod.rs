//! Makes spans along a cascade, and hands them to a recorder, which the crate `flock-otel` provides.
//!
//! An artifact carries the `SpanContext` of the span that made it, which becomes the `parent` of the run that consumes
//! it. A publish from outside finds its parent in the task-local `scope`. A span of one of the `kinds` is
//! `open` until it is dropped, and then goes to the recorder as a finished `span`. Until then a reader can see its
//! `draft`. `content` prepares its payloads, with `cut`.
//!
//! A flock without a recorder does none of this.

mod content;
mod cut;
mod draft;
mod kinds;
mod open;
mod parent;
pub(crate) mod scope;
mod span;

use std::any::Any;
use std::io::Write;
use std::sync::{Arc, Once};

use self::content::Secrets;
use self::draft::Drafts;
pub(crate) use self::kinds::INVALID_ARGUMENTS;
pub use self::open::OpenSpan;
pub(crate) use self::parent::ParentSpan;
pub use self::scope::with_traceparent;
use self::span::SpanError;
pub use self::span::{Span, SpanKind, SpanPayloads, is_short_for, read_visibility, write_visibility};
use crate::BoxError;
use crate::data::span_context::SpanContext;

/// Receives finished spans, to export or store them.
pub trait Recorder: Any + Send + Sync {
    /// Whether a trace that begins here is exported. `parent` is the sampled flag of a `traceparent`, if any.
    fn samples(&self, trace_id: u128, parent: Option<bool>) -> bool;
    /// Whether the recorder keeps the input and output of this span.
    fn wants_payloads(&self, span: &Span) -> bool;
    /// Takes a finished span. It must not block.
    fn record(&self, span: Span);
    /// Blocks, for a bounded time, until the recorded spans are written. Only the `last` flush waits for the network.
    fn flush(&self, last: bool);
}

/// What [`FlockBuilder::tracing`](crate::FlockBuilder::tracing) takes. Only `flock::otel::Tracing` implements it.
#[diagnostic::on_unimplemented(
    message = "this does not set up tracing",
    note = "pass a `flock::otel::Tracing`, which needs the `otel` feature of flock-agents"
)]
pub trait TraceSetup: Send + Sync + 'static {
    /// Starts the recorder, or returns `None` if tracing is off.
    #[doc(hidden)]
    fn start(&self) -> Result<Option<Arc<dyn Recorder>>, BoxError>;
}

/// The setup of a flock that was given none. Linking `flock-otel` registers it.
pub struct DefaultTraceSetup(pub &'static dyn TraceSetup);

inventory::collect!(DefaultTraceSetup);

/// A flock's recorder, with the secrets to keep out of its spans, and the spans that are open.
pub(crate) struct Tracer {
    pub(crate) recorder: Arc<dyn Recorder>,
    secrets: Secrets,
    drafts: Drafts,
}

impl Tracer {
    pub(crate) fn start(setup: Option<&dyn TraceSetup>) -> Result<Option<Arc<Self>>, BoxError> {
        let Some(setup) = setup.or(inventory::iter::<DefaultTraceSetup>().next().map(|default| default.0)) else {
            static ONCE: Once = Once::new();
            ONCE.call_once(warn_if_env_asks_for_traces);
            return Ok(None);
        };
        Ok(setup
            .start()?
            .map(|recorder| Arc::new(Self { recorder, secrets: Secrets::default(), drafts: Drafts::default() })))
    }

    pub(crate) async fn flush(&self, last: bool) {
        let recorder = self.recorder.clone();
        _ = tokio::task::spawn_blocking(move || recorder.flush(last)).await;
    }
}

/// Warns if an environment variable turns tracing on in a program that was built without it.
fn warn_if_env_asks_for_traces() {
    const ON: [&str; 4] = ["true", "1", "yes", "on"];
    const OFF: [&str; 4] = ["false", "0", "no", "off"];
    let is_one_of = |name: &str, words: [&str; 4]| {
        std::env::var(name).is_ok_and(|value| words.iter().any(|word| word.eq_ignore_ascii_case(value.trim())))
    };
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());

    if is_one_of("FLOCK_AUTO_TRACE", OFF) {
        return;
    }
    let switch = ["FLOCK_AUTO_TRACE", "FLOCK_TRACE_FILE"].into_iter().find(|name| is_one_of(name, ON));
    let endpoint = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
        .into_iter()
        .find(|name| is_set(name) && !is_one_of("OTEL_SDK_DISABLED", ON));
    if let Some(name) = switch.or(endpoint) {
        warn_operator(&format!("{name} asks for traces, which need the `otel` feature of flock-agents"));
    }
}

/// Logs a warning through `tracing`, or to stderr if no subscriber listens, so that an operator sees it either way.
pub fn warn_operator(message: &str) {
    if tracing::enabled!(tracing::Level::WARN) {
        tracing::warn!("{message}");
    } else {
        _ = writeln!(std::io::stderr(), "flock: {message}");
    }
}
