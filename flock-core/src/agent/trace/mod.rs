//! Makes spans along a cascade, and hands them to a recorder, which the crate `flock-otel` provides.
//!
//! An artifact carries the `place` of the span that made it. A span is `open` until it is dropped, and its `content` is
//! then cut to size. A flock without a recorder does none of this.

mod content;
mod open;
mod place;
pub(crate) mod scope;
mod span;

use std::any::Any;
use std::io::Write;
use std::sync::{Arc, Once};

use self::content::Secrets;
pub(crate) use self::open::OpenSpan;
pub(crate) use self::place::Parent;
pub use self::scope::with_traceparent;
use self::span::SpanError;
pub use self::span::{Span, SpanKind, read_visibility, write_visibility};
use crate::BoxError;
use crate::data::span_context::SpanContext;

/// Takes the spans that have ended.
pub trait Recorder: Any + Send + Sync {
    /// Whether a trace that begins here is exported. `parent` is what a `traceparent` said.
    fn samples(&self, trace_id: u128, parent: Option<bool>) -> bool;
    /// Whether it has a use for the input and output of this span.
    fn wants_payloads(&self, span: &Span) -> bool;
    /// Never waits.
    fn record(&self, span: Span);
    /// Blocks, for a bounded time, until what it has is written. Only the `last` flush waits for the network.
    fn flush(&self, last: bool);
}

/// What [`FlockBuilder::tracing`](crate::FlockBuilder::tracing) takes. Only `flock::otel::Tracing` implements it.
#[diagnostic::on_unimplemented(
    message = "this does not set up tracing",
    note = "pass a `flock::otel::Tracing`, which needs the `otel` feature of flock-agents"
)]
pub trait TraceSetup: Send + Sync + 'static {
    /// `None` if tracing is off.
    #[doc(hidden)]
    fn start(&self) -> Result<Option<Arc<dyn Recorder>>, BoxError>;
}

/// The setup of a flock that was given none. Linking `flock-otel` registers it.
pub struct DefaultTraceSetup(pub &'static dyn TraceSetup);

inventory::collect!(DefaultTraceSetup);

pub(crate) struct Tracer {
    pub(crate) recorder: Arc<dyn Recorder>,
    secrets: Secrets,
}

impl Tracer {
    pub(crate) fn start(setup: Option<&dyn TraceSetup>) -> Result<Option<Arc<Self>>, BoxError> {
        let Some(setup) = setup.or(inventory::iter::<DefaultTraceSetup>().next().map(|it| it.0)) else {
            static ONCE: Once = Once::new();
            ONCE.call_once(warn_of_unheard_variables);
            return Ok(None);
        };
        Ok(setup.start()?.map(|recorder| Arc::new(Self { recorder, secrets: Secrets::default() })))
    }

    pub(crate) async fn flush(&self, last: bool) {
        let recorder = self.recorder.clone();
        _ = tokio::task::spawn_blocking(move || recorder.flush(last)).await;
    }
}

fn warn_of_unheard_variables() {
    let is = |name: &str, values: [&str; 4]| {
        std::env::var(name).is_ok_and(|value| values.iter().any(|it| it.eq_ignore_ascii_case(value.trim())))
    };
    let (yes, no) = (["true", "1", "yes", "on"], ["false", "0", "no", "off"]);
    let switches = ["FLOCK_AUTO_TRACE", "FLOCK_TRACE_FILE"].into_iter().filter(|name| is(name, yes));
    let endpoints = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"].into_iter();
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let endpoints = endpoints.filter(is_set).filter(|_| !is("OTEL_SDK_DISABLED", yes));
    if let Some(name) = switches.chain(endpoints).next().filter(|_| !is("FLOCK_AUTO_TRACE", no)) {
        warn_operator(&format!("{name} asks for traces, which need the `otel` feature of flock-agents"));
    }
}

/// Through `tracing` if the program listens, and else on stderr: whoever set a variable may have no subscriber.
pub fn warn_operator(message: &str) {
    if tracing::enabled!(tracing::Level::WARN) {
        tracing::warn!("{message}");
    } else {
        _ = writeln!(std::io::stderr(), "flock: {message}");
    }
}
