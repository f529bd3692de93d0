//! The task-local parent span of a task's publishes and invocations.

use std::sync::Arc;

use parking_lot::Mutex;

use super::draft::Subject;
use super::{OpenSpan, ParentSpan, Span, SpanKind, Tracer};
use crate::Visibility;
use crate::base::clock::{Clock, Time};

/// A scope whose visibility has more parts than this is visible to the operator alone.
const MAX_VISIBILITY_PARTS: usize = 64;
const MAX_NAME_BYTES: usize = 512;

tokio::task_local! {
    static SCOPE: Arc<TraceScope>;
}

pub(super) struct TraceScope {
    parent: ParentSpan,
    /// Who may see everything that was published in the scope. The name of a custom span may reveal any of it.
    visibility: Mutex<Visibility>,
}

impl TraceScope {
    fn new(parent: ParentSpan) -> Arc<Self> {
        Arc::new(Self { parent, visibility: Mutex::default() })
    }

    pub(super) fn visibility(&self) -> Visibility {
        self.visibility.lock().clone()
    }

    /// Restricts the current task's scope, if there is one, to those who may also see `visibility`.
    pub(super) fn narrow_current(visibility: &Visibility, now: Time) {
        _ = SCOPE.try_with(|scope| {
            let mut own = scope.visibility.lock();
            let both = Visibility::All(vec![own.clone(), visibility.clone()]).resolve(now, &Visibility::Public);
            *own = if both.parts().len() > MAX_VISIBILITY_PARTS { Visibility::Private(Vec::new()) } else { both };
        });
    }
}

impl ParentSpan {
    /// The parent span of the current task's scope.
    pub(crate) fn current() -> Option<Self> {
        SCOPE.try_with(|scope| scope.parent).ok()
    }
}

/// Puts what `work` publishes or invokes under the span of another process. An invalid `traceparent` is ignored.
pub async fn with_traceparent<F: Future>(traceparent: &str, work: F) -> F::Output {
    match ParentSpan::parse(traceparent) {
        Some(parent) => SCOPE.scope(TraceScope::new(parent), work).await,
        None => work.await,
    }
}

/// Awaits `work` in a span called `name`, which becomes the parent of everything that `work` publishes or invokes.
pub(crate) async fn in_custom_span<F: IntoFuture>(
    tracer: &Arc<Tracer>,
    clock: Clock,
    name: &str,
    work: F,
) -> F::Output {
    let span_context = tracer.new_span_context(ParentSpan::current());
    let scope = TraceScope::new(ParentSpan::Local(span_context));
    let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    let span = Span::new(span_context, SpanKind::Custom, name.to_owned(), clock.now().into());
    let span = OpenSpan::new(tracer, clock, span, Subject::Scope(scope.clone()));
    // A publish looks up its parent in `into_future`, so the conversion must happen inside the scope.
    let output = SCOPE.scope(scope, async { work.await }).await;
    span.succeed();
    output
}
