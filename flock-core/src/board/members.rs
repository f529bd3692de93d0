//! The cascades that a run belongs to, from those of its inputs. `data::lineage` says what a member is.

use std::sync::Arc;

use foldhash::HashSet;

use super::{GateId, Plan};
use crate::data::lineage::{Lineage, Members, Tie, one_member_each};

impl Lineage {
    pub(super) fn has_cascades_of(&self, other: &Self) -> bool {
        self.cascade == other.cascade && self.others == other.others && self.members == other.members
    }

    /// Gives this copy of the first input's lineage the cascades of all inputs of its run.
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
        // What format 1 merged stops only with all its cascades, and so does what is made of it.
        let is_format_1 = inputs().any(|input| input.others.is_some() || input.has_several_members());
        let mut list = if is_format_1 {
            one_member_each(inputs().flat_map(Self::ties))
        } else {
            let agent = &plan.agents[plan.gates[gate].agent];
            let name = agent.name_hash.wrapping_add((gate - agent.gates.start) as u64);
            groups(plan, gate, paired, collected).iter().map(|group| member_of(name, group)).collect()
        };
        let mut seen = HashSet::default();
        list.retain(|member| seen.insert(Vec::from_iter(member.iter().map(|tie| tie.id().clone()))));
        let members = Members::from(list);
        (self.others, self.members) = if members.cascades() == std::slice::from_ref(&self.cascade) {
            (None, None)
        } else if is_format_1 && inputs().all(|input| input.members.is_none()) {
            (Some(members.cascades()[1..].into()), None)
        } else {
            (None, Some(Arc::new(members)))
        };
    }
}

/// The inputs of a run by the groups in which they paired.
fn groups<'a>(
    plan: &Plan,
    gate: GateId,
    paired: &[&'a Arc<Lineage>],
    collected: &[&'a Arc<Lineage>],
) -> Vec<Vec<&'a Lineage>> {
    let gate = &plan.gates[gate];
    if paired.len() <= gate.group_size {
        return vec![paired.iter().chain(collected).map(|lineage| &***lineage).collect()];
    }
    let lineages = |group: Vec<(usize, &&'a Arc<Lineage>)>| group.into_iter().map(|(_, lineage)| &***lineage).collect();
    gate.groups_of(paired).into_iter().map(lineages).collect()
}

/// The cascades of the first input, and then its partners. In a loop, the partners of a new round at `gate` take the
/// place of the last round's.
fn member_of(gate: u64, group: &[&Lineage]) -> Vec<Tie> {
    let mut member = group[0].ties();
    let mut partners: Vec<_> = group[1..].iter().flat_map(|input| input.ties()).collect();
    let is_earlier = |tie: &Tie| tie.gates.contains(&gate);
    let own: HashSet<_> = member.iter().map(Tie::id).collect();
    if partners.iter().any(|tie| !is_earlier(tie) && !own.contains(tie.id())) {
        member.retain(|tie| !is_earlier(tie));
        partners.retain(|tie| !is_earlier(tie));
    }
    let mut seen: HashSet<_> = member.iter().map(|tie| tie.id().clone()).collect();
    for mut partner in partners.into_iter().filter(|tie| seen.insert(tie.id().clone())) {
        partner.gates.retain(|passed| *passed != gate);
        partner.gates.push(gate);
        member.push(partner);
    }
    member
}
