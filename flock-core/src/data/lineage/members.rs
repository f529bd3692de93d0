//! Which cascades a run or an artifact belongs to, and when their cancellation stops it.
//!
//! A batch has several *members*, and other work has one. A member is a list of cascades that gates have paired, and is
//! cancelled as soon as any of them is. Work stops when all its members are cancelled.
//!
//! So that a long list is not copied to every descendant, the outputs of a run name a *stand-in cascade* instead: a
//! made-up cascade, which is cancelled when all the members that it stands for are.

use std::fmt;
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use serde::{Deserialize, Serialize, Serializer};

use super::{Extras, Lineage};
use crate::CorrelationId;

/// With more partners from one gate than this, a stand-in cascade replaces them.
const MAX_INLINE_PARTNERS: usize = 8;

/// One cascade of a member. Its JSON is part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MemberCascade {
    id: CorrelationId,
    /// The gates at which this cascade joined the member, as a partner of the first input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) gates: Vec<u64>,
    /// Whether `id` is a stand-in cascade.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    stand_in: bool,
    /// The members that a stand-in cascade stands for. A store sets them as it reads. In a Temporal workflow they are
    /// never set.
    #[serde(skip)]
    members: OnceLock<Arc<Members>>,
}

impl MemberCascade {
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

impl PartialEq for MemberCascade {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.gates == other.gates
    }
}

impl fmt::Debug for MemberCascade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

/// The members of a run, an artifact or a stand-in cascade.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<Vec<MemberCascade>>")]
pub(crate) struct Members {
    /// Each member, as its cascades.
    list: Vec<Vec<MemberCascade>>,
    /// The cascades in `list`, without duplicates.
    cascades: Vec<CorrelationId>,
}

impl From<Vec<Vec<MemberCascade>>> for Members {
    fn from(list: Vec<Vec<MemberCascade>>) -> Self {
        let mut seen = HashSet::default();
        let cascades = list.iter().flatten().map(MemberCascade::id).filter(|id| seen.insert(*id)).cloned().collect();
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
        let mut to_drop = std::mem::take(&mut self.list);
        while let Some(member) = to_drop.pop() {
            for cascade in member {
                if let Some(mut nested) = cascade.members.into_inner().and_then(Arc::into_inner) {
                    to_drop.append(&mut nested.list);
                }
            }
        }
    }
}

impl Members {
    pub(crate) fn cascades(&self) -> &[CorrelationId] {
        &self.cascades
    }

    pub(crate) fn stand_ins(&self) -> impl Iterator<Item = &MemberCascade> {
        self.list.iter().flatten().filter(|cascade| cascade.stand_in)
    }

    /// Whether every member has a cancelled cascade.
    pub(crate) fn are_all_cancelled(&self, is_cancelled: impl Fn(&CorrelationId) -> bool) -> bool {
        self.list.iter().all(|member| member.iter().any(|cascade| is_cancelled(&cascade.id)))
    }

    /// All cascades of the members that contain `id`.
    pub(crate) fn paired_with<'a>(&'a self, id: &CorrelationId) -> impl Iterator<Item = &'a CorrelationId> {
        self.list
            .iter()
            .filter(move |member| member.iter().any(|cascade| cascade.id == *id))
            .flatten()
            .map(MemberCascade::id)
    }

    /// The cascades in `lists`, without duplicates, and with each stand-in cascade expanded to those it stands for.
    pub(crate) fn real_cascades(mut lists: Vec<&Self>) -> Vec<&CorrelationId> {
        let mut seen = HashSet::default();
        let mut real = Vec::new();
        while let Some(members) = lists.pop() {
            for cascade in members.list.iter().flatten().filter(|cascade| seen.insert(&cascade.id)) {
                if cascade.stand_in {
                    lists.extend(cascade.members().map(|nested| &**nested));
                } else {
                    real.push(&cascade.id);
                }
            }
        }
        real
    }
}

