//! Tells a run that kills its workers from the runs that are lost with it.
//!
//! Temporal counts lost attempts alike for all of them. So an attempt that follows a lost one keeps a
//! [crash count](crate::runtime::crash_count) in an entry, and the runs that have one take turns in each process. The
//! entry goes when the run's shard has no more runs.

use std::time::Duration;

use tokio::sync::SemaphorePermit;

use super::entries::{by_key, from_json, kind, to_json};
use super::messages::RunJob;
use super::node::ClusterNode;
use crate::Result;
use crate::store::durable::CrashCount;
use crate::store::shared::{SharedEntry, WriteSet};

/// After this a suspect starts beside the one that has the turn, which may never end.
const MAX_WAIT_FOR_TURN: Duration = Duration::from_secs(60);

impl ClusterNode {
    fn crash_key(&self, job: &RunJob) -> String {
        format!("crashes/{}", self.receipt_id(job))
    }

    pub(super) async fn crash_count(&self, job: &RunJob) -> Result<Option<CrashCount>> {
        self.find(by_key(&self.crash_key(job))).await?.first().map(|entry| from_json(&entry.data)).transpose()
    }

    pub(super) async fn write_crash_count(&self, shard: &str, job: &RunJob, count: CrashCount) -> Result<()> {
        let entry = SharedEntry {
            key: self.crash_key(job),
            kind: kind::CRASHES.to_owned(),
            owner: shard.to_owned(),
            data: to_json(&count)?,
            ..SharedEntry::default()
        };
        self.commit_and_signal(self.begin_write().await?, WriteSet { put: vec![entry], ..WriteSet::default() }).await
    }

    /// `None` if the run is no suspect, or has not got its turn in time.
    pub(super) async fn take_turn(&self, count: Option<CrashCount>) -> Option<SemaphorePermit<'_>> {
        count.filter(|count| count.crashes > 0)?;
        tokio::time::timeout(MAX_WAIT_FOR_TURN, self.suspect_turn.acquire()).await.ok()?.ok()
    }
}
