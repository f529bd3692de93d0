//! The terms of an application, and what is checked about them.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{Application, Shared, Terms};
use crate::agent::events::Observer;
use crate::{Error, FlockBuilder, FlockType, Result, Retention, Workflow, WorkflowError};

/// Builds an [`Application`].
#[must_use]
pub struct ApplicationBuilder<W> {
    flock: FlockBuilder<W>,
    terms: Terms,
}

impl<W: Workflow> ApplicationBuilder<W> {
    pub(super) fn new(flock: FlockBuilder<W>) -> Self {
        let (outputs, timeout) = (W::SPEC.outputs, Duration::from_secs(600));
        Self { flock, terms: Terms { outputs, required: Vec::new(), capacity: usize::MAX, timeout, max_outputs: 1000 } }
    }

    /// Fails a request whose caller gets no `T`, which must be one of the workflow's outputs.
    pub fn require<T: FlockType>(mut self) -> Self {
        self.terms.required.push(T::INFO);
        self
    }

    /// Sets how many requests may run at once. By default only the flock's `max_pending` limits them.
    pub fn capacity(mut self, requests: usize) -> Self {
        self.terms.capacity = requests;
        self
    }

    /// Sets the deadline of a request, 10 minutes by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.terms.timeout = timeout;
        self
    }

    /// Sets how many outputs a request may have, 1,000 by default. One more fails it.
    pub fn max_outputs(mut self, outputs: usize) -> Self {
        self.terms.max_outputs = outputs;
        self
    }

    /// Builds the flock. Unless that has a `retention`, it keeps 10,000 artifacts of requests that have ended.
    pub async fn build(mut self) -> Result<Application<W>> {
        let problems = self.problems();
        if !problems.is_empty() {
            return Err(Error::Build(problems));
        }
        self.flock.settings.is_isolated = true;
        self.flock.settings.retention.get_or_insert(Retention::at_most(10_000).waiting(usize::MAX));
        let flock = self.flock.build().await?;
        let shared = Arc::new(Shared { terms: self.terms, outlets: Default::default(), load: Default::default() });
        flock.runtime().observe(Arc::downgrade(&shared) as Weak<dyn Observer>);
        Ok(Application { flock, shared })
    }

    fn problems(&self) -> Vec<String> {
        let Terms { outputs, required, capacity, timeout, max_outputs } = &self.terms;
        let strangers = required.iter().filter(|info| !outputs.iter().any(|output| output.is(info)));
        let scheduled = self.flock.agents.iter().filter(|agent| agent.declared.schedule.is_some());
        let zeros = [("capacity", *capacity == 0), ("timeout", timeout.is_zero()), ("max_outputs", *max_outputs == 0)];
        let leaks = outputs.iter().any(|output| output.is(WorkflowError::INFO));
        (strangers.map(|it| format!("`{}` is required, and is not in `outputs(..)` of `{}`", it.name, W::SPEC.name)))
            .chain(scheduled.map(|it| format!("`{}` has a schedule, whose firings belong to no request", it.name)))
            .chain(
                zeros.iter().filter(|it| it.1).map(|(name, _)| format!("`{name}` is 0, so no request could succeed")),
            )
            .chain(leaks.then(|| "`WorkflowError` holds internal text: take it out of `outputs(..)`".to_owned()))
            .collect()
    }
}

impl<W> fmt::Debug for ApplicationBuilder<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApplicationBuilder").field("flock", &self.flock).finish_non_exhaustive()
    }
}
