//! Removes from the store what the local board no longer needs: by `prune`, and by retention.

use std::sync::Arc;

use crate::Result;
use crate::base::clock::Time;
use crate::runtime::{Locked, Runtime};
use crate::store::AnyStore;

pub(super) async fn prune(runtime: &Arc<Runtime>, before: Time) -> Result<usize> {
    let removed = prune_store(runtime, before).await?;
    forget_pruned_losses(runtime, before).await?;
    Ok(removed)
}

/// The id of a pruned cascade is free again, so its losses must not stand in the way of a new one.
async fn forget_pruned_losses(runtime: &Arc<Runtime>, before: Time) -> Result<()> {
    let mut last = None;
    while let Some((loss, at)) = runtime.locked(|locked| locked.state.local.board.loss_after(last.as_ref())) {
        if at < before && runtime.store().first_artifact_of(&loss.cascade).await?.is_none() {
            runtime.locked(|locked| locked.state.local.board.forget_loss(&loss));
        }
        last = Some(loss);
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
            self.state.reports.forgotten += memory.trim(&|cascade| self.state.local.board.is_unfinished(cascade));
        }
    }
}
