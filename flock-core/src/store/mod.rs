//! Where artifacts and the records of runs are kept.
//!
//! [`MemoryStore`] is the default, and keeps them in this process. A durable store is a [`Backend`], which only keeps
//! rows of text. The flock decides what goes into the rows, how to resume from them and what may be pruned.
//! [`Query`] and [`RunQuery`] select what to read from either kind.

// Writing:        `change` is the unit of a commit, `journal_changes` has those of a run that has not ended, and
//                 `ownership` says who may publish into a cascade.
// Reading:        `query`, `summary` and `history` describe reads. `scan` pages through artifacts, `tally` adds up a
//                 history, and `ancestry` and `descendants` follow parent links. `whole_cascade` is for a rerun,
//                 and `descent` for the usage of one artifact. `run_ends` finds runs however they have ended, and
//                 `census` adds up the whole store.
// Memory store:   `memory`.
// Durable stores: `durable` translates to and from rows. `backend` is the trait that keeps them, `shared` extends it
//                 for several writers, and `memory_backend` implements it for tests.
//
// A *stand-in cascade* is a made-up cascade that stands for the members of a batch, so that the batch's descendants
// need not list them all. A *turn* begins with a publish into a named cascade that has settled, as in a chat.

mod ancestry;
mod backend;
pub(crate) mod census;
mod change;
mod descendants;
mod descent;
pub(crate) mod durable;
mod history;
mod journal_changes;
mod memory;
mod memory_backend;
mod ownership;
mod query;
mod run_ends;
mod scan;
pub(crate) mod shared;
mod summary;
mod tally;
mod whole_cascade;

use foldhash::HashSet;

pub(crate) use self::ancestry::Ancestry;
pub use self::backend::{Backend, Batch, Deposed, Filter, Row, Table, Work};
pub(crate) use self::census::{Census, Retries, Standing};
pub(crate) use self::change::{Change, ChangeKind, DecidedSubject, PublishDetails, Receipt, RetryDetails};
pub(crate) use self::durable::{DurableStore, PendingWork, ScheduleProgress, StoredVisibility};
use self::history::Bookmark;
pub(crate) use self::history::{History, Spending};
pub(crate) use self::journal_changes::{CallReturn, Closing, JournalOwner, Suspension};
pub use self::memory::MemoryStore;
pub use self::memory_backend::MemoryBackend;
pub(crate) use self::ownership::{CascadeAccess, Publisher, owner_of};
pub(crate) use self::query::Endings;
pub use self::query::{Query, RunQuery};
pub(crate) use self::run_ends::RunEnd;
pub(crate) use self::scan::Scan;
pub use self::summary::Summary;
pub(crate) use self::whole_cascade::WholeCascade;
use crate::base::clock::Time;
pub use crate::data::record::RunRecord;
use crate::data::record::StateEntry;
use crate::data::visibility::ReaderIdentity;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Result, Retention};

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

    /// Bounds the memory store. A durable store keeps everything.
    pub(crate) fn set_retention(&mut self, retention: Option<Retention>, has_cascade_budget: bool) {
        if let (Self::Memory(memory), Some(retention)) = (self, retention)
            && retention.artifacts < usize::MAX
        {
            memory.set_limit(retention.artifacts, has_cascade_budget);
        }
    }

    /// Does ahead, and without holding up other commits, what the commit of a chosen id would have to do at once.
    pub(crate) async fn prepare_for_chosen_id(&self) {
        if let Self::Memory(memory) = self {
            memory.index_ids().await;
        }
    }

    /// The artifact that began `cascade` on this board. Use only its header, since retention may have dropped its value.
    pub(crate) async fn first_artifact_of(&self, cascade: &CorrelationId) -> Result<Option<AnyArtifact>> {
        match self {
            Self::Memory(memory) => Ok(memory.first_artifact_of(cascade).await),
            Self::Durable(_) => {
                Ok(self.artifacts(&Query::new().correlation_id(cascade).on_own_board().limit(1)).await?.pop())
            }
        }
    }

    /// Whether retention has dropped an artifact of this id that `reader` could see. A query may still begin after it.
    pub(crate) fn has_dropped(&self, id: &ArtifactId, reader: Option<&ReaderIdentity>) -> bool {
        matches!(self, Self::Memory(memory) if memory.has_dropped(id, reader))
    }

    pub(crate) async fn runs(&self, query: &RunQuery) -> Result<Vec<RunRecord>> {
        match (self, &query.correlation_id) {
            (_, Some(id)) => Ok(query.select(self.history(id).await?.runs)),
            (Self::Memory(memory), None) => Ok(memory.runs(query).await),
            (Self::Durable(durable), None) => durable.runs(query).await,
        }
    }

    /// Every record of a cascade. For what they add up to, [`tally`](Self::tally) reads less.
    pub(crate) async fn history(&self, cascade: &CorrelationId) -> Result<History> {
        self.history_after(cascade, None).await
    }

    /// The records that follow an earlier read, or all of them if that read is out of date.
    async fn history_after(&self, cascade: &CorrelationId, after: Option<&Bookmark>) -> Result<History> {
        match self {
            Self::Memory(memory) => Ok(memory.history(cascade, after).await),
            Self::Durable(durable) => durable.history(cascade, after).await,
        }
    }

    /// The runs of other cascades that also count towards one of `cascades`, and ended at `since` or later.
    async fn runs_shared_with(&self, cascades: &[&CorrelationId], since: Time) -> Result<Vec<RunRecord>> {
        match self {
            Self::Memory(memory) => Ok(memory.runs_shared_with(cascades, since).await),
            Self::Durable(durable) => durable.runs_shared_with(cascades, since).await,
        }
    }

    pub(crate) async fn cancelled_among(&self, cascades: HashSet<&CorrelationId>) -> Result<HashSet<CorrelationId>> {
        match self {
            Self::Memory(memory) => Ok(cascades.into_iter().filter(|id| memory.is_cancelled(id)).cloned().collect()),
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