impl Lineage {
    /// The lineage's own cascade and then the others that it counts towards, without duplicates. Stand-in cascades are
    /// not expanded.
    #[inline]
    pub(crate) fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        self.own_and_enclosing().chain(self.partners())
    }

    /// Calls `visit` with each of the [`cascades`](Self::cascades). It is quicker where there is only one.
    #[inline]
    pub(crate) fn for_each_cascade(&self, mut visit: impl FnMut(&CorrelationId)) {
        visit(&self.cascade);
        if !self.extras.is_untouched() {
            self.cascades().skip(1).for_each(&mut visit as &mut dyn FnMut(_));
        }
    }

    /// The cascades that gates have put beside the outermost one.
    #[inline]
    fn partners(&self) -> impl Iterator<Item = &CorrelationId> {
        let others = match &self.extras.members {
            Some(members) => members.cascades(),
            None => self.extras.others.as_deref().unwrap_or_default(),
        };
        others.iter().filter(|id| *id != self.outermost())
    }

    /// Every cascade that any of `lineages` counts towards, without duplicates, and with stand-in cascades expanded.
    pub(crate) fn real_cascades<'a>(lineages: impl IntoIterator<Item = &'a Self>) -> Vec<&'a CorrelationId> {
        let mut real = Vec::new();
        let mut lists = Vec::new();
        for lineage in lineages {
            real.extend(lineage.own_and_enclosing());
            real.extend(lineage.extras.others.as_deref().unwrap_or_default());
            lists.extend(lineage.extras.members.as_deref());
        }
        real.extend(Members::real_cascades(lists));
        let mut seen = HashSet::default();
        real.retain(|id| seen.insert(*id));
        real
    }

    pub(crate) fn stand_ins(&self) -> impl Iterator<Item = &MemberCascade> {
        self.extras.members.iter().flat_map(|members| members.stand_ins())
    }

    /// Whether the lineage may count towards more cascades than its own.
    pub(crate) fn may_span_cascades(&self) -> bool {
        self.extras.members.is_some() || self.extras.others.is_some() || self.is_inner()
    }

    /// Whether this is the lineage of a batch that goes on when only some of its members are cancelled.
    pub(crate) fn has_several_members(&self) -> bool {
        self.extras.members.as_ref().is_some_and(|members| members.list.len() > 1)
    }

    /// Whether cancellations stop work that has this lineage. No other code decides this. `is_cancelled` must answer
    /// for each of [`cascades`](Self::cascades).
    pub(crate) fn is_cancelled(&self, is_cancelled: impl Fn(&CorrelationId) -> bool) -> bool {
        let mut calls = self.own_and_enclosing().take(self.enclosing().len());
        if calls.any(&is_cancelled) {
            return true;
        }
        match &self.extras.members {
            Some(members) => members.are_all_cancelled(is_cancelled),
            None => is_cancelled(self.outermost()) && self.partners().all(is_cancelled),
        }
    }

    /// Whether cancellations rule out the retry of a run that has this lineage. A retry would add to the run's own
    /// cascade, so that must not be cancelled even if its batch has other members.
    pub(crate) fn refuses_retry(&self, is_cancelled: impl Fn(&CorrelationId) -> bool) -> bool {
        is_cancelled(&self.cascade) || self.is_cancelled(is_cancelled)
    }

    /// The lineage for the outputs of a run that has this one, or `None` if they need no stand-in cascade. `new_id`
    /// makes the stand-in cascade's id.
    pub(crate) fn with_stand_in(&self, new_id: impl FnOnce() -> CorrelationId) -> Option<Self> {
        let member = match &self.extras.members {
            // A batch: one stand-in replaces all the members.
            Some(members) if self.has_several_members() => {
                vec![MemberCascade::stand_in(new_id(), Vec::new(), members.clone())]
            }
            // One member: a stand-in replaces its partners from the latest gate, if there are many.
            Some(members) => {
                let member = members.list.first().filter(|member| member.len() > MAX_INLINE_PARTNERS)?;
                let gate = *member.last()?.gates.last()?;
                let (partners, mut rest): (Vec<_>, Vec<_>) =
                    member.iter().cloned().partition(|cascade| cascade.gates.contains(&gate));
                if partners.len() <= MAX_INLINE_PARTNERS {
                    return None;
                }
                rest.push(MemberCascade::stand_in(new_id(), vec![gate], Arc::new(vec![partners].into())));
                rest
            }
            // Format 1: each cascade counts as a member.
            None if self.extras.others.is_some() => {
                vec![MemberCascade::stand_in(
                    new_id(),
                    Vec::new(),
                    Arc::new(one_member_each(self.member_cascades()).into()),
                )]
            }
            None => return None,
        };
        let members = Some(Arc::new(vec![member].into()));
        Some(self.with_extras(Extras { others: None, members, ..Extras::clone(&self.extras) }))
    }

    /// The lineage that format 1 would have merged from the same inputs.
    #[cfg(feature = "cluster")]
    pub(crate) fn in_format_1(&self) -> Self {
        let others: Vec<_> = self.cascades().skip(1).cloned().collect();
        let others = (!others.is_empty()).then(|| others.into());
        self.with_extras(Extras { others, members: None, ..Extras::clone(&self.extras) })
    }

    /// The cascades of all members, one member after the other.
    pub(crate) fn member_cascades(&self) -> Vec<MemberCascade> {
        match &self.extras.members {
            Some(members) => members.list.concat(),
            None => self.cascades().cloned().map(MemberCascade::new).collect(),
        }
    }
}

/// Makes each cascade a member of its own.
pub(crate) fn one_member_each(cascades: impl IntoIterator<Item = MemberCascade>) -> Vec<Vec<MemberCascade>> {
    cascades.into_iter().map(|cascade| vec![cascade]).collect()
}
