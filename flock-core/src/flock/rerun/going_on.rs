//! Who repeats the publishes that a rerun has left: a task, and whoever waits for the rerun or for an idle flock.

use super::publishes::Timers;
use crate::runtime::Caller;
use crate::{CorrelationId, Error, Flock, Report};

impl<W> Flock<W> {
    /// Does nothing unless the cascade is a rerun. The task ends with the flock.
    pub(crate) fn repeat_publishes_in_background(&self, cascade: &CorrelationId) {
        if !cascade.is_rerun() {
            return;
        }
        let runtime = self.runtime();
        *runtime.reruns.tasks.lock().entry(cascade.clone()).or_default() += 1;
        let flock = Flock::non_owning(runtime.clone());
        let cascade = cascade.clone();
        runtime.tokio.spawn(async move {
            match flock.repeat_publishes(&cascade, Caller::Program, Timers::Await).await {
                Ok(_) | Err(Error::ShutDown) => {}
                // The error may quote a value. `wait` gives it.
                Err(_) => tracing::warn!(correlation_id = %cascade, "a rerun cannot repeat its next publish"),
            }
            let mut tasks = flock.runtime().reruns.tasks.lock();
            if let Some(others @ 1..) = tasks.remove(&cascade).map(|count| count - 1) {
                tasks.insert(cascade, others);
            }
        });
    }

    pub(in crate::flock) fn go_on_with_resumed_reruns(&self) {
        let resumed = std::mem::take(&mut *self.runtime().reruns.resumed.lock());
        for cascade in &resumed {
            self.repeat_publishes_in_background(cascade);
        }
    }

    /// Does the work of the tasks beside them, since the flock would look idle between two turns of a rerun.
    pub(in crate::flock) async fn help_reruns_along(&self) {
        let cascades = Vec::from_iter(self.runtime().reruns.tasks.lock().keys().cloned());
        for cascade in cascades.iter().filter(|_| self.caller() == Caller::Program) {
            // The task gets the same error.
            _ = Box::pin(self.repeat_publishes(cascade, Caller::Program, Timers::Leave)).await;
        }
    }

    /// What `wait` does for a rerun.
    pub(in crate::flock) async fn wait_for_rerun(&self, cascade: &CorrelationId) -> Report {
        let runtime = self.runtime();
        let caller = self.caller();
        let may_publish = runtime.locked(|locked| locked.check_open_for(caller).is_ok());
        let error = if may_publish { self.repeat_publishes(cascade, caller, Timers::Await).await.err() } else { None };
        let mut report = runtime.wait_for_cascade(cascade).await;
        if let Some(error) = error {
            report.halted.get_or_insert(error.to_string());
        }
        if report.waiting().is_empty() {
            runtime.reruns.forget(cascade);
        }
        report
    }
}
