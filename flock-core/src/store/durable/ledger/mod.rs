//! What the command line keeps in a store, so that a later process knows which results still hold.
//!
//! An *edition* is a digest of a flock's definition and models. Each run is stored with the edition that executed it,
//! and each record of an input with a *note* of where it came from. `backend` writes both, and `past` reads them. What
//! follows from them is for the command line to decide. It sees no call of an inner workflow as a cascade: what happens
//! there counts as part of the cascade around it.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

mod backend;
mod journals;
mod past;

use std::sync::Arc;
use std::time::SystemTime;

use self::backend::LedgerBackend;
use self::journals::Journals;
pub use self::past::{CascadePast, PastArtifacts, PastProblem, PastPublish, PastRun};
use super::rows::{self, CANCELLED};
use super::{DurableStore, PendingWork};
use crate::board::{GateId, Plan};
use crate::data::lineage::WorkflowId;
use crate::spec::{AgentSpec, GateSpec, Pairing, SlotSpec, Take};
use crate::store::{Batch, Filter, Row, Table};
use crate::{ArtifactId, CorrelationId, Error, Result};

/// The id of a [`CANCELLED`] row that [`Ledger::withdraw`] has written.
const WITHDRAWN: &str = "left the input";

/// The command line's view of a durable store, before and while a flock drives it.
pub struct Ledger {
    backend: LedgerBackend,
    store: DurableStore,
    edition: String,
    /// The names of the types that the flock's own agents publish.
    published_types: Vec<&'static str>,
    /// The position after the last artifact, and after the last record, when [`lead`](Self::lead) was called.
    artifacts_end: i64,
    records_end: i64,
    journals: Journals,
}

/// An input that a gate holds, or a run whose inputs are on record.
#[derive(Debug)]
pub struct UnfinishedWork {
    /// What the store calls it.
    pub key: String,
    /// The cascades that it counts towards, its own first.
    pub cascades: Vec<CorrelationId>,
    /// Its artifacts.
    pub inputs: Vec<ArtifactId>,
    /// The gate that holds the input. `None` for a run, and if the flock has no such gate.
    pub gate: Option<&'static GateSpec>,
    /// Whether the gate may pair the input with those of other cascades.
    pub pairs_across_cascades: bool,
}

