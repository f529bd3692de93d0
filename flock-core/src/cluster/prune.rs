//! Removes old cascades, and lets the other nodes know, since each keeps a census of the store.

use super::entries::{by_key, from_json, kind, to_json};
use super::node::ClusterNode;
use crate::Result;
use crate::base::clock::Time;
use crate::store::shared::{SharedEntry, WriteSet};

impl ClusterNode {
    /// Pruning needs the store's leadership, which a node takes for this alone.
    pub(super) async fn prune(&self, before: Time) -> Result<usize> {
        self.store().lead().await?;
        let removed = self.store().prune(before).await;
        self.store().resign();
        // One that has failed may have removed a part.
        let marked = if matches!(removed, Ok(0)) { Ok(()) } else { self.mark_prune().await };
        removed.and_then(|removed| marked.map(|()| removed))
    }

    async fn mark_prune(&self) -> Result<()> {
        let (key, kind) = (kind::PRUNED.to_owned(), kind::PRUNED.to_owned());
        let mark = SharedEntry { key, kind, data: to_json(&crate::base::id::random())?, ..SharedEntry::default() };
        self.commit_and_signal(self.begin_write().await?, WriteSet { put: vec![mark], ..WriteSet::default() }).await
    }

    pub(super) async fn notice_prune(&self) -> Result<()> {
        if let Some(mark) = self.find(by_key(kind::PRUNED)).await?.pop() {
            self.store().set_prune_mark(from_json(&mark.data)?);
        }
        Ok(())
    }
}
