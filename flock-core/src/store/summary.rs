//! Counts of the artifacts that match a query.

use std::collections::BTreeMap;
use std::time::SystemTime;

use crate::AnyArtifact;

/// What [`Flock::summary`](crate::Flock::summary) counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// All that match.
    pub total: usize,
    /// By the name of the type.
    pub by_type: BTreeMap<String, usize>,
    /// By the agent that made them, or `external`.
    pub by_producer: BTreeMap<String, usize>,
    /// By each of their tags.
    pub by_tag: BTreeMap<String, usize>,
    /// By their visibility, as it prints.
    pub by_visibility: BTreeMap<String, usize>,
    /// When the oldest and the newest were published.
    pub period: Option<(SystemTime, SystemTime)>,
}

impl Summary {
    pub(crate) fn count(&mut self, artifact: &AnyArtifact) {
        let count = |counts: &mut BTreeMap<String, usize>, key: &str| *counts.entry(key.to_owned()).or_default() += 1;
        self.total += 1;
        count(&mut self.by_type, artifact.type_name());
        count(&mut self.by_producer, artifact.produced_by());
        count(&mut self.by_visibility, &artifact.visibility().to_string());
        artifact.tags().iter().for_each(|tag| count(&mut self.by_tag, tag));
        let at = artifact.created_at();
        self.period = Some(self.period.map_or((at, at), |(first, last)| (first.min(at), last.max(at))));
    }
}
