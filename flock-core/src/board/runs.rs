//! Starts and ends runs: once for each distinct set of inputs, and not for ever in a cycle.

use std::sync::Arc;

use smallvec::SmallVec;

use super::gather::{Source, Upstream};
use super::{AgentId, Board, Effect, GateId, Input, Inputs, Token};
use crate::CorrelationId;
use crate::data::lineage::Trail;

slotmap::new_key_type! {
    pub(crate) struct RunKey;
}

#[derive(Clone)]
pub(super) struct Running {
    pub(super) trail: Arc<Trail>,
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
    pub(crate) trail: Arc<Trail>,
    pub(crate) tenant: Option<Arc<str>>,
    /// Set if the run must fail without executing, which reports it like any other failure.
    pub(crate) doom: Option<Doom>,
    /// It has come round a cycle, and counts for the breaker.
    pub(crate) is_reentry: bool,
    /// A durable store has its inputs on record.
    pub(crate) is_claimed: bool,
}

impl<T> Start<T> {
    pub(crate) fn new(agent: AgentId, inputs: SmallVec<[T; 2]>, trail: Arc<Trail>) -> Self {
        let (key, gate, tenant, doom, is_reentry, is_claimed) = Default::default();
        Self { key, agent, gate, inputs, trail, tenant, doom, is_reentry, is_claimed }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Doom {
    Fault(Box<str>),
    Breaker {
        limit: u32,
    },
    #[cfg(feature = "cluster")]
    Error(Box<str>),
}

impl<T: Token> Board<T> {
    pub(super) fn start(&mut self, paired: Inputs<T>) {
        self.start_with_collected(&paired, &[]);
    }

    pub(super) fn start_with_collected(&mut self, paired: &[Input<T>], collected: &[&Input<T>]) {
        let gate = paired[0].verdict.gate;
        let agent = self.plan.gates[gate].agent;
        if self.plan.agents[agent].gates.len() > 1 && !self.is_first_firing(agent, paired, collected) {
            return paired.iter().for_each(|input| self.drop_input(input));
        }
        let mut trail = self.merged_trail(paired, collected);
        let is_reentry =
            self.plan.agents[agent].cycle.is_some() && self.plan.begin_lap(agent, &members(paired), &mut trail);
        let lap = (is_reentry, if is_reentry { self.count_lap(agent, &trail) } else { None });
        if collected.is_empty() {
            return self.begin(Upstream::Run(gate), paired.iter(), trail, lap);
        }
        let mut inputs: Vec<_> = paired.iter().chain(collected.iter().copied()).collect();
        inputs.sort_by_key(|input| input.verdict.slot);
        self.begin(Upstream::Run(gate), inputs.into_iter(), trail, lap);
    }

    pub(super) fn start_doomed(&mut self, input: Input<T>, doom: Doom) {
        self.begin(input.upstream(), std::iter::once(&input), input.token.trail().clone(), (false, Some(doom)));
    }

    fn begin<'a>(
        &mut self,
        upstream: Upstream,
        members: impl Iterator<Item = &'a Input<T>>,
        trail: Arc<Trail>,
        (is_reentry, doom): (bool, Option<Doom>),
    ) where
        T: 'a,
    {
        let (gate, mut inputs, mut tenant) = (upstream.gate(), SmallVec::new(), None);
        for member in members {
            inputs.push(member.token.clone());
            tenant = tenant.or(member.verdict.tenant());
        }
        let start = Start::new(self.plan.gates[gate].agent, inputs, trail);
        self.launch(upstream, Start { gate, tenant: tenant.cloned(), doom, is_reentry, ..start });
    }

    #[inline]
    pub(super) fn launch(&mut self, upstream: Upstream, mut start: Start<T>) {
        let source = self.add_source(upstream, &start.trail);
        start.key = self.running.insert(Running { trail: start.trail.clone(), source });
        self.note_started(&start.trail, start.key);
        self.effects.push_back(Effect::Start(start));
    }

    pub(super) fn end_run(&mut self, key: RunKey, failed: bool) {
        if let Some(Running { trail, source }) = self.running.remove(key) {
            self.remove_source(source, &trail, failed);
            self.wake_undecided(&trail, Some(key));
            self.note_ended(&trail);
        }
    }

    pub(super) fn merged_trail(&self, paired: &[Input<T>], collected: &[&Input<T>]) -> Arc<Trail> {
        let (gate, first) = (paired[0].verdict.gate, paired[0].token.trail());
        let adds_nothing = |input: &Input<T>| {
            Arc::ptr_eq(input.token.trail(), first) && self.plan.gates[gate].slots[input.verdict.slot].barred.is_none()
        };
        if collected.is_empty() && paired.iter().all(adds_nothing) {
            return first.clone();
        }
        let collected: Vec<_> = collected.iter().map(|input| input.token.trail()).collect();
        self.plan.trail_of(gate, &members(paired), &collected, self.plan.gates[gate].spec.batch.is_some())
    }

    /// The oldest input's cascade keeps the record: another gate that could repeat this set still holds that input.
    fn is_first_firing(&mut self, agent: AgentId, paired: &[Input<T>], collected: &[&Input<T>]) -> bool {
        let inputs = || paired.iter().chain(collected.iter().copied());
        let oldest = inputs().min_by_key(|input| input.seq).unwrap_or(&paired[0]);
        self.note_firing(&oldest.token.trail().cascade, agent, inputs().map(|input| input.token.fingerprint()))
    }

    pub(super) fn note_firing(
        &mut self,
        cascade: &CorrelationId,
        agent: AgentId,
        inputs: impl Iterator<Item = u64>,
    ) -> bool {
        let mut set: SmallVec<_> = inputs.collect();
        set.sort_unstable();
        self.cascade_mut(cascade).rare().fired.insert((agent, set))
    }
}

fn members<T>(inputs: &[Input<T>]) -> SmallVec<[(usize, &T); 4]> {
    inputs.iter().map(|input| (input.verdict.slot, &input.token)).collect()
}
