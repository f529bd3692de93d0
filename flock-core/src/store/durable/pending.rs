//! The stored format of unfinished work. docs/stores.md describes it, and tests/fixtures has a file of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::journal::{OpenQuestion, StoredEntry};
use super::{BudgetUse, Delivery};
use crate::base::clock::Time;
use crate::board::{Plan, PublishRoutes};
use crate::data::lineage::Lineage;
use crate::spec::{AgentSpec, GateSpec, Pairing, Take};
use crate::{ArtifactId, CorrelationId, RunId};

/// One piece of unfinished work, which a restart resumes. Its JSON is the `data` of a [`Work`](crate::store::Work).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PendingWork {
    /// A gate has accepted an artifact, and no run on it has ended. Replayed to the board in their original order,
    /// the inputs form the same groups as before.
    Input {
        artifact: ArtifactId,
        agent: String,
        /// The gate's [`GateName::shape`].
        gate: String,
        cascades: Vec<CorrelationId>,
        /// Whether the artifact is an uncorrelated publish.
        #[serde(rename = "plain", default, skip_serializing_if = "std::ops::Not::not")]
        uncorrelated: bool,
        /// Whether matching the artifact against the gate ended in a fault.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        faulted: bool,
        #[serde(rename = "company", default, skip_serializing_if = "PublishRoutes::is_default")]
        publish_routes: PublishRoutes,
        /// The input's number among all that the gate has accepted, from 1. Only set if the gate has a count window.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ordinal: Option<u64>,
    },
    /// A run whose inputs depend on when it started, as those of a batch do.
    Run {
        agent: String,
        gate: String,
        inputs: Vec<ArtifactId>,
        #[serde(rename = "trail")]
        lineage: Lineage,
    },
    /// How many inputs a gate with a count window has accepted.
    Count(u64),
    /// A run of this cascade has failed upstream of an `all(..)`.
    Failure(CorrelationId),
    Schedule(ScheduleProgress),
    /// A resumed run has started. The key names the run.
    Crashes(CrashCount),
    Delivery(Delivery),
    Journal(StoredEntry),
    Question(Arc<OpenQuestion>),
    /// What the flock has used of its own budget. It is never done.
    Budget(BudgetUse),
    /// The cascade has unfinished work on Temporal. [`Backend::lead`](crate::store::Backend::lead) never returns this.
    #[serde(rename = "elsewhere")]
    OnTemporal(CorrelationId),
    /// Work whose JSON cannot be parsed, with the error.
    #[serde(skip)]
    Unreadable(String),
}

impl PendingWork {
    pub(super) fn parse(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_else(|error| Self::Unreadable(error.to_string()))
    }

    pub(crate) fn run_key(run: &RunId) -> String {
        format!("run/{run}")
    }

    pub(crate) fn crash_key(run: &RunId) -> String {
        format!("crashes/{run}")
    }

    pub(crate) fn failure_key(cascade: &CorrelationId) -> String {
        format!("failure/{}", digest(&cascade.to_string()))
    }

    pub(crate) fn schedule_key(agent: &str) -> String {
        format!("schedule/{}", digest(agent))
    }

    /// The call that this entry of a journal has begun.
    pub(crate) fn call(&self) -> Option<&CorrelationId> {
        if let Self::Journal(stored) = self { stored.entry.call() } else { None }
    }

    /// The cascades that must not be pruned while this work is pending.
    pub(crate) fn cascades(&self) -> Vec<&CorrelationId> {
        match self {
            Self::Input { cascades, .. } | Self::Delivery(Delivery { cascades, .. }) => cascades.iter().collect(),
            Self::Run { lineage, .. } => lineage.cascades().collect(),
            Self::OnTemporal(cascade) => vec![cascade],
            // The inputs of their run are pending too.
            Self::Crashes(_) | Self::Journal(_) | Self::Question(_) => Vec::new(),
            Self::Count(_) | Self::Failure(_) | Self::Schedule(_) | Self::Budget(_) | Self::Unreadable(_) => Vec::new(),
        }
    }
}

/// A stable hash of 32 characters, which keeps keys within their 64 bytes.
pub(super) fn digest(text: &str) -> uuid::fmt::Simple {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()).simple()
}

/// What a gate is called in the store, so that a later version of the program finds it again.
pub(crate) struct GateName {
    pub(crate) agent: String,
    /// The gate's types, counts and kind of pairing. Waiting inputs survive a change to the gate's filters, timeouts
    /// and sizes, but not a change to its shape.
    pub(crate) shape: String,
    /// A short hash of `agent` and `shape`, for use in keys.
    digest: String,
}

impl GateName {
    /// The names of all gates, indexed by `GateId`. An agent's gates of the same shape are told apart by a number.
    pub(super) fn of_all(plan: &Plan, agents: &[AgentSpec<'_>]) -> Vec<Self> {
        let mut names = Vec::new();
        for (agent, planned) in agents.iter().map(|spec| spec.name).zip(&plan.agents) {
            let gates = &plan.gates[planned.gates.clone()];
            for (nth, gate) in gates.iter().map(|gate| gate.spec).enumerate() {
                let earlier_alike = gates[..nth].iter().filter(|earlier| shape(earlier.spec) == shape(gate)).count();
                let shape = match earlier_alike {
                    0 => shape(gate),
                    _ => format!("{} #{}", shape(gate), earlier_alike + 1),
                };
                let digest = digest(&format!("{agent} {shape}")).to_string()[..16].to_owned();
                names.push(Self { agent: agent.to_owned(), shape, digest });
            }
        }
        names
    }

    /// The key of a [`PendingWork::Input`]. The artifact's id comes first, so that the keys of new work are adjacent in
    /// an index. An id that is longer than a UUID is hashed.
    pub(crate) fn input_key(&self, artifact: &ArtifactId) -> String {
        artifact.with_text(|id| match id.len() {
            ..=36 => format!("input/{id}/{}", self.digest),
            _ => format!("input#{}/{}", digest(id), self.digest),
        })
    }

    pub(crate) fn count_key(&self) -> String {
        format!("count/{}", self.digest)
    }
}

fn shape(gate: &GateSpec) -> String {
    let mut parts: Vec<_> = gate
        .slots
        .iter()
        .map(|slot| match slot.take {
            Take::Count(1) => slot.info.name.to_owned(),
            Take::Count(count) => format!("{count} {}", slot.info.name),
            Take::All { .. } => format!("all({})", slot.info.name),
            Take::Maybe => format!("maybe({})", slot.info.name),
            Take::First => format!("first({})", slot.info.name),
        })
        .collect();
    parts.sort_unstable();
    match gate.pairing {
        Pairing::Cascade => {}
        Pairing::Global => parts.push("global".to_owned()),
        Pairing::Join(_) => parts.push("join".to_owned()),
    }
    parts.join(", ")
}

/// The crashes that count against a run if a restart finds it unfinished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CrashCount {
    /// How many processes have died while it was executing.
    pub(crate) crashes: u32,
    /// How much of that points to the run itself.
    pub(crate) blame: u32,
}

/// How far a schedule has got. It is committed with each firing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScheduleProgress {
    /// Describes when the schedule fires. If the description has changed since, the schedule starts afresh.
    pub(crate) times: String,
    /// How many times the schedule has fired.
    pub(crate) fired: u64,
    /// When the schedule fires next.
    pub(crate) due: Option<Time>,
    /// The cascade that the last firing began.
    pub(crate) cascade: Option<CorrelationId>,
}
