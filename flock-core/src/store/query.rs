//! Builders that select the artifacts and runs to read.

use std::time::SystemTime;

use super::RunRecord;
use super::backend::has_ending;
use crate::base::clock::Time;
use crate::data::visibility::ReaderIdentity;
use crate::{AnyArtifact, ArtifactId, CorrelationId, FlockType, Visibility, WorkflowError};

/// The methods that [`Query`] and [`RunQuery`] both have.
macro_rules! common_query_methods {
    () => {
        /// Only results from this moment or later.
        pub fn since(self, time: SystemTime) -> Self {
            Self { since: Some(time.into()), ..self }
        }

        /// Only results from before this moment.
        pub fn until(self, time: SystemTime) -> Self {
            Self { until: Some(time.into()), ..self }
        }

        /// Reverses the order.
        pub fn newest_first(self) -> Self {
            Self { newest_first: true, ..self }
        }

        /// At most this many results.
        pub fn limit(self, count: usize) -> Self {
            Self { limit: Some(count), ..self }
        }

        fn is_in_period(&self, time: Time) -> bool {
            self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time < until)
        }
    };
}

/// An empty list allows every name.
fn allows(names: &[String], name: &str) -> bool {
    names.is_empty() || names.iter().any(|wanted| wanted == name)
}

/// Selects artifacts, by default oldest first. Every kind of condition that is set must hold, and a condition that is
/// given several values holds for any of them.
///
/// The artifacts of inner workflows are left out, unless the query names their ids, their producer or their cascade, or
/// is [`with_inner`](Self::with_inner).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query {
    pub(crate) ids: Option<Vec<ArtifactId>>,
    pub(crate) types: Vec<String>,
    /// Leaves out `WorkflowError`s, unless `types` names them.
    pub(crate) hides_errors: bool,
    pub(crate) producers: Vec<String>,
    pub(crate) correlation_id: Option<CorrelationId>,
    pub(crate) tags: Vec<String>,
    pub(crate) visibilities: Vec<Visibility>,
    pub(crate) after: Option<ArtifactId>,
    pub(crate) since: Option<Time>,
    pub(crate) until: Option<Time>,
    pub(crate) newest_first: bool,
    pub(crate) limit: Option<usize>,
    /// Leaves out what this reader may not see.
    pub(crate) reader: Option<ReaderIdentity>,
    pub(crate) own_board: bool,
    pub(crate) with_inner: bool,
    pub(crate) endings: Option<Box<Endings>>,
    /// Only the headers will be read, so a store need not load the values.
    pub(crate) without_values: bool,
}

/// The allowed endings of an artifact's ids, as in a [`Filter`](super::Filter).
#[derive(Clone, Debug, Default)]
pub(crate) struct Endings {
    pub(crate) of_id: Vec<String>,
    pub(crate) of_cascade: Vec<String>,
}

impl Endings {
    fn admit(&self, artifact: &AnyArtifact) -> bool {
        artifact.id().with_text(|id| has_ending(id, &self.of_id))
            && artifact.correlation_id().with_text(|id| has_ending(id, &self.of_cascade))
    }
}

impl Query {
    /// Selects every artifact.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these artifacts.
    pub fn ids(mut self, ids: impl IntoIterator<Item = impl Into<ArtifactId>>) -> Self {
        self.ids.get_or_insert_default().extend(ids.into_iter().map(Into::into));
        self
    }

    /// Only artifacts of type `T`.
    pub fn of<T: FlockType>(self) -> Self {
        self.type_name(T::NAME)
    }

    /// Only artifacts of the type with this name.
    pub fn type_name(mut self, name: impl Into<String>) -> Self {
        self.types.push(name.into());
        self
    }

    /// Only artifacts that this agent produced. The name `external` selects publishes.
    pub fn produced_by(mut self, agent: impl Into<String>) -> Self {
        self.producers.push(agent.into());
        self
    }

    /// Only artifacts of this cascade.
    pub fn correlation_id(self, id: impl Into<CorrelationId>) -> Self {
        Self { correlation_id: Some(id.into()), ..self }
    }

