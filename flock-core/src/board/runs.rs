//! Starts and ends runs: once for each distinct set of inputs, and not for ever in a cycle.

use std::sync::Arc;

use smallvec::SmallVec;

use super::gather::{Source, Upstream};
use super::trail::Lap;
use super::{AgentId, Board, Effect, Input, Inputs, Token, Trail};

slotmap::new_key_type! {
    pub(crate) struct RunKey;
}

pub(super) struct Running {
    pub(super) trail: Arc<Trail>,
    source: Source,
}

/// A run to execute, and then to hand back to `finish`.
pub(crate) struct Start<T> {
    pub(crate) key: RunKey,
    pub(crate) agent: AgentId,
    /// In the gate's declared order, and oldest first within a type.
    pub(crate) inputs: SmallVec<[T; 2]>,
    pub(crate) trail: Arc<Trail>,
    pub(crate) tenant: Option<Arc<str>>,
    /// Set if the run must fail without executing, which reports it like any other failure.
    pub(crate) doom: Option<Doom>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Doom {
    Fault(Box<str>),
    Breaker { limit: u32 },
}

impl<T: Token> Board<T> {
    pub(super) fn start(&mut self, paired: Inputs<T>) {
        self.start_with_collected(&paired, &[]);
    }

    pub(super) fn start_with_collected(&mut self, paired: &[Input<T>], collected: &[&Input<T>]) {
        let gate = paired[0].verdict.gate;
        let agent = self.plan.gates[gate].agent;
        if self.plan.agents[agent].gates.len() > 1 && !self.is_first_firing(agent, paired, collected) {
            return;
        }
        let mut trail = Self::merged_trail(paired, collected);
        let doom = self.count_lap(agent, paired, &mut trail);
        if collected.is_empty() {
            return self.begin(Upstream::Run(gate), paired.iter(), trail, doom);
        }
        let mut inputs: Vec<_> = paired.iter().chain(collected.iter().copied()).collect();
        inputs.sort_by_key(|input| input.verdict.slot);
        self.begin(Upstream::Run(gate), inputs.into_iter(), trail, doom);
    }

    pub(super) fn start_doomed(&mut self, input: Input<T>, doom: Doom) {
        self.begin(input.upstream(), std::iter::once(&input), input.token.trail().clone(), Some(doom));
    }

    fn begin<'a>(
        &mut self,
        upstream: Upstream,
        members: impl Iterator<Item = &'a Input<T>>,
        trail: Arc<Trail>,
        doom: Option<Doom>,
    ) where
        T: 'a,
    {
        let source = self.add_source(upstream, &trail);
        let key = self.running.insert(Running { trail: trail.clone(), source });
        self.note_started(&trail, key);
        let (agent, mut inputs, mut tenant) = (self.plan.gates[upstream.gate()].agent, SmallVec::new(), None);
        for member in members {
            inputs.push(member.token.clone());
            tenant = tenant.or(member.verdict.tenant());
        }
        self.effects.push_back(Effect::Start(Start { key, agent, inputs, trail, tenant: tenant.cloned(), doom }));
    }

    pub(super) fn end_run(&mut self, key: RunKey, failed: bool) {
        if let Some(Running { trail, source }) = self.running.remove(key) {
            self.remove_source(source, &trail, failed);
            self.note_ended(&trail);
        }
    }

    pub(super) fn merged_trail(paired: &[Input<T>], collected: &[&Input<T>]) -> Arc<Trail> {
        let first = paired[0].token.trail();
        if collected.is_empty() && paired.iter().all(|input| Arc::ptr_eq(input.token.trail(), first)) {
            return first.clone();
        }
        let paired: SmallVec<[_; 4]> = paired.iter().map(|input| input.token.trail()).collect();
        let collected: Vec<_> = collected.iter().map(|input| input.token.trail()).collect();
        Trail::merge(paired[0], &paired, &collected)
    }

    /// The oldest input's cascade keeps the record: another gate that could repeat this set still holds that input.
    fn is_first_firing(&mut self, agent: AgentId, paired: &[Input<T>], collected: &[&Input<T>]) -> bool {
        let mut by_age: Vec<_> = paired.iter().chain(collected.iter().copied()).collect();
        by_age.sort_unstable_by_key(|input| input.seq);
        let set = by_age.iter().map(|input| input.seq).collect();
        self.cascade_mut(&by_age[0].token.trail().cascade).rare().fired.insert((agent, set))
    }

    /// Counts only runs that come round to an agent again, so a wide fan-out inside a cycle is no loop. An input
    /// from outside the cycle is a new entry, so neither is bulk work.
    fn count_lap(&mut self, agent: AgentId, paired: &[Input<T>], trail: &mut Arc<Trail>) -> Option<Doom> {
        let (cycle, name) = (self.plan.agents[agent].cycle?, self.plan.agents[agent].name_hash);
        let from_outside = |input: &&Input<T>| input.token.trail().lap.as_ref().is_none_or(|lap| lap.cycle != cycle);
        let mut lap = match (paired.iter().find(from_outside), &trail.lap) {
            (None, Some(lap)) => Lap::clone(lap),
            (entry, _) => {
                Lap { cycle, entry: entry.unwrap_or(&paired[0]).token.fingerprint(), visited: SmallVec::new() }
            }
        };
        if !lap.visited.contains(&name) {
            lap.visited.push(name);
            Arc::make_mut(trail).lap = Some(Arc::new(lap));
            return None;
        }
        let limit = self.plan.limits.max_agent_iterations;
        let runs = self.cascade_mut(&trail.cascade).rare().iterations.entry((lap.entry, agent)).or_insert(1);
        *runs = runs.saturating_add(1);
        (*runs > limit).then_some(Doom::Breaker { limit })
    }
}
