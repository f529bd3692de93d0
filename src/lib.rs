//! Flock runs typed LLM agents on a blackboard.
//!
//! You declare the types that each agent consumes and publishes, and the workflow follows from that: there is no graph
//! to draw. For an agent that a model runs, the types are the prompt. A mistake in the wiring fails at `cargo build`.
//!
//! # A first program
//!
//! An agent can be a plain `async fn`, so this needs no model and no key.
//!
//! ```
//! use flock::prelude::*;
//!
//! #[flock_type]
//! struct Name(String);
//!
//! #[flock_type]
//! struct Greeting(String);
//!
//! #[agent(consumes(Name), publishes(Greeting))]
//! async fn greeter(name: &Name) -> Greeting {
//!     Greeting(format!("Hello, {}", name.0))
//! }
//!
//! #[workflow(inputs(Name), agents(greeter), outputs(Greeting))]
//! struct Greeter;
//!
//! #[tokio::main]
//! async fn main() -> flock::Result<()> {
//!     let flock = Greeter::builder().build().await?;
//!     let greeting: Greeting = flock.call(Name("world".into())).await?;
//!     assert_eq!(greeting.0, "Hello, world");
//!     Ok(())
//! }
//! ```
//!
//! The package is `flock-agents`, and its library is `flock`. Beside it you need only `tokio`, with the features
//! `macros` and `rt-multi-thread`.
//!
//! # The main ideas
//!
//! **Artifacts.** A value of a [`macro@flock_type`] is checked against its field rules and put on the *blackboard*,
//! where it is an immutable [`Artifact`]. Agents share nothing else: each reads artifacts there and adds its own.
//!
//! **Agents and gates.** An [`macro@agent`] says what it consumes and what it publishes. Its `consumes(..)` is a
//! [*gate*](guide::gates), which can wait for several types, gather a fan-out, join by a key or fill a batch. Each time
//! that a gate fires, the agent has one *run*, and runs execute concurrently.
//!
//! **Cascades.** One publish and all that follows from it is a *cascade*, which a [`CorrelationId`] names. By default a
//! gate pairs only artifacts of one cascade, so requests that are in flight together do not mix.
//!
//! **Workflows.** A [`macro@workflow`] lists inputs, agents and outputs, and the compiler checks that each agent can
//! fire and that each output is made. Its [builder](FlockBuilder) makes a [`Flock`], which you [`call`](Flock::call)
//! for an answer, or on which you [`publish`](Flock::publish) without waiting.
//!
//! **Failures.** An agent's error fails one run, and the rest of the work goes on. You get it from `call` or in a
//! [`Report`], and can [`retry`](Flock::retry) that run. With a durable [`store`](FlockBuilder::store), a program that
//! crashes goes on where it stopped.
//!
//! # An agent that a model runs
//!
//! Write a unit struct in place of the fn, and give the flock an [`Engine`] such as `Llm`. The doc comments, the input
//! and the schema of the output make the prompt. A reply that does not fit the type or breaks a rule goes back to the
//! model, so you get structured output that is valid, or an error.
//!
//! ```no_run
//! use flock::prelude::*;
//!
//! #[flock_type]
//! struct Code(String);
//!
//! #[flock_type]
//! struct Review {
//!     /// What must change before the code is merged.
//!     problems: Vec<String>,
//!     #[flock(range(min = 1, max = 10))]
//!     score: u8,
//! }
//!
//! /// Reviews the code for bugs.
//! #[agent(consumes(Code), publishes(Review))]
//! struct Reviewer;
//!
//! #[workflow(inputs(Code), agents(Reviewer), outputs(Review))]
//! struct CodeReview;
//!
//! # #[cfg(not(feature = "llm"))] fn main() {}
//! # #[cfg(feature = "llm")]
//! #[tokio::main]
//! async fn main() -> flock::Result<()> {
//!     let llm = Llm::new("openai/gpt-4.1"); // reads OPENAI_API_KEY
//!     let flock = CodeReview::builder().engine(llm).build().await?;
//!     let review: Review = flock.call(Code("def add(a, b): return a - b".into())).await?;
//!     println!("{} out of 10: {:?}", review.score, review.problems);
//!     Ok(())
//! }
//! ```
//!
//! A model can also call your functions as [tools](macro@flock_tool), and route work by a [`macro@decision`]. In a
//! test, an engine from [`testing`] takes its place.
//!
//! # Features
//!
//! | Feature | Adds | In |
//! |---|---|---|
//! | `llm` (default) | Hosted models | `engines` |
//! | `skills` (default) | Agent Skills, from a folder | [`Skills`] |
//! | `local` | A model that runs inside the process | `engines` |
//! | `semantic` | `local`, and an embedder for matching by meaning | `engines` |
//! | `mcp` | The tools of MCP servers, and with `server` a workflow as one | `engines`, `server` |
//! | `sqlite`, `postgres`, `dapr` | Stores that survive a crash | `stores` |
//! | `temporal` | The same workflow across machines | `temporal` |
//! | `server` | A REST API, a live dashboard and webhooks | `server` |
//! | `otel` | Traces, to a collector or a file | `otel` |
//! | `foundry` | Hosting in Microsoft Foundry | `foundry` |
//! | `cli` | A command line for any workflow | `cli` |
//! | `toml` | Flocks from a file | [`Definition`] |
//! | `datasets` | Cases to evaluate on from CSV and YAML | [`eval`] |
//! | `uuid`, `chrono`, `jiff`, `url` | Those crates' types as fields | |
//!
//! # Where to go next
//!
//! The [tutorial](guide::tutorial) builds one program step by step, the [recipes](guide::recipes) solve one task each,
//! and the [glossary](guide::glossary) explains the terms. The rest of the [`guide`] is the manual. The search box also
//! knows the usual words, such as "backpressure" or "checkpoint".
//!
//! | For | Read |
//! |---|---|
//! | Fan-out, fan-in, joins and batches | [Agents](guide::agents), [gates](guide::gates) |
//! | Calling, waiting and error handling | [Running](guide::running), [`Flock`], [`Error`] |
//! | Streaming | [Streaming](guide::streaming), [`Call::follow`] |
//! | A human in the loop | [Runs that wait](guide::waiting), [`Ctx::ask`] |
//! | Secrets and multi-tenancy | [Visibility](guide::visibility) |
//! | Tests and evaluation | [Testing](guide::testing), [evaluation](guide::evaluation) |

