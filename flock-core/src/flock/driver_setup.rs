//! How a builder is given another driver than the local one.

use futures_util::future::BoxFuture;

use crate::{Flock, Result};

/// What [`FlockBuilder::temporal`](crate::FlockBuilder::temporal) takes. Only `flock::temporal::Temporal` implements it.
#[diagnostic::on_unimplemented(
    message = "this does not set up Temporal",
    note = "pass a `flock::temporal::Temporal`, which needs the `temporal` feature of flock-agents"
)]
pub trait DriverSetup: Send + Sync + 'static {
    /// Whether this process runs the agent of this name.
    #[doc(hidden)]
    fn serves(&self, agent: &str) -> bool;
    /// Gives a flock that has not started its driver.
    #[doc(hidden)]
    fn start(self: Box<Self>, flock: Flock) -> BoxFuture<'static, Result<()>>;
}
