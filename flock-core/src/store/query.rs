//! Which artifacts to read.

use std::time::SystemTime;

use crate::clock::Time;
use crate::visibility::Reader;
use crate::{AnyArtifact, ArtifactId, CorrelationId, FlockType};

/// Selects artifacts, by default oldest first. Every kind of condition that is set must hold, and a condition that is
/// given several values holds for any of them.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query {
    pub(crate) ids: Option<Vec<ArtifactId>>,
    pub(crate) types: Vec<String>,
    pub(crate) producers: Vec<String>,
    pub(crate) correlation_id: Option<CorrelationId>,
    pub(crate) tags: Vec<String>,
    pub(crate) since: Option<Time>,
    pub(crate) until: Option<Time>,
    pub(crate) newest_first: bool,
    pub(crate) limit: Option<usize>,
    pub(crate) reader: Option<Reader>,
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

    /// Only artifacts from this moment or later.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(time.into()), ..self }
    }

    /// Only artifacts from before this moment.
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

    pub(crate) fn seen_by(self, reader: Reader) -> Self {
        Self { reader: Some(reader), ..self }
    }

    /// Every condition but `ids`, which a store looks up.
    pub(crate) fn admits(&self, artifact: &AnyArtifact) -> bool {
        let among = |names: &[String], name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
        let created_at = artifact.header().created_at;
        among(&self.types, artifact.type_name())
            && among(&self.producers, artifact.produced_by())
            && self.correlation_id.as_ref().is_none_or(|id| id == artifact.correlation_id())
            && (self.tags.is_empty() || artifact.tags().iter().any(|tag| self.tags.contains(tag)))
            && self.since.is_none_or(|since| created_at >= since)
            && self.until.is_none_or(|until| created_at < until)
            && self.reader.as_ref().is_none_or(|reader| reader.sees(artifact.visibility()))
    }
}
