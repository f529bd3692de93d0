//! Gives new artifacts their branches. Only the types that a gate may have to tell apart get one.

use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::base::const_text::hash_name;
use crate::board::plan::GatePlan;
use crate::board::run_lineage::passes_branches_on;
use crate::board::{AgentId, Plan};
use crate::data::bits::BitSet;
use crate::data::lineage::{Branch, Branches, EXTERNAL_PRODUCER, Lineage, WorkflowId};
use crate::spec::{AgentSpec, Amount, OutputSpec};
use crate::{FlockType, WorkflowError};

/// Turns the hash of an agent's name into the kind of the branches for its runs.
const RUN_KIND_SALT: u64 = hash_name("runs of");
/// Turns the hash of an agent's name into the kind of the items that its fanned-out types share.
const ITEM_KIND_SALT: u64 = hash_name("items of");

/// Which types of one workflow get branches, worked out once from the wiring. They are keyed by their name hashes.
#[derive(Default)]
pub(in crate::board) struct BranchPlan {
    /// The types that get a branch, each with the cycle that it goes round.
    types: HashMap<u64, Option<u64>>,
    /// The types that lead to a gate that pairs by lineage.
    paired: HashSet<u64>,
    /// By type, the agents whose outputs inherit its branches. A loop leads everywhere, so its types are left out.
    inheritors: HashMap<u64, Vec<usize>>,
}

/// The agents that publish and consume one type.
#[derive(Default)]
struct AgentsOfType {
    producers: Vec<usize>,
    /// An agent occurs once for each of its gates that takes the type.
    consumers: Vec<usize>,
    /// The consumers whose outputs inherit the type's branches.
    inheritors: Vec<usize>,
}

impl BranchPlan {
    pub(in crate::board) fn new(plan: &Plan, specs: &[AgentSpec<'_>], agents: Range<AgentId>) -> Self {
        let gates: Vec<_> = agents.clone().flat_map(|agent| &plan.gates[plan.agents[agent].gates.clone()]).collect();
        let mut uses = HashMap::<u64, AgentsOfType>::default();
        for (agent, spec) in agents.map(|agent| (agent, &specs[agent])) {
            for output in spec.outputs {
                uses.entry(output.info.name_hash).or_default().producers.push(agent);
            }
            for (gate, slot) in spec.gates.iter().flat_map(|gate| gate.slots.iter().map(move |slot| (gate, slot))) {
                let uses = uses.entry(slot.info.name_hash).or_default();
                uses.consumers.push(agent);
                if passes_branches_on(spec, gate, slot) {
                    uses.inheritors.push(agent);
                }
            }
        }
        let paired = Plan::types_leading_to_pairing(&gates, |_| true);
        // A reply may branch off anywhere, and so may a failure.
        let takes_replies = |gate: &GatePlan| {
            (gate.group_size > 1 || gate.has_choice) && gate.slots.iter().any(|slot| slot.is_from_outside)
        };
        let mut branching = Plan::types_leading_to_pairing(&gates, takes_replies);
        // A second offer may come from outside, and what the first led to must not pair with it.
        let slots = gates.iter().flat_map(|gate| gate.spec.slots);
        branching.extend(slots.filter(|slot| slot.take.is_choice()).map(|slot| slot.info.name_hash));
        let has_failures = paired.contains(&WorkflowError::INFO.name_hash);

        let mut types = HashMap::default();
        let mut inheritors = HashMap::default();
        for kind in &paired {
            // No agent declares the tick of a schedule, which is alone in its cascade and so needs no branch.
            let Some(AgentsOfType { producers, consumers, .. }) = uses.get(kind) else { continue };
            let mut cycles = producers.iter().filter_map(|&agent| plan.agents[agent].cycle);
            let cycle = cycles.find(|&cycle| consumers.iter().any(|&agent| plan.agents[agent].cycle == Some(cycle)));
            let has_one_source = matches!(producers[..], [only] if specs[only].gates.len() <= 1);
            // A link in a simple chain needs no branch: two of its type come from two of the type before it, and lead
            // to two of the type after it.
            let is_link = has_one_source && consumers.len() == 1 && cycle.is_none();
            if cycle.is_none() {
                inheritors.insert(*kind, uses[kind].inheritors.clone());
            }
            if !is_link || has_failures || branching.contains(kind) {
                types.insert(*kind, cycle);
            }
        }
        Self { types, paired, inheritors }
    }

    #[cfg(feature = "cluster")]
    pub(in crate::board) fn is_paired(&self, kind: u64) -> bool {
        self.paired.contains(&kind)
    }

    /// Whether one of `agents` passes on the branches of this type, and no loop goes through the type.
    pub(in crate::board) fn leads_straight_to(&self, kind: u64, agents: &BitSet) -> bool {
        self.inheritors.get(&kind).is_some_and(|inheritors| inheritors.iter().any(|&agent| agents.contains(agent)))
    }

    /// Appends a branch. The first of a loop's types that the work reaches is the one that begins each round.
    fn add(&self, branches: &mut Branches, mut branch: Branch) {
        let cycle_of = |branch: &Branch| self.types.get(&branch.kind).copied().flatten();
        if let Some(cycle) = cycle_of(&branch) {
            let has_entered = branches.0.iter().any(|earlier| cycle_of(earlier) == Some(cycle));
            let entered_by = branches.of_kind(branch.kind).find_map(|earlier| earlier.entered_by);
            branch.entered_by = if has_entered { entered_by } else { Some(branch.producer) };
        }
        branches.push(branch);
    }
}

impl Plan {
    /// Gives a publish its own branch. `order` is above 0, and higher for a later publish into the cascade.
    pub(crate) fn add_publish_branch(&self, lineage: &mut Lineage, kind: u64, fingerprint: u64, order: u64) {
        let branch = Branch::new(kind, fingerprint, EXTERNAL_PRODUCER, order);
        self.branch_plan(lineage.workflow()).add(&mut lineage.branches, branch);
    }

