//! Rules 1 to 3, `join`, `scope = global` and `batch`: which artifacts go together.

use super::{Group, Model, State};
use crate::board::tests::events::Artifact;
use crate::board::tests::workflow::Gate;
use crate::spec::{Pairing, Take};

impl Model<'_> {
    /// Tries every group that has `new`, oldest first. An uncorrelated publish prefers its own cascade.
    pub(super) fn oldest_group(&self, nth: usize, new: &Artifact) -> Option<Vec<Artifact>> {
        let gate = &self.workflow.gates[nth];
        let unpaired = self.singles.iter().filter(|it| it.gate == nth && matches!(it.state, State::Unpaired(_)));
        let mut candidates: Vec<_> = unpaired.map(|it| it.artifact.clone()).collect();
        candidates.sort_by_key(|it| it.id);

        // The rules leave open whose age counts most. Here it is the first of each type, then the second of each.
        let mut wanted = Vec::new();
        for round in 0..3 {
            let slots = gate.spec.slots.iter().filter(|slot| matches!(slot.take, Take::Count(count) if round < count));
            wanted.extend(slots.map(|slot| slot.info.name).filter(|kind| round > 0 || *kind != new.kind));
        }
        let search = |belong: &dyn Fn(&Artifact, &Artifact) -> bool| {
            let same_tenant = |a: &Artifact, b: &Artifact| a.tenant.zip(b.tenant).is_none_or(|(a, b)| a == b);
            let fits = |a: &Artifact, b: &Artifact| belong(a, b) && (!gate.per_tenant || same_tenant(a, b));
            complete(vec![new.clone()], &wanted, &candidates, &fits)
        };
        let mut group = match gate.spec.pairing {
            Pairing::Global => search(&|_, _| true),
            Pairing::Join(_) => search(&|a, b| a.key == b.key),
            Pairing::Cascade => search(&on_one_branch).or_else(|| search(&|a, b| both_uncorrelated(gate, a, b))),
        }?;
        group.sort_by_key(|member| (gate.slot_of(member.kind), member.id));
        Some(group)
    }

    pub(super) fn take_group(&mut self, gate: usize, members: Vec<Artifact>) {
        self.singles.retain(|it| it.gate != gate || members.iter().all(|member| member.id != it.artifact.id));
        let declared = &self.workflow.gates[gate];
        if let Some(batch) = declared.spec.batch {
            let tenant = self.tenant(gate, &members);
            let earlier = self.batch(gate, tenant);
            let deadline = match earlier.first() {
                Some(&first) => self.groups[first].deadline,
                None => batch.timeout.map(|timeout| self.deadline(self.now.after(timeout))),
            };
            self.groups.push(Group { gate, members, deadline, blocked: false, is_choosing: false });
            if batch.size == Some(earlier.len() + 1) {
                self.start_batch(gate, tenant);
            }
        } else if declared.has_choice() {
            self.begin_choice(gate, members);
        } else if declared.has_collector() {
            self.groups.push(Group { gate, members, deadline: None, blocked: false, is_choosing: false });
        } else {
            self.start(gate, &members, &[]);
        }
    }

    /// The positions of its groups.
    fn batch(&self, gate: usize, tenant: Option<&str>) -> Vec<usize> {
        let is_in = |group: &Group| group.gate == gate && self.tenant(gate, &group.members) == tenant;
        (0..self.groups.len()).filter(|&nth| is_in(&self.groups[nth])).collect()
    }

    pub(super) fn start_batch(&mut self, gate: usize, tenant: Option<&str>) {
        let batch = self.batch(gate, tenant).into_iter().enumerate();
        let inputs: Vec<_> = batch.flat_map(|(gone, nth)| self.groups.remove(nth - gone).members).collect();
        if !inputs.is_empty() {
            self.start(gate, &inputs, &[]);
        }
    }
}

/// Rule 1. Branches keep only different types apart.
pub(super) fn on_one_branch(a: &Artifact, b: &Artifact) -> bool {
    a.descent.cascade() == b.descent.cascade() && (a.kind == b.kind || a.descent.may_meet(&b.descent))
}

/// Rule 2, which does not extend to `all`, `maybe` or `first`.
fn both_uncorrelated(gate: &Gate, a: &Artifact, b: &Artifact) -> bool {
    gate.open && !gate.has_collector() && !gate.has_choice() && a.is_uncorrelated && b.is_uncorrelated
}

pub(super) fn complete(
    chosen: Vec<Artifact>,
    wanted: &[&str],
    candidates: &[Artifact],
    fits: &dyn Fn(&Artifact, &Artifact) -> bool,
) -> Option<Vec<Artifact>> {
    let Some(kind) = wanted.first() else { return Some(chosen) };
    let candidates: Vec<_> =
        candidates.iter().filter(|it| chosen.iter().all(|one| one.id != it.id && fits(one, it))).cloned().collect();
    if !wanted.iter().all(|kind| candidates.iter().any(|it| it.kind == *kind)) {
        return None;
    }
    (candidates.iter().filter(|it| it.kind == *kind))
        .find_map(|next| complete([&chosen[..], std::slice::from_ref(next)].concat(), &wanted[1..], &candidates, fits))
}
