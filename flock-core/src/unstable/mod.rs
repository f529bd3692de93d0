//! What Flock's other crates build on. **It is not public API**, and can change in any release.
//!
//! Those crates depend on this one with an exact version, and `flock` does not re-export this module.
//!
//! | Part | Used by |
//! |---|---|
//! | [`Access`]: a flock by names and JSON, through one caller's visibility | The server and the command line |
//! | [`OperatorBuilder`]: what can be done with a builder, other than to build it | The command line |
//! | [`JsonEvaluation`], [`evaluating`]: an evaluation by names and JSON | The command line |
//! | [`import()`]: artifacts of another system | `flock-stores` |
//! | [`spec`]: how types and agents are declared | The server, the command line and `flock-temporal` |
//! | [`schema`]: a JSON Schema as a tree | The engines and the command line |
//! | [`input`]: the records of a user's file | The command line |
//! | [`trace`]: spans | `flock-otel`, the engines and the server |
//! | [`outbox`]: deliveries that survive a crash | The server's webhooks |
//! | [`shared_store`]: a store that several processes write to | `flock-stores` |
//! | `cluster`: the driver for many processes, with the feature of that name | `flock-temporal` |
#![allow(clippy::missing_errors_doc, reason = "not public API")]

mod access;
pub mod evaluating;
mod import;
pub mod operating;

pub use self::access::{
    Access, Activity, AgentTree, CallSite, FoundId, IdKind, ListedRun, MissingInput, StartedCall, Submission,
    WorkflowTree,
};
pub use self::import::{ImportedArtifact, import};
pub use self::operating::OperatorBuilder;
pub use crate::agent::cache_scope::cache_scope;
pub use crate::agent::ctx::note_quoted_reply;
pub use crate::agent::engine::add_whole_json;
pub use crate::agent::events::Observer;
pub use crate::agent::services::is_evaluated;
#[cfg(feature = "cluster")]
pub use crate::cluster::exports as cluster;
pub use crate::data::gist::gist;
pub use crate::data::run_state::RunState;
pub use crate::eval::json_evaluation::{JsonCase, JsonEvaluation};
pub use crate::store::census::AgentTotals;

/// The `const` descriptions that the macros make of types and agents.
pub mod spec {
    pub use crate::data::types::TypeInfo;
    pub use crate::spec::graph::labels;
    pub use crate::spec::{AgentSpec, ApprovalSpec, GateSpec, SlotSpec, Take, When};
}

/// A JSON Schema as a tree, and the repair of values that are meant to follow it.
pub mod schema {
    pub use crate::data::schema::{
        Decode, Definition, Field, Kind, OutsideSchema, Presence, Reading, Shape, ToolInput, field_names, join,
        legal_name, read, restore, tool_result, tool_result_schema, type_of, union, unknown_key,
    };
}

/// The records of a user's file.
pub mod input {
    #[cfg(feature = "datasets")]
    pub use crate::data::input::records::{Layout, read};
    pub use crate::data::input::{Decimal, Format, Record};
}

/// Spans, and what records them.
pub mod trace {
    pub use crate::agent::budget::span_of;
    pub use crate::agent::trace::{
        DefaultTraceSetup, OpenSpan, Recorder, Span, SpanKind, SpanPayloads, is_short_for, read_visibility,
        warn_operator, with_traceparent, write_visibility,
    };
}

/// How a component has artifacts delivered to a receiver outside the process.
pub mod outbox {
    pub use crate::runtime::outbox::{Message, Receiver, SendError, Subscription};
}

/// What a [`Backend`](crate::store::Backend) adds so that it can serve several processes on Temporal.
pub mod shared_store {
    pub use crate::store::shared::{EntryFilter, RECEIPT, SharedBackend, SharedEntry, WriteSet, WriteTransaction};
}
