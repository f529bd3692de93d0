//! What an artifact carries of its ancestors. A *mark* stands for one ancestor, or for the artifact itself.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::data::bits::Bits;

/// The producer of a publish.
pub(crate) const OUTSIDE: u64 = 0;
/// The producer of a set that several agents made.
pub(crate) const SEVERAL: u64 = u64::MAX;
/// The producer in the mark that a reply has given an artifact without one. What else was made of that lacks it.
pub(crate) const UNMARKED: u64 = u64::MAX - 1;
/// How many marks of one type and producer are kept. The one before the last tells a successor from a stranger.
const ROUNDS_KEPT: usize = 2;

/// If the artifact has a mark of its own, that is the last. The JSON is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Branches(pub(crate) SmallVec<[Branch; 1]>);

/// A mark of format 1 has only the first two fields, and its kind is a type or one fan-out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Branch {
    /// The hash of a type's name. The runs of an agent with several output types are a kind too, and so are their items.
    #[serde(rename = "fan_out")]
    pub(crate) kind: u64,
    pub(crate) items: Items,
    /// The hash of an agent's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) producer: u64,
    /// When it was published, or its place in a fan-out from 1, or 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) order: u64,
    /// Higher than that of every ancestor of its kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) generation: u32,
    /// Set if the rounds of a loop begin with this type: the producer of the one that entered the loop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) entered_by: Option<u64>,
    /// The producers whose artifacts of this type the wiring would have kept from coming the same way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) barred: Option<Arc<Vec<u64>>>,
    /// The positions of the marks that it descends from, stored as the words of a bit set.
    #[serde(default, skip_serializing_if = "Bits::is_empty")]
    #[serde(serialize_with = "write_words", deserialize_with = "read_words")]
    pub(crate) ancestors: Bits,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Items {
    One(u64),
    /// What a gate has collected. Sorted.
    Many(Arc<[u64]>),
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn write_words<S: Serializer>(bits: &Bits, serializer: S) -> Result<S::Ok, S::Error> {
    bits.words().serialize(serializer)
}

fn read_words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bits, D::Error> {
    SmallVec::deserialize(deserializer).map(Bits::from_words)
}

impl Branch {
    pub(crate) fn new(kind: u64, item: u64, producer: u64, order: u64) -> Self {
        let items = Items::One(item);
        Self { kind, items, producer, order, generation: 0, entered_by: None, barred: None, ancestors: Bits::default() }
    }

    pub(crate) fn items(&self) -> &[u64] {
        match &self.items {
            Items::One(item) => std::slice::from_ref(item),
            Items::Many(items) => items,
        }
    }
}

impl Branches {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn own(&self, fingerprint: u64) -> Option<&Branch> {
        self.0.last().filter(|last| last.items == Items::One(fingerprint))
    }

    pub(crate) fn of_kind(&self, kind: u64) -> impl DoubleEndedIterator<Item = &Branch> + Clone {
        self.0.iter().filter(move |mark| mark.kind == kind)
    }

    pub(crate) fn next_generation(&self, kind: u64) -> u32 {
        self.of_kind(kind).map(|mark| mark.generation.saturating_add(1)).max().unwrap_or_default()
    }

    /// Adds the mark of something that descends from all the others.
    pub(crate) fn push(&mut self, mut mark: Branch) {
        mark.generation = self.next_generation(mark.kind);
        mark.ancestors = Bits::below(self.0.len());
        let is_repeat = mark.generation > 0;
        // Every artifact keeps its marks, so room to spare would add up.
        self.0.reserve_exact(1);
        self.0.push(mark);
        if is_repeat {
            self.drop_old_rounds();
        }
    }

    /// This is what bounds the marks by the wiring.
    pub(crate) fn drop_old_rounds(&mut self) {
        let is_recent = |mark: &Branch| {
            let is_later = |other: &&Branch| other.producer == mark.producer && other.generation > mark.generation;
            self.of_kind(mark.kind).filter(is_later).count() < ROUNDS_KEPT
        };
        let kept: SmallVec<[usize; 8]> = (0..self.0.len()).filter(|&at| is_recent(&self.0[at])).collect();
        if kept.len() == self.0.len() {
            return;
        }
        let moved = |&at: &usize| {
            let mark = &self.0[at];
            let ancestors = (0..kept.len()).filter(|&new| mark.ancestors.contains(kept[new])).collect();
            Branch { ancestors, ..mark.clone() }
        };
        self.0 = kept.iter().map(moved).collect();
    }
}
