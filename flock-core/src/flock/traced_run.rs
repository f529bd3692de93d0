//! Groups what a program publishes or invokes in one trace.

use super::Flock;
use crate::agent::trace::scope::in_custom_span;

impl<W> Flock<W> {
    /// Awaits `work` in a span of this name, so that whatever it publishes or invokes, and all that follows, is one
    /// trace. A task that `work` spawns is outside the span. With tracing off this only awaits `work`.
    pub async fn traced_run<F: IntoFuture>(&self, name: &str, work: F) -> F::Output {
        let Some(tracer) = &self.runtime().services.resources.tracer else { return work.await };
        in_custom_span(tracer, self.runtime().clock, name, work).await
    }
}
