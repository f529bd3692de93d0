//! Which artifacts and runs to read.

use std::time::SystemTime;

use super::RunRecord;
use crate::base::clock::Time;
use crate::data::visibility::Reader;
use crate::{AnyArtifact, ArtifactId, CorrelationId, FlockType, Visibility, WorkflowError};

macro_rules! shared_methods {
    () => {
        /// Only those from this moment or later.
        pub fn since(self, time: SystemTime) -> Self {
            Self { since: Some(time.into()), ..self }
        }

        /// Only those from before this moment.
        pub fn until(self, time: SystemTime) -> Self {
            Self { until: Some(time.into()), ..self }
        }

        /// Reverses the order.
        pub fn newest_first(self) -> Self {
            Self { newest_first: true, ..self }
        }

        /// At most this many.
        pub fn limit(self, count: usize) -> Self {
            Self { limit: Some(count), ..self }
        }

        fn spans(&self, time: Time) -> bool {
            self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time < until)
        }
    };
}

fn among(names: &[String], name: &str) -> bool {
    names.is_empty() || names.iter().any(|wanted| wanted == name)
}

/// Selects artifacts, by default oldest first. Every kind of condition that is set must hold, and a condition that is
/// given several values holds for any of them.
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
    visibilities: Vec<Visibility>,
    pub(crate) after: Option<ArtifactId>,
    pub(crate) since: Option<Time>,
    pub(crate) until: Option<Time>,
    pub(crate) newest_first: bool,
    pub(crate) limit: Option<usize>,
    pub(crate) reader: Option<Reader>,
    pub(crate) own_board: bool,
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

    /// Only what this agent made, or with `external` what was published.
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

    /// Only what comes after this artifact in the query's order. The last of one page gives the next.
    pub fn after(self, id: impl Into<ArtifactId>) -> Self {
        Self { after: Some(id.into()), ..self }
    }

    shared_methods!();

    pub(crate) fn seen_by(self, reader: Reader) -> Self {
        Self { reader: Some(reader), ..self }
    }

    /// Another board's artifact must not pass for one that this board could have, and has not.
    pub(crate) fn on_own_board(self) -> Self {
        Self { own_board: true, ..self }
    }

    /// Every condition but `ids` and `after`, which a store looks up.
    pub(crate) fn admits(&self, artifact: &AnyArtifact) -> bool {
        let parts = artifact.visibility().parts();
        among(&self.types, artifact.type_name())
            && !(self.hides_errors && self.types.is_empty() && artifact.type_name() == WorkflowError::NAME)
            && among(&self.producers, artifact.produced_by())
            && self.correlation_id.as_ref().is_none_or(|id| id == artifact.correlation_id())
            && (self.tags.is_empty() || artifact.tags().iter().any(|tag| self.tags.contains(tag)))
            && (self.visibilities.is_empty() || parts.iter().any(|part| self.visibilities.contains(part)))
            && self.spans(artifact.header().created_at)
            && self.reader.as_ref().is_none_or(|reader| reader.sees(artifact.visibility()))
    }
}

/// Selects runs that have ended, by default in the order in which they did. Times refer to their end.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunQuery {
    pub(super) agents: Vec<String>,
    pub(super) correlation_id: Option<CorrelationId>,
    pub(super) failed: bool,
    pub(super) since: Option<Time>,
    pub(super) until: Option<Time>,
    pub(super) newest_first: bool,
    pub(super) skip: usize,
    pub(super) limit: Option<usize>,
    pub(crate) reader: Option<Reader>,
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

    /// Only runs that count towards this cascade.
    pub fn correlation_id(self, id: impl Into<CorrelationId>) -> Self {
        Self { correlation_id: Some(id.into()), ..self }
    }

    /// Only runs that failed, whether or not a retry has succeeded since.
    pub fn failed(self) -> Self {
        Self { failed: true, ..self }
    }

    /// Leaves out this many at the start, for the next page.
    pub fn skip(self, count: usize) -> Self {
        Self { skip: count, ..self }
    }

    shared_methods!();

    pub(super) fn shows(&self, run: &RunRecord) -> bool {
        self.reader.as_ref().is_none_or(|reader| reader.sees(run.visibility()))
    }

    pub(super) fn select(&self, mut runs: Vec<RunRecord>) -> Vec<RunRecord> {
        runs.retain(|run| among(&self.agents, run.agent()) && self.spans(run.finished_at));
        runs.retain(|run| (!self.failed || run.failure.is_some()) && self.shows(run));
        if self.newest_first {
            runs.reverse();
        }
        runs.into_iter().skip(self.skip).take(self.limit.unwrap_or(usize::MAX)).collect()
    }
}
