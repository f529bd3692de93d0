//! Calls of inner workflows: which run waits for which cascade, and when that cascade is over.
//!
//! A call *returns* once it has no run, no timer and no unsure decision. Nobody can publish into it, so what its gates
//! still hold then expires. A call whose caller ends first is *abandoned*, which cancels it.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Arrival, ArtifactRef, Board, Effect, Input, Inputs, RunKey};
use crate::base::clock::Time;
use crate::{CorrelationId, ExpiryReason};

#[derive(Default)]
pub(super) struct Calls {
    pub(super) open: HashMap<CorrelationId, OpenCall>,
    by_caller: HashMap<RunKey, CallsOfRun>,
    /// How many unsure decisions of each call wait for a person. On Temporal an answer may overtake its decision.
    pub(super) undecided: HashMap<CorrelationId, i64>,
    /// The calls to cancel at the end of this step.
    pub(super) to_abandon: Vec<CorrelationId>,
}

#[derive(Clone, Copy)]
pub(super) struct OpenCall {
    pub(super) caller: RunKey,
    /// It stays open until the caller's journal says so too.
    pub(super) has_returned: bool,
}

#[derive(Default)]
struct CallsOfRun {
    cascades: BTreeSet<CorrelationId>,
    returned: usize,
}

impl Calls {
    pub(super) fn insert(&mut self, cascade: CorrelationId, call: OpenCall) {
        let of_run = self.by_caller.entry(call.caller).or_default();
        of_run.returned += usize::from(call.has_returned);
        of_run.cascades.insert(cascade.clone());
        self.open.insert(cascade, call);
    }

    pub(super) fn waits_for_decision(&self, cascade: &CorrelationId) -> bool {
        self.undecided.get(cascade).is_some_and(|count| *count > 0)
    }

    /// Whether the run is about to execute again, and so must keep its cascade from settling.
    pub(super) fn has_returned_to(&self, run: RunKey) -> bool {
        self.by_caller.get(&run).is_some_and(|calls| calls.returned > 0)
    }

    #[inline]
    pub(super) fn end_caller(&mut self, run: RunKey) {
        if self.by_caller.is_empty() {
            return;
        }
        for cascade in self.by_caller.remove(&run).unwrap_or_default().cascades {
            if self.open.remove(&cascade).is_some_and(|call| !call.has_returned) {
                self.to_abandon.push(cascade);
            }
        }
    }
}

impl<T: ArtifactRef> Board<T> {
    /// Notes that `caller` waits for these calls, and delivers their `inputs`. After a restart there are no inputs.
    pub(crate) fn begin_calls(
        &mut self,
        now: Time,
        caller: RunKey,
        cascades: impl IntoIterator<Item = CorrelationId>,
        inputs: impl IntoIterator<Item = Arrival<T>>,
    ) {
        self.step(now, |board| {
            for cascade in cascades {
                // A call whose input no gate takes has no other reason to be looked at.
                board.cascade_mut(&cascade);
                if board.is_running(caller) {
                    board.calls.insert(cascade, OpenCall { caller, has_returned: false });
                } else {
                    board.abandon(cascade);
                }
            }
            for input in inputs {
                board.arrive_unless_cancelled(&input);
            }
        });
    }

    pub(crate) fn has_calls(&self) -> bool {
        !self.calls.open.is_empty() || !self.calls.undecided.is_empty()
    }

    /// Forgets a call whose [return](Effect::Returned) is in its caller's journal. `None` if that run has ended.
    pub(crate) fn end_call(&mut self, cascade: &CorrelationId) -> Option<RunKey> {
        let OpenCall { caller, has_returned } = self.calls.open.remove(cascade)?;
        let of_run = self.calls.by_caller.get_mut(&caller)?;
        of_run.returned -= usize::from(has_returned);
        of_run.cascades.remove(cascade);
        Some(caller)
    }

    /// Keeps a call from returning while `count` more of its decisions are in the inbox. Call it before the deciding
    /// run's [`finish`](Self::finish).
    pub(crate) fn add_undecided(&mut self, cascade: &CorrelationId, count: i64) {
        let undecided = self.calls.undecided.entry(cascade.clone()).or_default();
        *undecided += count;
        if *undecided == 0 {
            self.calls.undecided.remove(cascade);
        }
    }

    /// An unsure decision of a call has left the inbox. Its subject must have been delivered by now.
    pub(crate) fn remove_undecided(&mut self, now: Time, cascade: &CorrelationId) {
        self.step(now, |board| {
            board.add_undecided(cascade, -1);
            board.cascade_mut(cascade);
        });
    }

    pub(super) fn abandon(&mut self, cascade: CorrelationId) {
        self.calls.undecided.remove(&cascade);
        self.cancel_cascade(&cascade);
        self.effects.push_back(Effect::Abandoned(cascade));
    }

    /// Takes the next step towards the return of a call. True if that has changed its cascade.
    pub(super) fn advance_call(&mut self, id: &CorrelationId) -> bool {
        let Some(cascade) = self.cascades.get(id) else { return false };
        if cascade.cancelled {
            self.calls.undecided.remove(id);
        }
        if cascade.active > 0 || self.calls.waits_for_decision(id) {
            return false;
        }
        let has_timers = cascade.timed > 0;
        // Nothing but its own runs could fill its batches.
        if self.flush_most_upstream(self.batches_of(id)) {
            return true;
        }
        if has_timers || self.calls.open.get(id).is_none_or(|call| call.has_returned) {
            return false;
        }
        self.expire_stuck_inputs(id) || self.return_call(id)
    }

    fn expire_stuck_inputs(&mut self, id: &CorrelationId) -> bool {
        let mut stuck = Inputs::new();
        for key in self.held_keys_of(id) {
            let evicted = self.evict(key, &mut stuck);
            stuck.extend(evicted);
        }
        let has_any = !stuck.is_empty();
        for Input { artifact, gate_match, .. } in stuck {
            let reason = ExpiryReason::Stuck;
            self.effects.push_back(Effect::Expired { gate: gate_match.gate, artifact, reason, candidates: Vec::new() });
        }
        has_any
    }

    fn return_call(&mut self, id: &CorrelationId) -> bool {
        let Some(call) = self.calls.open.get_mut(id) else { return false };
        call.has_returned = true;
        let caller = call.caller;
        self.calls.by_caller.entry(caller).or_default().returned += 1;
        self.wake(caller);
        // No inner run is ever retried, so its failure need not be remembered.
        if let Some(extras) = self.cascades.get_mut(id).and_then(|cascade| cascade.extras.as_mut()) {
            let collectors = std::mem::take(&mut extras.collectors);
            self.drop_collectors(collectors);
        }
        self.effects.push_back(Effect::Returned { caller, call: id.clone() });
        true
    }
}
