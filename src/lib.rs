//! Typed LLM agents on a blackboard.
//!
//! Mark your types with [`macro@flock_type`] and your agents with [`macro@agent`], and name them in a
//! [`macro@workflow`], which `cargo build` checks. Its builder makes a [`Flock`], which you [`call`](Flock::call) for an
//! answer, or on which you [`publish`](Flock::publish) without waiting.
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
//! The [`guide`] is the manual: begin with [agents](guide::agents), [gates](guide::gates) and
//! [running](guide::running). This crate only re-exports `flock-core`, and the other crates by feature.

pub mod guide;

#[cfg(all(doctest, feature = "llm"))]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(feature = "cli")]
pub use flock_cli::cli;
pub use flock_core::*;
/// For the JSON that engines, tools and definitions take.
#[doc(no_inline)]
pub use serde_json;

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
    #[cfg(feature = "mcp")]
    pub use flock_engines::McpServer;
    #[cfg(feature = "semantic")]
    pub use flock_engines::MiniLm;
    pub use flock_engines::{Api, Llm, LlmError, ReasoningEffort, SchemaMode};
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
    pub use flock_server::{Identity, Server, Webhook};
}

/// Stores that outlive the process.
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
