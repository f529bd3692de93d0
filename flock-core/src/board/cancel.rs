//! Stops the work of a cancelled cascade, and tells of the partners that it had.

use super::{Arrival, ArtifactRef, Board, Effect, Inputs, RunKey};
use crate::CorrelationId;
use crate::data::lineage::Lineage;

impl<T: ArtifactRef> Board<T> {
    pub(crate) fn is_cancelled(&self, lineage: &Lineage) -> bool {
        lineage.is_cancelled(|id| self.was_cancelled(id))
    }

    fn was_cancelled(&self, id: &CorrelationId) -> bool {
        self.cascades.get(id).is_some_and(|cascade| cascade.cancelled)
    }

    pub(super) fn cancel_cascade(&mut self, id: &CorrelationId) {
        let mut cancel_effects = self.stand_ins.cancel_effects(id, |id| self.was_cancelled(id), |_| true);
        let mut runs = Vec::new();
        let mut held = Vec::new();
        for ended in cancel_effects.ended() {
            let cascade = self.cascade_mut(ended);
            cascade.cancelled = true;
            runs.extend(cascade.runs.iter().copied());
            held.extend(cascade.held.iter().copied());
        }
        let running = runs.iter().filter_map(|run| Some(&self.running.get(*run)?.lineage));
        let waiting = held.iter().filter_map(|key| Some(self.held.get(*key)?.input.artifact.lineage()));
        let mut stopped = Vec::new();
        for members in running.chain(waiting).filter_map(|lineage| lineage.members.as_ref()) {
            let partners = cancel_effects.ended().flat_map(|ended| members.paired_with(ended));
            stopped.extend(partners.filter(|partner| !self.was_cancelled(partner)).cloned());
        }
        cancel_effects.stopped.extend(stopped);
        if !cancel_effects.is_empty() {
            self.effects.push_back(Effect::CancelEffects(Box::new(cancel_effects)));
        }

        // Partners look for new ones only once all that is cancelled has gone.
        let mut partners = Inputs::new();
        for key in held {
            if self.held.get(key).is_some_and(|held| self.is_cancelled(held.input.artifact.lineage()))
                && let Some(input) = self.evict(key, &mut partners)
            {
                self.drop_input(&input);
            }
        }
        self.deliver_again(partners);
        for run in runs {
            if self.running.get(run).is_some_and(|running| self.is_cancelled(&running.lineage)) {
                self.end_run(run, false);
                self.effects.push_back(Effect::Abort(run));
            }
        }
    }

    /// A batch outlives some of its members, and what it has made for one of those starts nothing.
    pub(super) fn land(&mut self, run: RunKey, outputs: impl IntoIterator<Item = Arrival<T>>) {
        let is_batch = self.running.get(run).is_some_and(|running| running.lineage.has_several_members());
        for output in outputs {
            if is_batch { self.arrive_unless_cancelled(output) } else { self.arrive(output) }
        }
    }

    pub(super) fn arrive_unless_cancelled(&mut self, arrival: Arrival<T>) {
        if !self.is_cancelled(arrival.artifact.lineage()) {
            self.arrive(arrival);
            return;
        }
        for gate_match in &arrival.matches {
            self.effects.push_back(Effect::Dropped(gate_match.gate, arrival.artifact.clone()));
        }
    }
}
