//! Running totals of a cascade's history, so that each turn of a long cascade reads only what is new.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use lru::LruCache;
use tokio::sync::OwnedMutexGuard;

use super::descent::Descent;
use super::history::{Bookmark, Spending};
use super::{AnyStore, History, RunRecord};
use crate::data::artifact::Origin;
use crate::data::shared_list::SharedList;
use crate::data::visibility::ReaderIdentity;
use crate::{AnyArtifact, ArtifactId, ArtifactUsage, CorrelationId, Failure, Result, Withheld};

/// A cascade with fewer records is read afresh each time, so that short ones do not push long ones out of the cache.
const MIN_CACHED_RECORDS: usize = 8;
/// Roughly what a tally takes, and what each record in it takes beside its ids and reasoning.
const BASE_BYTES: usize = 500;

/// What the records of one cascade add up to.
#[derive(Default)]
pub(crate) struct Tally {
    /// Of the cascade's own runs, and those of its calls.
    pub(crate) spending: Spending,
    /// Those of the same runs that called a model.
    pub(crate) model_runs: SharedList<RunRecord>,
    pub(crate) withheld: Vec<Withheld>,
    pub(crate) has_runs: bool,
    pub(crate) is_cancelled: bool,
    /// Whether the cancellation of another cascade has stopped work that this one shared with it.
    pub(crate) is_stopped: bool,
    /// The last record of each run that has failed and not succeeded since, by its number among the records read.
    failed_runs: BTreeMap<usize, RunRecord>,
    /// The keys of `failed_runs`. A run and its retries have the same origin.
    failure_numbers: HashMap<Arc<Origin>, usize>,
    forgotten_failure: Option<Failure>,
    withheld_ids: HashSet<ArtifactId>,
    /// `None` until the usage of an artifact is asked for.
    descent: Option<Box<Descent>>,
    bookmark: Option<Bookmark>,
    records_read: usize,
    bytes: usize,
}

impl Tally {
    /// The last failure of each run that has not succeeded in a retry, oldest first.
    pub(crate) fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.forgotten_failure.iter().chain(self.failed_runs.values().filter_map(RunRecord::failure))
    }

    /// The record of the run that had this failure, unless the run has succeeded since.
    pub(crate) fn failed_run(&self, failure: &Failure) -> Option<&RunRecord> {
        let origin = Origin { agent: failure.agent().into(), inputs: failure.inputs().into() };
        self.failed_runs.get(self.failure_numbers.get(&origin)?)
    }

    pub(crate) fn stand_ins(&self) -> &[CorrelationId] {
        self.bookmark.as_ref().map_or(&[], |bookmark| &bookmark.stand_ins)
    }

    /// Adds a history, in which all but the cascade's own runs may repeat what was added before.
    fn add(&mut self, cascade: &CorrelationId, history: History) {
        if !history.is_continuation {
            let forgotten = history.forgotten;
            let descent = self.descent.as_ref().map(|_| Box::default());
            *self =
                Self { spending: forgotten.spending, forgotten_failure: forgotten.failure, descent, ..Self::default() };
        }
        if let Some(descent) = &mut self.descent {
            descent.add_runs(&history.runs);
        }
        self.is_cancelled |= history.cancelled;
        self.is_stopped |= history.stopped_by.iter().any(|cause| cause != cascade);
        self.has_runs |= !history.runs.is_empty();
        let mut model_runs = Vec::new();
        for run in history.runs {
            self.records_read += 1;
            if run.lineage.is_reported_in(cascade) {
                self.note_outcome(&run);
            }
            if run.lineage.is_within(cascade) {
                self.spending.add(&run);
                if run.usage().calls() > 0 {
                    self.bytes += bytes_of(&run);
                    model_runs.push(run);
                }
            }
        }
        self.model_runs.append(model_runs);
        for withheld in history.withheld.into_iter().filter(|it| it.lineage.is_reported_in(cascade)) {
            if self.withheld_ids.insert(withheld.artifact().clone()) {
                self.bytes += BASE_BYTES;
                self.withheld.push(withheld);
            }
        }
        self.bookmark = Some(history.bookmark);
    }

    fn note_outcome(&mut self, run: &RunRecord) {
        if let Some(earlier) = self.failure_numbers.remove(&run.origin).and_then(|it| self.failed_runs.remove(&it)) {
            self.bytes -= bytes_of(&earlier);
        }
        if run.failure.is_some() {
            self.bytes += bytes_of(run);
            self.failure_numbers.insert(run.origin.clone(), self.records_read);
            self.failed_runs.insert(self.records_read, run.clone());
        }
    }
}

