//! Where artifacts and the records of runs are kept.
//!
//! [`MemoryStore`] is the default, and keeps them in this process. A durable store is a [`Backend`], which only keeps
//! rows of text. The flock decides what goes into the rows, how to resume from them and what may be pruned.
//! [`Query`] and [`RunQuery`] select what to read from either kind.

// Writing:        `change` is the unit of a commit, and `ownership` says who may publish into a cascade.
// Reading:        `query`, `summary` and `history` describe reads. `ancestry` and `descendants` follow parent links.
// Memory store:   `memory`, which is made of the indexed lists of `log`.
// Durable stores: `durable` translates to and from rows. `backend` is the trait that keeps them, `shared` extends it
//                 for several writers, and `memory_backend` implements it for tests.
//
// A *stand-in cascade* is a made-up cascade that stands for the members of a batch, so that the batch's descendants
// need not list them all. A *turn* begins with a publish into a named cascade that has settled, as in a chat.

mod ancestry;
mod backend;
mod change;
mod descendants;
pub(crate) mod durable;
mod history;
mod log;
mod memory;
mod memory_backend;
mod ownership;
mod query;
pub(crate) mod shared;
mod summary;

use foldhash::HashSet;

pub(crate) use self::ancestry::Ancestry;
pub use self::backend::{Backend, Batch, Deposed, Filter, Row, Table, Work};
pub(crate) use self::change::{Change, ChangeKind, DecidedSubject, PublishDetails, Receipt, RetryDetails};
pub(crate) use self::durable::{DurableStore, PendingWork, ScheduleProgress, StoredVisibility};
pub(crate) use self::history::{History, HistoryExtent};
pub use self::memory::MemoryStore;
pub use self::memory_backend::MemoryBackend;
pub(crate) use self::ownership::{CascadeAccess, Publisher, owner_of};
pub use self::query::{Query, RunQuery};
pub use self::summary::Summary;
use crate::base::clock::Time;
pub use crate::data::record::RunRecord;
use crate::data::record::StateEntry;
use crate::data::visibility::ReaderIdentity;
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

/// Seals [`Store`]: no other crate can construct this type, so only the two kinds of store exist.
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
        Sealed(AnyStore::Durable(Box::new(DurableStore::new(self))))
    }
}

/// The store of a flock. Its methods are the reads that both kinds answer.
pub(crate) enum AnyStore {
    Memory(Box<MemoryStore>),
    Durable(Box<DurableStore>),
}

impl Default for AnyStore {
    fn default() -> Self {
        MemoryStore::new().seal().0
    }
}

impl AnyStore {
    pub(crate) fn durable(&self) -> Option<&DurableStore> {
        match self {
            Self::Memory(_) => None,
            Self::Durable(durable) => Some(durable),
        }
    }

    pub(crate) async fn artifacts(&self, query: &Query) -> Result<Vec<AnyArtifact>> {
        match self {
            Self::Memory(memory) => memory.artifacts(query),
            Self::Durable(durable) => durable.artifacts(query).await,
        }
    }

    /// The oldest artifact that this board has in `cascade`.
    pub(crate) async fn first_artifact_of(&self, cascade: &CorrelationId) -> Result<Option<AnyArtifact>> {
        Ok(self.artifacts(&Query::new().correlation_id(cascade).on_own_board().limit(1)).await?.pop())
    }

    /// Whether retention has dropped the artifacts of `cascade` but kept its cancellation. The caller has found no
    /// artifact of it. A durable store prunes all of a cascade at once, so there the answer is always no.
    pub(crate) fn is_trimmed_and_cancelled(&self, cascade: &CorrelationId) -> bool {
        match self {
            Self::Memory(memory) => !memory.cancelled_among(HashSet::from_iter([cascade])).is_empty(),
            Self::Durable(_) => false,
        }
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
        self.part_of_history(cascade, HistoryExtent::Whole).await
    }

    pub(crate) async fn part_of_history(&self, cascade: &CorrelationId, extent: HistoryExtent) -> Result<History> {
        match self {
            Self::Memory(memory) => Ok(memory.history(cascade, extent)),
            Self::Durable(durable) => durable.history(cascade, extent).await,
        }
    }

    /// The runs of other cascades that also count towards one of `cascades`, and ended at `since` or later.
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

    /// The id of the publish that began the latest turn of `cascade`.
    pub(crate) async fn last_turn(&self, cascade: &CorrelationId) -> Result<Option<ArtifactId>> {
        match self {
            Self::Memory(memory) => Ok(memory.last_turn(cascade)),
            Self::Durable(durable) => durable.last_turn(cascade).await,
        }
    }

    /// The newest value of `key` in the cascade's state that `reader` may see.
    pub(crate) async fn state_entry(
        &self,
        cascade: &CorrelationId,
        key: &str,
        reader: &ReaderIdentity,
    ) -> Result<Option<StateEntry>> {
        match self {
            Self::Memory(memory) => Ok(memory.state_entry(cascade, key, reader)),
            Self::Durable(durable) => durable.state_entry(cascade, key, reader).await,
        }
    }
}

/// How to trim the memory store, to apply [`Retention`](crate::Retention).
pub(crate) struct TrimRequest<'a> {
    /// The most entries to keep of each kind.
    pub(crate) limit: usize,
    /// Whether to trim as soon as the limit is exceeded, even if that rescans the entries that the last trim kept.
    pub(crate) thorough: bool,
    /// The entries of an unfinished cascade are kept, even over the limit.
    pub(crate) is_unfinished: &'a dyn Fn(&CorrelationId) -> bool,
}
