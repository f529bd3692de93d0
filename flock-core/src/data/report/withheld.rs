//! Artifacts that have consumers, none of which may see them.

use std::fmt;
use std::sync::Arc;

use crate::base::clock::Time;
use crate::data::lineage::Lineage;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Visibility};

/// An artifact that triggered nothing, because its visibility shuts out every agent that consumes it.
#[derive(Clone)]
pub struct Withheld {
    pub(crate) artifact: ArtifactId,
    pub(crate) type_name: &'static str,
    pub(crate) produced_by: String,
    pub(crate) visibility: Visibility,
    pub(crate) consumers: Vec<String>,
    pub(crate) lineage: Arc<Lineage>,
    pub(crate) at: Time,
}

impl Withheld {
    pub(crate) fn new(artifact: &AnyArtifact, consumers: Vec<String>) -> Self {
        Self {
            artifact: artifact.id().clone(),
            type_name: artifact.header().info.name,
            produced_by: artifact.produced_by().to_owned(),
            visibility: artifact.visibility().clone(),
            consumers,
            lineage: artifact.header().lineage.clone(),
            at: artifact.header().created_at,
        }
    }

    /// The artifact.
    pub fn artifact(&self) -> &ArtifactId {
        &self.artifact
    }

    /// The name of its type.
    pub fn type_name(&self) -> &str {
        self.type_name
    }

    /// The agent that made it, or `external` for a publish.
    pub fn produced_by(&self) -> &str {
        &self.produced_by
    }

    /// Its cascade.
    pub fn correlation_id(&self) -> &CorrelationId {
        &self.lineage.cascade
    }

    /// Who may see it.
    pub fn visibility(&self) -> &Visibility {
        &self.visibility
    }

    /// The agents that consume it and may not see it.
    pub fn consumers(&self) -> &[String] {
        &self.consumers
    }
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { type_name, artifact, produced_by, visibility, .. } = self;
        let consumers = self.consumers.join(", ");
        write!(f, "{type_name} {artifact} of {produced_by} is withheld from {consumers}: it is {visibility}")
    }
}

impl fmt::Debug for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} (cascade {})", self.correlation_id())
    }
}
