//! Keeps a durable store's list of unfinished work in step with the board. With the memory store it does nothing.

use std::sync::Arc;

use super::{Locked, Runtime};
use crate::AnyArtifact;
use crate::agent::run::Run;
use crate::board::{ForcedFailure, GateId, RunKey, Start};
use crate::spec::Take;
use crate::store::{Change, ChangeKind, Pending};

type Work = Vec<(String, Option<Pending>)>;

impl Runtime {
    pub(crate) fn claim(&self, start: &Start<AnyArtifact>) -> Work {
        let Some(store) = self.store().durable() else { return Work::new() };
        let (name, inputs) = (&store.gates[start.gate], Vec::from_iter(start.inputs.iter().map(|it| it.id().clone())));
        let key = Pending::run_key(&crate::RunId::derive(&name.agent, &inputs));
        let (agent, gate, lineage) = (name.agent.clone(), name.shape.clone(), (*start.lineage).clone());
        vec![(key, Some(Pending::Run { agent, gate, inputs, lineage }))]
    }

    pub(super) fn release_input(&self, gate: GateId, input: &AnyArtifact) -> Work {
        self.store().durable().map(|store| (store.gates[gate].input_key(input.id()), None)).into_iter().collect()
    }

    /// What an `all(..)` collected stays, since another group may need it.
    pub(super) fn release_run(&self, run: &Run, failed: bool) -> Work {
        let Some(store) = self.store().durable() else { return Work::new() };
        let gate = &self.plan.gates[run.gate];
        let is_collected = |input: &&AnyArtifact| {
            let mut slots = gate.spec.slots.iter().filter(|slot| matches!(slot.take, Take::All { .. }));
            slots.any(|slot| slot.info.name == input.type_name())
                && !matches!(run.forced_failure, Some(ForcedFailure::Fault(_)))
        };
        let inputs = run.inputs.iter().filter(|input| !is_collected(input));
        let mut work: Work = inputs.map(|input| (store.gates[run.gate].input_key(input.id()), None)).collect();
        work.extend(run.is_claimed.then(|| (Pending::run_key(&run.origin().run_id()), None)));
        if failed && self.plan.blocks_on_failure(gate.agent) {
            let cascade = &run.lineage.cascade;
            work.push((Pending::failure_key(cascade), Some(Pending::Failure(cascade.clone()))));
        }
        work
    }
}

impl Locked<'_> {
    /// Inputs that a restart would not choose again go on record before the run begins.
    pub(super) fn start(&mut self, start: Start<AnyArtifact>) {
        let must_claim = self.runtime.store().durable().is_some()
            && self.runtime.plan.must_claim(&start)
            && !start.is_claimed
            && start.forced_failure.is_none();
        let agent = self.runtime.agents[start.agent].clone();
        if must_claim {
            self.submit(Change::bare(ChangeKind::Claim(start.key), self.runtime.claim(&start)));
            self.state.claiming.insert(start.key, Run::new(agent, Start { is_claimed: true, ..start }));
        } else {
            self.enqueue(Run::new(agent, start));
        }
    }

    pub(super) fn run(&self, key: RunKey) -> Option<&Arc<Run>> {
        self.state.scheduler.get(key).or_else(|| self.state.claiming.get(&key))
    }

    /// Until this is committed, a restart finds the same work and lets go of it again.
    pub(super) fn forget(&mut self, work: Work) {
        if !work.is_empty() {
            self.submit(Change::bare(ChangeKind::Bookkeeping, work));
        }
    }
}
