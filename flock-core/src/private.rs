//! What generated code and Flock's other crates call. None of it is public API.

pub use flock_macros::SerializeWithRules;
pub use schemars;
pub use serde;
pub use serde_json;

pub use crate::agent::behavior::{Behavior, Body, ModelEngine, Returned, StateNeed, model_engine, state_need};
pub use crate::agent::closures::{call, same_key};
pub use crate::agent::hand_off::{CtxParameter, Picked};
pub use crate::agent::params::*;
pub use crate::agent::returns::*;
pub use crate::agent::spec::*;
pub use crate::agent::{Agent, AgentFuture, Declared, Signature, spec_of};
pub use crate::board::JoinKey;
pub use crate::budget::span_of;
#[cfg(feature = "cluster")]
pub use crate::cluster::exports as cluster;
pub use crate::ctx::note_quoted_reply;
pub use crate::decision::question::{Awaitable, NoQuestion, Test, awaited, condition, question, tests};
pub use crate::events::Observer;
pub use crate::flock::{Access, Activity, Foreign, Operating, Submission, import, workflow_builder};
pub use crate::graph::labels;
pub use crate::key::{equality_of, join_key};
pub use crate::meaning::text_of;
pub use crate::runtime::DriverSetup;
pub use crate::store::shared::{Edit, Entry, RECEIPT, Search, Shared, WriteTurn};
pub use crate::tool::{DeclaredTool, IntoTool, ToolMarker, ToolResult, typed_tool};
pub use crate::topic::check_pattern;
pub use crate::trace::{
    DefaultTraceSetup, OpenSpan, Recorder, Span, SpanError, SpanKind, TraceSetup, read_visibility, warn_operator,
    with_traceparent, write_visibility,
};
pub use crate::types::number::Numeric;
pub use crate::types::rules::{Judgement, Length, Pattern, Range, at, custom};
pub use crate::types::stored::migrate;
pub use crate::types::validate::enforce;
pub use crate::types::{Concrete, FlockType, TypeInfo, Value, Values};
pub use crate::wiring::{Verdict, flow_len, scratch_len};
pub use crate::workflow::{Member, NoInput, WorkflowSpec};
pub use crate::{Ctx, Decision, Tool};
