//! What generated code and Flock's other crates call. None of it is public API.

pub use flock_macros::SerializeWithRules;
pub use schemars;
pub use serde;
pub use serde_json;

pub use crate::agent::behavior::{Behavior, Body, ModelEngine, Returned, StateNeed, model_engine, state_need};
pub use crate::agent::budget::span_of;
pub use crate::agent::closures::{call, same_key};
pub use crate::agent::ctx::note_quoted_reply;
pub use crate::agent::events::Observer;
pub use crate::agent::hand_off::{CtxParameter, Picked};
pub use crate::agent::params::*;
pub use crate::agent::returns::*;
pub use crate::agent::semantic::text_of;
pub use crate::agent::tool::{DeclaredTool, IntoTool, ToolMarker, ToolResult, typed_tool};
pub use crate::agent::trace::{
    DefaultTraceSetup, OpenSpan, Recorder, Span, SpanError, SpanKind, TraceSetup, read_visibility, warn_operator,
    with_traceparent, write_visibility,
};
pub use crate::agent::workflow::{Member, NoInput};
pub use crate::agent::workflow_check::{Verdict, flow_len, scratch_len};
pub use crate::agent::{Agent, AgentFuture, Declared, Signature, spec_of};
pub use crate::board::JoinKey;
#[cfg(feature = "cluster")]
pub use crate::cluster::exports as cluster;
pub use crate::data::decision::question::{Awaitable, NoQuestion, Test, awaited, condition, question, tests};
pub use crate::data::key::{equality_of, join_key};
pub use crate::data::topic::check_pattern;
pub use crate::data::types::number::Numeric;
pub use crate::data::types::rules::{Judgement, Length, Pattern, Range, at, custom};
pub use crate::data::types::stored::migrate;
pub use crate::data::types::validate::enforce;
pub use crate::data::types::{Concrete, FlockType, TypeInfo, Value, Values};
pub use crate::flock::DriverSetup;
pub use crate::flock::workflow_builder;
pub use crate::spec::WorkflowSpec;
pub use crate::spec::graph::labels;
pub use crate::spec::*;
pub use crate::store::shared::{Edit, Entry, RECEIPT, Search, Shared, WriteTurn};
pub use crate::unstable::{Access, Activity, Foreign, Operating, Submission, import};
pub use crate::{Ctx, Decision, Tool};
