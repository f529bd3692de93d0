//! The ancestors that an artifact remembers, so that a gate can tell it from its rivals.
//!
//! A *branch* stands for one ancestor, for a collected set of ancestors, or for the artifact itself. Its *kind* is
//! usually the ancestor's type, and its *producer* is the agent that made the ancestor. A *round* is one pass through a
//! loop.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::data::bits::BitSet;

/// The producer of an outside publish.
pub(crate) const EXTERNAL_PRODUCER: u64 = 0;
/// The producer of a collected set whose items come from several agents.
pub(crate) const SEVERAL_PRODUCERS: u64 = u64::MAX;
/// The producer in a branch that a reply adds for the artifact it answers, if that had no branch of its own. The other
/// descendants of that artifact lack this branch.
pub(crate) const UNTRACKED_PRODUCER: u64 = u64::MAX - 1;
/// How many branches of one kind and producer are kept. The one before the last tells the next round of a loop from
/// unrelated work.
const ROUNDS_KEPT: usize = 2;

/// The branches of one artifact. If it has a branch of its own, that is the last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Branches(pub(crate) SmallVec<[Branch; 1]>);

/// One ancestor or set of ancestors. In format 1, a branch has only `kind` and `items`, and its kind is a type or one
/// fan-out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Branch {
    /// The hash of a type's name. An agent with several output types has two more kinds: one for its runs, and one for
    /// the fan-out items that those types share.
    #[serde(rename = "fan_out")]
    pub(crate) kind: u64,
    pub(crate) items: BranchItems,
    /// The hash of an agent's name, or [`EXTERNAL_PRODUCER`], [`SEVERAL_PRODUCERS`] or [`UNTRACKED_PRODUCER`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) producer: u64,
    /// For a publish, its time. For an item of a fan-out, its position from 1. Otherwise 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) order: u64,
    /// Higher than the generation of every ancestor of the same kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) generation: u32,
    /// Set if this type begins each round of a loop: the producer of the artifact that entered the loop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) entered_by: Option<u64>,
    /// The producers whose artifacts of this type could not have taken the same path through the wiring.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) barred: Option<Arc<Vec<u64>>>,
    /// The positions in [`Branches`] of this branch's ancestors, stored as the words of a bit set.
    #[serde(default, skip_serializing_if = "BitSet::is_empty")]
    #[serde(serialize_with = "write_words", deserialize_with = "read_words")]
    pub(crate) ancestors: BitSet,
}

/// The fingerprints of the artifacts that a branch stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum BranchItems {
    One(u64),
    /// The artifacts that an `all(..)` has collected, sorted.
    Many(Arc<[u64]>),
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn write_words<S: Serializer>(bits: &BitSet, serializer: S) -> Result<S::Ok, S::Error> {
    bits.words().serialize(serializer)
}

fn read_words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BitSet, D::Error> {
    SmallVec::<[u64; 1]>::deserialize(deserializer).map(|words| BitSet::from_words(&words))
}

impl Branch {
    pub(crate) fn new(kind: u64, item: u64, producer: u64, order: u64) -> Self {
        let items = BranchItems::One(item);
        Self {
            kind,
            items,
            producer,
            order,
            generation: 0,
            entered_by: None,
            barred: None,
            ancestors: BitSet::default(),
        }
    }

    pub(crate) fn items(&self) -> &[u64] {
        match &self.items {
            BranchItems::One(item) => std::slice::from_ref(item),
            BranchItems::Many(items) => items,
        }
    }
}

impl Branches {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The branch of the artifact itself, given its `fingerprint`.
    pub(crate) fn own(&self, fingerprint: u64) -> Option<&Branch> {
        self.0.last().filter(|last| last.items == BranchItems::One(fingerprint))
    }

    pub(crate) fn of_kind(&self, kind: u64) -> impl DoubleEndedIterator<Item = &Branch> + Clone {
        self.0.iter().filter(move |branch| branch.kind == kind)
    }

    pub(crate) fn next_generation(&self, kind: u64) -> u32 {
        self.of_kind(kind).map(|branch| branch.generation.saturating_add(1)).max().unwrap_or_default()
    }

    /// Appends a branch that descends from all the others, and sets its `generation` and `ancestors`.
    pub(crate) fn push(&mut self, mut branch: Branch) {
        branch.generation = self.next_generation(branch.kind);
        branch.ancestors = BitSet::below(self.0.len());
        let is_repeat = branch.generation > 0;
        // Every artifact keeps its branches, so unused capacity would add up.
        self.0.reserve_exact(1);
        self.0.push(branch);
        if is_repeat {
            self.drop_old_rounds();
        }
    }

    /// Keeps the last [`ROUNDS_KEPT`] generations of each kind and producer. The number of branches therefore depends
    /// on the wiring, and not on how long a loop has run.
    pub(crate) fn drop_old_rounds(&mut self) {
        let is_recent = |branch: &Branch| {
            let is_later = |other: &&Branch| other.producer == branch.producer && other.generation > branch.generation;
            self.of_kind(branch.kind).filter(is_later).count() < ROUNDS_KEPT
        };
        let kept: SmallVec<[usize; 8]> = (0..self.0.len()).filter(|&index| is_recent(&self.0[index])).collect();
        if kept.len() == self.0.len() {
            return;
        }
        let renumbered = |&index: &usize| {
            let branch = &self.0[index];
            let ancestors = (0..kept.len()).filter(|&new_index| branch.ancestors.contains(kept[new_index])).collect();
            Branch { ancestors, ..branch.clone() }
        };
        self.0 = kept.iter().map(renumbered).collect();
    }
}
