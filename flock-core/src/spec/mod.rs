//! Layer 3: agents and workflows as `const` descriptions, and what follows from those alone. It runs no user code.
//!
//! A *spec* is such a description, as `#[agent]` or `#[workflow]` writes it.
//!
//! - `agent`, `approval`, `workflow`: the spec types.
//! - `wiring`: the checks that a set of agents fits together.
//! - `graph`: draws a set of agents in Mermaid or DOT.
//! - `calendar`, `tick`: when a scheduled agent fires, and the artifact that triggers it.

mod agent;
mod approval;
pub(crate) mod calendar;
pub(crate) mod graph;
pub(crate) mod tick;
pub(crate) mod wiring;
mod workflow;

pub use self::agent::*;
pub use self::approval::ApprovalSpec;
pub(crate) use self::workflow::MAX_NESTING;
pub use self::workflow::{WorkflowList, WorkflowMembers, WorkflowSpec};
