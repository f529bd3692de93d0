//! A flock's store on a [`Backend`]: `rows` and `pending` are the format, and the other modules write, read and prune.

mod history;
mod load;
mod pending;
mod prune;
mod read;
pub(crate) mod rows;
mod write;

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::Mutex;

use self::load::Lists;
pub(crate) use self::pending::{GateName, Pending, Progress};
pub(crate) use self::rows::StoredVisibility;
use self::write::Writing;
use super::Backend;
use super::backend::DynBackend;
use crate::board::Plan;
use crate::data::types::TypeInfo;
use crate::{Error, Result};

/// How many rows are read at once, and how many values a filter lists.
const PAGE: usize = 500;

pub(crate) struct Durable {
    backend: Box<dyn DynBackend>,
    plan: Arc<Plan>,
    /// By the id of the gate.
    pub(crate) gates: Vec<GateName>,
    /// The types that the agents know. Others stay JSON until somebody names their type.
    types: HashMap<&'static str, &'static TypeInfo>,
    writing: Mutex<Writing>,
    lists: Lists,
}

impl Durable {
    pub(super) fn new(backend: impl Backend) -> Self {
        let (plan, gates, types, writing, lists) = Default::default();
        Self { backend: Box::new(backend), plan, gates, types, writing, lists }
    }

    pub(crate) fn learn(&mut self, plan: &Arc<Plan>, agents: &[crate::spec::AgentSpec<'_>]) {
        self.plan = plan.clone();
        self.gates = GateName::of_all(plan, agents);
        let consumed = plan.gates.iter().flat_map(|gate| gate.spec.slots).map(|slot| slot.info);
        let published = agents.iter().flat_map(|agent| agent.outputs).map(|output| output.info);
        let error = <crate::WorkflowError as crate::FlockType>::INFO;
        self.types = consumed.chain(published).chain([error]).map(|info| (info.name, info)).collect();
    }

    /// Becomes the leader, and gives what is pending by its keys.
    pub(crate) async fn lead(&self) -> Result<Vec<(String, Pending)>> {
        let work = self.backend.lead().await.map_err(Error::Store)?;
        let pending: Vec<_> = work.into_iter().map(|work| (work.key, Pending::read(&work.data))).collect();
        self.writing.lock().await.restore_counts(&self.gates, &pending);
        Ok(pending)
    }

    pub(crate) fn shared(&self) -> Option<&dyn super::shared::Shared> {
        self.backend.shared()
    }

    pub(crate) fn resign(&self) {
        self.backend.resign();
    }
}
