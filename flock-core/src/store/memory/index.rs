//! The indexes of the logs. Each is built on its first use, so a program pays only for those that it needs.
//!
//! They are trees, because a hash map would now and then move all its entries at once.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, Range};

use foldhash::HashMap;

use super::log::Log;
use super::record::Record;
use crate::data::lineage::Lineage;
use crate::{AnyArtifact, ArtifactId, CorrelationId};

pub(super) trait Index<E> {
    fn add(&mut self, position: i64, entry: &E);
    fn remove(&mut self, position: i64, entry: &E);
}

/// An index that may lag behind its log.
#[derive(Default)]
pub(super) struct Lazy<I> {
    index: I,
    /// The entries before this position are indexed.
    end: i64,
    state: LazyState,
}

#[derive(Default, PartialEq)]
enum LazyState {
    #[default]
    Unused,
    CatchingUp,
    Current,
}

impl<I> Lazy<I> {
    /// Indexes up to `limit` further entries, and returns whether none is left.
    pub(super) fn catch_up<E>(&mut self, log: &Log<E>, limit: usize) -> bool
    where
        I: Index<E>,
    {
        if self.state == LazyState::Current {
            return true;
        }
        let mut missing = log.range(self.end..i64::MAX);
        for (position, entry) in missing.by_ref().take(limit) {
            self.index.add(position, entry);
            self.end = position + 1;
        }
        let is_current = missing.next().is_none();
        self.state = if is_current { LazyState::Current } else { LazyState::CatchingUp };
        is_current
    }

    /// Call it just before `entry` is pushed to the log. An index that is catching up gains an entry on the log each
    /// time, so that it gets there however busy the flock is.
    #[inline]
    pub(super) fn keep_up<E>(&mut self, log: &Log<E>, position: i64, entry: &E)
    where
        I: Index<E>,
    {
        if self.state == LazyState::Current || (self.state == LazyState::CatchingUp && self.catch_up(log, 2)) {
            self.index.add(position, entry);
            self.end = position + 1;
        }
    }

    pub(super) fn remove<E>(&mut self, position: i64, entry: &E)
    where
        I: Index<E>,
    {
        if position < self.end {
            self.index.remove(position, entry);
        }
    }
}

impl<I> Deref for Lazy<I> {
    type Target = I;

    fn deref(&self) -> &I {
        &self.index
    }
}

pub(super) type ById = BTreeMap<ArtifactId, i64>;

impl Index<AnyArtifact> for ById {
    fn add(&mut self, position: i64, artifact: &AnyArtifact) {
        self.insert(artifact.id().clone(), position);
    }

    fn remove(&mut self, _: i64, artifact: &AnyArtifact) {
        BTreeMap::remove(self, artifact.id());
    }
}

/// Keyed by the hash of the type's name.
pub(super) type ByType = HashMap<u64, Log<()>>;

impl Index<AnyArtifact> for ByType {
    fn add(&mut self, position: i64, artifact: &AnyArtifact) {
        self.entry(artifact.header().info.name_hash).or_default().push(position, ());
    }

    fn remove(&mut self, position: i64, artifact: &AnyArtifact) {
        if let Some(positions) = self.get_mut(&artifact.header().info.name_hash) {
            positions.remove(position);
        }
    }
}

#[derive(Default)]
pub(super) struct ByCascade {
    /// Each entry under its own cascade.
    pub(super) own: Positions,
    /// Each entry under the further cascades that it counts towards.
    pub(super) shared: Positions,
}

#[derive(Default)]
pub(super) struct Positions(BTreeSet<(CorrelationId, i64)>);

impl Positions {
    /// The positions of a cascade's entries that are in `range`, ascending.
    pub(super) fn within(
        &self,
        cascade: &CorrelationId,
        range: Range<i64>,
    ) -> impl DoubleEndedIterator<Item = i64> + use<'_> {
        let end = range.end.max(range.start);
        self.0.range((cascade.clone(), range.start)..(cascade.clone(), end)).map(|(_, position)| *position)
    }

    pub(super) fn of(&self, cascade: &CorrelationId) -> impl DoubleEndedIterator<Item = i64> + use<'_> {
        self.within(cascade, 0..i64::MAX)
    }
}

pub(super) trait HasLineage {
    fn lineage(&self) -> &Lineage;
}

impl HasLineage for AnyArtifact {
    fn lineage(&self) -> &Lineage {
        &self.header().lineage
    }
}

impl HasLineage for Record {
    fn lineage(&self) -> &Lineage {
        Record::lineage(self)
    }
}

impl<E: HasLineage> Index<E> for ByCascade {
    fn add(&mut self, position: i64, entry: &E) {
        let lineage = entry.lineage();
        self.own.0.insert((lineage.cascade.clone(), position));
        self.shared.0.extend(lineage.cascades().skip(1).map(|other| (other.clone(), position)));
    }

    fn remove(&mut self, position: i64, entry: &E) {
        let lineage = entry.lineage();
        self.own.0.remove(&(lineage.cascade.clone(), position));
        for other in lineage.cascades().skip(1) {
            self.shared.0.remove(&(other.clone(), position));
        }
    }
}
