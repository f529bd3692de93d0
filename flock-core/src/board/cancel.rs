//! Stops the work of a cancelled cascade, and tells of the partners that it had.

use super::{Arrival, Board, Effect, Inputs, RunKey, Token};
use crate::CorrelationId;
use crate::data::lineage::Trail;

impl<T: Token> Board<T> {
    pub(crate) fn is_cancelled(&self, trail: &Trail) -> bool {
        trail.is_cancelled(|id| self.was_cancelled(id))
    }

    fn was_cancelled(&self, id: &CorrelationId) -> bool {
        self.cascades.get(id).is_some_and(|cascade| cascade.cancelled)
    }

    pub(super) fn cancel_cascade(&mut self, id: &CorrelationId) {
        let mut fallout = self.stand_ins.fallout(id, |id| self.was_cancelled(id), |_| true);
        let mut runs = Vec::new();
        let mut held = Vec::new();
        for ended in fallout.ended() {
            let cascade = self.cascade_mut(ended);
            cascade.cancelled = true;
            runs.extend(cascade.runs.iter().copied());
            held.extend(cascade.held.iter().copied());
        }
        let running = runs.iter().filter_map(|run| Some(&self.running.get(*run)?.trail));
        let waiting = held.iter().filter_map(|key| Some(self.held.get(*key)?.input.token.trail()));
        let mut stopped = Vec::new();
        for members in running.chain(waiting).filter_map(|trail| trail.members.as_ref()) {
            let partners = fallout.ended().flat_map(|ended| members.paired_with(ended));
            stopped.extend(partners.filter(|partner| !self.was_cancelled(partner)).cloned());
        }
        fallout.stopped.extend(stopped);
        if !fallout.is_empty() {
            self.effects.push_back(Effect::Fallout(Box::new(fallout)));
        }

        // Partners look for new ones only once all that is cancelled has gone.
        let mut partners = Inputs::new();
        for key in held {
            if self.held.get(key).is_some_and(|held| self.is_cancelled(held.input.token.trail()))
                && let Some(input) = self.evict(key, &mut partners)
            {
                self.drop_input(&input);
            }
        }
        self.deliver_again(partners);
        for run in runs {
            if self.running.get(run).is_some_and(|running| self.is_cancelled(&running.trail)) {
                self.end_run(run, false);
                self.effects.push_back(Effect::Abort(run));
            }
        }
    }

    /// A batch outlives some of its members, and what it has made for one of those starts nothing.
    pub(super) fn land(&mut self, run: RunKey, outputs: impl IntoIterator<Item = Arrival<T>>) {
        let is_batch = self.running.get(run).is_some_and(|running| running.trail.has_several_members());
        for output in outputs {
            if is_batch && self.is_cancelled(output.token.trail()) {
                self.effects.extend(output.verdicts.iter().map(|it| Effect::Dropped(it.gate, output.token.clone())));
            } else {
                self.arrive(output);
            }
        }
    }
}
