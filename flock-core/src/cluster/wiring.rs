//! Ties a task queue to one wiring at a time, because a history replays only on the wiring that made it.

use std::sync::Arc;

use uuid::Uuid;

use super::entries::{by_key, kind, of_kinds};
use super::messages::RunJob;
use super::node::NodeState;
use crate::base::const_text::hash_name;
use crate::base::id::random;
use crate::board::{AgentId, Plan};
use crate::store::shared::{EntryFilter, SharedBackend, SharedEntry, WriteSet};
use crate::{Error, Flock, Result};

/// What a workflow may know of its flock: the board's plan, which holds no user code, and its digests.
#[derive(Clone)]
pub struct WiringLayout {
    pub(super) plan: Arc<Plan>,
    wiring_digest: String,
    /// Covers who can feed whom, on which the rules of lineage depend. Format 1 did not record it.
    pub(super) paths_digest: String,
}

impl WiringLayout {
    /// The layout of a flock, which need not have started.
    pub fn of(flock: &Flock) -> Self {
        Self::new(flock.runtime().plan.clone())
    }

    pub(super) fn new(plan: Arc<Plan>) -> Self {
        let digest = |text: String| format!("{:016x}", hash_name(&text));
        Self { wiring_digest: digest(plan.wiring_text()), paths_digest: digest(plan.routes_text()), plan }
    }

    /// A digest of the agents, gates and limits. A worker serves only the workflows that have its digest.
    pub fn wiring_digest(&self) -> &str {
        &self.wiring_digest
    }

    /// The position of a job's agent in its flock.
    pub fn agent_of(&self, job: &RunJob) -> AgentId {
        self.plan.gates[job.gate].agent
    }
}

impl NodeState {
    /// Records this flock's wiring as that of the queue, and returns the queue's salt.
    ///
    /// It fails if the queue has unfinished work of another wiring. A queue of format 1 has no paths digest on record,
    /// and takes that of the first flock to join.
    pub(super) async fn register_wiring(&self, store: &dyn SharedBackend, is_read_only: bool) -> Result<Uuid> {
        let find = async |search| store.find(&self.queue, search).await.map_err(Error::Store);
        let salt_key = format!("wiring/{}", self.layout.wiring_digest);
        let ownership_key = self.ownership_key();

        let transaction = store.begin_write().await.map_err(Error::Store)?;
        let recorded = find(of_kinds(&[kind::WIRING])).await?;
        let salt_entry = find(by_key(&salt_key)).await?.pop();
        let has_other_wiring = recorded.iter().any(|entry| entry.key != salt_key && entry.key != ownership_key);
        let any_unfinished = EntryFilter { limit: Some(1), ..of_kinds(&kind::UNFINISHED) };
        if (salt_entry.is_none() || has_other_wiring) && !find(any_unfinished).await?.is_empty() {
            return Err(Error::Build(vec![format!(
                "the task queue `{}` has unfinished work of a flock with other agents, gates or limits: let that \
                 finish or cancel it, or give this flock a task queue of its own",
                self.queue
            )]));
        }

        let recorded_salt = salt_entry.and_then(|entry| entry.data.parse().ok());
        let salt = recorded_salt.unwrap_or_else(|| Uuid::from_u64_pair(random(), random()));
        let mut edit = WriteSet::default();
        if !is_read_only && recorded.iter().all(|entry| entry.key != ownership_key) {
            let entry = |key, data| SharedEntry { key, kind: kind::WIRING.to_owned(), data, ..SharedEntry::default() };
            edit.remove.push(of_kinds(&[kind::WIRING]));
            edit.put.extend([entry(salt_key, salt.to_string()), entry(ownership_key, String::new())]);
        }
        transaction.commit(&self.queue, edit).await.map_err(Error::Store)?;
        Ok(salt)
    }

    /// The key of the entry that the queue has for as long as it belongs to this flock's wiring.
    pub(super) fn ownership_key(&self) -> String {
        format!("ways/{}/{}", self.layout.wiring_digest, self.layout.paths_digest)
    }
}
