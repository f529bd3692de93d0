//! Sorts the inputs that wait at a gate into the groups that they will fire in, so that a person can complete one.
//!
//! The board keeps no such groups, since it searches anew with each input. Nor are its stalls groups: one may have many
//! items of a fan-out, and the inputs of a `join` are in the stalls of several cascades.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::indexed_queue::{Fit, IndexedQueue, QueueEntry};
use super::{ArtifactRef, GateId, GateMatch, Input, MatchOutcome, Plan, Seq, Stall, tenant_of};
use crate::base::clock::Time;
use crate::data::artifact::EXTERNAL;
use crate::data::key::JoinKey;
use crate::data::lineage::Lineage;
use crate::data::report::WaitReason;
use crate::spec::{Pairing, Take};
use crate::{AnyArtifact, ArtifactId, CorrelationId};

/// How many of the inputs that an `all(..)` has collected are listed with a group.
const MAX_COLLECTED: usize = 100;

/// Inputs that belong together, and lack the rest of one firing.
pub(crate) struct IncompleteGroup {
    /// Oldest first.
    pub(crate) held: Vec<AnyArtifact>,
    /// What the gate has for the group's `all(..)` or `maybe(..)` so far.
    pub(crate) collected: Vec<AnyArtifact>,
    /// The slots that it cannot fire without, or that it waits for until the `deadline`.
    pub(crate) vacant_slots: SmallVec<[usize; 2]>,
    pub(crate) deadline: Option<Time>,
}

/// Only inputs of one scope can be in one group.
type Scope = (Option<CorrelationId>, Option<JoinKey>);

impl Plan {
    /// `stalls` are all those of the gate, and each input comes with its match there.
    pub(crate) fn incomplete_groups(
        &self,
        gate: GateId,
        stalls: Vec<Stall<(AnyArtifact, GateMatch)>>,
    ) -> Vec<IncompleteGroup> {
        let slots = self.gates[gate].spec.slots;
        let mut groups = Vec::new();
        let mut by_scope = HashMap::<Scope, Vec<_>>::default();
        for Stall { artifacts, reason, .. } in stalls {
            let (lacking, deadline) = match &reason {
                WaitReason::Lacks { types, .. } => (&types[..], None),
                WaitReason::Optional { types, deadline: deadline @ Some(_), .. } => (&types[..], *deadline),
                WaitReason::Unrelated | WaitReason::Uncollected(_) => (&[][..], None),
                _ => continue,
            };
            let is_lacking = |slot: usize| lacking.iter().any(|(name, _)| *name == slots[slot].info.name);
            let choices = (0..slots.len()).filter(|&slot| slots[slot].take.is_choice() && is_lacking(slot));
            let vacant_slots: SmallVec<_> = choices.collect();
            if vacant_slots.is_empty() {
                for (artifact, gate_match) in artifacts {
                    by_scope.entry(self.scope_of(&artifact, &gate_match)).or_default().push((artifact, gate_match));
                }
            } else {
                // It has paired already, and waits for its `maybe(..)` or its `first(..)`.
                let held = artifacts.into_iter().map(|(artifact, _)| artifact).collect();
                groups.push(IncompleteGroup { held, collected: Vec::new(), vacant_slots, deadline });
            }
        }
        for mut held in by_scope.into_values() {
            held.sort_by_key(|(artifact, _)| artifact.header().created_at);
            let input = |(seq, (artifact, gate_match))| Input { artifact, seq, is_uncorrelated: false, gate_match };
            groups.extend(Sorter::new(self, gate, &Vec::from_iter((1..).zip(held).map(input))).into_groups());
        }
        groups
    }

    fn scope_of(&self, artifact: &AnyArtifact, gate_match: &GateMatch) -> Scope {
        let lineage = artifact.lineage();
        let stays_in_cascade = self.gates[gate_match.gate].spec.pairing == Pairing::Cascade || self.isolates(lineage);
        let key = if let MatchOutcome::Keyed(key) = gate_match.outcome() { Some(key.clone()) } else { None };
        (stays_in_cascade.then(|| lineage.cascade.clone()), key)
    }
}

/// Makes groups of the inputs of one scope, oldest first.
struct Sorter<'a> {
    plan: &'a Plan,
    gate: GateId,
    inputs: &'a [Input<AnyArtifact>],
    /// By slot, the inputs that are in no group yet.
    queues: Vec<IndexedQueue<&'a Input<AnyArtifact>>>,
    /// The replies to inputs of this scope, by their targets. They can be in no other group, so no search needs them.
    replies: HashMap<&'a ArtifactId, Vec<&'a Input<AnyArtifact>>>,
}

