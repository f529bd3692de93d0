//! Which artifacts to read.

use crate::{AnyArtifact, ArtifactId, CorrelationId, FlockType};

/// Selects artifacts. Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Query {
    /// Any of these ids.
    pub ids: Option<Vec<ArtifactId>>,
    /// The name of the type.
    pub type_name: Option<String>,
    /// The cascade.
    pub correlation_id: Option<CorrelationId>,
}

impl Query {
    /// Selects every artifact.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these artifacts.
    #[must_use]
    pub fn ids(self, ids: impl IntoIterator<Item = impl Into<ArtifactId>>) -> Self {
        Self { ids: Some(ids.into_iter().map(Into::into).collect()), ..self }
    }

    /// Only artifacts of type `T`.
    #[must_use]
    pub fn of<T: FlockType>(self) -> Self {
        Self { type_name: Some(T::NAME.to_owned()), ..self }
    }

    /// Only artifacts of this cascade.
    #[must_use]
    pub fn correlation_id(self, id: impl Into<CorrelationId>) -> Self {
        Self { correlation_id: Some(id.into()), ..self }
    }

    /// Every condition but `ids`, which a store looks up.
    pub(crate) fn admits(&self, artifact: &AnyArtifact) -> bool {
        self.type_name.as_ref().is_none_or(|name| name == artifact.type_name())
            && self.correlation_id.as_ref().is_none_or(|id| id == artifact.correlation_id())
    }
}
