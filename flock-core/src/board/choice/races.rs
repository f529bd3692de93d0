//! Stops the work that has lost at a `first(..)`.
//!
//! A *racer* is a run or a held input of an agent whose outputs lead to that slot and nowhere else. It has lost once a
//! group has fired that it was for (see [`Firing::has_outrun`]).

use std::sync::Arc;

use super::Firing;
use crate::board::indexed_queue::QueueEntry;
use crate::board::lineage::SideRole;
use crate::board::pairing::PoolScope;
use crate::board::waiting_inputs::HeldKey;
use crate::board::{ArtifactRef, Board, Effect, GateId, Input, Inputs, RunKey};
use crate::data::lineage::Lineage;

#[derive(Clone, Copy)]
pub(in crate::board) enum Racer {
    Run(RunKey),
    Input(HeldKey),
}

impl<T: ArtifactRef> Board<T> {
    /// Notes work at `gate` in each race that its agent is part of.
    #[inline(never)]
    pub(in crate::board) fn add_racer(&mut self, gate: GateId, lineage: &Arc<Lineage>, racer: Racer) {
        let scope = PoolScope::Cascade(lineage.cascade.clone());
        for race in self.plan.agents[self.plan.gates[gate].agent].races_for.clone() {
            let (seq, lineage) = (self.next_seq(), Some(lineage.clone()));
            let entry = QueueEntry { seq, lineage, role: SideRole::Descendant, tenant: None, value: racer };
            self.choice_mut(race, &scope).racers.insert(entry);
        }
    }

    /// Whether an input would only start work for a race that is over.
    #[inline(never)]
    pub(in crate::board) fn has_lost_race(&self, input: &Input<T>) -> bool {
        let lineage = input.artifact.lineage();
        let scope = input.cascade_scope();
        let fit = scope.fit(lineage, SideRole::Descendant, None);
        let races = &self.plan.agents[self.plan.gates[input.gate_match.gate].agent].races_for;
        let mut firings =
            races.iter().filter_map(|&race| self.choice(race, &scope)).flat_map(|race| race.firings.fitting(&fit, 0));
        firings.any(|firing| firing.value.has_outrun(&lineage.branches))
    }

    /// Stops the losers of a group that has fired. This waits for the end of the step, when the winner's run has ended.
    #[inline(never)]
    pub(in crate::board) fn stop_losers(&mut self, gate: GateId, group: &Lineage, firing: &Firing) {
        let scope = PoolScope::Cascade(group.cascade.clone());
        let fit = scope.fit(group, SideRole::Descendant, None);
        let racers = &mut self.choice_mut(gate, &scope).racers;
        let has_lost = |racer: &&QueueEntry<Racer>| racer.side().is_some_and(|side| firing.has_outrun(side.branches));
        let losers: Vec<_> = racers.fitting(&fit, 0).filter(has_lost).map(|racer| (racer.seq, racer.value)).collect();
        for (seq, _) in &losers {
            racers.remove(*seq);
        }
        for (_, loser) in losers {
            match loser {
                Racer::Run(run) if self.running.contains_key(run) => {
                    self.end_run(run, false);
                    self.effects.push_back(Effect::Abort(run));
                }
                Racer::Run(_) => {}
                Racer::Input(held) => {
                    let mut partners = Inputs::new();
                    for input in self.evict(held, &mut partners).into_iter().chain(partners) {
                        self.drop_input(&input);
                    }
                }
            }
        }
    }
}
