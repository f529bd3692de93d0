//! The kinds of entry in the store, and how a node finds and writes them.

use super::node::ClusterNode;
use crate::store::Row;
use crate::store::durable::rows;
use crate::store::shared::{EntryFilter, SharedEntry, WriteSet, WriteTransaction};
use crate::{BoxError, CorrelationId, Error, Result};

/// The kinds of entry. Their texts are part of the stored format.
pub(super) mod kind {
    /// A command whose effects its shard has not yet committed.
    pub(crate) const OUTBOX: &str = "errand";
    /// The view of a cascade that has runs.
    pub(crate) const BUSY: &str = "busy";
    /// The view of a cascade that waits for a timer.
    pub(crate) const TIMED: &str = "timed";
    /// The view of a cascade that has settled with inputs that wait at gates, or runs that wait for people.
    pub(crate) const WAITING: &str = "waiting";
    /// The number of a shard's last update. The entry is due at the shard's next deadline.
    pub(crate) const SHARD: &str = "site";
    /// A shard has a partial batch. The data is the rank of the batch's agent.
    pub(crate) const BATCH: &str = "batch";
    /// One chunk of a message that is too large for a history.
    pub(crate) const BLOB: &str = "stash";
    /// The progress of an agent's schedule.
    pub(crate) const SCHEDULE: &str = "schedule";
    /// The wiring that the task queue belongs to.
    pub(crate) const WIRING: &str = "wiring";
    /// An artifact that a webhook has yet to get. The owner is the webhook's name.
    pub(crate) const DELIVERY: &str = "delivery";
    /// The lease of the process that sends the deliveries of a webhook. The entry is due when that runs out.
    pub(crate) const SENDER: &str = "sender";
    /// The crash count of a run. The owner is the run's shard.
    pub(crate) const CRASHES: &str = "crashes";
    /// An entry of a run's journal, other than its progress. The owner is the journal.
    pub(crate) const JOURNAL: &str = "journal";
    /// The progress of a run, with its usage. The owner is the journal.
    pub(crate) const PROGRESS: &str = "progress";
    /// A question that waits for a person. The entry is due at its deadline.
    pub(crate) const QUESTION: &str = "question";
    /// An unsure decision that a person may replace.
    pub(crate) const UNSURE: &str = "unsure";
    /// What all processes have used of the flock's budget.
    pub(crate) const BUDGET: &str = "budget";
    /// A number that changes with each prune, so that every process counts anew.
    pub(crate) const PRUNED: &str = "pruned";

    pub(crate) const OF_JOURNAL: [&str; 2] = [JOURNAL, PROGRESS];
    /// The kinds that mean work is under way.
    pub(crate) const ACTIVE: [&str; 2] = [OUTBOX, BUSY];
    /// The kinds that mean a cascade has not settled.
    pub(crate) const UNSETTLED: [&str; 3] = [OUTBOX, BUSY, TIMED];
    /// The kinds that mean something of a cascade is left.
    pub(crate) const UNFINISHED: [&str; 4] = [OUTBOX, BUSY, TIMED, WAITING];
}

pub(super) fn to_strings(values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

/// A search for the entries of these kinds, without their data.
pub(super) fn of_kinds(kinds: &[&str]) -> EntryFilter {
    EntryFilter { kinds: to_strings(kinds), ..EntryFilter::default() }
}

/// A search for one entry, with its data.
pub(super) fn by_key(key: &str) -> EntryFilter {
    EntryFilter { keys: to_strings([key]), with_data: true, ..EntryFilter::default() }
}

/// PostgreSQL's text cannot hold a NUL, so such a cascade has no entries, and a search for it would fail.
pub(super) fn is_unstorable(cascade: &CorrelationId) -> bool {
    cascade.with_text(|id| id.contains('\0'))
}

pub(super) fn store_error(error: impl Into<BoxError>) -> Error {
    Error::Store(error.into())
}

pub(super) fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(store_error)
}

pub(super) fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| store_error(format!("it has a damaged entry: {error}")))
}

impl ClusterNode {
    pub(super) async fn find(&self, search: EntryFilter) -> Result<Vec<SharedEntry>> {
        self.shared_store().find(&self.queue, search).await.map_err(Error::Store)
    }

    pub(super) async fn exists(&self, search: EntryFilter) -> Result<bool> {
        Ok(!self.find(EntryFilter { limit: Some(1), ..search }).await?.is_empty())
    }

    /// Begins a write transaction. No other process writes until it ends, so what is read meanwhile stays true.
    pub(super) async fn begin_write(&self) -> Result<Box<dyn WriteTransaction<'_> + '_>> {
        self.shared_store().begin_write().await.map_err(Error::Store)
    }

    /// Commits `edit`, and signals the shards for which it has outbox messages.
    pub(super) async fn commit_and_signal<'a>(
        &'a self,
        transaction: Box<dyn WriteTransaction<'a> + 'a>,
        edit: WriteSet,
    ) -> Result<()> {
        let shards = to_strings(edit.put.iter().filter(|entry| entry.kind == kind::OUTBOX).map(|entry| &entry.owner));
        transaction.commit(&self.queue, edit).await.map_err(Error::Store)?;
        self.signal(shards).await;
        Ok(())
    }

    /// A record of this cascade, dated now, with no payload.
    pub(super) fn empty_record(&self, kind: &str, cascade: &CorrelationId) -> Result<Row> {
        rows::record(kind, cascade, self.runtime.clock.now(), &()).map_err(store_error)
    }
}
