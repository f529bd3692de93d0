//! Collects and checks the settings of an application.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{Application, ApplicationSettings, ApplicationState};
use crate::agent::events::Observer;
use crate::{Error, FlockBuilder, FlockType, Result, Retention, Workflow, WorkflowError};

/// Builds an [`Application`].
#[must_use]
pub struct ApplicationBuilder<W> {
    flock: FlockBuilder<W>,
    settings: ApplicationSettings,
}

impl<W: Workflow> ApplicationBuilder<W> {
    pub(super) fn new(flock: FlockBuilder<W>) -> Self {
        let settings = ApplicationSettings {
            outputs: W::SPEC.outputs,
            required: Vec::new(),
            capacity: usize::MAX,
            timeout: Duration::from_secs(600),
            max_outputs: 1000,
        };
        Self { flock, settings }
    }

    /// Fails a request whose caller gets no `T`, which must be one of the workflow's outputs.
    pub fn require<T: FlockType>(mut self) -> Self {
        self.settings.required.push(T::INFO);
        self
    }

    /// Sets how many requests may run at once. By default only the flock's `max_pending` limits them.
    pub fn capacity(mut self, requests: usize) -> Self {
        self.settings.capacity = requests;
        self
    }

    /// Sets the deadline of a request, 10 minutes by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    /// Sets how many outputs a request may have, 1,000 by default. One more fails it.
    pub fn max_outputs(mut self, outputs: usize) -> Self {
        self.settings.max_outputs = outputs;
        self
    }

    /// Builds the flock. Unless that has a `retention`, it keeps 10,000 artifacts of requests that have ended.
    ///
    /// # Errors
    ///
    /// Those of [`FlockBuilder::build`]. It is also [`Error::Build`] if a required type is no output of the workflow,
    /// an agent has a schedule, a limit is 0, or `WorkflowError` is among the outputs.
    pub async fn build(mut self) -> Result<Application<W>> {
        let problems = self.problems();
        if !problems.is_empty() {
            return Err(Error::Build(problems));
        }
        self.flock.settings.is_isolated = true;
        self.flock.settings.retention.get_or_insert(Retention::at_most(10_000).waiting(usize::MAX));
        let flock = self.flock.build().await?;
        let state = Arc::new(ApplicationState::new(self.settings));
        flock.runtime().observe(Arc::downgrade(&state) as Weak<dyn Observer>);
        Ok(Application { flock, state })
    }

    fn problems(&self) -> Vec<String> {
        let ApplicationSettings { outputs, required, capacity, timeout, max_outputs } = &self.settings;
        let mut problems = Vec::new();
        for info in required {
            if !outputs.iter().any(|output| output.is(info)) {
                problems.push(format!(
                    "`{}` is required, and is not in `outputs(..)` of `{}`",
                    info.name,
                    W::SPEC.name
                ));
            }
        }
        for agent in &self.flock.agents {
            if agent.declared.schedule.is_some() {
                problems.push(format!("`{}` has a schedule, whose firings belong to no request", agent.name));
            }
        }
        let limits = [("capacity", *capacity == 0), ("timeout", timeout.is_zero()), ("max_outputs", *max_outputs == 0)];
        for (name, is_zero) in limits {
            if is_zero {
                problems.push(format!("`{name}` is 0, so no request could succeed"));
            }
        }
        if outputs.iter().any(|output| output.is(WorkflowError::INFO)) {
            problems.push("`WorkflowError` holds internal text: take it out of `outputs(..)`".to_owned());
        }
        problems
    }
}

impl<W> fmt::Debug for ApplicationBuilder<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApplicationBuilder").field("flock", &self.flock).finish_non_exhaustive()
    }
}
