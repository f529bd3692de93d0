//! Starts and ends runs: once for each distinct set of inputs, and not for ever in a cycle.

use std::sync::Arc;

use smallvec::SmallVec;

use super::gather::{Source, Upstream};
use super::{AgentId, ArtifactRef, Board, Effect, GateId, Input, Inputs};
use crate::CorrelationId;
use crate::data::lineage::Lineage;

slotmap::new_key_type! {
    pub(crate) struct RunKey;
}

#[derive(Clone)]
pub(super) struct Running {
    pub(super) lineage: Arc<Lineage>,
    pub(super) source: Source,
}

impl Running {
    pub(super) fn gate(&self) -> GateId {
        self.source.upstream.gate()
    }
}

/// A run to execute, and then to hand back to `finish`.
pub(crate) struct Start<T> {
    pub(crate) key: RunKey,
    pub(crate) agent: AgentId,
    pub(crate) gate: GateId,
    /// In the gate's declared order, and oldest first within a type.
    pub(crate) inputs: SmallVec<[T; 2]>,
    pub(crate) lineage: Arc<Lineage>,
    pub(crate) tenant: Option<Arc<str>>,
    /// Set if the run must fail without executing, which reports it like any other failure.
    pub(crate) forced_failure: Option<ForcedFailure>,
    /// It has come round a cycle, and counts for the breaker.
    pub(crate) is_reentry: bool,
    /// A durable store has its inputs on record.
    pub(crate) is_claimed: bool,
}

impl<T> Start<T> {
    pub(crate) fn new(agent: AgentId, inputs: SmallVec<[T; 2]>, lineage: Arc<Lineage>) -> Self {
        let (key, gate, tenant, forced_failure, is_reentry, is_claimed) = Default::default();
        Self { key, agent, gate, inputs, lineage, tenant, forced_failure, is_reentry, is_claimed }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ForcedFailure {
    Fault(Box<str>),
    Breaker {
        limit: u32,
    },
    #[cfg(feature = "cluster")]
    Error(Box<str>),
}

impl ForcedFailure {
    /// Whether a predicate of the gate has failed. The input then never entered the gate, and each gate reports its own.
    pub(crate) fn is_gate_fault(&self) -> bool {
        matches!(self, Self::Fault(_))
    }
}

/// Inputs in an order that does not depend on the gate. The gates of one agent fire only once on each such set.
pub(crate) fn input_set<I>(inputs: impl Iterator<Item = I>, fingerprint: impl FnMut(&I) -> u64) -> SmallVec<[I; 2]> {
    let mut set: SmallVec<_> = inputs.collect();
    set.sort_unstable_by_key(fingerprint);
    set
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn start(&mut self, paired: Inputs<T>) {
        self.start_with_collected(&paired, &[]);
    }

    pub(super) fn start_with_collected(&mut self, paired: &[Input<T>], collected: &[&Input<T>]) {
        let gate = paired[0].gate_match.gate;
        let agent = self.plan.gates[gate].agent;
        if self.plan.agents[agent].gates.len() > 1 && !self.is_first_firing(agent, paired, collected) {
            return paired.iter().for_each(|input| self.drop_input(input));
        }
        let mut lineage = self.merged_lineage(paired, collected);
        let is_reentry =
            self.plan.agents[agent].cycle.is_some() && self.plan.enter_cycle(agent, &members(paired), &mut lineage);
        let cycle_entry = (is_reentry, if is_reentry { self.count_iteration(agent, &lineage) } else { None });
        if collected.is_empty() {
            return self.begin(Upstream::Run(gate), paired.iter(), lineage, cycle_entry);
        }
        let mut inputs: Vec<_> = paired.iter().chain(collected.iter().copied()).collect();
        inputs.sort_by_key(|input| input.gate_match.slot);
        self.begin(Upstream::Run(gate), inputs.into_iter(), lineage, cycle_entry);
    }

    pub(super) fn start_forced_failure(&mut self, input: Input<T>, forced_failure: ForcedFailure) {
        self.begin(
            input.upstream(),
            std::iter::once(&input),
            input.artifact.lineage().clone(),
            (false, Some(forced_failure)),
        );
    }

    fn begin<'a>(
        &mut self,
        upstream: Upstream,
        members: impl Iterator<Item = &'a Input<T>>,
        lineage: Arc<Lineage>,
        (is_reentry, forced_failure): (bool, Option<ForcedFailure>),
    ) where
        T: 'a,
    {
        let (gate, mut inputs, mut tenant) = (upstream.gate(), SmallVec::new(), None);
        for member in members {
            inputs.push(member.artifact.clone());
            tenant = tenant.or(member.gate_match.tenant());
        }
        let start = Start::new(self.plan.gates[gate].agent, inputs, lineage);
        self.launch(upstream, Start { gate, tenant: tenant.cloned(), forced_failure, is_reentry, ..start });
    }

    #[inline]
    pub(super) fn launch(&mut self, upstream: Upstream, mut start: Start<T>) {
        let source = self.add_source(upstream, &start.lineage);
        start.key = self.running.insert(Running { lineage: start.lineage.clone(), source });
        self.note_started(&start.lineage, start.key);
        self.effects.push_back(Effect::Start(start));
    }

    pub(super) fn end_run(&mut self, key: RunKey, failed: bool) {
        if let Some(Running { lineage, source }) = self.running.remove(key) {
            self.remove_source(source, &lineage, failed);
            self.wake_undecided(&lineage, Some(key));
            self.note_ended(&lineage);
        }
    }

    pub(super) fn merged_lineage(&self, paired: &[Input<T>], collected: &[&Input<T>]) -> Arc<Lineage> {
        let (gate, first) = (paired[0].gate_match.gate, paired[0].artifact.lineage());
        let adds_nothing = |input: &Input<T>| {
            Arc::ptr_eq(input.artifact.lineage(), first)
                && self.plan.gates[gate].slots[input.gate_match.slot].barred.is_none()
        };
        if collected.is_empty() && paired.iter().all(adds_nothing) {
            return first.clone();
        }
        let collected: Vec<_> = collected.iter().map(|input| input.artifact.lineage()).collect();
        self.plan.lineage_of(gate, &members(paired), &collected, self.plan.gates[gate].spec.batch.is_some())
    }

    /// The oldest input's cascade keeps the record: another gate that could repeat this set still holds that input.
    fn is_first_firing(&mut self, agent: AgentId, paired: &[Input<T>], collected: &[&Input<T>]) -> bool {
        let inputs = || paired.iter().chain(collected.iter().copied());
        let oldest = inputs().min_by_key(|input| input.seq).unwrap_or(&paired[0]);
        self.note_firing(&oldest.artifact.lineage().cascade, agent, inputs().map(|input| input.artifact.fingerprint()))
    }

    pub(super) fn note_firing(
        &mut self,
        cascade: &CorrelationId,
        agent: AgentId,
        inputs: impl Iterator<Item = u64>,
    ) -> bool {
        let set = input_set(inputs, |fingerprint| *fingerprint);
        self.cascade_mut(cascade).extras().fired.insert((agent, set))
    }
}

fn members<T>(inputs: &[Input<T>]) -> SmallVec<[(usize, &T); 4]> {
    inputs.iter().map(|input| (input.gate_match.slot, &input.artifact)).collect()
}