pub mod guide;

#[cfg(all(doctest, feature = "llm"))]
#[doc = include_str!("../README.md")]
struct Readme;

/// The pages of the macros, whose own crate cannot run their examples.
#[cfg(doctest)]
#[doc = include_str!("../flock-macros/docs/agent.md")]
#[doc = include_str!("../flock-macros/docs/decision.md")]
#[doc = include_str!("../flock-macros/docs/flock_tool.md")]
#[doc = include_str!("../flock-macros/docs/flock_type.md")]
#[doc = include_str!("../flock-macros/docs/workflow.md")]
struct Macros;

#[cfg(feature = "cli")]
pub use flock_cli::cli;
pub use flock_core::*;
/// For the JSON that engines, tools and definitions take.
#[doc(no_inline)]
pub use serde_json;

// The usual words for these items, for the search. rustdoc 1.95 loses the aliases of an item that is re-exported from
// another crate, and keeps only those of its methods and of the `use`.
#[doc(alias("middleware", "guardrail", "interceptor", "hooks"))]
pub use flock_core::AgentComponent;
#[doc(alias("human in the loop", "human-in-the-loop"))]
pub use flock_core::Approval;
#[doc(alias("cost limit", "token limit", "quota"))]
pub use flock_core::Budget;
#[doc(alias("memory", "chat history", "conversation history"))]
pub use flock_core::Context;
#[doc(alias("rag", "retrieval"))]
pub use flock_core::ContextProvider;
#[doc(alias("config", "declarative"))]
pub use flock_core::Definition;
#[doc(alias("provider", "custom model"))]
pub use flock_core::Engine;
#[doc(alias = "error handling")]
pub use flock_core::Error;
#[doc(alias("blackboard", "orchestrator", "runtime"))]
pub use flock_core::Flock;
#[doc(alias("callbacks", "listener", "hooks"))]
pub use flock_core::FlockComponent;
#[doc(alias = "error handling")]
pub use flock_core::Report;
#[doc(alias("memory limit", "eviction", "ttl"))]
pub use flock_core::Retention;
#[doc(alias = "function calling")]
pub use flock_core::Tool;
#[doc(alias = "cron")]
pub use flock_core::Trigger;
#[doc(alias("multi-tenancy", "multitenancy", "access control", "permissions", "privacy"))]
pub use flock_core::Visibility;
#[doc(alias("error handling", "dead letter"))]
pub use flock_core::WorkflowError;
#[doc(alias("fan-in", "fan-out", "map-reduce", "join", "batch", "retry", "timeout"))]
#[doc(alias("concurrency", "cron", "schedule", "handoff", "guardrail", "subgraph", "node"))]
pub use flock_core::agent;
#[doc(alias("routing", "router", "classification", "conditional edge"))]
pub use flock_core::decision;
#[doc(alias("function calling", "tool calling", "tool use"))]
pub use flock_core::flock_tool;
#[doc(alias("structured output", "schema", "validation", "signature"))]
pub use flock_core::flock_type;
#[doc(alias = "non-retryable")]
pub use flock_core::permanent;
#[doc(alias("pipeline", "chain", "dag", "crew", "subgraph"))]
pub use flock_core::workflow;