impl<'a> Sorter<'a> {
    fn new(plan: &'a Plan, gate: GateId, inputs: &'a [Input<AnyArtifact>]) -> Self {
        let queues = plan.gates[gate].spec.slots.iter().map(|_| IndexedQueue::default()).collect();
        let mut sorter = Self { plan, gate, inputs, queues, replies: HashMap::default() };
        let paired: HashSet<_> = inputs.iter().filter(|it| sorter.is_paired(it)).map(|it| it.artifact.id()).collect();
        for input in inputs {
            let target = input.artifact.parents().first().filter(|_| input.artifact.produced_by() == EXTERNAL);
            if let Some(target) = target.filter(|target| paired.contains(target) && sorter.is_paired(input)) {
                sorter.replies.entry(target).or_default().push(input);
            } else {
                let (lineage, tenant) = (sorter.lineage_of(input), input.gate_match.tenant().cloned());
                let entry = QueueEntry { seq: input.seq, lineage, role: input.role(), tenant, value: input };
                sorter.queues[input.gate_match.slot].insert(entry);
            }
        }
        sorter
    }

    fn take_of(&self, slot: usize) -> Take {
        self.plan.gates[self.gate].spec.slots[slot].take
    }

    fn is_paired(&self, input: &Input<AnyArtifact>) -> bool {
        self.take_of(input.gate_match.slot).paired_count() > 0
    }

    /// `None` where branches do not count.
    fn lineage_of(&self, input: &Input<AnyArtifact>) -> Option<Arc<Lineage>> {
        let is_by_lineage = self.plan.gates[self.gate].spec.pairing == Pairing::Cascade;
        is_by_lineage.then(|| self.plan.lineage_in_slot(self.gate, input.gate_match.slot, &input.artifact).into_owned())
    }

    fn has_room(&self, group: &[Input<AnyArtifact>], slot: usize) -> bool {
        group.iter().filter(|it| it.gate_match.slot == slot).count() < self.take_of(slot).paired_count()
    }

    fn into_groups(mut self) -> Vec<IncompleteGroup> {
        let (mut groups, slots) = (Vec::new(), 0..self.queues.len());
        for input in self.inputs {
            let mut group = Vec::new();
            if !self.is_paired(input) || !self.move_into(&mut group, input.gate_match.slot, input.seq) {
                continue;
            }
            for slot in slots.clone() {
                while self.has_room(&group, slot)
                    && let Some(partner) = self.partners(&group, slot, 1).pop()
                {
                    self.move_into(&mut group, slot, partner.seq);
                }
            }
            let collecting = slots.clone().filter(|&slot| self.take_of(slot).paired_count() == 0);
            let collected = collecting.flat_map(|slot| self.partners(&group, slot, MAX_COLLECTED));
            let collected = collected.map(|input| input.artifact.clone()).collect();
            let vacant_slots = slots.clone().filter(|&slot| self.has_room(&group, slot)).collect();
            group.sort_by_key(|input| input.seq);
            let held = group.into_iter().map(|input| input.artifact).collect();
            groups.push(IncompleteGroup { held, collected, vacant_slots, deadline: None });
        }
        groups
    }

    /// Its replies go with it. False if it is not in the queue.
    fn move_into(&mut self, group: &mut Vec<Input<AnyArtifact>>, slot: usize, seq: Seq) -> bool {
        let Some(entry) = self.queues[slot].remove(seq) else { return false };
        let mut coming = vec![entry.value];
        while let Some(input) = coming.pop() {
            if self.has_room(group, input.gate_match.slot) {
                group.push(input.clone());
                coming.extend(self.replies.remove(input.artifact.id()).into_iter().flatten().rev());
            }
        }
        true
    }

    /// The oldest inputs of a slot that belong with the whole group.
    fn partners(&self, group: &[Input<AnyArtifact>], slot: usize, limit: usize) -> Vec<&'a Input<AnyArtifact>> {
        // A count collects, whatever the branches.
        let others = group.iter().filter(|it| it.gate_match.slot != slot);
        let lineages = Vec::from_iter(others.filter_map(|it| Some((it, self.lineage_of(it)?))));
        let tenant = tenant_of(group);
        let sides = lineages.iter().map(|(input, lineage)| input.side(lineage)).collect();
        let fit = Fit { sides, tenant: tenant.as_deref() };
        let is_allowed = |other: &&Input<_>| {
            group.iter().all(|it| self.plan.reply_allows(it, other) && self.plan.reply_allows(other, it))
        };
        self.queues[slot].fitting(&fit, 0).map(|entry| entry.value).filter(is_allowed).take(limit).collect()
    }
}
