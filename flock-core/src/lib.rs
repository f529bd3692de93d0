//! The centre of Flock: every other crate depends on this one, and it has no HTTP, SQL or model code.
//!
//! Programs depend on `flock-agents`, which re-exports it. A library of types and agents may depend on this crate
//! alone. Data goes one way through its modules:
//!
//! ```text
//! flock::publish -> types::validate -> runtime::matching -> store -> board -> runtime::scheduler -> engine -> ..
//! ```

// The macros name this crate `flock_core`, in its own tests too.
extern crate self as flock_core;

#[macro_use]
mod arity;
#[macro_use]
mod loops;

mod agent;
pub mod application;
mod artifact;
mod board;
mod budget;
mod clock;
#[cfg(feature = "cluster")]
mod cluster;
mod component;
mod context;
mod ctx;
mod decision;
mod definition;
mod engine;
mod error;
mod events;
mod flock;
mod graph;
mod id;
mod image;
mod key;
mod meaning;
mod report;
mod retention;
mod runtime;
mod schedule;
pub mod store;
pub mod testing;
mod tool;
mod topic;
mod trace;
mod types;
mod visibility;
mod wiring;
mod workflow;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use flock_macros::{agent, decision, flock_tool, flock_type, workflow};

pub use crate::agent::{IntoAgent, Named};
pub use crate::artifact::{AnyArtifact, Artifact};
pub use crate::budget::{Budget, BudgetExceeded, Charge, Limit, ModelCall, Price, Usage};
pub use crate::component::{AgentComponent, Console, FlockComponent, Payloads};
pub use crate::context::{Context, ContextProvider};
pub use crate::ctx::{Ctx, EngineInput, State};
pub use crate::decision::{Condition, Decision, Question, QuestionInfo, QuestionKind};
pub use crate::definition::{Definition, Registry};
pub use crate::engine::{Contract, Engine, EngineReply, EngineRequest, ExpectedOutput};
pub use crate::error::{BoxError, Error, Result};
pub use crate::events::{Event, Events};
pub use crate::flock::{
    CascadeState, CascadeStatus, Explanation, Flock, FlockBuilder, Invoke, Publish, PublishMany, Reason, Until,
};
pub use crate::graph::Graph;
pub use crate::id::{ArtifactId, CorrelationId, RunId};
pub use crate::image::Image;
pub use crate::meaning::Embedder;
pub use crate::report::{
    Expired, ExpiryReason, Failure, FailureKind, Report, RunsFailed, Waiting, Withheld, WorkflowError,
};
pub use crate::retention::Retention;
pub use crate::schedule::Trigger;
pub use crate::tool::{Tool, ToolServer};
pub use crate::topic::TopicPattern;
pub use crate::types::{FlockType, ValidationError};
pub use crate::visibility::Visibility;
pub use crate::workflow::{Accepts, Untyped, Workflow};