/// Shadows core's, which is not for programs.
#[allow(hidden_glob_reexports)]
mod unstable {}

/// What most programs need: `use flock::prelude::*`.
pub mod prelude {
    pub use flock_core::{
        Artifact, CascadeState, Ctx, EngineReply, EngineRequest, Flock, FlockType, IntoAgent, State, Visibility,
        Workflow, agent, decision, flock_tool, flock_type, workflow,
    };
    #[cfg(any(feature = "llm", feature = "local"))]
    pub use flock_engines::Llm;
}

/// Language models, an embedder, and the MCP servers whose tools models call.
#[cfg(any(feature = "llm", feature = "local"))]
pub mod engines {
    #[doc(alias("structured output", "chat model", "openai", "anthropic", "claude", "gemini", "ollama"))]
    pub use flock_engines::Llm;
    #[cfg(feature = "mcp")]
    pub use flock_engines::McpServer;
    #[cfg(feature = "semantic")]
    pub use flock_engines::MiniLm;
    pub use flock_engines::{Api, LlmError, ReasoningEffort, SchemaMode};
}

/// Hosting in Microsoft Foundry, by the Responses protocol.
#[cfg(feature = "foundry")]
pub mod foundry {
    pub use flock_server::foundry::{Foundry, Message, Turn};
}

/// Traces, in a local file or at an OpenTelemetry collector.
#[cfg(feature = "otel")]
pub mod otel {
    pub use flock_otel::{Tracing, export_json_lines};
}

/// A REST API, a live dashboard and webhooks.
#[cfg(feature = "server")]
pub mod server {
    #[doc(alias("rest", "http", "dashboard", "sse", "websocket"))]
    pub use flock_server::Server;
    pub use flock_server::{Identity, Webhook};
}

/// Stores that outlive the process. Give one to [`FlockBuilder::store`].
///
/// ```
/// # #[cfg(not(feature = "sqlite"))] fn main() {}
/// # #[cfg(feature = "sqlite")]
/// # #[tokio::main] async fn main() -> flock::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("flock.db");
/// use flock::prelude::*;
/// use flock::stores::Sqlite;
///
/// #[flock_type]
/// struct Note(String);
///
/// let flock = Flock::builder().store(Sqlite::open(&path).await?).build().await?;
/// flock.publish(Note("Buy tea".into())).await?;
/// flock.shutdown().await?;
///
/// let later = Flock::reader(Sqlite::open(&path).await?)?;
/// assert_eq!(later.get_by_type::<Note>().await?[0].0, "Buy tea");
/// # Ok(()) }
/// ```
#[doc(alias("checkpoint", "persistence", "database"))]
#[cfg(any(feature = "dapr", feature = "postgres", feature = "sqlite"))]
pub mod stores {
    pub use flock_stores::*;
}

/// The same workflow across machines.
#[cfg(feature = "temporal")]
pub mod temporal {
    pub use flock_temporal::Temporal;
}

#[cfg(any(feature = "llm", feature = "local"))]
#[doc(hidden)]
#[allow(hidden_glob_reexports)]
pub mod __private {
    pub use flock_core::__private::*;

    /// Shadows core's, so that an agent that names a model needs no engine on the flock.
    pub fn model_engine(model: &'static str) -> ModelEngine {
        ModelEngine::new(flock_engines::Llm::new(model))
    }
}
