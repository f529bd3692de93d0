//! Inputs that a gate accepted and that wait for a run.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use smallvec::{SmallVec, smallvec};

use crate::base::clock::Time;
use crate::{ArtifactId, CorrelationId};

/// Inputs of one cascade that wait at one gate. It prints as a sentence that says what for.
#[derive(Clone)]
pub struct Waiting {
    pub(crate) agent: Arc<str>,
    pub(crate) correlation_id: CorrelationId,
    pub(crate) artifacts: SmallVec<[ArtifactId; 1]>,
    pub(crate) holds: Counts,
    pub(crate) obstacle: Obstacle,
    /// The agent that the obstacle names.
    pub(crate) upstream: Option<Arc<str>>,
    pub(crate) now: Time,
}

/// By type name. Inline, because a report may list 100,000 stalls.
pub(crate) type Counts = SmallVec<[(&'static str, usize); 1]>;

/// What keeps waiting inputs from a run. An agent is named by its position in the flock.
#[derive(Clone, Debug)]
pub(crate) enum Obstacle {
    Lacks {
        types: Counts,
        in_another_cascade: bool,
    },
    /// Every type is there, but from different branches or tenants.
    Unrelated,
    /// An `all(..)` holds them, and its other inputs have not come, or came before.
    Uncollected(Counts),
    Batch {
        /// `None` if the reader may not know.
        groups: Option<usize>,
        size: Option<usize>,
    },
    UpstreamWork,
    /// This agent waits for somebody outside.
    UpstreamQuestion(usize),
    UpstreamFailure(usize),
    Embargo(Time),
    /// It is in the store, and this flock cannot take it up.
    Stranded(String),
}

impl Waiting {
    pub(crate) fn stranded(
        agent: &str,
        cascade: &CorrelationId,
        input: (&'static str, &ArtifactId),
        why: String,
    ) -> Self {
        let (artifacts, holds, obstacle) =
            (smallvec![input.1.clone()], smallvec![(input.0, 1)], Obstacle::Stranded(why));
        let (agent, correlation_id, now) = (agent.into(), cascade.clone(), Time::default());
        Self { agent, correlation_id, artifacts, holds, obstacle, upstream: None, now }
    }

    /// Whether the input is left from an earlier process, and this flock cannot take it up: its agent or gate is gone,
    /// or it no longer loads.
    pub fn is_stranded(&self) -> bool {
        matches!(self.obstacle, Obstacle::Stranded(_))
    }

    /// The agent whose gate holds the inputs.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// The cascade of the inputs.
    pub fn correlation_id(&self) -> &CorrelationId {
        &self.correlation_id
    }

    /// The inputs, oldest first.
    pub fn artifacts(&self) -> &[ArtifactId] {
        &self.artifacts
    }

    /// How many of each type the gate holds.
    pub fn holds(&self) -> &[(&str, usize)] {
        &self.holds
    }

    /// How many of each type would fill the gate. It is empty if the gate waits for something else.
    pub fn lacks(&self) -> &[(&str, usize)] {
        match &self.obstacle {
            Obstacle::Lacks { types, .. } | Obstacle::Uncollected(types) => types,
            _ => &[],
        }
    }
}

fn list(types: &[(&str, usize)]) -> String {
    let counted = |&(name, count): &(&str, usize)| if count == 1 { name.to_owned() } else { format!("{count} {name}") };
    types.iter().map(counted).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let obstacle = match &self.obstacle {
            Obstacle::Lacks { types, in_another_cascade: false } => format!(" and lacks {}", list(types)),
            Obstacle::Lacks { types, in_another_cascade: true } => format!(
                " and lacks {}, which waits in another cascade; to pair them, publish with one `correlation_id`, or \
                 give the gate a `join` or `scope = global`",
                list(types)
            ),
            Obstacle::Unrelated => ", which belong to different branches, rounds or tenants".to_owned(),
            Obstacle::Uncollected(types) => {
                format!(" and lacks {}; if the gate has fired already, this came too late for it", list(types))
            }
            Obstacle::Batch { groups: Some(groups), size: Some(size) } => {
                format!(" in a batch that has {groups} of {size}")
            }
            Obstacle::Batch { groups: None, size: Some(size) } => format!(" in a batch that waits to have {size}"),
            Obstacle::Batch { size: None, .. } => " in a batch that waits for its timeout".to_owned(),
            Obstacle::UpstreamWork => " and waits for upstream work that may add to its `all(..)`".to_owned(),
            Obstacle::UpstreamQuestion(_) => format!(
                " and waits for {}, which lacks a publish and may then add to its `all(..)`",
                self.upstream.as_deref().unwrap_or_default()
            ),
            Obstacle::UpstreamFailure(_) => format!(
                " and will not fire, because {} failed upstream; `all(.., partial)` would fire without it",
                self.upstream.as_deref().unwrap_or_default()
            ),
            Obstacle::Stranded(why) => format!(" in the store, and cannot go on: {why}"),
            Obstacle::Embargo(end) => {
                format!(
                    ", whose embargo ends in {:?}",
                    Duration::from_millis(end.unix_millis().saturating_sub(self.now.unix_millis()))
                )
            }
        };
        write!(f, "{} holds {}{obstacle}", self.agent, list(&self.holds))
    }
}

impl fmt::Debug for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} (cascade {})", self.correlation_id)
    }
}
