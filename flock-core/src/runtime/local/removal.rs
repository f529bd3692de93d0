//! Removes from the store what the local board no longer needs: by `prune`, and by retention.

use std::sync::Arc;

use crate::Result;
use crate::base::clock::Time;
use crate::runtime::{Locked, Runtime};
use crate::store::AnyStore;

pub(super) async fn prune(runtime: &Arc<Runtime>, before: Time) -> Result<usize> {
    let memory = match runtime.store() {
        AnyStore::Durable(durable) => return durable.prune(before).await,
        AnyStore::Memory(memory) => memory,
    };
    let mut pruning = memory.begin_pruning(before);
    loop {
        // Under the runtime's lock, so that no cascade is reopened between its check and its removal.
        let step = |locked: &mut Locked<'_>| {
            memory.prune_step(&mut pruning, |cascade| locked.state.local.board.is_unfinished(cascade))
        };
        match runtime.locked(step) {
            Some(removed) => return Ok(removed),
            None => tokio::task::yield_now().await,
        }
    }
}

impl Locked<'_> {
    /// Applies retention to the memory store.
    pub(super) fn trim_store(&mut self) {
        if let (Some(_), AnyStore::Memory(memory)) = (self.runtime.settings.retention, self.runtime.store()) {
            self.state.reports.forgotten += memory.trim(&|cascade| self.state.local.board.is_unfinished(cascade));
        }
    }
}