fn bytes_of(run: &RunRecord) -> usize {
    let text = run.reasoning().map_or(0, str::len) + run.failure().map_or(0, |failure| failure.message().len());
    BASE_BYTES + text + size_of_val(run.inputs()) + size_of_val(run.outputs())
}

/// Its lock is held while the tally is brought up to date.
type SharedTally = Arc<tokio::sync::Mutex<Tally>>;

/// The tallies that were last used.
pub(super) struct Tallies {
    max_bytes: usize,
    cache: parking_lot::Mutex<TallyCache>,
}

struct TallyCache {
    /// Each with the bytes that it counts for.
    tallies: LruCache<CorrelationId, (SharedTally, usize)>,
    bytes: usize,
}

impl Tallies {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self { max_bytes, cache: TallyCache { tallies: LruCache::unbounded(), bytes: 0 }.into() }
    }

    /// An empty tally is cached before it is filled, so that the removal of its cascade meanwhile removes it too.
    fn get(&self, cascade: &CorrelationId) -> SharedTally {
        self.cache.lock().tallies.get_or_insert_ref(cascade, Default::default).0.clone()
    }

    /// Notes the size of a tally, and makes room by dropping others.
    fn resize(&self, cascade: &CorrelationId, bytes: usize) {
        let cache = &mut *self.cache.lock();
        let Some((_, counted)) = cache.tallies.get_mut(cascade) else { return };
        cache.bytes = cache.bytes - std::mem::replace(counted, bytes) + bytes;
        while cache.bytes > self.max_bytes.max(bytes)
            && let Some((_, (_, counted))) = cache.tallies.pop_lru()
        {
            cache.bytes -= counted;
        }
    }

    pub(super) fn remove(&self, cascade: &CorrelationId) {
        let cache = &mut *self.cache.lock();
        cache.bytes -= cache.tallies.pop(cascade).map_or(0, |(_, counted)| counted);
    }
}

/// Takes a tally out of the cache unless it turns out to be worth keeping, also if its read fails or is dropped.
struct Trial<'a> {
    tallies: &'a Tallies,
    cascade: &'a CorrelationId,
    is_worth_keeping: bool,
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if !self.is_worth_keeping {
            self.tallies.remove(self.cascade);
        }
    }
}

impl AnyStore {
    /// Brings the tally of a cascade up to date, and gives what `read` takes from it.
    pub(crate) async fn tally<R>(&self, cascade: &CorrelationId, read: impl FnOnce(&Tally) -> R) -> Result<R> {
        Ok(read(&*self.updated_tally(cascade, false).await?))
    }

    /// What the ended runs that descend from an artifact have used, as far as `reader` may see them.
    pub(crate) async fn usage_of(
        &self,
        artifact: &AnyArtifact,
        reader: Option<&ReaderIdentity>,
    ) -> Result<ArtifactUsage> {
        let tally = self.updated_tally(artifact.correlation_id(), true).await?;
        Ok(tally.descent.as_ref().map(|descent| descent.usage_of(artifact.id(), reader)).unwrap_or_default())
    }

    async fn updated_tally(&self, cascade: &CorrelationId, with_descent: bool) -> Result<OwnedMutexGuard<Tally>> {
        let tallies = match self {
            Self::Memory(memory) => &memory.tallies,
            Self::Durable(durable) => &durable.tallies,
        };
        let mut tally = tallies.get(cascade).lock_owned().await;
        let mut trial = Trial { tallies, cascade, is_worth_keeping: tally.records_read >= MIN_CACHED_RECORDS };
        if with_descent && tally.descent.is_none() {
            *tally = Tally { descent: Some(Box::default()), ..Tally::default() };
        }
        let history = self.history_after(cascade, tally.bookmark.as_ref()).await?;
        tally.add(cascade, history);
        if let Some(descent) = tally.descent.as_mut().filter(|_| with_descent) {
            Box::pin(descent.link_new_runs(self, cascade)).await?;
        }
        let descent_bytes = tally.descent.as_ref().map_or(0, |descent| descent.bytes());
        trial.is_worth_keeping = tally.records_read >= MIN_CACHED_RECORDS;
        tallies.resize(cascade, BASE_BYTES + tally.bytes + descent_bytes + size_of_val(tally.stand_ins()));
        Ok(tally)
    }
}
