//! Keeps the outcome of each `first(..)` of the original.
//!
//! A reused run takes no time, so a second race would be won by chance. While the winner is reused, the losers stay out
//! of the race. Once it is not, they run anew too.

use foldhash::{HashMap, HashSet};

use super::Index;
use crate::board::{ArtifactRef, GateId, GateMatch, Plan};
use crate::data::record::RunRecord;
use crate::data::rerun::RerunRequest;
use crate::spec::Take;
use crate::{AnyArtifact, ArtifactId};

#[derive(Default)]
pub(crate) struct Races {
    /// By the gate, and the fingerprint of the firing's first input.
    winners: HashMap<(GateId, u64), ArtifactId>,
    /// The winners over an agent that the rerun is to begin with.
    challenged: HashSet<ArtifactId>,
}

impl Races {
    pub(super) fn of(index: &Index<'_>, request: &RerunRequest) -> Self {
        let plan = &index.services.plan;
        let mut races = Self::default();
        for run in &index.cascade.runs {
            let Some((gate, first_input)) = index.matcher.gate_of(run).zip(run.inputs().first()) else { continue };
            let Some(slot) = plan.gates[gate].spec.slots.iter().find(|slot| slot.take == Take::First) else { continue };
            if let Some(winner) = index.inputs_of(run).find(|input| input.type_name() == slot.info.name) {
                races.winners.insert((gate, first_input.fingerprint()), winner.id().clone());
            }
        }
        for input in &index.cascade.artifacts {
            let gates = index.matches_of(input.id()).iter().map(|accepted| accepted.gate);
            let named = gates.filter(|&gate| request.runs_anew(index.agent_of(gate).name()));
            for &race in named.flat_map(|gate| plan.races_of(gate)) {
                let winner = races.winner(plan, race, input).cloned();
                races.challenged.extend(winner);
            }
        }
        races
    }

    /// What has won at the gate, in the firing whose first input the artifact descends from.
    fn winner(&self, plan: &Plan, gate: GateId, artifact: &AnyArtifact) -> Option<&ArtifactId> {
        let kind = plan.gates[gate].spec.slots[0].info.name_hash;
        let ancestor = artifact.lineage().branches.of_kind(kind).next_back()?;
        self.winners.get(&(gate, *ancestor.items().first()?))
    }

    /// What the artifact has lost to, if the match is one for a `first(..)`.
    pub(crate) fn lost_to(&self, plan: &Plan, accepted: &GateMatch, artifact: &AnyArtifact) -> Option<&ArtifactId> {
        let is_race = plan.gates[accepted.gate].spec.slots[accepted.slot].take == Take::First;
        self.winner(plan, accepted.gate, artifact).filter(|winner| is_race && *winner != artifact.id())
    }

    /// Whether a run of this gate on this input could only bring losers.
    pub(crate) fn has_no_chance(&self, plan: &Plan, gate: GateId, input: &AnyArtifact) -> bool {
        let races = plan.races_of(gate);
        !races.is_empty() && races.iter().all(|&race| self.winner(plan, race, input).is_some())
    }

    /// Whether an output of the run has a part in a race that is run again.
    pub(super) fn calls_for_rerun(
        &self,
        run: &RunRecord,
        index: &Index<'_>,
        is_stale: impl Fn(&ArtifactId) -> bool,
    ) -> bool {
        run.outputs().iter().filter_map(|id| index.artifact(id)).any(|output| {
            let matches = index.matches_of(output.id()).iter();
            let mut winners = matches.filter_map(|accepted| self.lost_to(&index.services.plan, accepted, output));
            self.challenged.contains(output.id()) || winners.any(&is_stale)
        })
    }

    /// Forgets the outcomes that the rerun decides anew.
    pub(super) fn reopen(&mut self, is_made_anew: impl Fn(&ArtifactId) -> bool) {
        self.winners.retain(|_, winner| !is_made_anew(winner));
    }
}
