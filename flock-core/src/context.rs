//! What an agent's engine sees beyond its inputs.

use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::store::Query;
use crate::{AnyArtifact, BoxError, Ctx, FlockType};

const DEFAULT_NEWEST: usize = 20;

/// Chooses the artifacts that an engine may read beside a run's inputs.
///
/// [`Context`] is one, and so is any `async fn(Ctx) -> Result<Vec<AnyArtifact>, E>`. Whatever it gives, the flock
/// then removes the run's inputs and all that the agent may not see.
#[diagnostic::on_unimplemented(
    message = "this is not a context provider",
    note = "use a `flock::Context`, or an `async fn(Ctx) -> Result<Vec<AnyArtifact>, E>`"
)]
pub trait ContextProvider: Send + Sync + 'static {
    /// The context of one run, oldest first.
    fn provide(&self, ctx: Ctx) -> impl Future<Output = Result<Vec<AnyArtifact>, BoxError>> + Send;
}

#[diagnostic::do_not_recommend]
impl<F, Fut, E> ContextProvider for F
where
    F: Fn(Ctx) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Vec<AnyArtifact>, E>> + Send,
    E: Into<BoxError>,
{
    async fn provide(&self, ctx: Ctx) -> Result<Vec<AnyArtifact>, BoxError> {
        self(ctx).await.map_err(Into::into)
    }
}

pub(crate) trait DynContextProvider: Send + Sync {
    fn provide(&self, ctx: Ctx) -> BoxFuture<'_, Result<Vec<AnyArtifact>, BoxError>>;
}

impl<P: ContextProvider> DynContextProvider for P {
    fn provide(&self, ctx: Ctx) -> BoxFuture<'_, Result<Vec<AnyArtifact>, BoxError>> {
        Box::pin(ContextProvider::provide(self, ctx))
    }
}

/// The usual context providers. The default is [`Context::cascade`], and for a scheduled run [`Context::board`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Context {
    whole_board: bool,
    newest: usize,
    within: Option<Duration>,
    query: Query,
}

impl Context {
    /// The newest 20 artifacts of the run's own cascade.
    pub fn cascade() -> Self {
        Self { whole_board: false, newest: DEFAULT_NEWEST, within: None, query: Query::new() }
    }

    /// The newest 20 artifacts of any cascade. The agent then reads what other requests have published.
    pub fn board() -> Self {
        Self { whole_board: true, ..Self::cascade() }
    }

    /// Nothing.
    pub fn none() -> Self {
        Self::cascade().newest(0)
    }

    /// Sets how many artifacts it gives at most.
    pub fn newest(self, count: usize) -> Self {
        Self { newest: count, ..self }
    }

    /// Only artifacts that are at most this old.
    pub fn within(self, age: Duration) -> Self {
        Self { within: Some(age), ..self }
    }

    /// Only artifacts with any of these tags.
    pub fn tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { query: self.query.tags(tags), ..self }
    }

    /// Only artifacts of type `T`. Repeat it for several types.
    pub fn of<T: FlockType>(self) -> Self {
        Self { query: self.query.of::<T>(), ..self }
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::cascade()
    }
}

impl ContextProvider for Context {
    async fn provide(&self, ctx: Ctx) -> Result<Vec<AnyArtifact>, BoxError> {
        if self.newest == 0 {
            return Ok(Vec::new());
        }
        let mut query = self.query.clone().newest_first().limit(self.newest.saturating_add(ctx.inputs().len()));
        if !self.whole_board {
            query = query.correlation_id(ctx.correlation_id());
        }
        if let Some(age) = self.within {
            query = query.since(ctx.runtime.clock.now().before(age).into());
        }
        let mut artifacts = ctx.without_inputs(ctx.visible(query).await?);
        artifacts.truncate(self.newest);
        artifacts.reverse();
        Ok(artifacts)
    }
}
