//! What an artifact carries of its ancestors, so that gates can keep rivals apart without reading history.
//!
//! A *mark* stands for one ancestor, or for the artifact itself. `marking` gives out marks, `merging` combines those of
//! a run's inputs, `rivals` compares two artifacts by them, and `order` sorts what an `all(..)` has collected.

mod marking;
mod merging;
mod order;
mod rivals;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

pub(super) use self::marking::MarkedTypes;
pub(crate) use self::rivals::Company;
pub(super) use self::rivals::{Role, Side};
use super::bits::Bits;

/// The producer of a publish.
pub(super) const OUTSIDE: u64 = 0;
/// The producer of a set that several agents made.
const SEVERAL: u64 = u64::MAX;
/// The producer in the mark that a reply has given an artifact without one. What else was made of that lacks it.
const UNMARKED: u64 = u64::MAX - 1;
/// How many marks of one type and producer are kept. The one before the last tells a successor from a stranger.
const ROUNDS_KEPT: usize = 2;

/// If the artifact has a mark of its own, that is the last. The JSON is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Marks(SmallVec<[Mark; 1]>);

/// A mark of format 1 has only the first two fields, and its kind is a type or one fan-out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mark {
    /// The hash of a type's name. The runs of an agent with several output types are a kind too, and so are their items.
    #[serde(rename = "fan_out")]
    kind: u64,
    items: Items,
    /// The hash of an agent's name.
    #[serde(default, skip_serializing_if = "is_default")]
    producer: u64,
    /// When it was published, or its place in a fan-out from 1, or 0.
    #[serde(default, skip_serializing_if = "is_default")]
    order: u64,
    /// Higher than that of every ancestor of its kind.
    #[serde(default, skip_serializing_if = "is_default")]
    generation: u32,
    /// Set if the rounds of a loop begin with this type: the producer of the one that entered the loop.
    #[serde(default, skip_serializing_if = "is_default")]
    entered_by: Option<u64>,
    /// The producers whose artifacts of this type the wiring would have kept from coming the same way.
    #[serde(default, skip_serializing_if = "is_default")]
    barred: Option<Arc<Vec<u64>>>,
    /// The positions of the marks that it descends from, stored as the words of a bit set.
    #[serde(default, skip_serializing_if = "Bits::is_empty")]
    #[serde(serialize_with = "write_words", deserialize_with = "read_words")]
    ancestors: Bits,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Items {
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

impl Mark {
    fn new(kind: u64, item: u64, producer: u64, order: u64) -> Self {
        let items = Items::One(item);
        Self { kind, items, producer, order, generation: 0, entered_by: None, barred: None, ancestors: Bits::default() }
    }

    fn items(&self) -> &[u64] {
        match &self.items {
            Items::One(item) => std::slice::from_ref(item),
            Items::Many(items) => items,
        }
    }

    fn has(&self, item: u64) -> bool {
        self.items().binary_search(&item).is_ok()
    }

    /// Whether both stand for one artifact, or for sets that have one in common.
    fn meets(&self, other: &Self) -> bool {
        let (few, many) = if self.items().len() <= other.items().len() { (self, other) } else { (other, self) };
        self.kind == other.kind && few.items().iter().any(|&item| many.has(item))
    }

    /// Whether an artifact of this type from `producer` could have come the same way.
    fn way_is_open_to(&self, producer: u64) -> bool {
        self.barred.as_ref().is_none_or(|barred| !barred.contains(&producer))
    }

    fn is_of_format_1(&self) -> bool {
        self.producer == OUTSIDE && self.order == 0
    }
}

impl Marks {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Work from before marks had producers goes on by the rules that it began with, so that its history replays.
    pub(super) fn are_of_format_1(&self) -> bool {
        self.0.iter().all(Mark::is_of_format_1)
    }

    /// Whether they name this artifact, as an ancestor or as their own.
    pub(super) fn name(&self, fingerprint: u64) -> bool {
        self.0.iter().any(|mark| mark.has(fingerprint))
    }

    /// Whether these are the marks of a publish that has this fingerprint.
    pub(super) fn are_of_publish(&self, fingerprint: u64) -> bool {
        self.own(fingerprint).is_some_and(|own| own.producer == OUTSIDE)
    }

    /// Of a publish.
    pub(super) fn are_of_reply(&self) -> bool {
        self.0.len() > 1
    }

    /// Of a reply: the fingerprint of what it names, if that is of this type.
    pub(super) fn replied_if(&self, kind: u64) -> Option<u64> {
        let replied = self.0.iter().nth_back(1).filter(|replied| replied.kind == kind)?;
        replied.items().first().copied()
    }

    /// Whether `other` comes of one of the nearest ancestors whose type passes. True if there is none, or no telling.
    pub(super) fn share_nearest_ancestor(&self, other: &Self, passes: impl Fn(u64) -> bool) -> bool {
        let mut beyond = Bits::default();
        let mut has_none = true;
        for (at, mark) in self.0.iter().enumerate().rev().skip(1).filter(|(_, mark)| passes(mark.kind)) {
            let is_passed_on = mark.producer != UNMARKED && !mark.is_of_format_1();
            let is_ruled_out = is_passed_on && matches!(mark.items, Items::One(item) if !other.name(item));
            if !beyond.contains(at) && !is_ruled_out {
                return true;
            }
            beyond.add_all(&mark.ancestors);
            has_none = false;
        }
        has_none
    }

    pub(super) fn have_entered_a_loop(&self) -> bool {
        self.0.iter().any(|mark| mark.entered_by.is_some())
    }

    /// Whether the artifact that has this fingerprint begins a round, and not the first.
    pub(super) fn begin_a_round(&self, fingerprint: u64) -> bool {
        self.own(fingerprint).is_some_and(|own| own.entered_by.is_some() && own.generation > 0)
    }

    /// Whether a publish of this type is still to be expected. One reply may follow another. So may a publish that names
    /// nothing, if the wiring lets it come alone and the earlier one did not begin the work.
    pub(super) fn leave_room_for(&self, kind: u64, may_come_alone: bool) -> bool {
        let first_publish = self.0.iter().filter(|mark| mark.producer == OUTSIDE).min_by_key(|mark| mark.order);
        let may_follow = may_come_alone && first_publish.is_none_or(|first| first.kind != kind);
        self.of_kind(kind).all(|mark| mark.producer == OUTSIDE && (may_follow || !mark.ancestors.is_empty()))
    }

    /// With the artifact's own mark saying who could not have come through its slot. `None` if that changes nothing.
    pub(super) fn through(&self, fingerprint: u64, barred: &Arc<Vec<u64>>) -> Option<Self> {
        self.own(fingerprint)?;
        let mut marks = self.clone();
        marks.0.last_mut()?.barred = Some(barred.clone());
        Some(marks)
    }

    fn own(&self, fingerprint: u64) -> Option<&Mark> {
        self.0.last().filter(|last| last.items == Items::One(fingerprint))
    }

    fn of_kind(&self, kind: u64) -> impl DoubleEndedIterator<Item = &Mark> + Clone {
        self.0.iter().filter(move |mark| mark.kind == kind)
    }

    fn next_generation(&self, kind: u64) -> u32 {
        self.of_kind(kind).map(|mark| mark.generation.saturating_add(1)).max().unwrap_or_default()
    }

    /// Adds the mark of something that descends from all the others.
    fn push(&mut self, mut mark: Mark) {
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
    fn drop_old_rounds(&mut self) {
        let is_recent = |mark: &Mark| {
            let is_later = |other: &&Mark| other.producer == mark.producer && other.generation > mark.generation;
            self.of_kind(mark.kind).filter(is_later).count() < ROUNDS_KEPT
        };
        let kept: SmallVec<[usize; 8]> = (0..self.0.len()).filter(|&at| is_recent(&self.0[at])).collect();
        if kept.len() == self.0.len() {
            return;
        }
        let moved = |&at: &usize| {
            let mark = &self.0[at];
            let ancestors = (0..kept.len()).filter(|&new| mark.ancestors.contains(kept[new])).collect();
            Mark { ancestors, ..mark.clone() }
        };
        self.0 = kept.iter().map(moved).collect();
    }

    /// The positions of the marks that `other` has too, and of all that those descend from.
    fn shared_with(&self, other: &Self) -> Shared {
        let mut shared = Shared::default();
        for (at, mark) in self.0.iter().enumerate() {
            // Relatives have their marks in the same places, which spares long lists a search.
            let mut theirs = other.0.get(at).into_iter().chain(&other.0);
            let Some(met) = theirs.find(|theirs| theirs.meets(mark)) else { continue };
            shared.common.insert(at);
            // A set may descend from more than the members that both have.
            if mark.items().iter().all(|&item| met.has(item)) {
                shared.above.add_all(&mark.ancestors);
            }
        }
        shared
    }
}

/// How the marks of one artifact stand to those of another, by position.
#[derive(Default)]
struct Shared {
    common: Bits,
    /// They lie beyond a common ancestor.
    above: Bits,
}

impl Shared {
    /// Whether the other artifact does not descend from it.
    fn is_private(&self, at: usize) -> bool {
        !self.common.contains(at) && !self.above.contains(at)
    }
}
