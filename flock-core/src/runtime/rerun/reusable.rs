//! Checks that a stored run is one that its agent could still make today.

use super::Index;
use crate::agent::registered::RegisteredAgent;
use crate::board::ArtifactRef;
use crate::data::record::RunRecord;
use crate::spec::OutputSpec;
use crate::{AnyArtifact, Visibility};

/// A run of the original that a rerun may take over.
pub(crate) struct Reusable {
    pub(crate) record: RunRecord,
    pub(crate) outputs: Vec<StoredOutput>,
    /// What it asked people, each with its answer unless it expired.
    pub(crate) questions: Vec<(AnyArtifact, Option<AnyArtifact>)>,
}

pub(crate) struct StoredOutput {
    /// The position of its type in the agent's `publishes`.
    pub(crate) position: usize,
    /// Its index in a fan-out.
    pub(crate) item: usize,
    /// It is parsed as that type.
    pub(crate) artifact: AnyArtifact,
}

impl Reusable {
    /// `None` if the agent has changed so that it would not take these inputs, or not publish these outputs.
    pub(super) fn of<'a>(run: &'a RunRecord, agent: &RegisteredAgent, index: &Index<'a>) -> Option<Self> {
        let is_accepted = |id| index.matches_of(id).iter().any(|it| index.agent_of(it.gate).name() == agent.name());
        if !agent.declared.has_when_conditions() && !run.inputs().iter().all(is_accepted) {
            return None;
        }

        let inherited = Visibility::inherited_from(index.inputs_of(run).map(AnyArtifact::visibility), run.finished_at);
        let declared = agent.declared.outputs;
        let mut outputs = Vec::new();
        for id in run.outputs() {
            let stored = index.artifact(id)?;
            let position = declared.iter().position(|output| output.info.name == stored.type_name())?;
            let today = agent.metadata(position, None, run.finished_at, &inherited).unwrap_or_default();
            if !stored.visibility().is_within(&today.visibility) || stored.tags() != today.tags {
                return None;
            }
            let own_branch = stored.lineage().branches.own(stored.fingerprint());
            let item = own_branch.map_or(0, |branch| branch.order.saturating_sub(1) as usize);
            outputs.push(StoredOutput { position, item, artifact: stored.parse_as(declared[position].info).ok()? });
        }
        let count = |position| outputs.iter().filter(|output| output.position == position).count();
        if !declared.iter().enumerate().all(|(position, output)| allows_count(output, count(position))) {
            return None;
        }

        let with_answer =
            |&question: &&AnyArtifact| (question.clone(), index.artifact(&question.id().persons_answer_id()).cloned());
        Some(Self {
            record: run.clone(),
            outputs,
            questions: index.questions_of(run).iter().map(with_answer).collect(),
        })
    }
}

fn allows_count(output: &OutputSpec, count: usize) -> bool {
    let (min, max) = output.amount.bounds();
    (output.filtered || count >= min) && count <= max
}
