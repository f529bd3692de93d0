//! What an agent's engine sees beyond its inputs.
//!
//! This file has the `ContextProvider` trait and the built-in `Context`. `past` implements the default provider, and
//! uses `branches` to leave out other branches of a fan-out.

mod branches;
mod past;

use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::agent::semantic::{missing_embedder_message, text_of, text_of_artifact};
use crate::store::Query;
use crate::{AnyArtifact, BoxError, Ctx, FlockType};

const DEFAULT_NEWEST: usize = 20;
const DEFAULT_CANDIDATES: usize = 1_000;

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

    #[doc(hidden)]
    fn needs_embedder(&self) -> bool {
        false
    }

    #[doc(hidden)]
    fn is_always_empty(&self) -> bool {
        false
    }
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

/// [`ContextProvider`] with a boxed future, so that it can be a `dyn`.
pub(crate) trait DynContextProvider: Send + Sync {
    fn provide(&self, ctx: Ctx) -> BoxFuture<'_, Result<Vec<AnyArtifact>, BoxError>>;
    fn needs_embedder(&self) -> bool;
    fn is_always_empty(&self) -> bool;
}

impl<P: ContextProvider> DynContextProvider for P {
    fn provide(&self, ctx: Ctx) -> BoxFuture<'_, Result<Vec<AnyArtifact>, BoxError>> {
        Box::pin(ContextProvider::provide(self, ctx))
    }

    fn needs_embedder(&self) -> bool {
        ContextProvider::needs_embedder(self)
    }

    fn is_always_empty(&self) -> bool {
        ContextProvider::is_always_empty(self)
    }
}

/// The usual context providers. The default is [`Context::past`], and for a scheduled run [`Context::board`] without
/// its `WorkflowError`s.
#[derive(Clone, Debug)]
#[must_use]
pub struct Context {
    scope: ContextScope,
    newest: Option<usize>,
    most_similar: Option<usize>,
    within: Option<Duration>,
    query: Query,
}

/// Where a [`Context`] looks for artifacts.
#[derive(Clone, Copy, Debug)]
enum ContextScope {
    Past,
    Cascade,
    Board,
}

impl Context {
    /// Up to 20 artifacts of the run's own past: the nearest ancestors of its inputs, and then the newest that its
    /// cascade held when it last settled, such as the earlier turns of a chat.
    ///
    /// It leaves out other branches of the fan-outs that the run descends from, and has a `WorkflowError` only if
    /// [`of`](Self::of) names that type.
    pub fn past() -> Self {
        Self { scope: ContextScope::Past, ..Self::cascade() }.without_errors()
    }

    /// The newest 20 artifacts of the run's own cascade, with errors and the other items of a fan-out.
    pub fn cascade() -> Self {
        Self { scope: ContextScope::Cascade, newest: None, most_similar: None, within: None, query: Query::new() }
    }

    /// The newest 20 artifacts of any cascade. The agent then reads what other requests have published.
    pub fn board() -> Self {
        Self { scope: ContextScope::Board, ..Self::cascade() }
    }

    /// The default for a scheduled run, which has no past.
    pub(crate) fn for_schedule() -> Self {
        Self::board().without_errors()
    }

    fn without_errors(mut self) -> Self {
        self.query.hides_errors = true;
        self
    }

    /// No context at all.
    pub fn none() -> Self {
        Self::cascade().newest(0)
    }

    /// Sets how many artifacts it gives at most.
    pub fn newest(self, count: usize) -> Self {
        Self { newest: Some(count), ..self }
    }

    /// Only the `count` artifacts most similar to the run's inputs. It needs an [`Embedder`](crate::Embedder).
    /// They are chosen among the [`newest`](Self::newest), which are then 1,000 by default.
    pub fn most_similar(self, count: usize) -> Self {
        Self { most_similar: Some(count), ..self }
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
        Self::past()
    }
}

impl ContextProvider for Context {
    async fn provide(&self, ctx: Ctx) -> Result<Vec<AnyArtifact>, BoxError> {
        let default_newest = if self.most_similar.is_some() { DEFAULT_CANDIDATES } else { DEFAULT_NEWEST };
        let newest = self.newest.unwrap_or(default_newest);
        if newest == 0 {
            return Ok(Vec::new());
        }
        let mut query = self.query.clone();
        if let Some(age) = self.within {
            query = query.since(ctx.services.clock.now().before(age).into());
        }
        let mut artifacts = match self.scope {
            ContextScope::Past => past::of_run(&ctx, &query, newest).await?,
            ContextScope::Cascade => newest_of(&ctx, query.correlation_id(ctx.correlation_id()), newest).await?,
            ContextScope::Board => newest_of(&ctx, query, newest).await?,
        };
        if let Some(count) = self.most_similar {
            artifacts = most_similar(&ctx, artifacts, count).await?;
        }
        artifacts.reverse();
        ctx.note_all_seen(&artifacts);
        Ok(artifacts)
    }

    fn needs_embedder(&self) -> bool {
        self.most_similar.is_some()
    }

    fn is_always_empty(&self) -> bool {
        self.newest == Some(0)
    }
}

/// Up to `count` visible artifacts that match `query` and are not inputs of the run, newest first.
async fn newest_of(ctx: &Ctx, query: Query, count: usize) -> crate::Result<Vec<AnyArtifact>> {
    let query = query.newest_first().limit(count.saturating_add(ctx.inputs().len()));
    let mut artifacts = ctx.without_inputs(ctx.query_visible(query).await?);
    artifacts.truncate(count);
    Ok(artifacts)
}

/// The `count` candidates most similar to the run's inputs, in their original order. The earlier one wins a tie.
async fn most_similar(ctx: &Ctx, candidates: Vec<AnyArtifact>, count: usize) -> Result<Vec<AnyArtifact>, BoxError> {
    let embeddings =
        ctx.services.resources.embeddings.as_ref().ok_or_else(|| missing_embedder_message("`most_similar`"))?;
    // The text of the inputs comes first, and then that of each candidate.
    let mut texts = vec![text_of(&ctx.inputs().iter().map(text_of_artifact).collect::<Vec<_>>())];
    texts.extend(candidates.iter().map(text_of_artifact));
    let vectors = embeddings.embed(texts).await;
    if let Some(first_failed) = vectors.iter().position(Result::is_err)
        && first_failed > 0
    {
        // The embedder's error may quote the candidate.
        ctx.note_seen(candidates[first_failed - 1].visibility());
    }
    let vectors = vectors.into_iter().collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    let mut ranked: Vec<_> = vectors[1..].iter().map(|vector| vector.similarity(&vectors[0])).enumerate().collect();
    ranked.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    ranked.truncate(count);
    ranked.sort_by_key(|(position, _)| *position);
    Ok(ranked.into_iter().map(|(position, _)| candidates[position].clone()).collect())
}