    /// Prepares to give the outputs of one run their branches. `run` gives a number that tells it from the agent's
    /// other runs.
    pub(crate) fn branch_assigner<'a>(
        &'a self,
        workflow: WorkflowId,
        agent: &'a str,
        outputs: &[OutputSpec],
        run: impl FnOnce() -> u64,
    ) -> BranchAssigner<'a> {
        let branch_plan = self.branch_plan(workflow);
        let has_siblings =
            outputs.len() > 1 && outputs.iter().any(|output| branch_plan.paired.contains(&output.info.name_hash));
        let fanned_out = outputs.iter().filter(|output| matches!(output.amount, Amount::FanOut { .. }));
        BranchAssigner { branch_plan, agent, run: has_siblings.then(run), shares_items: fanned_out.count() > 1 }
    }
}

/// Gives the outputs of one run their branches.
pub(crate) struct BranchAssigner<'a> {
    branch_plan: &'a BranchPlan,
    agent: &'a str,
    /// Set if the outputs are of several types, whose nearest common ancestor is then the run itself.
    run: Option<u64>,
    /// Whether the run fans out several types, whose k-th items belong together.
    shares_items: bool,
}

impl BranchAssigner<'_> {
    /// A copy for the outputs of one group of a batch, as if that group had had a run of its own.
    pub(crate) fn of_group(&self, group: usize) -> Self {
        Self { run: self.run.map(|run| run.wrapping_sub(group as u64 + 1)), ..*self }
    }

    /// The lineage of an output, from that of its run. `item` is the output's index in a fan-out.
    #[inline]
    pub(crate) fn output_lineage(
        &self,
        lineage: &Arc<Lineage>,
        kind: u64,
        item: Option<usize>,
        fingerprint: u64,
    ) -> Arc<Lineage> {
        let has_own_branch = item.is_some() || self.branch_plan.types.contains_key(&kind);
        if !has_own_branch && self.run.is_none() {
            return lineage.clone();
        }
        self.add_branches(lineage, has_own_branch.then_some((kind, fingerprint)), item)
    }

    /// `own` is the kind and the fingerprint for the output's own branch, if it gets one.
    fn add_branches(&self, lineage: &Lineage, own: Option<(u64, u64)>, item: Option<usize>) -> Arc<Lineage> {
        let producer = hash_name(self.agent);
        let order = item.map_or(0, |item| item as u64 + 1);
        let mut lineage = lineage.clone();
        if let Some(run) = self.run {
            lineage.branches.push(Branch::new(producer ^ RUN_KIND_SALT, run, producer, 0));
            if self.shares_items && item.is_some() {
                lineage.branches.push(Branch::new(producer ^ ITEM_KIND_SALT, run.wrapping_add(order), producer, order));
            }
        }
        if let Some((kind, fingerprint)) = own {
            self.branch_plan.add(&mut lineage.branches, Branch::new(kind, fingerprint, producer, order));
        }
        Arc::new(lineage)
    }
}
