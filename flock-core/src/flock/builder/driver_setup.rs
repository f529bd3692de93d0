//! How a builder starts its driver.

use futures_util::future::BoxFuture;

use crate::runtime::local;
use crate::{Flock, Result};

/// What [`FlockBuilder::temporal`](crate::FlockBuilder::temporal) takes. Only `flock::temporal::Temporal`
/// implements it.
#[diagnostic::on_unimplemented(
    message = "this does not set up Temporal",
    note = "pass a `flock::temporal::Temporal`, which needs the `temporal` feature of flock-agents"
)]
pub trait DriverSetup: Send + Sync + 'static {
    /// Whether other processes share the work, and so the store.
    #[doc(hidden)]
    fn is_distributed(&self) -> bool;

    /// Whether this process runs the agent of this name.
    #[doc(hidden)]
    fn serves(&self, agent: &str) -> bool;

    /// Starts the driver of a flock that has just been built.
    #[doc(hidden)]
    fn start(self: Box<Self>, flock: Flock) -> BoxFuture<'static, Result<()>>;
}

/// The default: the board and every agent are in this process.
pub(crate) struct LocalSetup;

impl DriverSetup for LocalSetup {
    fn is_distributed(&self) -> bool {
        false
    }

    fn serves(&self, _agent: &str) -> bool {
        true
    }

    fn start(self: Box<Self>, flock: Flock) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move { local::start(flock.runtime()).await })
    }
}
