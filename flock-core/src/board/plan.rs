//! What the board needs to know of the workflow, worked out once.

use std::ops::Range;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::choice::FedChoice;
use super::lineage::BranchPlan;
use super::run_lineage::passes_branches_on;
use super::slot_plan::{SlotPlan, WiringLinks};
use super::workflows::WorkflowAgents;
use crate::base::const_text::hash_name;
use crate::data::lineage::WorkflowId;
use crate::data::types::TypeInfo;
use crate::spec::wiring::can_feed;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, Pairing, SlotSpec, Take, Tenancy};
use crate::{FlockType, WorkflowError};

/// An index into [`Plan::agents`].
pub(crate) type AgentId = usize;
/// An index into [`Plan::gates`].
pub(crate) type GateId = usize;

#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    pub(crate) max_agent_iterations: u32,
    /// Retention's limit on how many inputs wait in settled cascades.
    pub(crate) max_waiting: Option<usize>,
    /// Retention's limit on how long the inputs of a settled cascade wait.
    pub(crate) max_wait: Option<Duration>,
    /// Whether no gate may reach across cascades, as in an application.
    pub(crate) is_isolated: bool,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) gates: Vec<GatePlan>,
    pub(crate) agents: Vec<AgentPlan>,
    pub(crate) limits: Limits,
    /// Whether any gate has an `all(..)`.
    pub(crate) has_collector: bool,
    /// Whether any gate has a `maybe(..)` or a `first(..)`.
    pub(super) has_choice: bool,
    /// Whether a `first(..)` may stop the runs of any agent.
    pub(super) has_race: bool,
    pub(super) outermost_branches: BranchPlan,
    pub(super) inner_branches: HashMap<WorkflowId, BranchPlan>,
    /// The position of each agent in the flock, from 1, by the hash of its name.
    pub(super) positions: HashMap<u64, usize>,
}

pub(crate) struct GatePlan {
    pub(crate) agent: AgentId,
    pub(crate) spec: &'static GateSpec,
    /// How many artifacts pair into one group.
    pub(super) group_size: usize,
    /// Whether the gate has an `all(..)`.
    pub(super) has_collector: bool,
    /// Whether the gate has a `maybe(..)` or a `first(..)`.
    pub(crate) has_choice: bool,
    /// Whether a group waits for something more once it has paired.
    pub(super) holds_groups: bool,
    /// Whether uncorrelated publishes pair with each other here, because no agent publishes any of the gate's types.
    pub(super) pairs_uncorrelated: bool,
    /// Whether a count gate upstream merges branches, so that work on any branch may yield an input to collect.
    pub(super) awaits_every_branch: bool,
    /// Whether the gate has several types, and no `join` or `scope`.
    pub(super) pairs_by_lineage: bool,
    pub(super) slots: Vec<SlotPlan>,
    /// The gates upstream of this gate's `all(..)` that may wait for an outside publish.
    pub(super) gates_awaiting_publish: Vec<GateId>,
}

pub(crate) struct AgentPlan {
    pub(crate) gates: Range<GateId>,
    pub(super) name_hash: u64,
    pub(crate) workflow: WorkflowId,
    pub(super) workflow_agents: Range<AgentId>,
    /// The cycle that the agent is part of, identified by the lowest name hash among its agents.
    pub(super) cycle: Option<u64>,
    /// An agent has a higher rank than those upstream of it, unless they share a cycle.
    pub(super) rank: usize,
    /// The `all(..)` gates that must wait for this agent's runs.
    pub(super) feeds: Vec<FedCollector>,
    pub(super) feeds_choices: Vec<FedChoice>,
    /// The gates whose `first(..)` is all that this agent's outputs lead to.
    pub(super) races_for: Vec<GateId>,
    pub(super) tenancy: Tenancy,
}

/// An `all(..)` gate that must wait for some upstream work.
#[derive(Clone, Copy)]
pub(super) struct FedCollector {
    pub(super) gate: GateId,
    pub(super) dependency: Dependency,
}

