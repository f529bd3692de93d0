//! A backend in front of the real one, which adds the ledger's entries to each commit and hides work that is set aside.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::BoxError;
use crate::store::backend::DynBackend;
use crate::store::durable::rows::{FAILED, SUCCEEDED};
use crate::store::shared::SharedBackend;
use crate::store::{Backend, Batch, Filter, Row, Table, Work};

/// The kind of record that says where a publish came from. The id is the artifact's, and the header is the note.
pub(super) const SOURCE: &str = "source";

#[derive(Clone)]
pub(super) struct LedgerBackend {
    pub(super) inner: Arc<dyn DynBackend>,
    /// As JSON. It is the payload of each run's row.
    pub(super) edition: Arc<str>,
    pub(super) state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    /// The pending work, if the ledger has taken the lead before the flock does.
    pub(super) work: Option<Vec<Work>>,
    /// The keys of the work that the flock is not to resume.
    pub(super) hidden: HashSet<String>,
    /// By id, the notes of the artifacts that are about to be published.
    pub(super) notes: HashMap<String, String>,
}

impl LedgerBackend {
    fn add_entries(&self, batch: &mut Batch) {
        for run in batch.records.iter_mut().filter(|row| row.kind == SUCCEEDED || row.kind == FAILED) {
            run.payload = self.edition.to_string();
        }
        let state = self.state.lock();
        for artifact in &batch.artifacts {
            let Some(note) = state.notes.get(&artifact.id) else { continue };
            batch.records.push(Row {
                id: artifact.id.clone(),
                kind: SOURCE.to_owned(),
                cascade: artifact.cascade.clone(),
                at: artifact.at,
                header: note.clone(),
                payload: "null".to_owned(),
                ..Row::default()
            });
        }
    }
}

impl Backend for LedgerBackend {
    async fn lead(&self) -> Result<Vec<Work>, BoxError> {
        let known = self.state.lock().work.take();
        let Some(mut work) = known else { return self.inner.lead().await };
        let hidden = std::mem::take(&mut self.state.lock().hidden);
        work.retain(|work| !hidden.contains(&work.key));
        Ok(work)
    }

    fn resign(&self) {
        self.inner.resign();
    }

    async fn write(&self, mut batch: Batch) -> Result<(), BoxError> {
        self.add_entries(&mut batch);
        self.inner.write(batch).await
    }

    async fn last_batch(&self) -> Result<i64, BoxError> {
        self.inner.last_batch().await
    }

    async fn select(&self, table: Table, filter: Filter) -> Result<Vec<Row>, BoxError> {
        self.inner.select(table, filter).await
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        self.inner.work().await
    }

    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        self.inner.remove(cascades).await
    }

    fn shared(&self) -> Option<&dyn SharedBackend> {
        self.inner.shared()
    }
}
