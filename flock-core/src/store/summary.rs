//! Counts of the artifacts that match a query.

use std::collections::BTreeMap;
use std::time::SystemTime;

use crate::AnyArtifact;

/// What [`Flock::summary`](crate::Flock::summary) counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// How many artifacts match the query.
    pub total: usize,
    /// The count for each type name.
    pub by_type: BTreeMap<String, usize>,
    /// The count for each producing agent. Publishes count as `external`.
    pub by_producer: BTreeMap<String, usize>,
    /// The count for each tag. An artifact counts once for each of its tags.
    pub by_tag: BTreeMap<String, usize>,
    /// The count for each visibility, as `Display` prints it.
    pub by_visibility: BTreeMap<String, usize>,
    /// When the oldest and the newest artifact were published.
    pub period: Option<(SystemTime, SystemTime)>,
}

impl Summary {
    pub(crate) fn add(&mut self, artifact: &AnyArtifact) {
        let count = |counts: &mut BTreeMap<String, usize>, key: &str| *counts.entry(key.to_owned()).or_default() += 1;
        self.total += 1;
        count(&mut self.by_type, artifact.type_name());
        count(&mut self.by_producer, artifact.produced_by());
        count(&mut self.by_visibility, &artifact.visibility().to_string());
        for tag in artifact.tags() {
            count(&mut self.by_tag, tag);
        }
        let at = artifact.created_at();
        self.period = Some(self.period.map_or((at, at), |(first, last)| (first.min(at), last.max(at))));
    }
}
