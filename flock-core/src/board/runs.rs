//! Starts and ends runs: once for each distinct set of inputs, and not for ever in a cycle.

use std::sync::Arc;

use smallvec::SmallVec;

use super::choice::Racer;
use super::collect_sources::{SourceHandle, UpstreamWork};
use super::{AgentId, ArtifactRef, Board, Effect, GateId, Input, Inputs};
use crate::CorrelationId;
use crate::data::lineage::Lineage;

slotmap::new_key_type! {
    pub(crate) struct RunKey;
}

/// A run that has started and not ended.
#[derive(Clone)]
pub(super) struct StartedRun {
    pub(super) lineage: Arc<Lineage>,
    pub(super) source: SourceHandle,
}

impl StartedRun {
    pub(super) fn gate(&self) -> GateId {
        self.source.upstream.gate()
    }
}

/// A run for the driver to execute, and then to report with `finish`.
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
    /// Whether the work has come round a cycle to this agent again, so that the run counts for the breaker.
    pub(crate) is_reentry: bool,
    /// Whether a durable store has recorded the run's inputs.
    pub(crate) is_claimed: bool,
}

impl<T> Start<T> {
    pub(crate) fn new(agent: AgentId, inputs: SmallVec<[T; 2]>, lineage: Arc<Lineage>) -> Self {
        Self {
            key: RunKey::default(),
            agent,
            gate: 0,
            inputs,
            lineage,
            tenant: None,
            forced_failure: None,
            is_reentry: false,
            is_claimed: false,
        }
    }
}

/// Why a run must fail without executing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ForcedFailure {
    /// A predicate or a join key of the gate failed, with this message.
    GateFault(Box<str>),
    /// The circuit breaker has tripped.
    Breaker { limit: u32 },
    /// The Temporal driver fails the run, with this message.
    #[cfg(feature = "cluster")]
    Error(Box<str>),
}

impl ForcedFailure {
    /// Whether a predicate of the gate has failed. The input then never entered the gate, and each gate reports its
    /// own.
    pub(crate) fn is_gate_fault(&self) -> bool {
        matches!(self, Self::GateFault(_))
    }
}

/// Sorts inputs into an order that does not depend on the gate. An agent runs only once on each such set.
pub(crate) fn input_set<I>(inputs: impl Iterator<Item = I>, fingerprint: impl FnMut(&I) -> u64) -> SmallVec<[I; 2]> {
    let mut set: SmallVec<_> = inputs.collect();
    set.sort_unstable_by_key(fingerprint);
    set
}

impl<T: ArtifactRef> Board<T> {
    pub(super) fn start(&mut self, paired: Inputs<T>) {
        self.start_with_collected(&paired, &[]);
    }

    /// Starts a run, unless another gate of the agent has already fired on the same inputs.
    pub(super) fn start_with_collected(&mut self, paired: &[Input<T>], collected: &[&Input<T>]) {
        let gate = paired[0].gate_match.gate;
        let agent = self.plan.gates[gate].agent;
        if self.plan.agents[agent].gates.len() > 1 && !self.is_first_firing(agent, paired, collected) {
            for input in paired {
                self.drop_input(input);
            }
            return;
        }
        let mut lineage = self.merged_lineage(paired, collected);
        let is_reentry = self.plan.agents[agent].cycle.is_some() && {
            // An offer from before the loop may serve every round, and must not make each look like a new entry.
            let mut required = with_slots(paired);
            required.retain(|(slot, _)| !self.plan.gates[gate].spec.slots[*slot].take.is_choice());
            self.plan.enter_cycle(agent, &required, &mut lineage)
        };
        let forced_failure = if is_reentry { self.count_iteration(agent, &lineage) } else { None };
        let start = if collected.is_empty() {
            self.new_start(gate, paired.iter(), lineage)
        } else {
            let mut inputs: Vec<_> = paired.iter().chain(collected.iter().copied()).collect();
            inputs.sort_by_key(|input| input.gate_match.slot);
            self.new_start(gate, inputs.into_iter(), lineage)
        };
        self.launch(UpstreamWork::Run(gate), Start { forced_failure, is_reentry, ..start });
    }

