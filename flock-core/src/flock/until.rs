//! Waits for a condition on the blackboard.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::Flock;
use crate::data::types::TypeInfo;
use crate::store::Query;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Event, FlockType, Result, WorkflowError};

/// A condition for [`Flock::run_until`]. What is on the blackboard already counts too.
///
/// Questions and answers count only if their type serves nothing else, so none of them passes for an output. They
/// are all that counts of an inner workflow.
#[derive(Clone)]
#[must_use]
pub struct Until(UntilExpr);

/// The expression tree of an [`Until`].
#[derive(Clone)]
enum UntilExpr {
    Count(Box<ArtifactCounter>),
    Both(Box<[UntilExpr; 2]>),
    Either(Box<[UntilExpr; 2]>),
}

/// Holds once `wanted` artifacts have matched both the query and the predicate.
#[derive(Clone)]
struct ArtifactCounter {
    query: Query,
    predicate: Arc<dyn Fn(&AnyArtifact) -> bool + Send + Sync>,
    wanted: usize,
    type_info: &'static TypeInfo,
    counts_questions_and_answers: bool,
    /// The ids and not only their number, since the store and the events may both show the same artifact.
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
        let predicate =
            Arc::new(move |artifact: &AnyArtifact| artifact.downcast::<T>().is_some_and(|value| predicate(&value)));
        let counter = ArtifactCounter {
            query: Query::new().of::<T>(),
            predicate,
            wanted,
            type_info: T::INFO,
            counts_questions_and_answers: false,
            found: HashSet::default(),
        };
        Self(UntilExpr::Count(Box::new(counter)))
    }

    /// Both conditions hold.
    pub fn and(self, other: Self) -> Self {
        Self(UntilExpr::Both(Box::new([self.0, other.0])))
    }

    /// At least one of the conditions holds.
    pub fn or(self, other: Self) -> Self {
        Self(UntilExpr::Either(Box::new([self.0, other.0])))
    }

    /// Looks only at one cascade, in every part of the condition so far.
    pub fn correlation_id(mut self, id: impl Into<CorrelationId>) -> Self {
        let id = id.into();
        for counter in self.0.counters() {
            counter.query.correlation_id = Some(id.clone());
        }
        self
    }
}

impl UntilExpr {
    fn counters(&mut self) -> Vec<&mut ArtifactCounter> {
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

impl ArtifactCounter {
    fn count(&mut self, artifact: &AnyArtifact) {
        let may_count = self.counts_questions_and_answers || !artifact.is_question_or_answer();
        if may_count && self.found.len() < self.wanted && self.admits(artifact) && (self.predicate)(artifact) {
            self.found.insert(artifact.id().clone());
        }
    }

    fn admits(&self, artifact: &AnyArtifact) -> bool {
        if !artifact.is_inner() || !artifact.is_question_or_answer() {
            return self.query.admits(artifact);
        }
        self.query.correlation_id.as_ref().is_none_or(|cascade| artifact.header().lineage.is_within(cascade))
    }
}

impl<W> Flock<W> {
    /// Waits until a condition holds. Agents go on running after that, and their failures stay for the next report.
    ///
    /// # Errors
    ///
    /// - [`Error::TimedOut`] if the condition does not hold within `timeout`. No work is stopped.
    /// - [`Error::ShutDown`] or [`Error::Halted`] if the flock ends first.
    /// - [`Error::Store`] if the store cannot be read.
    pub async fn run_until(&self, condition: Until, timeout: Duration) -> Result<()> {
        let wait = self.wait_for_condition(condition.0);
        tokio::time::timeout(timeout, wait).await.unwrap_or(Err(Error::TimedOut(timeout)))
    }

    async fn wait_for_condition(&self, mut condition: UntilExpr) -> Result<()> {
        for counter in condition.counters() {
            counter.counts_questions_and_answers = self.is_only_for_inbox(counter.type_info);
        }
        // Subscribe before reading the store, so that no artifact falls between the two.
        let mut events = self.events();
        self.count_stored(&mut condition).await?;
        while !condition.holds() {
            match events.next().await.ok_or_else(|| self.runtime().closed_error())? {
                Event::Published(artifact) => {
                    for counter in condition.counters() {
                        counter.count(&artifact);
                    }
                }
                Event::Lagged(_) => self.count_stored(&mut condition).await?,
                _ => {}
            }
        }
        Ok(())
    }

    async fn count_stored(&self, condition: &mut UntilExpr) -> Result<()> {
        for counter in condition.counters() {
            let mut query = counter.query.clone();
            if counter.counts_questions_and_answers && self.runtime().plan.has_inner_workflows() {
                query = Query { correlation_id: None, ..query.with_inner() };
            }
            for artifact in &self.query(query).await? {
                counter.count(artifact);
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Until {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Until").finish_non_exhaustive()
    }
}
