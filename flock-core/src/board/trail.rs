//! What the gate rules need to know of an artifact's descent.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::CorrelationId;

/// Shared by an artifact and its descendants until a fan-out, a merge or a cycle changes it. Its JSON is part of the
/// stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trail {
    pub(crate) cascade: CorrelationId,
    /// The further cascades that it counts towards, after a run on inputs of several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    others: Option<Arc<[CorrelationId]>>,
    /// Outermost fan-out first.
    #[serde(
        default,
        skip_serializing_if = "SmallVec::is_empty",
        serialize_with = "write_marks",
        deserialize_with = "read_marks"
    )]
    pub(super) marks: SmallVec<[Mark; 1]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) lap: Option<Arc<Lap>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) after_error: bool,
    /// Whose request the cascade is, in an application.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) principal: Option<Arc<String>>,
}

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

/// One artifact's entry into a cycle, and the agents of the cycle that have run since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Lap {
    pub(super) cycle: u64,
    pub(super) entry: u64,
    pub(super) visited: Vec<u64>,
}

fn write_marks<S: Serializer>(marks: &[Mark], serializer: S) -> Result<S::Ok, S::Error> {
    marks.serialize(serializer)
}

fn read_marks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SmallVec<[Mark; 1]>, D::Error> {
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
    pub(crate) fn new(cascade: CorrelationId) -> Self {
        Self { cascade, others: None, marks: SmallVec::new(), lap: None, after_error: false, principal: None }
    }

    /// Outside publishes of one type into one cascade are the items of a fan-out named after the type.
    pub(crate) fn of_publish(cascade: CorrelationId, type_hash: u64, fingerprint: u64) -> Self {
        Self { marks: [Mark { fan_out: type_hash, items: Items::One(fingerprint) }].into(), ..Self::new(cascade) }
    }

    pub(crate) fn of_item(&self, fan_out: u64, item: usize) -> Self {
        let mut trail = self.clone();
        trail.marks.push(Mark { fan_out, items: Items::One(item as u64) });
        trail
    }

    pub(crate) fn of_error(&self) -> Self {
        Self { after_error: true, ..self.clone() }
    }

    pub(crate) fn cascades(&self) -> impl Iterator<Item = &CorrelationId> {
        std::iter::once(&self.cascade).chain(self.others.as_deref().unwrap_or_default())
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

    /// The trail of a run. What `all` collected adds no marks: the run stands above that fan-out.
    pub(super) fn merge(first: &Arc<Self>, paired: &[&Arc<Self>], collected: &[&Arc<Self>]) -> Arc<Self> {
        let adds_nothing = |trail: &&Arc<Self>| trail.others.is_none() && !trail.after_error;
        if paired.iter().all(|trail| *trail == first) && collected.iter().all(adds_nothing) {
            return first.clone();
        }
        let all = || paired.iter().chain(collected);
        let mut seen = HashSet::from_iter([&first.cascade]);
        let others: Vec<_> = all().flat_map(|trail| trail.cascades()).filter(|id| seen.insert(id)).cloned().collect();
        Arc::new(Self {
            cascade: first.cascade.clone(),
            others: (!others.is_empty()).then(|| others.into()),
            marks: union(paired.iter().filter(|trail| trail.cascade == first.cascade).flat_map(|trail| &trail.marks)),
            lap: first.lap.clone(),
            after_error: all().any(|trail| trail.after_error),
            principal: first.principal.clone(),
        })
    }
}

fn union<'a>(marks: impl Iterator<Item = &'a Mark>) -> SmallVec<[Mark; 1]> {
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
