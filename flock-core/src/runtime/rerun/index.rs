//! Looks up the artifacts and runs of a stored cascade, and the gates that would take them today.

use foldhash::HashMap;

use crate::agent::registered::RegisteredAgent;
use crate::agent::services::Services;
use crate::board::{GateId, GateMatch};
use crate::data::artifact::EXTERNAL;
use crate::data::record::RunRecord;
use crate::runtime::matching::Matcher;
use crate::store::WholeCascade;
use crate::{AnyArtifact, ArtifactId, RunId};

/// A stored cascade, beside the flock that is to run it again.
pub(crate) struct Index<'a> {
    pub(crate) cascade: &'a WholeCascade,
    pub(super) services: &'a Services,
    pub(super) matcher: &'a Matcher,
    positions: HashMap<&'a ArtifactId, usize>,
    /// By the position of the artifact.
    matches: Vec<Vec<GateMatch>>,
    consumers: HashMap<&'a ArtifactId, Vec<&'a RunRecord>>,
    /// By run, the questions that it asked.
    questions: HashMap<RunId, Vec<&'a AnyArtifact>>,
}

impl<'a> Index<'a> {
    /// It asks the gates' predicates about every artifact.
    pub(crate) fn new(cascade: &'a WholeCascade, services: &'a Services, matcher: &'a Matcher) -> Self {
        let positions = cascade.artifacts.iter().map(AnyArtifact::id).zip(0..).collect();
        let mut matches = Vec::new();
        let mut questions = HashMap::<_, Vec<_>>::default();
        for artifact in &cascade.artifacts {
            if artifact.is_question() {
                questions.entry(RunId::derive(artifact.produced_by(), artifact.parents())).or_default().push(artifact);
            }
            let reaches_gates = !artifact.is_question_or_answer();
            let arrival = reaches_gates.then(|| matcher.arrival(artifact.clone(), false));
            matches.push(arrival.map(|arrival| arrival.matches.into_vec()).unwrap_or_default());
        }
        let mut consumers = HashMap::<_, Vec<_>>::default();
        for run in &cascade.runs {
            for input in run.inputs() {
                consumers.entry(input).or_default().push(run);
            }
        }
        Self { cascade, services, matcher, positions, matches, consumers, questions }
    }

    pub(super) fn position(&self, id: &ArtifactId) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub(crate) fn artifact(&self, id: &ArtifactId) -> Option<&'a AnyArtifact> {
        Some(&self.cascade.artifacts[self.position(id)?])
    }

    pub(super) fn inputs_of(&self, run: &'a RunRecord) -> impl Iterator<Item = &'a AnyArtifact> {
        run.inputs().iter().filter_map(|id| self.artifact(id))
    }

    pub(super) fn consumers_of(&self, id: &ArtifactId) -> &[&'a RunRecord] {
        self.consumers.get(id).map_or(&[], Vec::as_slice)
    }

    /// The gates that accept the artifact, other than those with a `when(..)`.
    pub(super) fn matches_of(&self, id: &ArtifactId) -> &[GateMatch] {
        self.position(id).map_or(&[], |position| &self.matches[position])
    }

    pub(super) fn questions_of(&self, run: &RunRecord) -> &[&'a AnyArtifact] {
        self.questions.get(&run.id()).map_or(&[], Vec::as_slice)
    }

    /// Those of inner workflows are left out, since no artifact of the cascade reaches them.
    pub(super) fn agents(&self) -> impl Iterator<Item = &'a RegisteredAgent> + use<'a> {
        self.matcher.agents.iter().map(|agent| &**agent).take_while(|agent| !agent.is_inner())
    }

    pub(super) fn agent_of(&self, gate: GateId) -> &'a RegisteredAgent {
        &self.matcher.agents[self.services.plan.gates[gate].agent]
    }

    /// Whether the agent has run in the cascade, or one of its gates would take an artifact of it.
    pub(crate) fn involves(&self, agent: &RegisteredAgent) -> bool {
        let name = agent.name();
        let deciding_gates = agent.declared.gates.iter().filter(|gate| !gate.when.is_empty());
        let is_in_cascade = |name| self.cascade.artifacts.iter().any(|artifact| artifact.type_name() == name);
        self.cascade.runs.iter().any(|run| run.agent() == &**name)
            || self.matches.iter().flatten().any(|accepted| self.agent_of(accepted.gate).name() == name)
            || deciding_gates.flat_map(|gate| gate.slots).any(|slot| is_in_cascade(slot.info.name))
    }

    /// Whether it is an unsure decision that goes to the inbox, which it does if a gate routes on it.
    pub(super) fn is_left_to_person(&self, artifact: &AnyArtifact) -> bool {
        artifact.is_unsure() && self.services.plan.gates.iter().any(|gate| gate.spec.tests_answer(artifact))
    }

    /// Whether it came from outside: a publish, or a person's answer to an unsure decision. The answer to a run's
    /// question goes with that run.
    pub(crate) fn is_from_outside(&self, artifact: &AnyArtifact) -> bool {
        let is_question = |id| self.artifact(id).is_some_and(AnyArtifact::is_question);
        artifact.produced_by() == EXTERNAL && !(artifact.is_answer() && artifact.parents().iter().any(is_question))
    }
}
