//! The stored format of unfinished work. docs/stores.md describes it, and tests/fixtures has a file of it.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::base::clock::Time;
use crate::board::{Company, Plan};
use crate::data::lineage::Lineage;
use crate::spec::{AgentSpec, GateSpec, Pairing, Take};
use crate::{ArtifactId, CorrelationId, RunId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pending {
    /// A gate has accepted an artifact, and no run on it has ended. Fed to the board again in their order, these
    /// form the same groups as before.
    Input {
        artifact: ArtifactId,
        agent: String,
        gate: String,
        cascades: Vec<CorrelationId>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        plain: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        faulted: bool,
        #[serde(default, skip_serializing_if = "Company::is_default")]
        company: Company,
        /// Which input of the gate it was, if that has a count window.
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
    Schedule(Progress),
    /// A cascade has unfinished work on Temporal. No leader is given this.
    Elsewhere(CorrelationId),
    /// Why it cannot be read.
    #[serde(skip)]
    Broken(String),
}

impl Pending {
    pub(super) fn read(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_else(|error| Self::Broken(error.to_string()))
    }

    pub(crate) fn run_key(run: &RunId) -> String {
        format!("run/{run}")
    }

    pub(crate) fn failure_key(cascade: &CorrelationId) -> String {
        format!("failure/{}", digest(&cascade.to_string()))
    }

    pub(crate) fn schedule_key(agent: &str) -> String {
        format!("schedule/{}", digest(agent))
    }

    /// The cascades that it needs.
    pub(crate) fn cascades(&self) -> Vec<&CorrelationId> {
        match self {
            Self::Input { cascades, .. } => cascades.iter().collect(),
            Self::Run { lineage, .. } => lineage.cascades().collect(),
            Self::Elsewhere(cascade) => vec![cascade],
            Self::Count(_) | Self::Failure(_) | Self::Schedule(_) | Self::Broken(_) => Vec::new(),
        }
    }
}

fn digest(text: &str) -> uuid::fmt::Simple {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()).simple()
}

/// What a gate is called in the store, so that a later version of the program finds it again.
pub(crate) struct GateName {
    pub(crate) agent: String,
    /// What it pairs, and how. Filters, timeouts and sizes may change under waiting inputs; this may not.
    pub(crate) shape: String,
    digest: String,
}

impl GateName {
    pub(super) fn of_all(plan: &Plan, agents: &[AgentSpec<'_>]) -> Vec<Self> {
        let mut names = Vec::new();
        for (agent, gates) in
            agents.iter().zip(&plan.agents).map(|(spec, it)| (spec.name, &plan.gates[it.gates.clone()]))
        {
            for (nth, gate) in gates.iter().map(|gate| gate.spec).enumerate() {
                let shape = match gates[..nth].iter().filter(|earlier| shape(earlier.spec) == shape(gate)).count() {
                    0 => shape(gate),
                    alike => format!("{} #{}", shape(gate), alike + 1),
                };
                let digest = digest(&format!("{agent} {shape}")).to_string()[..16].to_owned();
                names.push(Self { agent: agent.to_owned(), shape, digest });
            }
        }
        names
    }

    /// A generated id comes first, so that the keys of new work lie together.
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
    let mut parts: Vec<_> = (gate.slots.iter())
        .map(|slot| match slot.take {
            Take::Count(1) => slot.info.name.to_owned(),
            Take::Count(count) => format!("{count} {}", slot.info.name),
            Take::All { .. } => format!("all({})", slot.info.name),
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

/// Where a schedule stands. It is committed with each firing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// A schedule whose times have changed starts afresh.
    pub(crate) times: String,
    pub(crate) fired: u64,
    pub(crate) due: Option<Time>,
    /// Of the last firing.
    pub(crate) cascade: Option<CorrelationId>,
}
