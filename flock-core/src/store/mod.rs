//! Where artifacts and the records of runs are kept.
//!
//! [`MemoryStore`] keeps them as they are. A [`Backend`] keeps rows of text, and the flock does the rest: what goes
//! into them, what a restart makes of them, and what may be pruned.

mod ancestry;
mod backend;
mod change;
mod claim;
mod descendants;
pub(crate) mod durable;
mod history;
mod log;
mod memory;
mod memory_backend;
mod query;
pub(crate) mod shared;
mod summary;

use foldhash::HashSet;

pub(crate) use self::ancestry::Ancestry;
pub use self::backend::{Backend, Batch, Deposed, Filter, Row, Table, Work};
pub(crate) use self::change::{Change, ChangeKind, DecidedSubject, Publishing, Receipt};
pub(crate) use self::claim::{Publisher, Standing, owner_of};
pub(crate) use self::durable::{Durable, Pending, Progress, StoredVisibility};
pub(crate) use self::history::{Extent, History};
pub use self::memory::MemoryStore;
pub use self::memory_backend::MemoryBackend;
pub use self::query::{Query, RunQuery};
pub use self::summary::Summary;
use crate::base::clock::Time;
pub use crate::data::record::RunRecord;
use crate::data::record::StateEntry;
use crate::data::visibility::Reader;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Result};

/// What [`FlockBuilder::store`](crate::FlockBuilder::store) takes: a [`MemoryStore`], or any [`Backend`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a store",
    note = "opening a store is async and can fail, as in `Sqlite::open(path).await?`"
)]
pub trait Store: Send + Sync + 'static {
    #[doc(hidden)]
    fn seal(self) -> Sealed;
}

/// Nothing outside can make one, so only the two kinds of store exist.
#[doc(hidden)]
pub struct Sealed(pub(crate) AnyStore);

impl Store for MemoryStore {
    fn seal(self) -> Sealed {
        Sealed(AnyStore::Memory(Box::new(self)))
    }
}

#[diagnostic::do_not_recommend]
impl<B: Backend> Store for B {
    fn seal(self) -> Sealed {
        Sealed(AnyStore::Durable(Box::new(Durable::new(self))))
    }
}

pub(crate) enum AnyStore {
    Memory(Box<MemoryStore>),
    Durable(Box<Durable>),
}

impl Default for AnyStore {
    fn default() -> Self {
        MemoryStore::new().seal().0
    }
}

impl AnyStore {
    pub(crate) fn durable(&self) -> Option<&Durable> {
        if let Self::Durable(durable) = self { Some(durable) } else { None }
    }

    pub(crate) async fn artifacts(&self, query: &Query) -> Result<Vec<AnyArtifact>> {
        match self {
            Self::Memory(memory) => memory.artifacts(query),
            Self::Durable(durable) => durable.artifacts(query).await,
        }
    }

    /// On this board.
    pub(crate) async fn first_of(&self, cascade: &CorrelationId) -> Result<Option<AnyArtifact>> {
        Ok(self.artifacts(&Query::new().correlation_id(cascade).on_own_board().limit(1)).await?.pop())
    }

    /// For a cascade that has no artifact. A durable store prunes all of a cascade at once.
    pub(crate) fn is_trimmed_and_cancelled(&self, cascade: &CorrelationId) -> bool {
        matches!(self, Self::Memory(memory) if !memory.cancelled_among(HashSet::from_iter([cascade])).is_empty())
    }

    pub(crate) async fn runs(&self, query: &RunQuery) -> Result<Vec<RunRecord>> {
        let runs = match (self, &query.correlation_id) {
            (_, Some(id)) => self.history(id).await?.runs,
            (Self::Memory(memory), None) => memory.runs(),
            (Self::Durable(durable), None) => return durable.runs(query).await,
        };
        Ok(query.select(runs))
    }

    pub(crate) async fn history(&self, cascade: &CorrelationId) -> Result<History> {
        self.part_of_history(cascade, Extent::Whole).await
    }

    pub(crate) async fn part_of_history(&self, cascade: &CorrelationId, extent: Extent) -> Result<History> {
        match self {
            Self::Memory(memory) => Ok(memory.history(cascade, extent)),
            Self::Durable(durable) => durable.history(cascade, extent).await,
        }
    }

    /// The runs that have ended from `since` on, and have one of `cascades` in their lineage beside their own.
    async fn runs_shared_with(&self, cascades: &[&CorrelationId], since: Time) -> Result<Vec<RunRecord>> {
        match self {
            Self::Memory(memory) => Ok(memory.runs_shared_with(cascades, since)),
            Self::Durable(durable) => durable.runs_shared_with(cascades, since).await,
        }
    }

    pub(crate) async fn cancelled_among(&self, cascades: HashSet<&CorrelationId>) -> Result<HashSet<CorrelationId>> {
        match self {
            Self::Memory(memory) => Ok(memory.cancelled_among(cascades)),
            Self::Durable(durable) => durable.cancelled_among(cascades).await,
        }
    }

    /// The publish that last found this cascade at rest, if it named the cascade.
    pub(crate) async fn last_turn(&self, cascade: &CorrelationId) -> Result<Option<ArtifactId>> {
        match self {
            Self::Memory(memory) => Ok(memory.last_turn(cascade)),
            Self::Durable(durable) => durable.last_turn(cascade).await,
        }
    }

    /// The newest value of a key that `reader` may see.
    pub(crate) async fn entry(
        &self,
        cascade: &CorrelationId,
        key: &str,
        reader: &Reader,
    ) -> Result<Option<StateEntry>> {
        match self {
            Self::Memory(memory) => Ok(memory.entry(cascade, key, reader)),
            Self::Durable(durable) => durable.entry(cascade, key, reader).await,
        }
    }
}

/// What [`Retention`](crate::Retention) asks of the memory store.
pub(crate) struct Trim<'a> {
    pub(crate) limit: usize,
    /// Worth a pass over all that earlier trims had to spare.
    pub(crate) thorough: bool,
    pub(crate) is_unfinished: &'a dyn Fn(&CorrelationId) -> bool,
}
