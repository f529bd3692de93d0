//! Layer 3: agents and workflows as `const` descriptions, and what follows from those alone. It runs no user code.

mod agent;
pub(crate) mod calendar;
pub(crate) mod graph;
pub(crate) mod tick;
pub(crate) mod wiring;
mod workflow;

pub use self::agent::*;
pub use self::workflow::WorkflowSpec;
