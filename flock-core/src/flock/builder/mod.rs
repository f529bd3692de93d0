//! [`FlockBuilder`] and its setters.
//!
//! `assemble.rs` turns a builder into a flock, `checks.rs` finds the problems that the compiler could not, and
//! `driver_setup.rs` starts the driver. `prompt.rs` uses a builder to show an engine's request. `teaching.rs` sets
//! examples and instructions. `inner_agents.rs` adds the agents of inner workflows, and `outsiders.rs` sets up those
//! that are invoked or evaluated without being in the flock.

mod assemble;
mod checks;
mod driver_setup;
mod inner_agents;
mod outsiders;
mod prompt;
mod teaching;

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::assemble::RuntimeParts;
pub use self::driver_setup::DriverSetup;
pub(crate) use self::driver_setup::LocalSetup;
pub(crate) use self::inner_agents::AgentSelector;
pub(crate) use self::teaching::Lesson;
use super::{DynFlockComponent, Flock};
use crate::agent::engine::DynEngine;
use crate::agent::semantic::Embeddings;
use crate::agent::services::Resources;
use crate::agent::trace::TraceSetup;
use crate::agent::{Agent, Declared, Signature};
use crate::data::types::Values;
use crate::runtime::{Backoff, Settings};
use crate::spec::WorkflowSpec;
use crate::store::Store;
use crate::{
    AgentComponent, AgentName, AnyArtifact, BoxError, Budget, ContextProvider, Embedder, Engine, EngineReply,
    EngineRequest, FlockComponent, IntoAgent, Price, Result, Retention, Skills, ToolServer, Untyped, Workflow,
};

pub(crate) const DEFAULT_MAX_CONCURRENCY: usize = 10_000;
pub(crate) const DEFAULT_MAX_PENDING: usize = 100_000;

/// Builds a [`Flock`]. Get one from a workflow's `builder()`, or from [`Flock::builder`].
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
/// use flock::prelude::*;
///
/// #[flock_type]
/// struct Name(String);
///
/// #[flock_type]
/// struct Greeting(String);
///
/// struct Salutation {
///     word: &'static str,
/// }
///
/// #[agent(consumes(Name), publishes(Greeting))]
/// async fn greeter(name: &Name, salutation: State<Salutation>) -> Greeting {
///     Greeting(format!("{}, {}", salutation.word, name.0))
/// }
///
/// #[workflow(inputs(Name), agents(greeter), outputs(Greeting))]
/// struct Greeter;
///
/// #[tokio::main]
/// async fn main() -> flock::Result<()> {
///     let flock = Greeter::builder().state(Salutation { word: "Ahoy" }).max_concurrency(8).build().await?;
///     let greeting: Greeting = flock.call(Name("world".into())).await?;
///     assert_eq!(greeting.0, "Ahoy, world");
///     Ok(())
/// }
/// ```
///
/// No setter fails: [`build`](Self::build) reports all problems at once.
///
/// | To set | Use |
/// |---|---|
/// | The model of agents that have no fn | [`engine`](Self::engine), [`engine_for`](Self::engine_for) |
/// | What agents share, such as a client or a pool | [`state`](Self::state) |
/// | A store that survives a crash | [`store`](Self::store) |
/// | Concurrency and backpressure | [`max_concurrency`](Self::max_concurrency), [`max_pending`](Self::max_pending) |
/// | Limits on tokens, cost and memory | [`budget`](Self::budget), [`cascade_budget`](Self::cascade_budget), [`retention`](Self::retention) |
/// | Middleware | [`agent_component`](Self::agent_component), [`component`](Self::component) |
/// | A mock in place of an agent | [`replace`](Self::replace) |
#[must_use]
pub struct FlockBuilder<W = Untyped> {
    pub(crate) agents: Vec<Agent>,
    /// The engines given to `engine_for`.
    pub(crate) agent_engines: Vec<(AgentSelector, Arc<dyn DynEngine>)>,
    /// The closures given to `replace`, as engines.
    pub(crate) replacements: Vec<(AgentSelector, Arc<dyn DynEngine>)>,
    pub(crate) lessons: Vec<(AgentSelector, Lesson)>,
    pub(crate) components: Vec<Arc<dyn DynFlockComponent>>,
    pub(crate) resources: Resources,
    pub(crate) settings: Settings,
    tracing: Option<Box<dyn TraceSetup>>,
    pub(crate) driver: Box<dyn DriverSetup>,
    workflow: PhantomData<fn() -> W>,
}

