//! Which cascades a piece of work belongs to, and when their cancellation stops it.
//!
//! A *member* is a list of cascades that a gate has paired, and is gone once any of them is cancelled. Work has one
//! member, unless it is a batch, and stops when all its members are gone. So that a long list is not copied to every
//! descendant, the outputs of its run name a *stand-in*: one made-up cascade, which is cancelled when the list is gone.

use std::fmt;
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use serde::{Deserialize, Serialize, Serializer};

use super::{GateId, Plan, Trail};
use crate::CorrelationId;

/// Up to this many partners from one gate are named one by one.
const FEW_PARTNERS: usize = 8;

/// One cascade of a member. Its JSON is part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tie {
    id: CorrelationId,
    /// The gates at which it came in beside the first input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gates: Vec<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    stand_in: bool,
    /// What a stand-in stands for. A store fills it in as it reads, and a workflow on Temporal never has it.
    #[serde(skip)]
    members: OnceLock<Arc<Members>>,
}

impl Tie {
    fn new(id: CorrelationId) -> Self {
        Self { id, gates: Vec::new(), stand_in: false, members: OnceLock::new() }
    }

    fn stand_in(id: CorrelationId, gates: Vec<u64>, members: Arc<Members>) -> Self {
        Self { id, gates, stand_in: true, members: members.into() }
    }

    pub(crate) fn id(&self) -> &CorrelationId {
        &self.id
    }

    pub(crate) fn members(&self) -> Option<&Arc<Members>> {
        self.members.get()
    }

    pub(crate) fn set_members(&self, members: Arc<Members>) {
        self.members.get_or_init(|| members);
    }
}

impl PartialEq for Tie {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.gates == other.gates
    }
}

impl fmt::Debug for Tie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

/// The members of some work, or of a stand-in.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<Vec<Tie>>")]
pub(crate) struct Members {
    list: Vec<Vec<Tie>>,
    /// Each cascade of `list` once.
    cascades: Vec<CorrelationId>,
}

impl From<Vec<Vec<Tie>>> for Members {
    fn from(list: Vec<Vec<Tie>>) -> Self {
        let mut seen = HashSet::default();
        let cascades = list.iter().flatten().map(Tie::id).filter(|id| seen.insert(*id)).cloned().collect();
        Self { list, cascades }
    }
}

impl Serialize for Members {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.list.serialize(serializer)
    }
}

/// A batch in a loop makes a chain of stand-ins that is too long to drop by recursion.
impl Drop for Members {
    fn drop(&mut self) {
        let mut lists = std::mem::take(&mut self.list);
        while let Some(member) = lists.pop() {
            for mut nested in member.into_iter().filter_map(|tie| Arc::into_inner(tie.members.into_inner()?)) {
                lists.append(&mut nested.list);
            }
        }
    }
}

impl Members {
    pub(crate) fn cascades(&self) -> &[CorrelationId] {
        &self.cascades
    }

    pub(crate) fn stand_ins(&self) -> impl Iterator<Item = &Tie> {
        self.list.iter().flatten().filter(|tie| tie.stand_in)
    }

    pub(super) fn are_gone(&self, is_cancelled: impl Fn(&CorrelationId) -> bool) -> bool {
        self.list.iter().all(|member| member.iter().any(|tie| is_cancelled(&tie.id)))
    }

    /// The cascades of each member that `id` is part of.
    pub(super) fn paired_with<'a>(&'a self, id: &CorrelationId) -> impl Iterator<Item = &'a CorrelationId> {
        self.list.iter().filter(move |member| member.iter().any(|tie| tie.id == *id)).flatten().map(Tie::id)
    }

    /// The real cascades behind all of `lists`, each once.
    pub(super) fn real_cascades(mut lists: Vec<&Self>) -> Vec<&CorrelationId> {
        let mut seen = HashSet::default();
        let mut real = Vec::new();
        while let Some(members) = lists.pop() {
            for tie in members.list.iter().flatten().filter(|tie| seen.insert(&tie.id)) {
                if tie.stand_in {
                    lists.extend(tie.members().map(|nested| &**nested));
                } else {
                    real.push(&tie.id);
                }
            }
        }
        real
    }
}

