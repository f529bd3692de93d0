//! The centre of Flock: every other crate depends on this one, and it has no HTTP, SQL or model code.
//!
//! Programs depend on `flock-agents`, which re-exports it. A library of types and agents may depend on this crate
//! alone. Its modules are layers, which `docs/architecture.md` in the repository describes.

// The macros name this crate `flock_core`, in its own tests too.
extern crate self as flock_core;

// The layers, lowest first. Each imports only those above it in this list, which `tests/layers.rs` checks.
// They stand apart so that rustfmt keeps their order.

#[macro_use]
mod base;

mod data;

mod spec;

mod board;

pub mod store;

mod agent;

mod runtime;

mod flock;

pub mod application;

pub mod eval;

mod definition;

pub mod testing;

#[cfg(feature = "cluster")]
mod cluster;

pub mod unstable;

#[doc(hidden)]
pub mod __private;

pub use flock_macros::{agent, decision, flock_tool, flock_type, workflow};

pub use crate::agent::budget::{Budget, Charge, ModelCall};
pub use crate::agent::component::{AgentComponent, Payloads};
pub use crate::agent::context::{Context, ContextProvider};
pub use crate::agent::ctx::{Ask, AskedOutsideAnAgent, Ctx, EngineInput, IntoInputs, Missing, State, Trigger};
pub use crate::agent::engine::{Contract, Engine, EngineReply, EngineRequest, ExpectedOutput};
pub use crate::agent::events::{Event, Events};
pub use crate::agent::semantic::Embedder;
pub use crate::agent::skills::Skills;
pub use crate::agent::teaching::Example;
pub use crate::agent::teaching::pair::IntoExampleOutput;
pub use crate::agent::tool::{IntoTool, Tool, ToolServer};
pub use crate::agent::tool_approval::ApprovalRule;
pub use crate::agent::trace::TraceSetup;
pub use crate::agent::workflow::{Accepts, Untyped, Workflow};
pub use crate::agent::{AgentName, Declared, IntoAgent, Named, Signature};
pub use crate::base::causes::BoxError;
pub use crate::base::id::{ArtifactId, CorrelationId, RunId};
pub use crate::base::permanent::permanent;
pub use crate::data::approval::{Approval, ToolCall};
pub use crate::data::artifact::{AnyArtifact, Artifact};
pub use crate::data::decision::{Condition, Decision, Question, QuestionInfo, QuestionKind};
pub use crate::data::error::{Error, Result};
pub use crate::data::into_answer::IntoAnswer;
pub use crate::data::media::{Document, Image};
pub use crate::data::outputs::{FromOutputs, Yields};
pub use crate::data::report::{
    Expired, ExpiryReason, Failure, FailureKind, Fallback, Report, RunsFailed, Waiting, Withheld, WorkflowError,
};
pub use crate::data::retention::Retention;
pub use crate::data::tool_call::{ToolCallRecord, ToolOutcome};
pub use crate::data::topic::TopicPattern;
pub use crate::data::types::{FlockType, ValidationError, Values};
pub use crate::data::usage::{ArtifactUsage, BudgetExceeded, Limit, Price, TokenDetails, Usage};
pub use crate::data::visibility::Visibility;
pub use crate::definition::{Definition, Registry};
pub use crate::flock::{
    Answer, Call, CascadeState, CascadeStatus, Console, DriverSetup, Explanation, Flock, FlockBuilder, FlockComponent,
    FollowedCall, Following, Inbox, InboxItem, Invoke, Publish, PublishMany, Reason, Rerun, RerunOf, Until,
};
pub use crate::spec::graph::Graph;
