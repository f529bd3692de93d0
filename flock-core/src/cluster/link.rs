//! A node as its runtime holds it, which must not keep that runtime alive.

use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;

use super::{Node, NodeState, lock};
use crate::data::visibility::Reader;
use crate::runtime::{Driver, Runtime, Unfinished};
use crate::store::{Change, Receipt};
use crate::{CorrelationId, Result};

pub(super) struct Link(pub(super) Weak<Runtime>, pub(super) Arc<NodeState>);

impl Link {
    fn node(&self) -> Node {
        Node { runtime: self.0.upgrade().expect("only the runtime calls its driver"), parts: self.1.clone() }
    }
}

impl Driver for Link {
    fn commit<'a>(&'a self, changes: &'a [Change]) -> BoxFuture<'a, Result<Vec<Receipt>>> {
        Box::pin(async { self.node().submit(changes).await })
    }

    fn cancel<'a>(&'a self, cascade: &'a CorrelationId) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async { self.node().cancel(cascade).await })
    }

    fn flush(&self) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async { self.node().flush().await })
    }

    fn unfinished<'a>(
        &'a self,
        of: Option<&'a CorrelationId>,
        reader: Option<&'a Reader>,
    ) -> BoxFuture<'a, Result<Unfinished>> {
        Box::pin(async move { self.node().unfinished(of, reader).await })
    }

    fn poke(&self) {
        self.1.poked.notify_one();
    }

    fn retire(&self) -> BoxFuture<'_, ()> {
        self.1.transport.stop()
    }

    fn close(&self) {
        drop(self.1.transport.stop());
        self.1.slots.close();
        lock(&self.1.running).values().flatten().for_each(|run| run.abort());
        lock(&self.1.tasks).drain(..).for_each(|task| task.abort());
    }
}