/// How an `all(..)` depends on upstream work, weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dependency {
    /// The work leads to the gate only by failing, through a handler of `WorkflowError`.
    ThroughFailure,
    /// If the work fails, the gate fires with what it has.
    Partial,
    /// If the work fails, the gate does not fire.
    Required,
}

impl Dependency {
    /// How a slot depends on the work that fills it. `None` unless the slot is an `all(..)`.
    pub(super) fn of(take: Take) -> Option<Self> {
        match take {
            Take::Count(_) | Take::Maybe | Take::First => None,
            Take::All { partial: true } => Some(Self::Partial),
            Take::All { partial: false } => Some(Self::Required),
        }
    }
}

impl Plan {
    /// The plan of a flock that has no inner workflow.
    #[cfg(test)]
    pub(crate) fn flat(specs: &[AgentSpec<'_>], spec: Option<&crate::spec::WorkflowSpec>, limits: Limits) -> Self {
        Self::new(
            specs,
            &[WorkflowAgents { id: WorkflowId::OUTERMOST, prefix: "", agents: 0..specs.len(), spec }],
            limits,
        )
    }

    /// `workflows` divides all of `named_specs`, in their order.
    pub(crate) fn new(named_specs: &[AgentSpec<'_>], workflows: &[WorkflowAgents<'_>], limits: Limits) -> Self {
        let workflow_of: Vec<_> = workflows.iter().flat_map(|it| it.agents.clone().map(move |_| it)).collect();
        let with_local_name = |(spec, workflow): (_, &&WorkflowAgents<'_>)| workflow.with_local_name(spec);
        let specs = &Vec::from_iter(named_specs.iter().zip(&workflow_of).map(with_local_name))[..];
        let publishers: HashMap<_, _> =
            workflows.iter().map(|it| (it.id, Publishers::new(specs, it.agents.clone()))).collect();
        let mut plan = Self { limits, ..Self::default() };
        // `WiringLinks` says what each of these four holds.
        let mut fillers: Vec<Vec<Vec<AgentId>>> = Vec::new();
        let mut slot_publishers: Vec<Vec<Vec<AgentId>>> = Vec::new();
        let mut upstream = vec![Vec::new(); specs.len()];
        let mut branches_from = upstream.clone();
        for (agent, spec) in specs.iter().enumerate() {
            let workflow = workflow_of[agent];
            let publishers = &publishers[&workflow.id];
            let is_isolated = limits.is_isolated || workflow.id != WorkflowId::OUTERMOST;
            let first_gate = plan.gates.len();
            for gate in spec.gates.iter().chain(spec.schedule.map(|_| crate::spec::tick::GATE)) {
                fillers.push(gate.slots.iter().map(|slot| publishers.fillers(spec, gate, slot)).collect());
                slot_publishers.push(gate.slots.iter().map(|slot| publishers.agents(slot.info)).collect());
                for (slot, fillers) in gate.slots.iter().zip(&fillers[plan.gates.len()]) {
                    upstream[agent].extend(fillers);
                    if passes_branches_on(spec, gate, slot) {
                        branches_from[agent].extend(fillers);
                    }
                }
                let takes_outputs = gate.slots.iter().any(|slot| publishers.is_published(slot.info));
                plan.gates.push(GatePlan::new(agent, gate, !is_isolated && !takes_outputs));
            }
            let gates = first_gate..plan.gates.len();
            let name_hash = hash_name(named_specs[agent].name);
            plan.positions.insert(name_hash, agent + 1);
            plan.agents.push(AgentPlan {
                gates,
                name_hash,
                workflow: workflow.id,
                workflow_agents: workflow.agents.clone(),
                cycle: None,
                rank: 0,
                feeds: Vec::new(),
                feeds_choices: Vec::new(),
                races_for: Vec::new(),
                tenancy: spec.tenancy,
            });
        }
        plan.has_collector = plan.gates.iter().any(|gate| gate.has_collector);
        plan.has_choice = plan.gates.iter().any(|gate| gate.has_choice);
        plan.find_cycles(&upstream);
        for (gate, fillers) in fillers.iter().enumerate() {
            plan.find_feeds(gate, fillers, &upstream, specs);
        }
        let links = WiringLinks {
            specs,
            workflows: &Vec::from_iter(workflow_of.iter().map(|workflow| workflow.spec)),
            fillers: &fillers,
            publishers: &slot_publishers,
            upstream: &upstream,
            branches_from: &branches_from,
        };
        plan.plan_slots(&links);
        plan.plan_choices(&links);
        for workflow in workflows {
            let branches = BranchPlan::new(&plan, specs, workflow.agents.clone());
            match workflow.id {
                WorkflowId::OUTERMOST => plan.outermost_branches = branches,
                inner => _ = plan.inner_branches.insert(inner, branches),
            }
        }
        plan
    }

    /// Whether a failure of this agent keeps some `all(..)` from firing.
    pub(crate) fn blocks_on_failure(&self, agent: AgentId) -> bool {
        self.agents[agent].feeds.iter().any(|feed| feed.dependency == Dependency::Required)
    }

    /// Sets each agent's `cycle` and `rank`. Kosaraju's algorithm finds the strongly connected components, upstream
    /// first.
    fn find_cycles(&mut self, upstream: &[Vec<AgentId>]) {
        let mut downstream = vec![Vec::new(); upstream.len()];
        for (agent, producers) in upstream.iter().enumerate() {
            for &producer in producers {
                downstream[producer].push(agent);
            }
        }
        let mut seen = HashSet::default();
        let finished = post_order(0..upstream.len(), &downstream, &mut seen);
        seen.clear();
        for (rank, &root) in finished.iter().rev().enumerate() {
            let component = post_order([root], upstream, &mut seen);
            let is_cycle = component.len() > 1 || upstream[root].contains(&root);
            let cycle = component.iter().map(|&agent| self.agents[agent].name_hash).min().filter(|_| is_cycle);
            for agent in component {
                self.agents[agent].cycle = cycle;
                self.agents[agent].rank = rank;
            }
        }
    }

    /// Adds `gate` to the `feeds` of each agent that its `all(..)` must wait for. `fillers` is by slot.
    fn find_feeds(
        &mut self,
        gate: GateId,
        fillers: &[Vec<AgentId>],
        upstream: &[Vec<AgentId>],
        specs: &[AgentSpec<'_>],
    ) {
        let is_error = |type_hash| type_hash == WorkflowError::INFO.name_hash;
        let mut dependencies = HashMap::<AgentId, Dependency>::default();
        for (slot, fillers) in self.gates[gate].spec.slots.iter().zip(fillers) {
            let Some(dependency) = Dependency::of(slot.take) else { continue };
            let mut fed_by_failures = is_error(slot.info.name_hash);
            for agent in post_order(fillers.iter().copied(), upstream, &mut HashSet::default()) {
                dependencies.entry(agent).and_modify(|known| *known = dependency.max(*known)).or_insert(dependency);
                for slot in specs[agent].gates.iter().flat_map(|gate| gate.slots) {
                    fed_by_failures |= is_error(slot.info.name_hash);
                    self.gates[gate].awaits_every_branch |= matches!(slot.take, Take::Count(2..));
                }
            }
            let collector = self.gates[gate].agent;
            for agent in self.agents_beside(collector).filter(|&agent| fed_by_failures && agent != collector) {
                dependencies.entry(agent).or_insert(Dependency::ThroughFailure);
            }
        }
        for (agent, dependency) in dependencies {
            self.agents[agent].feeds.push(FedCollector { gate, dependency });
        }
    }
}

/// The agents of one workflow that publish each type.
struct Publishers<'a> {
    specs: &'a [AgentSpec<'a>],
    /// By the hash of the type's name.
    by_type: HashMap<u64, Vec<(AgentId, &'a OutputSpec)>>,
}

impl<'a> Publishers<'a> {
    fn new(specs: &'a [AgentSpec<'a>], agents: Range<AgentId>) -> Self {
        let mut by_type = HashMap::<u64, Vec<_>>::default();
        for agent in agents {
            for output in specs[agent].outputs {
                by_type.entry(output.info.name_hash).or_default().push((agent, output));
            }
        }
        Self { specs, by_type }
    }

    fn outputs(&self, type_hash: u64) -> &[(AgentId, &'a OutputSpec)] {
        self.by_type.get(&type_hash).map_or(&[], Vec::as_slice)
    }

    fn agents(&self, info: &TypeInfo) -> Vec<AgentId> {
        self.outputs(info.name_hash).iter().map(|(agent, _)| *agent).collect()
    }

    /// Whether a run can publish this type, as an output or by failing.
    fn is_published(&self, info: &TypeInfo) -> bool {
        info.name_hash == WorkflowError::INFO.name_hash || self.by_type.contains_key(&info.name_hash)
    }

    /// The agents whose runs can fill a slot: with an output, or by deciding a question of the gate's `when(..)`.
    fn fillers(&self, consumer: &AgentSpec<'_>, gate: &GateSpec, slot: &SlotSpec) -> Vec<AgentId> {
        let outputs = self.outputs(slot.info.name_hash).iter();
        let producers = outputs.filter(|(agent, output)| can_feed(&self.specs[*agent], output, consumer, gate, slot));
        let answers = gate.when.iter().flat_map(|when| self.outputs(when.question.name_hash));
        let takes_subject = |gate: &GateSpec| gate.slots[0].info.name_hash == slot.info.name_hash;
        let deciders = answers.filter(|(agent, _)| self.specs[*agent].gates.iter().any(takes_subject));
        producers.chain(deciders).map(|(agent, _)| *agent).collect()
    }
}

impl GatePlan {
    fn new(agent: AgentId, spec: &'static GateSpec, may_pair_uncorrelated: bool) -> Self {
        let has_collector = spec.slots.iter().any(|slot| matches!(slot.take, Take::All { .. }));
        let has_choice = spec.slots.iter().any(|slot| slot.take.is_choice());
        Self {
            agent,
            spec,
            group_size: spec.slots.iter().map(|slot| slot.take.paired_count()).sum(),
            has_collector,
            has_choice,
            holds_groups: has_collector || has_choice || spec.batch.is_some(),
            pairs_uncorrelated: spec.pairing == Pairing::Cascade
                && !has_collector
                && !has_choice
                && may_pair_uncorrelated,
            awaits_every_branch: false,
            pairs_by_lineage: spec.pairing == Pairing::Cascade && spec.slots.len() > 1,
            slots: Vec::new(),
            gates_awaiting_publish: Vec::new(),
        }
    }
}

impl Take {
    /// How many artifacts of this slot pair into one group. 0 for an `all(..)`, a `maybe(..)` or a `first(..)`.
    pub(super) fn paired_count(self) -> usize {
        if let Self::Count(count) = self { count } else { 0 }
    }

    pub(super) fn is_choice(self) -> bool {
        matches!(self, Self::Maybe | Self::First)
    }
}

/// The agents not yet `seen` that `roots` lead to, in depth-first post-order. Iterative, so a long chain is no danger.
pub(super) fn post_order(
    roots: impl IntoIterator<Item = AgentId>,
    edges: &[Vec<AgentId>],
    seen: &mut HashSet<AgentId>,
) -> Vec<AgentId> {
    let mut order = Vec::new();
    let mut path = Vec::new();
    for root in roots {
        if seen.insert(root) {
            path.push((root, edges[root].iter()));
        }
        while let Some((agent, next)) = path.last_mut() {
            match next.find(|next| seen.insert(**next)) {
                Some(&next) => path.push((next, edges[next].iter())),
                None => {
                    order.push(*agent);
                    path.pop();
                }
            }
        }
    }
    order
}
