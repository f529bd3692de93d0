//! A history replays only on the wiring that made it, so a queue has one wiring at a time.

use std::sync::Arc;

use uuid::Uuid;

use super::messages::RunJob;
use super::{NodeState, by_key, kind, of_kinds};
use crate::base::const_text::hash_name;
use crate::board::{AgentId, Plan};
use crate::store::shared::{Edit, Entry, Search, Shared};
use crate::{Error, Flock, Result};

/// What a workflow may know of its flock. It leads to no user code.
#[derive(Clone)]
pub struct WiringLayout {
    pub(super) plan: Arc<Plan>,
    wiring: String,
    pub(super) ways: String,
}

impl WiringLayout {
    /// Of a flock that need not have started.
    pub fn of(flock: &Flock) -> Self {
        Self::new(flock.runtime().plan.clone())
    }

    pub(super) fn new(plan: Arc<Plan>) -> Self {
        let digest = |text: String| format!("{:016x}", hash_name(&text));
        Self { wiring: digest(plan.wiring()), ways: digest(plan.ways()), plan }
    }

    /// A digest of it.
    pub fn wiring(&self) -> &str {
        &self.wiring
    }

    /// The position of a job's agent in its flock.
    pub fn agent_of(&self, job: &RunJob) -> AgentId {
        self.plan.gates[job.gate].agent
    }
}

impl NodeState {
    /// Gives the salt. A queue of format 1 has no ways on record, and takes those of the first flock that comes.
    pub(super) async fn agree_on_wiring(&self, shared: &dyn Shared, is_reading: bool) -> Result<Uuid> {
        let find = async |search| shared.find(&self.queue, search).await.map_err(Error::Store);
        let turn = shared.turn().await.map_err(Error::Store)?;
        let wiring_key = format!("wiring/{}", self.layout.wiring);
        let on_record = find(of_kinds(&[kind::WIRING])).await?;
        let known = find(by_key(&wiring_key)).await?.pop();
        let has_other_ways = on_record.iter().any(|entry| entry.key != wiring_key && entry.key != self.ways_key());
        let unfinished = Search { limit: Some(1), ..of_kinds(&kind::UNFINISHED) };
        if (known.is_none() || has_other_ways) && !find(unfinished).await?.is_empty() {
            return Err(Error::Build(vec![format!(
                "the task queue `{}` has unfinished work of a flock with other agents, gates or limits: let that \
                 finish or cancel it, or give this flock a task queue of its own",
                self.queue
            )]));
        }
        let fresh = || Uuid::from_u64_pair(crate::base::id::random(), crate::base::id::random());
        let salt = known.and_then(|entry| entry.data.parse().ok()).unwrap_or_else(fresh);
        let mut edit = Edit::default();
        if !is_reading && on_record.iter().all(|entry| entry.key != self.ways_key()) {
            let entry = |key, data| Entry { key, kind: kind::WIRING.to_owned(), data, ..Entry::default() };
            edit.remove.push(of_kinds(&[kind::WIRING]));
            edit.put.extend([entry(wiring_key, salt.to_string()), entry(self.ways_key(), String::new())]);
        }
        turn.commit(&self.queue, edit).await.map_err(Error::Store).map(|()| salt)
    }

    /// The queue has this entry for as long as it belongs to this flock.
    pub(super) fn ways_key(&self) -> String {
        format!("ways/{}/{}", self.layout.wiring, self.layout.ways)
    }
}
