//! What generated code calls. None of it is public API.

pub use schemars;
pub use serde;

pub use crate::agent::behavior::{Behavior, Body, ModelEngine, Returned, join_key, model_engine};
pub use crate::agent::spec::*;
pub use crate::agent::{Agent, AgentFuture, Declared, Signature, spec_of};
pub use crate::board::JoinKey;
pub use crate::flock::workflow_builder;
pub use crate::types::{TypeInfo, Value, Values};
pub use crate::wiring::{Verdict, scratch_len};
pub use crate::workflow::{Member, NoInput, WorkflowSpec};
