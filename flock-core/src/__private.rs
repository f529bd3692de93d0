//! What the code that Flock's macros generate calls. Nothing else may use it, and it can change in any release.

pub use flock_macros::{DeserializeWithVersions, SerializeWithRules};
pub use schemars;
pub use serde;
pub use serde_json;

pub use crate::agent::behavior::{Behavior, ModelEngine, Returned, StateNeed, model_engine, state_need};
pub use crate::agent::callee::{DeclaredWorkflow, refuse_if};
pub use crate::agent::closures::{call, same_key};
pub use crate::agent::ctx::{Asks, ask};
pub use crate::agent::hand_off::{CtxParameter, Picked};
pub use crate::agent::params::{MayTakeArray, MayTakeList, MayTakeOne, TakesArray, TakesList, TakesOne, take_state};
pub use crate::agent::returns::{AgentError, GivesList, GivesNothing, GivesOne, GivesTuple};
pub use crate::agent::semantic::text_of;
pub use crate::agent::teaching::check::{CheckFn, CheckResult};
pub use crate::agent::teaching::pair::{GivesExamples, Pair};
pub use crate::agent::tool::{DeclaredTool, ToolMarker, ToolResult, ToolSource, approval_when, typed_tool};
pub use crate::agent::workflow::{NoInput, WorkflowAgent};
pub use crate::agent::workflow_check::{WiringCheck, agent_specs, check_callee, check_sizes};
pub use crate::agent::{AgentFuture, Declared, Signature};
pub use crate::data::decision::question::{Awaitable, ConditionKind, NoQuestion, awaited, condition, question, tests};
pub use crate::data::key::{equality_of, join_key};
pub use crate::data::topic::check_pattern;
pub use crate::data::types::nested::{FieldType, MissingSchema, NestedType};
pub use crate::data::types::number::Numeric;
pub use crate::data::types::rules::{Length, Pattern, Range, ValidatorResult, at, custom};
pub use crate::data::types::validate::enforce;
pub use crate::data::types::versions::reading::{MigrationVisitor, deserialize_any_version};
pub use crate::data::types::versions::writing::Serializing;
pub use crate::data::types::{Concrete, FlockType, TypeInfo, Value};
pub use crate::flock::workflow_builder;
pub use crate::spec::wiring::Sizes;
pub use crate::spec::{
    AgentSpec, Amount, AskSpec, BatchSpec, EscalationSpec, GateSpec, Missed, OutputSpec, Pairing, ScheduleSpec,
    SemanticSpec, SlotSpec, Take, Tenancy, Topic, VisibilitySpec, When, WhenSpec, Window, WorkflowList,
    WorkflowMembers, WorkflowSpec,
};
pub use crate::{ApprovalRule, Decision, Tool};
