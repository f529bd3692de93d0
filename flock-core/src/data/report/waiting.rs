//! Inputs that a gate accepted and that wait for a run.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use smallvec::{SmallVec, smallvec};

use crate::base::clock::Time;
use crate::{ArtifactId, CorrelationId};

/// Inputs of one cascade that wait at one gate. It prints as a sentence that says what they wait for.
#[derive(Clone)]
pub struct Waiting {
    pub(crate) agent: Arc<str>,
    pub(crate) correlation_id: CorrelationId,
    pub(crate) artifacts: SmallVec<[ArtifactId; 1]>,
    pub(crate) holds: TypeCounts,
    pub(crate) reason: WaitReason,
    /// The name of the upstream agent, if the reason has one.
    pub(crate) upstream: Option<Arc<str>>,
    /// When the report was made, to print how far off the end of an embargo or a deadline is.
    pub(crate) now: Time,
}

/// A number of inputs for each type name. It is inline because a report may list 100,000 [`Waiting`]s.
pub(crate) type TypeCounts = SmallVec<[(&'static str, usize); 1]>;

/// Why waiting inputs have not started a run. A `usize` payload is an agent's index in the flock.
#[derive(Clone, Debug)]
pub(crate) enum WaitReason {
    /// The gate needs more inputs of these types.
    Lacks {
        types: TypeCounts,
        /// Whether the gate holds a missing type for another cascade.
        in_another_cascade: bool,
    },
    /// Every type is there, but from different branches or tenants.
    Unrelated,
    /// An `all(..)` holds the inputs, and the gate's other inputs, counted here, have not come or were used earlier.
    Uncollected(TypeCounts),
    /// The inputs are in a batch that is not yet full or due.
    Batch {
        /// How many groups the batch has. `None` if the reader may not know, since they may be of other cascades.
        groups: Option<usize>,
        /// How many groups fill the batch. `None` if it has only a timeout.
        size: Option<usize>,
    },
    /// Work upstream may still add to the gate's `all(..)`.
    UpstreamWork,
    /// This upstream agent waits for an outside publish, and may then add to the gate's `all(..)`.
    UpstreamQuestion(usize),
    /// This upstream agent failed, so the gate's `all(..)` will never be complete.
    UpstreamFailure(usize),
    /// The gate's `maybe(..)` of each of these types may still be filled.
    Optional {
        types: TypeCounts,
        /// When the gate fires without them.
        deadline: Option<Time>,
        /// The upstream agent that waits for an outside publish, and may then lead to one.
        asking: Option<usize>,
    },
    /// The inputs are under an embargo until this time.
    Embargo(Time),
    /// The input is in the store, and this flock cannot resume it for this reason.
    Stranded(String),
    /// The artifact is no input, but a question that a run has asked a person.
    Answer,
}

impl Waiting {
    pub(crate) fn stranded(
        agent: &str,
        cascade: &CorrelationId,
        input: (&'static str, &ArtifactId),
        why: String,
    ) -> Self {
        let (type_name, id) = input;
        Self {
            agent: agent.into(),
            correlation_id: cascade.clone(),
            artifacts: smallvec![id.clone()],
            holds: smallvec![(type_name, 1)],
            reason: WaitReason::Stranded(why),
            upstream: None,
            now: Time::default(),
        }
    }

    /// Whether the input is left from an earlier process, and this flock cannot resume it: its agent or gate is gone,
    /// or it no longer loads.
    pub fn is_stranded(&self) -> bool {
        matches!(self.reason, WaitReason::Stranded(_))
    }

    /// Whether a run has the inputs already, and waits for an answer in the [inbox](crate::Flock::inbox).
    pub fn is_for_person(&self) -> bool {
        matches!(self.reason, WaitReason::Answer)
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
        match &self.reason {
            WaitReason::Lacks { types, .. } | WaitReason::Uncollected(types) | WaitReason::Optional { types, .. } => {
                types
            }
            _ => &[],
        }
    }

    /// When the gate fires without what it [`lacks`](Self::lacks), if it has a `deadline`.
    pub fn deadline(&self) -> Option<SystemTime> {
        if let WaitReason::Optional { deadline, .. } = self.reason { deadline.map(Into::into) } else { None }
    }

    fn time_until(&self, end: Time) -> Duration {
        Duration::from_millis(end.unix_millis().saturating_sub(self.now.unix_millis()))
    }
}

/// Such as "Order, 2 Item".
fn describe_counts(types: &[(&str, usize)]) -> String {
    let counted = |&(name, count): &(&str, usize)| if count == 1 { name.to_owned() } else { format!("{count} {name}") };
    types.iter().map(counted).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let explanation = match &self.reason {
            WaitReason::Lacks { types, in_another_cascade: false } => format!(" and lacks {}", describe_counts(types)),
            WaitReason::Lacks { types, in_another_cascade: true } => format!(
                " and lacks {}, which waits in another cascade; to pair them, publish with one `correlation_id`, or \
                 give the gate a `join` or `scope = global`",
                describe_counts(types)
            ),
            WaitReason::Unrelated => ", which belong to different branches, rounds or tenants".to_owned(),
            WaitReason::Uncollected(types) => {
                format!(
                    " and lacks {}; if the gate has fired already, this came too late for it",
                    describe_counts(types)
                )
            }
            WaitReason::Batch { groups: Some(groups), size: Some(size) } => {
                format!(" in a batch that has {groups} of {size}")
            }
            WaitReason::Batch { groups: None, size: Some(size) } => format!(" in a batch that waits to have {size}"),
            WaitReason::Batch { size: None, .. } => " in a batch that waits for its timeout".to_owned(),
            WaitReason::UpstreamWork => " and waits for upstream work that may add to its `all(..)`".to_owned(),
            WaitReason::UpstreamQuestion(_) => format!(
                " and waits for {}, which lacks a publish and may then add to its `all(..)`",
                self.upstream.as_deref().unwrap_or_default()
            ),
            WaitReason::UpstreamFailure(_) => format!(
                " and will not fire, because {} failed upstream; `all(.., partial)` would fire without it",
                self.upstream.as_deref().unwrap_or_default()
            ),
            WaitReason::Stranded(why) => format!(" in the store, and cannot go on: {why}"),
            WaitReason::Answer => {
                return write!(f, "{} waits for a person to answer its {}", self.agent, describe_counts(&self.holds));
            }
            WaitReason::Embargo(end) => format!(", whose embargo ends in {:?}", self.time_until(*end)),
            WaitReason::Optional { types, deadline, .. } => {
                let types = describe_counts(types);
                match (deadline, &self.upstream) {
                    (Some(deadline), _) => {
                        let seconds = self.time_until(*deadline).as_secs_f64().round();
                        let remaining = humantime::format_duration(Duration::from_secs(seconds as u64));
                        format!(" and waits for {types} until its deadline, in {remaining}")
                    }
                    (None, Some(agent)) => {
                        format!(" and waits for {agent}, which lacks a publish and may then bring {types}")
                    }
                    (None, None) => format!(" and waits for upstream work that may bring {types}"),
                }
            }
        };
        write!(f, "{} holds {}{explanation}", self.agent, describe_counts(&self.holds))
    }
}

impl fmt::Debug for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} (cascade {})", self.correlation_id)
    }
}