    /// Only artifacts with any of these tags.
    pub fn tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tags.extend(tags.into_iter().map(Into::into));
        self
    }

    /// Only artifacts that have this visibility, alone or beside others.
    pub fn visibility(mut self, visibility: Visibility) -> Self {
        self.visibilities.push(visibility);
        self
    }

    /// Also the artifacts of inner workflows. With a [`correlation_id`](Self::correlation_id) it changes nothing, since
    /// each call has a cascade of its own.
    pub fn with_inner(self) -> Self {
        Self { with_inner: true, ..self }
    }

    /// Only artifacts after this one in the query's order. Pass the last id of a page to get the next page.
    /// That also works if [`Retention`](crate::Retention) has dropped the artifact since.
    pub fn after(self, id: impl Into<ArtifactId>) -> Self {
        Self { after: Some(id.into()), ..self }
    }

    common_query_methods!();

    pub(crate) fn seen_by(self, reader: ReaderIdentity) -> Self {
        Self { reader: Some(reader), ..self }
    }

    /// Leaves out other boards that share the tables, whose artifacts may have ids that are still free on this board.
    pub(crate) fn on_own_board(self) -> Self {
        Self { own_board: true, ..self }
    }

    pub(crate) fn without_values(self) -> Self {
        Self { without_values: true, ..self }
    }

    /// Checks every condition except `ids` and `after`, which the store applies through its indexes.
    pub(crate) fn admits(&self, artifact: &AnyArtifact) -> bool {
        // The input of a call has its caller as its producer, and is no output of that.
        let names_producer = || !self.producers.is_empty() && !artifact.header().lineage.is_of_input(artifact.id());
        let is_in_reach = !artifact.is_inner()
            || self.with_inner
            || self.ids.is_some()
            || self.correlation_id.is_some()
            || names_producer();
        is_in_reach && self.admits_at_any_depth(artifact)
    }

    /// The same, whether or not the artifact is of an inner workflow.
    pub(crate) fn admits_at_any_depth(&self, artifact: &AnyArtifact) -> bool {
        let visibilities = artifact.visibility().parts();
        allows(&self.types, artifact.type_name())
            && !(self.hides_errors && self.types.is_empty() && artifact.type_name() == WorkflowError::NAME)
            && allows(&self.producers, artifact.produced_by())
            && self.correlation_id.as_ref().is_none_or(|id| id == artifact.correlation_id())
            && (self.tags.is_empty() || artifact.tags().iter().any(|tag| self.tags.contains(tag)))
            && (self.visibilities.is_empty() || visibilities.iter().any(|part| self.visibilities.contains(part)))
            && self.is_in_period(artifact.header().created_at)
            && self.endings.as_ref().is_none_or(|endings| endings.admit(artifact))
            && self.reader.as_ref().is_none_or(|reader| reader.sees(artifact.visibility()))
    }
}

/// Selects runs that have ended, by default in the order in which they ended. `since` and `until` apply to the end.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunQuery {
    pub(crate) agents: Vec<String>,
    pub(crate) correlation_id: Option<CorrelationId>,
    pub(crate) failed: bool,
    pub(super) since: Option<Time>,
    pub(crate) until: Option<Time>,
    pub(super) newest_first: bool,
    pub(crate) skip: usize,
    pub(crate) limit: Option<usize>,
    pub(crate) reader: Option<ReaderIdentity>,
}

impl RunQuery {
    /// Selects every run.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only runs of this agent. Repeat it for several.
    pub fn agent(mut self, name: impl Into<String>) -> Self {
        self.agents.push(name.into());
        self
    }

    /// Only runs that count towards this cascade, those of its inner workflows among them.
    pub fn correlation_id(self, id: impl Into<CorrelationId>) -> Self {
        Self { correlation_id: Some(id.into()), ..self }
    }

    /// Only runs that failed, whether or not a retry has succeeded since. A failure in an inner workflow is for its
    /// caller to pass on, and so is left out unless the query names its agent or its own cascade.
    pub fn failed(self) -> Self {
        Self { failed: true, ..self }
    }

    /// Skips the first `count` runs, for paging.
    pub fn skip(self, count: usize) -> Self {
        Self { skip: count, ..self }
    }

    common_query_methods!();

    pub(super) fn reader_sees(&self, run: &RunRecord) -> bool {
        self.reader.as_ref().is_none_or(|reader| reader.sees(run.visibility()))
    }

    pub(super) fn admits_outcome(&self, run: &RunRecord) -> bool {
        let is_named = || !self.agents.is_empty() || self.correlation_id.as_ref() == Some(run.correlation_id());
        !self.failed || (run.failure.is_some() && (!run.lineage.is_inner() || is_named()))
    }

    /// Checks every condition except `correlation_id`.
    pub(super) fn admits(&self, run: &RunRecord) -> bool {
        allows(&self.agents, run.agent())
            && self.is_in_period(run.finished_at)
            && self.admits_outcome(run)
            && self.reader_sees(run)
    }

    /// Applies every condition except `correlation_id` to `runs`, which are in the order in which they ended.
    pub(super) fn select(&self, mut runs: Vec<RunRecord>) -> Vec<RunRecord> {
        runs.retain(|run| self.admits(run));
        if self.newest_first {
            runs.reverse();
        }
        runs.into_iter().skip(self.skip).take(self.limit.unwrap_or(usize::MAX)).collect()
    }
}
