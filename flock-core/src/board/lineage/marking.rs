//! Gives new artifacts their marks. Only the types that a gate may have to tell apart get one.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::base::const_text::hash_name;
use crate::board::Plan;
use crate::board::descent::passes_branches_on;
use crate::board::plan::GatePlan;
use crate::data::bits::Bits;
use crate::data::lineage::{Branch, Branches, Lineage, OUTSIDE};
use crate::spec::{AgentSpec, Amount, OutputSpec};
use crate::{FlockType, WorkflowError};

/// These turn an agent's name into the kind of its runs, and of the items that its fanned-out types share.
const RUNS: u64 = hash_name("runs of");
const ITEMS: u64 = hash_name("items of");

#[derive(Default)]
pub(in crate::board) struct MarkedTypes {
    /// By the hash of its name, each with the loop that it goes round.
    types: HashMap<u64, Option<u64>>,
    /// By the hash of its name, the place of each agent.
    places: HashMap<u64, usize>,
    /// The types that lead to a gate that pairs by lineage.
    paired: HashSet<u64>,
    /// By type, the agents whose outputs have its marks. A loop leads everywhere, so its types are left out.
    inheritors: HashMap<u64, Vec<usize>>,
}

/// Who makes and who takes one type.
#[derive(Default)]
struct Uses {
    producers: Vec<usize>,
    /// Once for each of their gates that has it.
    consumers: Vec<usize>,
    /// The consumers whose outputs have its marks.
    inheritors: Vec<usize>,
}

impl MarkedTypes {
    /// A link in a plain chain needs no mark: two of it lead to two of the next type, and come from two of the last.
    pub(in crate::board) fn new(plan: &Plan, specs: &[AgentSpec<'_>]) -> Self {
        let mut uses = HashMap::<u64, Uses>::default();
        for (agent, spec) in specs.iter().enumerate() {
            for output in spec.outputs {
                uses.entry(output.info.name_hash).or_default().producers.push(agent);
            }
            for (gate, slot) in spec.gates.iter().flat_map(|gate| gate.slots.iter().map(move |slot| (gate, slot))) {
                let uses = uses.entry(slot.info.name_hash).or_default();
                uses.consumers.push(agent);
                uses.inheritors.extend(passes_branches_on(spec, gate, slot).then_some(agent));
            }
        }
        let paired = plan.types_leading_to(|_| true);
        // A reply may branch off anywhere, and so may a failure.
        let takes_replies = |gate: &GatePlan| gate.group_size > 1 && gate.slots.iter().any(|slot| slot.is_from_outside);
        let branching = plan.types_leading_to(takes_replies);
        let has_failures = paired.contains(&WorkflowError::INFO.name_hash);

        let mut types = HashMap::default();
        let mut inheritors = HashMap::default();
        for kind in &paired {
            let Uses { producers, consumers, .. } = &uses[kind];
            let mut cycles = producers.iter().filter_map(|&agent| plan.agents[agent].cycle);
            let cycle = cycles.find(|&cycle| consumers.iter().any(|&agent| plan.agents[agent].cycle == Some(cycle)));
            let has_one_source = matches!(producers[..], [only] if specs[only].gates.len() <= 1);
            let is_link = has_one_source && consumers.len() == 1 && cycle.is_none();
            if cycle.is_none() {
                inheritors.insert(*kind, uses[kind].inheritors.clone());
            }
            if !is_link || has_failures || branching.contains(kind) {
                types.insert(*kind, cycle);
            }
        }
        let places = plan.agents.iter().enumerate().map(|(place, agent)| (agent.name_hash, place + 1)).collect();
        Self { types, places, paired, inheritors }
    }

    #[cfg(feature = "cluster")]
    pub(in crate::board) fn is_paired(&self, kind: u64) -> bool {
        self.paired.contains(&kind)
    }

    /// Whether one of `agents` passes on the marks of this type, and no loop goes through it.
    pub(in crate::board) fn leads_straight_to(&self, kind: u64, agents: &Bits) -> bool {
        self.inheritors.get(&kind).is_some_and(|them| them.iter().any(|&agent| agents.contains(agent)))
    }

    /// From 1. A publish comes before every agent.
    pub(super) fn place_of(&self, producer: u64) -> usize {
        self.places.get(&producer).copied().unwrap_or_default()
    }

    /// The first of a loop's types that some work has begins each round of that loop.
    fn add(&self, branches: &mut Branches, mut mark: Branch) {
        let cycle_of = |mark: &Branch| self.types.get(&mark.kind).copied().flatten();
        if let Some(cycle) = cycle_of(&mark) {
            let has_entered = branches.0.iter().any(|earlier| cycle_of(earlier) == Some(cycle));
            let entered_by = branches.of_kind(mark.kind).find_map(|earlier| earlier.entered_by);
            mark.entered_by = if has_entered { entered_by } else { Some(mark.producer) };
        }
        branches.push(mark);
    }
}

impl Plan {
    /// `order` is above 0, and higher for a later publish into the cascade.
    pub(crate) fn mark_publish(&self, lineage: &mut Lineage, kind: u64, fingerprint: u64, order: u64) {
        self.marked.add(&mut lineage.branches, Branch::new(kind, fingerprint, OUTSIDE, order));
    }

