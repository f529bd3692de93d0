//! The span that a task's publishes and invocations belong under.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{OpenSpan, Parent, SpanKind, Tracer};
use crate::Visibility;
use crate::base::clock::{Clock, Time};

/// A group that spans more audiences than this is for the operator alone.
const MAX_PARTS: usize = 64;

tokio::task_local! {
    static SCOPE: Arc<Scope>;
}

pub(super) struct Scope {
    parent: Parent,
    /// Of all that was published in it, since the name of a group tells of that.
    visibility: Mutex<Visibility>,
}

impl Scope {
    fn new(parent: Parent) -> Arc<Self> {
        Arc::new(Self { parent, visibility: Mutex::default() })
    }

    pub(super) fn visibility(&self) -> Visibility {
        self.visibility.lock().clone()
    }

    pub(super) fn narrow_current(visibility: &Visibility, now: Time) {
        _ = SCOPE.try_with(|scope| {
            let mut own = scope.visibility.lock();
            let both = Visibility::All(vec![own.clone(), visibility.clone()]).resolve(now, &Visibility::Public);
            *own = if both.parts().len() > MAX_PARTS { Visibility::Private(Vec::new()) } else { both };
        });
    }
}

impl Parent {
    pub(crate) fn current() -> Option<Self> {
        SCOPE.try_with(|scope| scope.parent).ok()
    }
}

/// Puts what `work` publishes or invokes under the span of another process. An invalid `traceparent` is ignored.
pub async fn with_traceparent<F: Future>(traceparent: &str, work: F) -> F::Output {
    match Parent::parse(traceparent) {
        Some(parent) => SCOPE.scope(Scope::new(parent), work).await,
        None => work.await,
    }
}

/// Awaits `work` in a span of this name, under which all that it publishes or invokes belongs.
pub(crate) async fn in_custom_span<F: IntoFuture>(
    tracer: &Arc<Tracer>,
    clock: Clock,
    name: &str,
    work: F,
) -> F::Output {
    let place = tracer.new_span_context(Parent::current());
    let scope = Scope::new(Parent::Local(place));
    let name = &name[..name.floor_char_boundary(512)];
    let mut span = OpenSpan::new(tracer, clock, place, SpanKind::Custom, name.to_owned());
    span.scope = Some(scope.clone());
    // A publish finds its parent when it becomes a future, so that must happen inside.
    let output = SCOPE.scope(scope, async { work.await }).await;
    span.succeed();
    output
}
