//! Tells what a publish answered, if it does not say so with `reply_to`.
//!
//! An approval must never count for a proposal that its giver has not seen. So in doubt, a publish counts as an answer.

use foldhash::{HashMap, HashSet};

use super::Index;
use super::survey::{Types, reads_of};
use crate::board::GateId;
use crate::data::reads::Reads;
use crate::data::record::RunRecord;
use crate::spec::{GateSpec, Take};
use crate::{AnyArtifact, ArtifactId};

pub(super) struct SignOffs<'a> {
    index: &'a Index<'a>,
    /// By the type of a publish, the types that can come of it alone.
    brings: HashMap<&'a str, Types<'a>>,
    /// By the type of a publish, where the runs that followed from such publishes have looked.
    reads: HashMap<&'a str, Reads>,
}

impl<'a> SignOffs<'a> {
    pub(super) fn new(index: &'a Index<'a>) -> Self {
        let mut by_type = HashMap::<_, Vec<_>>::default();
        for publish in index.cascade.artifacts.iter().filter(|artifact| index.is_from_outside(artifact)) {
            by_type.entry(publish.type_name()).or_default().push(publish.id());
        }
        let brings = by_type.keys().map(|&name| (name, brought_by(name, index))).collect();
        // Another of what began the cascade is a new request, whatever was read for it.
        by_type.remove(index.cascade.artifacts[0].type_name());
        let reads = by_type.into_iter().map(|(name, publishes)| (name, reads_after(publishes, index))).collect();
        Self { index, brings, reads }
    }

    /// The type of the publish, and those that can come of it alone.
    pub(super) fn types_it_brings(&self, publish: &AnyArtifact) -> impl Iterator<Item = &'a str> {
        self.brings.get(publish.type_name()).into_iter().flatten().copied()
    }

    /// Where the publish may have met what it answers without a gate: in the state, a query or the context.
    pub(super) fn reads_for(&self, publish: &AnyArtifact) -> Option<&Reads> {
        self.reads.get(publish.type_name()).filter(|_| !publish.is_answer())
    }

    /// The artifacts of other types that were there before the publish, and that a gate then paired it with.
    pub(super) fn partners_before(&self, publish: &'a AnyArtifact) -> impl Iterator<Item = &'a ArtifactId> {
        let runs = self.index.consumers_of(publish.id()).iter();
        runs.flat_map(move |run| self.partners_in(run, publish)).filter(move |id| self.precedes(id, publish))
    }

    /// The further types that the publish, or what comes of it, could pair with. This finds the answers that no gate
    /// has used, such as a second click, and those that reach their gate by way of an agent.
    pub(super) fn types_it_may_meet(&self, publish: &'a AnyArtifact) -> Vec<&'a str> {
        let index = self.index;
        // Another of what began the cascade is a new request.
        if publish.parents().is_empty() && publish.type_name() == index.cascade.artifacts[0].type_name() {
            return Vec::new();
        }
        let Some(brings) = self.brings.get(publish.type_name()) else { return Vec::new() };
        let mut met = Vec::new();
        for (id, gate) in index.services.plan.gates.iter().enumerate().filter(|(id, _)| !index.agent_of(*id).is_inner())
        {
            let types = || gate.spec.slots.iter().map(|slot| slot.info.name);
            if types().any(|name| brings.contains(name)) && !self.has_known_partners(publish, id) {
                met.extend(types().filter(|name| !brings.contains(name)));
            }
        }
        met
    }

    /// Whether [`partners_before`](Self::partners_before) has all that the publish met at this gate.
    fn has_known_partners(&self, publish: &'a AnyArtifact, gate: GateId) -> bool {
        self.index.consumers_of(publish.id()).iter().any(|run| {
            self.index.matcher.gate_of(run) == Some(gate)
                && self.partners_in(run, publish).all(|partner| self.precedes(partner, publish))
        })
    }

    fn partners_in(&self, run: &'a RunRecord, publish: &'a AnyArtifact) -> impl Iterator<Item = &'a ArtifactId> {
        let inputs = run.inputs();
        // The inputs of one type are adjacent, so this never walks through a large batch of the publish's own type.
        let is_other_type = |id| self.index.artifact(id).is_some_and(|it| it.type_name() != publish.type_name());
        let before = inputs.iter().take_while(move |id| is_other_type(id));
        before.chain(inputs.iter().rev().take_while(move |id| is_other_type(id)))
    }

    fn precedes(&self, id: &ArtifactId, publish: &AnyArtifact) -> bool {
        self.index.position(id) < self.index.position(publish.id())
    }
}

/// The reads of the runs that have consumed these artifacts or their descendants.
fn reads_after<'a>(mut artifacts: Vec<&'a ArtifactId>, index: &Index<'a>) -> Reads {
    let mut reads = Reads::default();
    // By address, since a retry has the id of the run that failed.
    let mut visited = HashSet::default();
    while let Some(id) = artifacts.pop() {
        for &run in index.consumers_of(id).iter().filter(|run| visited.insert(std::ptr::from_ref(**run))) {
            artifacts.extend(run.outputs());
            for read in index.services.agent(run.agent()).into_iter().flat_map(|agent| reads_of(run, agent)) {
                reads.add(read.clone());
            }
        }
    }
    reads
}

/// The type, and all that agents can make of it without another publish.
fn brought_by<'a>(name: &'a str, index: &Index<'_>) -> Types<'a> {
    let mut types = Types::from_iter([name]);
    loop {
        let count = types.len();
        for agent in index.agents() {
            let is_filled = |gate: &GateSpec| {
                let mut required = gate.slots.iter().filter(|slot| matches!(slot.take, Take::Count(_) | Take::First));
                required.all(|slot| types.contains(slot.info.name))
            };
            if agent.declared.gates.iter().any(is_filled) {
                types.extend(agent.declared.outputs.iter().map(|output| output.info.name));
            }
        }
        if types.len() == count {
            return types;
        }
    }
}