    /// Gives the outputs of one run their marks. `run` tells it from the other runs of its agent.
    pub(crate) fn marker<'a>(
        &'a self,
        agent: &'a str,
        outputs: &[OutputSpec],
        run: impl FnOnce() -> u64,
    ) -> RunMarker<'a> {
        let marked = &self.marked;
        let has_siblings = outputs.len() > 1 && outputs.iter().any(|it| marked.paired.contains(&it.info.name_hash));
        let fanned_out = outputs.iter().filter(|output| matches!(output.amount, Amount::FanOut { .. }));
        RunMarker { marked, agent, run: has_siblings.then(run), shares_items: fanned_out.count() > 1 }
    }
}

pub(crate) struct RunMarker<'a> {
    marked: &'a MarkedTypes,
    agent: &'a str,
    /// Set if its outputs are of several types, whose nearest common ancestor is then the run itself.
    run: Option<u64>,
    /// The k-th of its fanned-out types belong together.
    shares_items: bool,
}

impl RunMarker<'_> {
    /// For the outputs that belong to one group of a batch, as if that had had a run of its own.
    pub(crate) fn of_group(&self, group: usize) -> Self {
        Self { run: self.run.map(|run| run.wrapping_sub(group as u64 + 1)), ..*self }
    }

    /// The lineage of an output, from that of its run. `item` is its place in a fan-out.
    #[inline]
    pub(crate) fn mark(
        &self,
        lineage: &Arc<Lineage>,
        kind: u64,
        item: Option<usize>,
        fingerprint: u64,
    ) -> Arc<Lineage> {
        let has_own_mark = item.is_some() || self.marked.types.contains_key(&kind);
        if !has_own_mark && self.run.is_none() {
            return lineage.clone();
        }
        self.add_branches(lineage, has_own_mark.then_some((kind, fingerprint)), item)
    }

    fn add_branches(&self, lineage: &Lineage, own: Option<(u64, u64)>, item: Option<usize>) -> Arc<Lineage> {
        let producer = hash_name(self.agent);
        let order = item.map_or(0, |item| item as u64 + 1);
        let mut lineage = lineage.clone();
        if let Some(run) = self.run {
            lineage.branches.push(Branch::new(producer ^ RUNS, run, producer, 0));
            if self.shares_items && item.is_some() {
                lineage.branches.push(Branch::new(producer ^ ITEMS, run.wrapping_add(order), producer, order));
            }
        }
        if let Some((kind, fingerprint)) = own {
            self.marked.add(&mut lineage.branches, Branch::new(kind, fingerprint, producer, order));
        }
        Arc::new(lineage)
    }
}
