//! Stops the work of a cancelled cascade, and reports the partner cascades that lose work with it.

use super::waiting_inputs::HeldKey;
use super::{ArtifactRef, Board, CancelEffects, Effect, Inputs, RunKey};
use crate::CorrelationId;
use crate::data::lineage::Lineage;

impl<T: ArtifactRef> Board<T> {
    /// Whether cancellations have stopped the work that has this lineage.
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
        self.add_stopped_partners(&mut cancel_effects, &runs, &held);
        if !cancel_effects.is_empty() {
            self.effects.push_back(Effect::CancelEffects(Box::new(cancel_effects)));
        }
        self.drop_cancelled_inputs(held);
        // The offers of a call serve no other cascade, and go with its record.
        if self.plan.has_choice && !id.is_call() {
            self.drop_cancelled_offers();
        }
        self.abort_cancelled_runs(runs);
    }

    /// Adds the cascades that these runs and inputs had paired with a cancelled one.
    fn add_stopped_partners(&self, cancel_effects: &mut CancelEffects, runs: &[RunKey], held: &[HeldKey]) {
        let running = runs.iter().filter_map(|run| Some(&self.running.get(*run)?.lineage));
        let waiting = held.iter().filter_map(|key| Some(self.held.get(*key)?.input.artifact.lineage()));
        let mut stopped = Vec::new();
        for members in running.chain(waiting).filter_map(|lineage| lineage.extras.members.as_ref()) {
            let partners = cancel_effects.ended().flat_map(|ended| members.paired_with(ended));
            stopped.extend(partners.filter(|partner| !self.was_cancelled(partner)).cloned());
        }
        cancel_effects.stopped.extend(stopped);
    }

    fn drop_cancelled_inputs(&mut self, held: Vec<HeldKey>) {
        // Their partners pair again only once every cancelled input has gone.
        let mut partners = Inputs::new();
        for key in held {
            if self.held.get(key).is_some_and(|held| self.is_cancelled(held.input.artifact.lineage()))
                && let Some(input) = self.evict(key, &mut partners)
            {
                self.drop_input(&input);
            }
        }
        self.deliver_again(partners);
    }

    fn abort_cancelled_runs(&mut self, runs: Vec<RunKey>) {
        for run in runs {
            if self.running.get(run).is_some_and(|running| self.is_cancelled(&running.lineage)) {
                self.end_run(run, false);
                self.effects.push_back(Effect::Abort(run));
            }
        }
    }
}