impl Trail {
    /// Its own cascade, and then the others whose books it is in, stand-ins among them. Each comes once.
    pub(crate) fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        let further = match &self.members {
            Some(members) => members.cascades(),
            None => self.others.as_deref().unwrap_or_default(),
        };
        std::iter::once(&self.cascade).chain(further.iter().filter(|id| **id != self.cascade))
    }

    /// Every cascade that any of `trails` counts towards, each once, and no stand-in.
    pub(crate) fn real_cascades<'a>(trails: impl IntoIterator<Item = &'a Self>) -> Vec<&'a CorrelationId> {
        let mut real = Vec::new();
        let mut lists = Vec::new();
        for trail in trails {
            real.push(&trail.cascade);
            real.extend(trail.others.as_deref().unwrap_or_default());
            lists.extend(trail.members.as_deref());
        }
        real.extend(Members::real_cascades(lists));
        let mut seen = HashSet::default();
        real.retain(|id| seen.insert(*id));
        real
    }

    pub(crate) fn stand_ins(&self) -> impl Iterator<Item = &Tie> {
        self.members.iter().flat_map(|members| members.stand_ins())
    }

    /// Whether it may count towards more than its own cascade.
    pub(crate) fn is_shared(&self) -> bool {
        self.members.is_some() || self.others.is_some()
    }

    /// Whether it is that of a batch which outlives the cancellation of some of its inputs.
    pub(crate) fn has_several_members(&self) -> bool {
        self.members.as_ref().is_some_and(|members| members.list.len() > 1)
    }

    /// The one rule of what a cancellation stops. `is_cancelled` answers for each of [`cascades`](Self::cascades).
    pub(crate) fn is_cancelled(&self, is_cancelled: impl Fn(&CorrelationId) -> bool) -> bool {
        match &self.members {
            Some(members) => members.are_gone(is_cancelled),
            None => self.cascades().all(is_cancelled),
        }
    }

    /// The trail for the outputs of a run that has this one, if they need a stand-in. `new_id` names that.
    pub(crate) fn with_stand_in(&self, new_id: impl FnOnce() -> CorrelationId) -> Option<Self> {
        let member = match &self.members {
            Some(members) if self.has_several_members() => vec![Tie::stand_in(new_id(), Vec::new(), members.clone())],
            Some(members) => {
                let member = members.list.first().filter(|member| member.len() > FEW_PARTNERS)?;
                let gate = *member.last()?.gates.last()?;
                let (partners, mut rest): (Vec<_>, Vec<_>) =
                    member.iter().cloned().partition(|tie| tie.gates.contains(&gate));
                if partners.len() <= FEW_PARTNERS {
                    return None;
                }
                rest.push(Tie::stand_in(new_id(), vec![gate], Arc::new(vec![partners].into())));
                rest
            }
            None => {
                self.others.as_ref()?;
                vec![Tie::stand_in(new_id(), Vec::new(), Arc::new(one_member_each(self.ties()).into()))]
            }
        };
        Some(Self { others: None, members: Some(Arc::new(vec![member].into())), ..self.clone() })
    }

    /// As format 1 would have merged the same inputs.
    #[cfg(feature = "cluster")]
    pub(crate) fn in_format_1(&self) -> Self {
        let others: Vec<_> = self.cascades().skip(1).cloned().collect();
        Self { others: (!others.is_empty()).then(|| others.into()), members: None, ..self.clone() }
    }

    pub(super) fn has_cascades_of(&self, other: &Self) -> bool {
        self.cascade == other.cascade && self.others == other.others && self.members == other.members
    }

    /// Gives this copy of the first input's trail the cascades of all inputs of its run.
    pub(super) fn merge_cascades(
        &mut self,
        plan: &Plan,
        gate: GateId,
        paired: &[&Arc<Self>],
        collected: &[&Arc<Self>],
    ) {
        let inputs = || paired.iter().chain(collected).map(|trail| &***trail);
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
        list.retain(|member| seen.insert(Vec::from_iter(member.iter().map(|tie| tie.id.clone()))));
        let members = Members::from(list);
        (self.others, self.members) = if members.cascades() == std::slice::from_ref(&self.cascade) {
            (None, None)
        } else if is_format_1 && inputs().all(|input| input.members.is_none()) {
            (Some(members.cascades()[1..].into()), None)
        } else {
            (None, Some(Arc::new(members)))
        };
    }

    fn ties(&self) -> Vec<Tie> {
        match &self.members {
            Some(members) => members.list.concat(),
            None => self.cascades().cloned().map(Tie::new).collect(),
        }
    }
}

fn one_member_each(ties: impl IntoIterator<Item = Tie>) -> Vec<Vec<Tie>> {
    ties.into_iter().map(|tie| vec![tie]).collect()
}

/// The inputs of a run by the groups in which they paired.
fn groups<'a>(
    plan: &Plan,
    gate: GateId,
    paired: &[&'a Arc<Trail>],
    collected: &[&'a Arc<Trail>],
) -> Vec<Vec<&'a Trail>> {
    let gate = &plan.gates[gate];
    if paired.len() <= gate.group_size {
        return vec![paired.iter().chain(collected).map(|trail| &***trail).collect()];
    }
    let trails = |group: Vec<(usize, &&'a Arc<Trail>)>| group.into_iter().map(|(_, trail)| &***trail).collect();
    gate.groups_of(paired).into_iter().map(trails).collect()
}

/// The cascades of the first input, and then its partners. In a loop, the partners of a new round at `gate` take the
/// place of the last round's.
fn member_of(gate: u64, group: &[&Trail]) -> Vec<Tie> {
    let mut member = group[0].ties();
    let mut partners: Vec<_> = group[1..].iter().flat_map(|input| input.ties()).collect();
    let is_earlier = |tie: &Tie| tie.gates.contains(&gate);
    let own: HashSet<_> = member.iter().map(Tie::id).collect();
    if partners.iter().any(|tie| !is_earlier(tie) && !own.contains(&tie.id)) {
        member.retain(|tie| !is_earlier(tie));
        partners.retain(|tie| !is_earlier(tie));
    }
    let mut seen: HashSet<_> = member.iter().map(|tie| tie.id.clone()).collect();
    for mut partner in partners.into_iter().filter(|tie| seen.insert(tie.id.clone())) {
        partner.gates.retain(|passed| *passed != gate);
        partner.gates.push(gate);
        member.push(partner);
    }
    member
}