impl Ledger {
    /// Gives a store that keeps the ledger, and the ledger.
    pub(crate) fn add_to(
        store: DurableStore,
        edition: String,
        plan: &Arc<Plan>,
        agents: &[AgentSpec<'_>],
    ) -> (DurableStore, Self) {
        let as_json = serde_json::Value::from(&*edition).to_string();
        let backend = LedgerBackend { inner: store.backend.into(), edition: as_json.into(), state: Arc::default() };
        let mut reader = DurableStore::new(backend.clone());
        reader.set_plan(plan, agents);
        let outer_agents = agents.iter().zip(&plan.agents).filter(|(_, it)| it.workflow == WorkflowId::OUTERMOST);
        let published_types =
            outer_agents.flat_map(|(agent, _)| agent.outputs).map(|output| output.info.name).collect();
        let store = DurableStore::new(backend.clone());
        let journals = Journals::default();
        (store, Self { backend, store: reader, edition, published_types, artifacts_end: 0, records_end: 0, journals })
    }

    /// The edition of the flock that is about to run.
    pub fn edition(&self) -> &str {
        &self.edition
    }

    /// Whether a gate of the flock brings the inputs of several cascades together.
    pub fn has_gate_across_cascades(&self) -> bool {
        let is_across = |spec: &GateSpec| {
            spec.batch.is_some() || spec.pairing != Pairing::Cascade || self.pairs_plain_publishes(spec)
        };
        self.store.plan.gates.iter().enumerate().any(|(id, gate)| !self.is_inner(id) && is_across(gate.spec))
    }

    /// The gate of an inner workflow pairs only within one call.
    fn is_inner(&self, gate: GateId) -> bool {
        let plan = &self.store.plan;
        plan.agents[plan.gates[gate].agent].workflow != WorkflowId::OUTERMOST
    }

    /// Whether publishes without a correlation id pair with each other at this gate.
    fn pairs_plain_publishes(&self, gate: &GateSpec) -> bool {
        let takes_several = gate.slots.len() > 1 || gate.slots.iter().any(|slot| slot.take != Take::Count(1));
        let is_outside = |slot: &SlotSpec| !self.published_types.contains(&slot.info.name);
        takes_several && gate.slots.iter().all(|slot| matches!(slot.take, Take::Count(_)) && is_outside(slot))
    }

    /// Becomes the store's leader ahead of the flock, and lists what is unfinished. All that the store holds now is
    /// its *past*.
    pub async fn lead(&mut self) -> Result<Vec<UnfinishedWork>> {
        let work = self.backend.inner.lead().await.map_err(Error::Store)?;
        self.artifacts_end = self.end_of(Table::Artifacts).await?;
        self.records_end = self.end_of(Table::Records).await?;
        let mut unfinished = Vec::new();
        for work in &work {
            let parsed = PendingWork::parse(&work.data);
            self.journals.add(&work.key, &parsed);
            unfinished.extend(self.describe(&work.key, parsed));
        }
        self.journals.add_unfinished(&unfinished);
        self.backend.state.lock().work = Some(work);
        Ok(unfinished)
    }

    async fn end_of(&self, table: Table) -> Result<i64> {
        let newest = Filter { newest_first: true, limit: 1, own_board: true, ..Filter::default() };
        Ok(self.store.select(table, newest).await?.first().map_or(0, |row| row.position + 1))
    }

    fn describe(&self, key: &str, work: PendingWork) -> Option<UnfinishedWork> {
        let key = key.to_owned();
        let cascades = work.cascades().into_iter().filter(|cascade| !cascade.is_call()).cloned().collect();
        match work {
            PendingWork::Input { artifact, agent, gate, uncorrelated, .. } => {
                let plan = &self.store.plan;
                let id = self.store.gate_names.iter().position(|name| name.agent == agent && name.shape == gate);
                let gate = id.map(|id| plan.gates[id].spec);
                let pairs_across_cascades =
                    gate.filter(|_| id.is_some_and(|id| !self.is_inner(id))).is_some_and(|gate| {
                        gate.pairing != Pairing::Cascade || (uncorrelated && self.pairs_plain_publishes(gate))
                    });
                Some(UnfinishedWork { key, cascades, inputs: vec![artifact], gate, pairs_across_cascades })
            }
            PendingWork::Run { inputs, .. } => {
                Some(UnfinishedWork { key, cascades, inputs, gate: None, pairs_across_cascades: false })
            }
            _ => None,
        }
    }

    /// Whether the past has any artifact.
    pub fn has_past(&self) -> bool {
        self.artifacts_end > 0
    }

    /// Keeps the flock from resuming this work, which stays in the store.
    pub fn set_aside<'a>(&self, work: impl IntoIterator<Item = &'a UnfinishedWork>) {
        let hidden = &mut self.backend.state.lock().hidden;
        hidden.extend(work.into_iter().map(|work| work.key.clone()));
        // The flock would remove a journal that no run takes, and with it a question or its answer.
        let journals = self.journals.keys_of_hidden(hidden);
        hidden.extend(journals);
    }

    /// How many of these artifacts are in cascades where an earlier process has left a run suspended.
    pub async fn count_suspended(&self, ids: &[ArtifactId]) -> Result<usize> {
        let suspended = &self.journals.suspended;
        if suspended.is_empty() {
            return Ok(0);
        }
        Ok(self.find(ids).await?.values().filter(|(cascade, _)| suspended.contains(cascade)).count())
    }

    /// Removes this work and cancels its cascades, in a way that [`CascadePast::is_withdrawn`] tells from a person's
    /// cancellation. Call it before the flock is built.
    pub async fn withdraw(&mut self, work: &[&UnfinishedWork]) -> Result<()> {
        let now = SystemTime::now().into();
        let mut batch = Batch { number: crate::base::id::random() as i64, ..Batch::default() };
        for cascade in foldhash::HashSet::from_iter(work.iter().flat_map(|work| &work.cascades)) {
            let row = rows::record(CANCELLED, cascade, now, &()).map_err(|error| Error::Store(error.into()))?;
            batch.records.push(Row { id: WITHDRAWN.to_owned(), ..row });
        }
        batch.done_work.extend(work.iter().map(|work| work.key.clone()));
        if !work.is_empty() {
            self.backend.inner.write(batch).await.map_err(Error::Store)?;
            self.records_end = self.end_of(Table::Records).await?;
        }
        self.backend.state.lock().hidden.extend(work.iter().map(|work| work.key.clone()));
        Ok(())
    }

    /// Has each note, which is JSON, committed with the artifact of its id. It replaces the notes of the last call.
    pub fn expect_publishes(&self, notes: impl IntoIterator<Item = (ArtifactId, String)>) {
        self.backend.state.lock().notes = notes.into_iter().map(|(id, note)| (id.to_string(), note)).collect();
    }
}

impl std::fmt::Debug for Ledger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ledger").field("edition", &self.edition).finish_non_exhaustive()
    }
}
