//! The `Engine` trait. An engine makes the outputs of an agent that has no body: a language model, or any async fn.
//!
//! `contract` says what an agent wants made, `request` is one call to the engine, and `reply` is its result.

mod contract;
mod reply;
mod request;

use futures_util::future::BoxFuture;

pub use self::contract::{Contract, ExpectedOutput};
pub use self::reply::{EngineReply, add_whole_json};
pub use self::request::EngineRequest;
pub(crate) use self::request::OnModelCall;
use crate::BoxError;

/// Turns a run's inputs into its outputs, for an agent that has no fn of its own. `Llm` is the engine that asks a
/// language model.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
/// use flock::prelude::*;
///
/// #[flock_type]
/// struct Topic(String);
///
/// #[flock_type]
/// struct Poem(String);
///
/// /// Writes a short poem on the topic.
/// #[agent(consumes(Topic), publishes(Poem))]
/// struct Poet;
///
/// async fn rhymer(request: EngineRequest) -> flock::Result<EngineReply> {
///     let topic = request.input::<Topic>()?;
///     Ok(EngineReply::new().with(Poem(format!("Roses are red, and so are {}.", topic.0))))
/// }
///
/// #[tokio::main]
/// async fn main() -> flock::Result<()> {
///     let flock = Flock::builder().agent(Poet).engine(rhymer).build().await?;
///     let poem: Poem = flock.call(Topic("bricks".into())).await?;
///     assert_eq!(poem.0, "Roses are red, and so are bricks.");
///     Ok(())
/// }
/// ```
///
/// Any `async fn(EngineRequest) -> Result<EngineReply, E>` is an engine. Implement the trait only to check something in
/// `build()`. The flock validates whatever an engine returns. An error fails the attempt, and the agent's `retries`
/// apply unless it is [`permanent`](crate::permanent).
#[diagnostic::on_unimplemented(
    message = "this is not an engine",
    note = "an engine is an `Llm`, or an `async fn(EngineRequest) -> Result<EngineReply, E>`"
)]
pub trait Engine: Send + Sync + 'static {
    /// Makes the outputs of one run.
    fn run(&self, request: EngineRequest) -> impl Future<Output = Result<EngineReply, BoxError>> + Send;

    /// Called once by `build()`, with the contracts of the agents that may use this engine. An error fails the build.
    fn prepare(&self, contracts: &[Contract]) -> impl Future<Output = Result<(), BoxError>> + Send {
        let _ = contracts;
        async { Ok(()) }
    }

    /// The models that the engine may call for this agent. If a budget limits cost, `build()` needs a price for each.
    fn models(&self, contract: &Contract) -> Vec<String> {
        let _ = contract;
        Vec::new()
    }

    /// What tells this engine's results from another's, beside its [`models`](Self::models). The command line reuses
    /// a stored result only while both stay the same. The default is the name of the type.
    fn describe(&self) -> String {
        std::any::type_name::<Self>().to_owned()
    }

    /// The prompt that the engine would send for `request`, for [`FlockBuilder::prompt`](crate::FlockBuilder::prompt).
    fn preview(&self, request: EngineRequest) -> impl Future<Output = Result<String, BoxError>> + Send {
        let agent = request.contract().agent().to_owned();
        async move { Err(format!("the engine of `{agent}` has no prompt to show").into()) }
    }
}

#[diagnostic::do_not_recommend]
impl<F, Fut, E> Engine for F
where
    F: Fn(EngineRequest) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<EngineReply, E>> + Send,
    E: Into<BoxError>,
{
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        self(request).await.map_err(Into::into)
    }
}

/// [`Engine`] with boxed futures, so that it can be a `dyn`.
pub(crate) trait DynEngine: Send + Sync {
    fn run(&self, request: EngineRequest) -> BoxFuture<'_, Result<EngineReply, BoxError>>;
    fn prepare<'a>(&'a self, contracts: &'a [Contract]) -> BoxFuture<'a, Result<(), BoxError>>;
    fn models(&self, contract: &Contract) -> Vec<String>;
    fn describe(&self) -> String;
    fn preview(&self, request: EngineRequest) -> BoxFuture<'_, Result<String, BoxError>>;
}

impl<E: Engine> DynEngine for E {
    fn run(&self, request: EngineRequest) -> BoxFuture<'_, Result<EngineReply, BoxError>> {
        Box::pin(Engine::run(self, request))
    }

    fn prepare<'a>(&'a self, contracts: &'a [Contract]) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(Engine::prepare(self, contracts))
    }

    fn models(&self, contract: &Contract) -> Vec<String> {
        Engine::models(self, contract)
    }

    fn describe(&self) -> String {
        Engine::describe(self)
    }

    fn preview(&self, request: EngineRequest) -> BoxFuture<'_, Result<String, BoxError>> {
        Box::pin(Engine::preview(self, request))
    }
}
