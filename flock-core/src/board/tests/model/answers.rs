//! What a publish pairs with, and when an `all(..)` waits for one.

use super::all::Work;
use super::groups::{complete, on_one_branch};
use super::{Model, Single, State};
use crate::board::tests::events::{Artifact, Descent};
use crate::board::tests::workflow::TYPES;
use crate::spec::Pairing;

pub(super) fn is_guess(publish: &Artifact, other: &Artifact) -> bool {
    publish.is_publish && !other.is_publish && publish.kind != other.kind && !other.descent.has(publish)
}

impl Model<'_> {
    /// The publishes in a group that nothing ties to its other members.
    pub(super) fn guesses(&self, gate: usize, group: &[Artifact]) -> Vec<Artifact> {
        let by_lineage = self.workflow.gates[gate].spec.pairing == Pairing::Cascade;
        group.iter().filter(|one| by_lineage && group.iter().any(|other| is_guess(one, other))).cloned().collect()
    }

    pub(super) fn decide(&mut self) {
        let mut undecided = Vec::new();
        // A group that pairs here may find offers, which are then undecided too.
        while !self.undecided.is_empty() {
            undecided.append(&mut self.undecided);
            undecided.sort_by_key(|(gate, _)| self.workflow.gates[*gate].agent);
            undecided.retain(|(gate, artifact)| !self.decide_one(*gate, artifact));
        }
        self.undecided = undecided;
    }

    fn decide_one(&mut self, gate: usize, artifact: &Artifact) -> bool {
        if self.workflow.gates[gate].chooses(artifact.kind) {
            return self.decide_offer(gate, artifact, true);
        }
        while self.unpaired(gate).any(|it| it.id == artifact.id) {
            let Some(group) = self.oldest_group(gate, artifact) else {
                self.drop_if_ambiguous(gate, artifact);
                break;
            };
            // The rules leave open which of several ambiguous publishes goes first. Here it is one that was waiting.
            let mut guesses = self.guesses(gate, &group);
            guesses.sort_by_key(|publish| publish.id == artifact.id);
            if guesses.iter().any(|publish| self.drop_if_ambiguous(gate, publish)) {
                continue;
            }
            if guesses.iter().any(|publish| self.may_get_another(gate, publish)) {
                return false;
            }
            self.take_group(gate, group);
        }
        true
    }

    fn drop_if_ambiguous(&mut self, gate: usize, publish: &Artifact) -> bool {
        let candidates = || self.unpaired(gate).filter(|it| is_guess(publish, it) && self.fit(gate, publish, it));
        let mut slots = self.workflow.gates[gate].spec.slots.iter();
        let is_ambiguous =
            slots.any(|it| candidates().filter(|one| one.kind == it.info.name).count() > it.take.paired_count());
        let is_it = |it: &mut Single| is_ambiguous && it.gate == gate && it.artifact.id == publish.id;
        self.singles.extract_if(.., is_it).collect::<Vec<_>>().iter().for_each(|it| self.report_expired(it));
        is_ambiguous
    }

    pub(super) fn may_get_another(&self, gate: usize, publish: &Artifact) -> bool {
        let declared = &self.workflow.gates[gate];
        let others = || declared.leading.iter().enumerate().filter(|it| Some(it.0) != declared.slot_of(publish.kind));
        let embargoed = self.singles.iter().filter(|it| it.state == State::Embargoed).map(|it| (it.gate, &it.artifact));
        let batches = self.groups.iter().filter(|group| self.workflow.gates[group.gate].spec.batch.is_some());
        let batched = batches.flat_map(|group| group.members.iter().map(|member| (group.gate, member)));
        let held = embargoed.chain(batched).map(|(gate, input)| (gate, &input.descent));
        self.runs.iter().map(|run| (run.work.gate, &run.work.descent)).chain(held).any(|(gate, descent)| {
            others().any(|(_, agents)| agents.contains(&self.workflow.gates[gate].agent))
                && self.may_yield_in(descent, publish.descent.cascade())
                && descent.has_no_rival_of(&publish.descent)
                && !descent.has(publish)
        })
    }

    /// Whether a gate upstream of an armed group lacks only what no agent makes.
    pub(super) fn awaits_a_publish(&self, group: &Work, tenant: Option<&str>) -> bool {
        let agents: Vec<_> = self.workflow.gates[group.gate].upstream.iter().map(|(agent, _)| *agent).collect();
        self.awaits_a_publish_to(&agents, group, tenant)
    }

    pub(super) fn awaits_a_publish_to(&self, agents: &[usize], group: &Work, tenant: Option<&str>) -> bool {
        let gates = self.workflow.gates.iter().enumerate().filter(|(_, gate)| gate.spec.pairing == Pairing::Cascade);
        let mut upstream = gates.filter(|(_, gate)| agents.contains(&gate.agent));
        upstream.any(|(nth, gate)| {
            let is_own = |it: &&Artifact| {
                let is_its_tenant = !gate.per_tenant || tenant.zip(it.tenant).is_none_or(|(a, b)| a == b);
                is_its_tenant && self.concerns(&Work::of_input(nth, it), group)
            };
            self.unpaired(nth).filter(is_own).any(|held| self.lacks_only_publishes(nth, held, &group.descent))
        })
    }

    fn lacks_only_publishes(&self, nth: usize, held: &Artifact, collector: &Descent) -> bool {
        let gate = &self.workflow.gates[nth];
        let paired = || gate.spec.slots.iter().zip(&gate.leading).filter(|(slot, _)| slot.take.paired_count() > 0);
        let first_made = paired().find(|(_, agents)| !agents.is_empty());
        if paired().all(|(_, agents)| !agents.is_empty())
            || first_made.is_some_and(|(slot, _)| slot.info.name != held.kind)
        {
            return false;
        }
        let mut wanted = Vec::new();
        for (slot, agents) in paired() {
            let kind = slot.info.name;
            let has_room = |descent| self.has_room_for(nth, kind, descent);
            if !(agents.is_empty() && (kind == held.kind || (has_room(&held.descent) && has_room(collector)))) {
                wanted.extend(vec![kind; slot.take.paired_count() - usize::from(kind == held.kind)]);
            }
        }
        let candidates: Vec<_> = self.unpaired(nth).cloned().collect();
        complete(vec![held.clone()], &wanted, &candidates, &|a, b| self.fit(nth, a, b)).is_some()
    }

    /// A second publish of a type can follow the first only if that did not begin the work, and it brings no relatives.
    fn has_room_for(&self, nth: usize, kind: &str, descent: &Descent) -> bool {
        let newest_of = |kind: &str| descent.items.iter().filter(|item| item.0 == kind).map(|item| item.1).max();
        let Some(last) = newest_of(kind) else { return true };
        let mut kinds = descent.items.iter().filter(|item| TYPES.contains(&&*item.0));
        let has_begun = kinds.all(|item| newest_of(&item.0) >= Some(last));
        let leads_here = |agent: &usize| self.workflow.gates[nth].leading.iter().any(|agents| agents.contains(agent));
        let mut gates = self.workflow.gates.iter();
        !has_begun && !gates.any(|gate| gate.slot_of(kind).is_some() && leads_here(&gate.agent))
    }

    fn fit(&self, gate: usize, a: &Artifact, b: &Artifact) -> bool {
        let same_tenant = a.tenant.zip(b.tenant).is_none_or(|(a, b)| a == b);
        on_one_branch(a, b) && (same_tenant || !self.workflow.gates[gate].per_tenant)
    }

    fn unpaired(&self, gate: usize) -> impl Iterator<Item = &Artifact> {
        let singles = self.singles.iter().filter(move |it| it.gate == gate && matches!(it.state, State::Unpaired(_)));
        singles.map(|it| &it.artifact)
    }
}
