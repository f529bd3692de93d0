//! Which branches an artifact descends from.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use super::Trail;
use crate::CorrelationId;

/// The items of one fan-out that an artifact descends from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) fan_out: u64,
    items: Items,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Items {
    One(u64),
    /// After a count gate or a batch. Sorted.
    Many(Arc<[u64]>),
}

pub(super) fn write_marks<S: Serializer>(marks: &[Mark], serializer: S) -> Result<S::Ok, S::Error> {
    marks.serialize(serializer)
}

pub(super) fn read_marks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SmallVec<[Mark; 1]>, D::Error> {
    Vec::deserialize(deserializer).map(SmallVec::from)
}

impl Mark {
    pub(super) fn items(&self) -> &[u64] {
        match &self.items {
            Items::One(item) => std::slice::from_ref(item),
            Items::Many(items) => items,
        }
    }

    fn shares_an_item(&self, other: &Self) -> bool {
        let (mine, theirs) = (self.items(), other.items());
        let (few, many) = if mine.len() <= theirs.len() { (mine, theirs) } else { (theirs, mine) };
        few.iter().any(|item| many.binary_search(item).is_ok())
    }
}

impl Trail {
    /// Outside publishes of one type into one cascade are the items of a fan-out named after the type.
    pub(crate) fn of_publish(cascade: CorrelationId, type_hash: u64, fingerprint: u64) -> Self {
        Self { marks: [Mark { fan_out: type_hash, items: Items::One(fingerprint) }].into(), ..Self::new(cascade) }
    }

    pub(crate) fn of_item(&self, fan_out: u64, item: usize) -> Self {
        let mut trail = self.clone();
        trail.marks.push(Mark { fan_out, items: Items::One(item as u64) });
        trail
    }

    pub(super) fn mark(&self, fan_out: u64) -> Option<&Mark> {
        self.marks.iter().find(|mark| mark.fan_out == fan_out)
    }

    /// False if the two descend from different items of one fan-out.
    pub(super) fn may_pair(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || self.marks.iter().enumerate().all(|(at, mine)| {
                // Relatives have their marks in the same places, which spares deep trails a search.
                let aligned = other.marks.get(at).filter(|theirs| theirs.fan_out == mine.fan_out);
                aligned.or_else(|| other.mark(mine.fan_out)).is_none_or(|theirs| mine.shares_an_item(theirs))
            })
    }
}

pub(super) fn union<'a>(marks: impl Iterator<Item = &'a Mark>) -> SmallVec<[Mark; 1]> {
    let mut places = HashMap::default();
    let mut merged: Vec<(u64, Vec<u64>)> = Vec::new();
    for mark in marks {
        let place = *places.entry(mark.fan_out).or_insert_with(|| {
            merged.push((mark.fan_out, Vec::new()));
            merged.len() - 1
        });
        merged[place].1.extend(mark.items());
    }
    let to_mark = |(fan_out, mut items): (u64, Vec<u64>)| {
        items.sort_unstable();
        items.dedup();
        Mark { fan_out, items: if let [item] = items[..] { Items::One(item) } else { Items::Many(items.into()) } }
    };
    merged.into_iter().map(to_mark).collect()
}