    /// Starts a run that only reports the failure of a gate on this input.
    pub(super) fn start_forced_failure(&mut self, input: Input<T>, forced_failure: ForcedFailure) {
        let start = self.new_start(input.gate_match.gate, std::iter::once(&input), input.artifact.lineage().clone());
        self.launch(input.upstream(), Start { forced_failure: Some(forced_failure), ..start });
    }

    #[inline]
    fn new_start<'a>(&self, gate: GateId, inputs: impl Iterator<Item = &'a Input<T>>, lineage: Arc<Lineage>) -> Start<T>
    where
        T: 'a,
    {
        let mut artifacts = SmallVec::new();
        let mut tenant = None;
        for input in inputs {
            artifacts.push(input.artifact.clone());
            tenant = tenant.or(input.gate_match.tenant());
        }
        Start { gate, tenant: tenant.cloned(), ..Start::new(self.plan.gates[gate].agent, artifacts, lineage) }
    }

    /// Gives a run its key, records it, and hands it to the driver.
    #[inline]
    pub(super) fn launch(&mut self, upstream: UpstreamWork, mut start: Start<T>) {
        let source = self.add_source(upstream, &start.lineage);
        start.key = self.running.insert(StartedRun { lineage: start.lineage.clone(), source });
        self.record_run_started(&start.lineage, start.key);
        if self.plan.has_race {
            self.add_racer(start.gate, &start.lineage, Racer::Run(start.key));
        }
        self.effects.push_back(Effect::Start(start));
    }

    pub(super) fn end_run(&mut self, key: RunKey, failed: bool) {
        if let Some(StartedRun { lineage, source }) = self.running.remove(key) {
            self.remove_source(source, &lineage, failed);
            self.wake_deferred(&lineage, Some(key));
            self.record_run_ended(&lineage, key);
            self.calls.end_caller(key);
        }
    }

    /// The lineage of a run on these inputs. Inputs that share one lineage pass it on without an allocation.
    pub(super) fn merged_lineage(&self, paired: &[Input<T>], collected: &[&Input<T>]) -> Arc<Lineage> {
        let gate = paired[0].gate_match.gate;
        let first = paired[0].artifact.lineage();
        let adds_nothing = |input: &Input<T>| {
            Arc::ptr_eq(input.artifact.lineage(), first)
                && self.plan.gates[gate].slots[input.gate_match.slot].barred.is_none()
        };
        if collected.is_empty() && paired.iter().all(adds_nothing) {
            return first.clone();
        }
        let collected: Vec<_> = collected.iter().map(|input| input.artifact.lineage()).collect();
        self.plan.run_lineage(gate, &with_slots(paired), &collected, self.plan.gates[gate].spec.batch.is_some())
    }

    /// Records a firing, and returns whether it is the agent's first on these inputs. The oldest input's cascade keeps
    /// the record, because another gate that could repeat the set still holds that input.
    fn is_first_firing(&mut self, agent: AgentId, paired: &[Input<T>], collected: &[&Input<T>]) -> bool {
        let inputs = || paired.iter().chain(collected.iter().copied());
        let oldest = inputs().min_by_key(|input| input.seq).unwrap_or(&paired[0]);
        self.record_firing(
            &oldest.artifact.lineage().cascade,
            agent,
            inputs().map(|input| input.artifact.fingerprint()),
        )
    }

    /// Returns whether this set of fingerprints is new for the agent.
    pub(super) fn record_firing(
        &mut self,
        cascade: &CorrelationId,
        agent: AgentId,
        inputs: impl Iterator<Item = u64>,
    ) -> bool {
        let set = input_set(inputs, |fingerprint| *fingerprint);
        self.cascade_mut(cascade).extras().fired.insert((agent, set))
    }
}

fn with_slots<T>(inputs: &[Input<T>]) -> SmallVec<[(usize, &T); 4]> {
    inputs.iter().map(|input| (input.gate_match.slot, &input.artifact)).collect()
}
