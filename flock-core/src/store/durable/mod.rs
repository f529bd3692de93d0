//! A flock's store on top of a [`Backend`].
//!
//! - `rows` and `pending` define the stored format: of artifacts and records, and of unfinished work.
//! - `deliveries` is that of the outbox, `journal` that of a run's journal, and `budget_use` that of the flock's
//!   budget.
//! - `write` turns changes into batches of rows.
//! - `read` answers queries, `history` reads the records of a cascade, and `load` adds the lists that rows share.
//! - `run_ends` reads runs however they have ended, and `census` follows the records to count them.
//! - `losses` keeps what retention has taken from `all(..)` gates, and `prune` removes old cascades.
//! - `ledger` keeps what the command line needs to reuse results.

mod budget_use;
mod census;
mod deliveries;
mod history;
pub(crate) mod journal;
pub(crate) mod ledger;
mod load;
mod losses;
mod pending;
mod prune;
mod read;
pub(crate) mod rows;
mod run_ends;
mod write;

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::Mutex;

pub(crate) use self::budget_use::BudgetUse;
use self::census::CachedCensus;
pub(crate) use self::deliveries::{Delivered, Delivery};
use self::load::ListCache;
pub(crate) use self::pending::{CrashCount, GateName, PendingWork, ScheduleProgress};
pub(super) use self::read::{time_range, to_strings};
pub(crate) use self::rows::StoredVisibility;
use self::write::WriteState;
use super::Backend;
use super::backend::DynBackend;
use super::run_ends::RunCascades;
use super::tally::Tallies;
use crate::board::Plan;
use crate::data::lineage::WorkflowId;
use crate::data::types::TypeInfo;
use crate::spec::AgentSpec;
use crate::{Approval, Error, FlockType, Result, ToolCall, WorkflowError};

/// How many rows are read at once, and how many values a filter lists.
const PAGE_SIZE: usize = 500;
/// How much memory the running totals of long cascades may take.
const MAX_TALLY_BYTES: usize = 64 << 20;

/// A backend, with what the flock needs to translate to and from its rows.
pub(crate) struct DurableStore {
    backend: Box<dyn DynBackend>,
    plan: Arc<Plan>,
    /// The stored name of each gate, indexed by `GateId`.
    pub(crate) gate_names: Vec<GateName>,
    /// The types that the agents consume or publish, by workflow and name. Other payloads stay JSON until a caller
    /// parses them.
    types: HashMap<WorkflowId, HashMap<&'static str, &'static TypeInfo>>,
    /// Locked for a whole commit, and while pruning removes rows.
    write_state: Mutex<WriteState>,
    list_cache: ListCache,
    pub(super) tallies: Tallies,
    pub(super) run_cascades: RunCascades,
    census: CachedCensus,
}

impl DurableStore {
    pub(super) fn new(backend: impl Backend) -> Self {
        Self {
            backend: Box::new(backend),
            plan: Arc::default(),
            gate_names: Vec::new(),
            types: HashMap::default(),
            write_state: Mutex::default(),
            list_cache: ListCache::default(),
            tallies: Tallies::new(MAX_TALLY_BYTES),
            run_cascades: RunCascades::default(),
            census: CachedCensus::default(),
        }
    }

    /// Tells the store about the flock's gates and types, once the flock is built.
    pub(crate) fn set_plan(&mut self, plan: &Arc<Plan>, agents: &[AgentSpec<'_>]) {
        self.plan = plan.clone();
        self.gate_names = GateName::of_all(plan, agents);
        let built_in = [WorkflowError::INFO, ToolCall::INFO, Approval::INFO].map(|info| (info.name, info));
        self.types.insert(WorkflowId::OUTERMOST, built_in.into_iter().collect());
        for (agent, planned) in agents.iter().zip(&plan.agents) {
            let consumed = plan.gates[planned.gates.clone()].iter().flat_map(|gate| gate.spec.slots).map(|it| it.info);
            let types = self.types.entry(planned.workflow).or_default();
            types.extend(consumed.chain(agent.made_types()).map(|info| (info.name, info)).chain(built_in));
        }
    }

    /// Becomes the leader, and returns the pending work with its keys.
    pub(crate) async fn lead(&self) -> Result<Vec<(String, PendingWork)>> {
        let work = self.backend.lead().await.map_err(Error::Store)?;
        let pending: Vec<_> = work.into_iter().map(|work| (work.key, PendingWork::parse(&work.data))).collect();
        self.write_state.lock().await.restore_counts(&self.gate_names, &pending);
        Ok(pending)
    }

    pub(crate) fn shared(&self) -> Option<&dyn super::shared::SharedBackend> {
        self.backend.shared()
    }

    pub(crate) fn resign(&self) {
        self.backend.resign();
    }
}
