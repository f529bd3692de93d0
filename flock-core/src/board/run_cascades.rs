//! Works out the cascades that a run belongs to, from those of its inputs. `data::lineage` defines a *member*.

use std::sync::Arc;

use foldhash::HashSet;

use super::{GateId, Plan};
use crate::data::lineage::{Lineage, MemberCascade, Members, one_member_each};

impl Lineage {
    pub(super) fn has_cascades_of(&self, other: &Self) -> bool {
        self.cascade == other.cascade
            && self.extras.others == other.extras.others
            && self.extras.members == other.extras.members
    }

    /// Adds the cascades of all inputs of a run to `self`, which is a copy of the first input's lineage.
    pub(super) fn merge_cascades(
        &mut self,
        plan: &Plan,
        gate: GateId,
        paired: &[&Arc<Self>],
        collected: &[&Arc<Self>],
    ) {
        let inputs = || paired.iter().chain(collected).map(|lineage| &***lineage);
        if inputs().all(|input| input.has_cascades_of(self)) {
            return;
        }
        // Work that format 1 merged stops only once all its cascades are cancelled, and so do its descendants.
        let is_format_1 = inputs().any(|input| input.extras.others.is_some() || input.has_several_members());
        let mut list = if is_format_1 {
            one_member_each(inputs().flat_map(Self::member_cascades))
        } else {
            let agent = &plan.agents[plan.gates[gate].agent];
            let gate_hash = agent.name_hash.wrapping_add((gate - agent.gates.start) as u64);
            lineages_by_group(plan, gate, paired, collected).iter().map(|group| member_of(gate_hash, group)).collect()
        };
        let mut seen = HashSet::default();
        list.retain(|member| {
            seen.insert(Vec::from_iter(member.iter().map(|member_cascade| member_cascade.id().clone())))
        });
        let members = Members::from(list);
        self.extras.others = None;
        self.extras.members = None;
        if members.cascades() == std::slice::from_ref(&self.cascade) {
            return;
        }
        if is_format_1 && inputs().all(|input| input.extras.members.is_none()) {
            self.extras.others = Some(members.cascades()[1..].into());
        } else {
            self.extras.members = Some(Arc::new(members));
        }
    }
}

/// The lineages of a run's inputs, by the group in which they paired. Only a batch has several groups.
fn lineages_by_group<'a>(
    plan: &Plan,
    gate: GateId,
    paired: &[&'a Arc<Lineage>],
    collected: &[&'a Arc<Lineage>],
) -> Vec<Vec<&'a Lineage>> {
    let gate = &plan.gates[gate];
    if gate.spec.batch.is_none() || paired.len() <= gate.group_size {
        return vec![paired.iter().chain(collected).map(|lineage| &***lineage).collect()];
    }
    let lineages = |group: Vec<(usize, &&'a Arc<Lineage>)>| group.into_iter().map(|(_, lineage)| &***lineage).collect();
    gate.groups_of(paired).into_iter().map(lineages).collect()
}

/// The member for one group: the cascades of its first input, and then those of the partners. In a loop, the partners
/// of a new round at this gate replace those of the last round.
fn member_of(gate_hash: u64, group: &[&Lineage]) -> Vec<MemberCascade> {
    let mut member = group[0].member_cascades();
    let mut partners: Vec<_> = group[1..].iter().flat_map(|input| input.member_cascades()).collect();
    let is_from_earlier_round = |member_cascade: &MemberCascade| member_cascade.gates.contains(&gate_hash);
    let own: HashSet<_> = member.iter().map(MemberCascade::id).collect();
    if partners
        .iter()
        .any(|member_cascade| !is_from_earlier_round(member_cascade) && !own.contains(member_cascade.id()))
    {
        member.retain(|member_cascade| !is_from_earlier_round(member_cascade));
        partners.retain(|member_cascade| !is_from_earlier_round(member_cascade));
    }
    let mut seen: HashSet<_> = member.iter().map(|member_cascade| member_cascade.id().clone()).collect();
    for mut partner in partners.into_iter().filter(|member_cascade| seen.insert(member_cascade.id().clone())) {
        partner.gates.retain(|passed| *passed != gate_hash);
        partner.gates.push(gate_hash);
        member.push(partner);
    }
    member
}
