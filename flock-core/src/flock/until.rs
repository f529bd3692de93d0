//! Waits for a condition on the blackboard.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::Flock;
use crate::store::Query;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Event, FlockType, Result, WorkflowError};

/// A condition for [`Flock::run_until`]. What is on the blackboard already counts too.
#[derive(Clone)]
#[must_use]
pub struct Until(Condition);

#[derive(Clone)]
enum Condition {
    Count(Box<Counter>),
    Both(Box<[Condition; 2]>),
    Either(Box<[Condition; 2]>),
}

#[derive(Clone)]
struct Counter {
    query: Query,
    passes: Arc<dyn Fn(&AnyArtifact) -> bool + Send + Sync>,
    wanted: usize,
    /// By id, since the store and the events may both show one artifact.
    found: HashSet<ArtifactId>,
}

impl Until {
    /// There are at least `count` artifacts of type `T`.
    pub fn count<T: FlockType>(count: usize) -> Self {
        Self::counting::<T>(count, |_| true)
    }

    /// There is an artifact of type `T`.
    pub fn exists<T: FlockType>() -> Self {
        Self::count::<T>(1)
    }

    /// Some artifact of type `T` passes `predicate`.
    pub fn any<T: FlockType>(predicate: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        Self::counting(1, predicate)
    }

    /// A run has failed, and so there is a [`WorkflowError`].
    pub fn error() -> Self {
        Self::exists::<WorkflowError>()
    }

    fn counting<T: FlockType>(wanted: usize, predicate: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        let passes =
            Arc::new(move |artifact: &AnyArtifact| artifact.downcast::<T>().is_some_and(|value| predicate(&value)));
        let counter = Counter { query: Query::new().of::<T>(), passes, wanted, found: HashSet::default() };
        Self(Condition::Count(Box::new(counter)))
    }

    /// Both conditions hold.
    pub fn and(self, other: Self) -> Self {
        Self(Condition::Both(Box::new([self.0, other.0])))
    }

    /// At least one of the conditions holds.
    pub fn or(self, other: Self) -> Self {
        Self(Condition::Either(Box::new([self.0, other.0])))
    }

    /// Looks only at one cascade, in every part of the condition so far.
    pub fn correlation_id(mut self, id: impl Into<CorrelationId>) -> Self {
        let id = id.into();
        self.0.counters().into_iter().for_each(|counter| counter.query.correlation_id = Some(id.clone()));
        self
    }
}

impl Condition {
    fn counters(&mut self) -> Vec<&mut Counter> {
        match self {
            Self::Count(counter) => vec![counter],
            Self::Both(parts) | Self::Either(parts) => parts.iter_mut().flat_map(Self::counters).collect(),
        }
    }

    fn holds(&self) -> bool {
        match self {
            Self::Count(counter) => counter.found.len() >= counter.wanted,
            Self::Both(parts) => parts.iter().all(Self::holds),
            Self::Either(parts) => parts.iter().any(Self::holds),
        }
    }
}

impl Counter {
    fn see(&mut self, artifact: &AnyArtifact) {
        if self.found.len() < self.wanted && self.query.admits(artifact) && (self.passes)(artifact) {
            self.found.insert(artifact.id().clone());
        }
    }
}

impl<W> Flock<W> {
    /// Waits until a condition holds, or fails with [`Error::TimedOut`]. Agents go on running either way, and their
    /// failures stay for the next report.
    pub async fn run_until(&self, condition: Until, timeout: Duration) -> Result<()> {
        tokio::time::timeout(timeout, self.watch(condition.0)).await.unwrap_or(Err(Error::TimedOut(timeout)))
    }

    async fn watch(&self, mut condition: Condition) -> Result<()> {
        let mut events = self.events();
        self.count_stored(&mut condition).await?;
        while !condition.holds() {
            match events.next().await.ok_or_else(|| self.runtime().closed_error())? {
                Event::Published(artifact) => {
                    condition.counters().into_iter().for_each(|counter| counter.see(&artifact))
                }
                Event::Lagged(_) => self.count_stored(&mut condition).await?,
                _ => {}
            }
        }
        Ok(())
    }

    async fn count_stored(&self, condition: &mut Condition) -> Result<()> {
        for counter in condition.counters() {
            self.query(counter.query.clone()).await?.iter().for_each(|artifact| counter.see(artifact));
        }
        Ok(())
    }
}

impl fmt::Debug for Until {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Until").finish_non_exhaustive()
    }
}