impl Flock {
    /// A builder for agents that are composed at run time. Its flock takes any input.
    pub fn builder() -> FlockBuilder {
        FlockBuilder::new(Vec::new(), None)
    }

    /// A flock that only reads a store, which another process may be driving. It has no agents and no events.
    ///
    /// # Errors
    ///
    /// [`Error::Build`](crate::Error::Build) if it is called outside a tokio runtime.
    pub fn reader(store: impl Store) -> Result<Self> {
        let FlockBuilder { resources, settings, .. } = Self::builder().store(store);
        let flock = Self::unstarted(Vec::new(), resources, settings)?;
        flock.runtime().make_read_only();
        Ok(flock)
    }
}

/// The builder of a workflow.
pub fn workflow_builder<W: Workflow>() -> FlockBuilder<W> {
    FlockBuilder::new(W::agents(), Some(W::SPEC))
}

impl<W> FlockBuilder<W> {
    pub(crate) fn new(agents: Vec<Agent>, workflow: Option<&'static WorkflowSpec>) -> Self {
        let settings = Settings {
            workflow,
            store_timeout: Duration::from_secs(120),
            flock_hook: None,
            subscriptions: Vec::new(),
            max_concurrency: DEFAULT_MAX_CONCURRENCY,
            max_pending: DEFAULT_MAX_PENDING,
            max_agent_iterations: 1_000,
            backoff: Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(30) },
            retention: None,
            starts_paused: false,
            is_isolated: false,
            definition: None,
            outsider_setup: None,
        };
        Self {
            agents,
            agent_engines: Vec::new(),
            replacements: Vec::new(),
            lessons: Vec::new(),
            components: Vec::new(),
            resources: Resources::default(),
            settings,
            tracing: None,
            driver: Box::new(LocalSetup),
            workflow: PhantomData,
        }
    }

    /// Erases the type of the workflow.
    pub(crate) fn untyped(self) -> FlockBuilder {
        FlockBuilder {
            agents: self.agents,
            agent_engines: self.agent_engines,
            replacements: self.replacements,
            lessons: self.lessons,
            components: self.components,
            resources: self.resources,
            settings: self.settings,
            tracing: self.tracing,
            driver: self.driver,
            workflow: PhantomData,
        }
    }

    /// Adds an agent.
    pub fn agent<Kind>(mut self, agent: impl IntoAgent<Kind>) -> Self {
        self.agents.push(Agent::new(agent));
        self
    }

    /// Sets the [`Engine`] of every agent that has none of its own. In a program that is mostly a language model, such
    /// as `Llm::new("openai/gpt-4.1")`, and in a test one from [`testing`](crate::testing).
    ///
    /// An agent with `decides(..)` takes the [`decision_model`](Self::decision_model) instead.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
    /// use flock::prelude::*;
    /// use flock::testing::Scripted;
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
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// let engine = Scripted::new().reply(Poet, Poem("Bees hum.".into()));
    /// let flock = Flock::builder().agent(Poet).engine(engine).build().await?;
    /// let poem: Poem = flock.call(Topic("bees".into())).await?;
    /// assert_eq!(poem.0, "Bees hum.");
    /// # Ok(()) }
    /// ```
    #[doc(alias = "model")]
    pub fn engine(mut self, engine: impl Engine) -> Self {
        self.resources.engine = Some(Arc::new(engine));
        self
    }

    /// Sets the engine of every agent that has `decides(..)` and no engine of its own.
    pub fn decision_model(mut self, engine: impl Engine) -> Self {
        self.resources.decision_model = Some(Arc::new(engine));
        self
    }

    /// Sets the engine that gets the unsure questions of every agent that has `decides(.., escalate)`.
    pub fn escalation_model(mut self, engine: impl Engine) -> Self {
        self.resources.escalation_model = Some(Arc::new(engine));
        self
    }

    /// Sets what `semantic_match` and [`Context::most_similar`](crate::Context::most_similar) compare texts with.
    pub fn embedder(mut self, embedder: impl Embedder) -> Self {
        self.resources.embeddings = Some(Arc::new(Embeddings::new(embedder)));
        self
    }

    /// Sets the engine of one agent, in place of the flock's and of its own `engine = ..`.
    ///
    /// An agent of an inner workflow gets it in every use of that workflow, and a name such as `"Parent/inner"` means
    /// one of those. For an agent that uses workflows, it also takes the place of the flock's engine inside them.
    pub fn engine_for<Kind>(mut self, agent: impl AgentName<Kind>, engine: impl Engine) -> Self {
        self.agent_engines.push((AgentSelector::of(agent), Arc::new(engine)));
        self
    }

    /// Replaces an agent's body or engine with a closure, for a test. The closure takes and returns what
    /// [`invoke`](Flock::invoke) does. The gates and options stay, and the agent no longer needs its states or tools.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// let flock = Counting::builder().replace(counter, |_: Text| async { Ok(Words(99)) }).build().await?;
    /// let words: Words = flock.call(Text("one".into())).await?;
    /// assert_eq!(words.0, 99);
    /// # Ok(()) }
    /// ```
    #[doc(alias("mock", "stub"))]
    pub fn replace<A, Kind, Input, Output, Fut>(
        mut self,
        agent: A,
        with: impl Fn(Input) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        A: IntoAgent<Kind>,
        A::Declared: Signature<Input, Output>,
        Input: Values,
        Output: Values,
        Fut: Future<Output = Result<Output, BoxError>> + Send + 'static,
    {
        let slots = A::Declared::SPEC.gates.iter().flat_map(|gate| gate.slots);
        let engine = move |request: EngineRequest| {
            let mut inputs: Vec<_> = request.artifacts().iter().map(AnyArtifact::to_value).collect();
            // A later gate may name its types in another order than the signature does.
            inputs.sort_by_key(|input| slots.clone().position(|slot| slot.info.type_id == input.info.type_id));
            let call = Input::take(&mut inputs.into()).map(&with);
            async move {
                let mut reply = EngineReply::new();
                let outputs = call.ok_or("the inputs do not fit the agent's signature")?.await?;
                outputs.put(&mut reply.values);
                Ok::<_, BoxError>(reply)
            }
        };
        self.replacements.push((AgentSelector::of::<(Kind,)>(agent), Arc::new(engine)));
        self
    }

    /// Sets what the engine of every agent that has no `context = ..` sees beside its inputs. The default is
    /// [`Context::past`](crate::Context::past).
    pub fn context(mut self, provider: impl ContextProvider) -> Self {
        self.resources.context = Some(Arc::new(provider));
        self
    }

    /// Provides the server that agents name in `mcp("..")`.
    pub fn mcp(mut self, name: impl Into<String>, server: impl ToolServer) -> Self {
        self.resources.servers.insert(name.into(), Arc::new(server));
        self
    }

    /// Provides the skills that agents name in `skills("..")`. Each replaces an earlier one of its name.
    pub fn skills(mut self, skills: Skills) -> Self {
        self.resources.skills.extend(skills);
        self
    }

    /// Adds a component that is told of everything that the flock does.
    pub fn component(mut self, component: impl FlockComponent) -> Self {
        self.components.push(Arc::new(component));
        self
    }

    /// Adds a component to every agent, before the agent's own.
    pub fn agent_component(mut self, component: impl AgentComponent) -> Self {
        self.resources.agent_components.push(Arc::new(component));
        self
    }

    /// Limits what the whole flock may use. A durable store keeps the count until [`Flock::reset_budget`].
    pub fn budget(mut self, budget: Budget) -> Self {
        self.resources.budgets.flock = budget;
        self
    }

    /// Limits what each cascade may use.
    pub fn cascade_budget(mut self, budget: Budget) -> Self {
        self.resources.budgets.cascade = budget;
        self
    }

    /// Says what a model costs, by its full name such as `openai/gpt-4.1`.
    pub fn price(mut self, model: impl Into<String>, price: Price) -> Self {
        self.resources.budgets.prices.insert(model.into(), price);
        self
    }

    /// Provides the value that agents and tools take as [`State<T>`](crate::State). There is one for each type, and all
    /// runs share it.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
    /// use flock::prelude::*;
    /// use std::sync::Arc;
    /// use std::sync::atomic::{AtomicU32, Ordering};
    ///
    /// #[flock_type]
    /// struct Visit;
    ///
    /// #[agent(consumes(Visit))]
    /// async fn tally(_visit: &Visit, visits: State<Arc<AtomicU32>>) {
    ///     visits.fetch_add(1, Ordering::Relaxed);
    /// }
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// let visits = Arc::new(AtomicU32::new(0));
    /// let flock = Flock::builder().agent(tally).state(visits.clone()).build().await?;
    /// flock.publish_many([Visit, Visit]).await?;
    /// flock.run_until_idle().await?;
    /// assert_eq!(visits.load(Ordering::Relaxed), 2);
    /// # Ok(()) }
    /// ```
    #[doc(alias("dependency injection", "deps"))]
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.resources.states.insert(TypeId::of::<T>(), Arc::new(value));
        self
    }

    /// Sets the store, which is a [`MemoryStore`](crate::store::MemoryStore) by default. With a durable one,
    /// `build()` resumes its unfinished work.
    ///
    /// The durable stores are in `flock::stores`, as in `.store(Sqlite::open("flock.db").await?)`. Here a
    /// [`MemoryBackend`](crate::store::MemoryBackend) stands in for the file.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// use flock::store::MemoryBackend;
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// let store = MemoryBackend::new();
    /// let first = Counting::builder().store(store.clone()).paused().build().await?;
    /// first.publish(Text("to be or not".into())).await?;
    /// drop(first); // as in a crash, before `counter` has run
    ///
    /// let second = Counting::builder().store(store).build().await?;
    /// second.run_until_idle().await?;
    /// assert_eq!(second.get_by_type::<Words>().await?[0].0, 4);
    /// # Ok(()) }
    /// ```
    #[doc(alias("checkpoint", "checkpointer", "persistence", "durable execution"))]
    pub fn store(mut self, store: impl Store) -> Self {
        self.resources.store = store.seal().0;
        self
    }

    /// Sets how long a durable store may go on failing before the flock [halts](crate::Report::halted), two minutes
    /// by default.
    pub fn store_timeout(mut self, timeout: Duration) -> Self {
        self.settings.store_timeout = timeout;
        self
    }

    /// Sets how many runs may execute at once, 10,000 by default.
    ///
    /// An agent can have a lower limit of its own, as in `#[agent(.., max_concurrency = 4)]`.
    #[doc(alias("concurrency", "parallelism"))]
    pub fn max_concurrency(mut self, runs: usize) -> Self {
        self.settings.max_concurrency = runs;
        self
    }

    /// Sets how many runs may be queued before an outside publish waits, 100,000 by default. The outputs of agents
    /// never wait.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// use std::time::Duration;
    /// use tokio::time::timeout;
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// let flock = Counting::builder().max_pending(1).paused().build().await?;
    /// flock.publish(Text("first".into())).await?;
    ///
    /// let second = flock.publish(Text("second".into()));
    /// assert!(timeout(Duration::from_millis(1), second).await.is_err()); // it waits for room
    ///
    /// flock.resume();
    /// flock.publish(Text("second".into())).await?;
    /// # Ok(()) }
    /// ```
    #[doc(alias("backpressure", "queue size"))]
    pub fn max_pending(mut self, runs: usize) -> Self {
        self.settings.max_pending = runs;
        self
    }

    /// Sets how often an agent may run after one artifact's entry into a cycle, 1,000 by default. After the first run,
    /// only the runs that feed the loop again count.
    #[doc(alias("recursion limit", "circuit breaker"))]
    pub fn max_agent_iterations(mut self, runs: u32) -> Self {
        self.settings.max_agent_iterations = runs;
        self
    }

    /// Sets the pause before an agent's `retries`. It doubles from `first` up to `longest`, less up to a quarter at
    /// random; by default from 100 ms to 30 s.
    #[doc(alias("retry", "retries"))]
    pub fn retry_backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.settings.backoff = Backoff { first, longest };
        self
    }

    /// Builds the flock [paused](Flock::pause), so that not even the unfinished work of its store starts before
    /// [`resume`](Flock::resume).
    pub fn paused(mut self) -> Self {
        self.settings.starts_paused = true;
        self
    }

    /// Bounds what the flock keeps in memory.
    pub fn retention(mut self, retention: Retention) -> Self {
        self.settings.retention = Some(retention);
        self
    }

    /// Sets where spans go, in place of the environment. It takes a `flock::otel::Tracing`.
    #[doc(alias("opentelemetry", "observability"))]
    pub fn tracing(mut self, tracing: impl TraceSetup) -> Self {
        self.tracing = Some(Box::new(tracing));
        self
    }

    /// Runs the flock on Temporal, with other processes. It takes a `flock::temporal::Temporal`, and needs a
    /// PostgreSQL [`store`](Self::store).
    #[doc(alias("distributed", "cluster"))]
    pub fn temporal(mut self, temporal: impl DriverSetup) -> Self {
        self.driver = Box::new(temporal);
        self
    }
}

impl<W> fmt::Debug for FlockBuilder<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let agents: Vec<_> = self.agents.iter().map(|agent| &agent.name).collect();
        f.debug_struct("FlockBuilder").field("agents", &agents).finish_non_exhaustive()
    }
}
