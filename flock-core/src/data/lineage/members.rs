//! Which cascades a piece of work belongs to, and when their cancellation stops it.
//!
//! A *member* is a list of cascades that a gate has paired, and is gone once any of them is cancelled. Work has one
//! member, unless it is a batch, and stops when all its members are gone. So that a long list is not copied to every
//! descendant, the outputs of its run name a *stand-in*: one made-up cascade, which is cancelled when the list is gone.

use std::fmt;
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use serde::{Deserialize, Serialize, Serializer};

use super::Lineage;
use crate::CorrelationId;

/// Up to this many partners from one gate are named one by one.
const FEW_PARTNERS: usize = 8;

/// One cascade of a member. Its JSON is part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tie {
    id: CorrelationId,
    /// The gates at which it came in beside the first input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) gates: Vec<u64>,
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

    pub(crate) fn are_gone(&self, is_cancelled: impl Fn(&CorrelationId) -> bool) -> bool {
        self.list.iter().all(|member| member.iter().any(|tie| is_cancelled(&tie.id)))
    }

    /// The cascades of each member that `id` is part of.
    pub(crate) fn paired_with<'a>(&'a self, id: &CorrelationId) -> impl Iterator<Item = &'a CorrelationId> {
        self.list.iter().filter(move |member| member.iter().any(|tie| tie.id == *id)).flatten().map(Tie::id)
    }

    /// The real cascades behind all of `lists`, each once.
    pub(crate) fn real_cascades(mut lists: Vec<&Self>) -> Vec<&CorrelationId> {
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

impl Lineage {
    /// Its own cascade, and then the others whose books it is in, stand-ins among them. Each comes once.
    pub(crate) fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        let further = match &self.members {
            Some(members) => members.cascades(),
            None => self.others.as_deref().unwrap_or_default(),
        };
        std::iter::once(&self.cascade).chain(further.iter().filter(|id| **id != self.cascade))
    }

    /// Every cascade that any of `lineages` counts towards, each once, and no stand-in.
    pub(crate) fn real_cascades<'a>(lineages: impl IntoIterator<Item = &'a Self>) -> Vec<&'a CorrelationId> {
        let mut real = Vec::new();
        let mut lists = Vec::new();
        for lineage in lineages {
            real.push(&lineage.cascade);
            real.extend(lineage.others.as_deref().unwrap_or_default());
            lists.extend(lineage.members.as_deref());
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

    /// The lineage for the outputs of a run that has this one, if they need a stand-in. `new_id` names that.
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

    /// The cascades of all its members, one member after the other.
    pub(crate) fn ties(&self) -> Vec<Tie> {
        match &self.members {
            Some(members) => members.list.concat(),
            None => self.cascades().cloned().map(Tie::new).collect(),
        }
    }
}

pub(crate) fn one_member_each(ties: impl IntoIterator<Item = Tie>) -> Vec<Vec<Tie>> {
    ties.into_iter().map(|tie| vec![tie]).collect()
}
