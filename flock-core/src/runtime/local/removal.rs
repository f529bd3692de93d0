//! Removes from the store what the local board no longer needs: by `prune`, and by retention.

use std::sync::Arc;

use crate::Result;
use crate::base::clock::Time;
use crate::runtime::{Locked, Runtime};
use crate::store::AnyStore;

pub(super) async fn prune(runtime: &Arc<Runtime>, before: Time) -> Result<usize> {
    let removed = prune_store(runtime, before).await?;
    forget_pruned_losses(runtime).await?;
    Ok(removed)
}

/// The id of a pruned cascade is free again, so its losses must not stand in the way of a new one.
async fn forget_pruned_losses(runtime: &Arc<Runtime>) -> Result<()> {
    let mut last = None;
    while let Some(cascade) = runtime.locked(|locked| locked.state.local.board.cascade_with_loss(last.as_ref())) {
        if runtime.store().first_artifact_of(&cascade).await?.is_none() {
            runtime.locked(|locked| locked.state.local.board.forget_losses(&cascade));
        }
        last = Some(cascade);
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}

async fn prune_store(runtime: &Arc<Runtime>, before: Time) -> Result<usize> {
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
            let dropped = memory.trim(&|cascade| self.state.local.board.is_unfinished(cascade));
            self.state.reports.forgotten += dropped.artifacts;
            for cascade in &dropped.cascades_with_losses {
                self.state.local.board.forget_losses(cascade);
            }
        }
    }
}
