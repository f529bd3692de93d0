//! Typed LLM agents on a blackboard.

pub use flock_core::*;

/// What most programs need: `use flock::prelude::*`.
pub mod prelude {
    pub use flock_core::{
        Artifact, Ctx, EngineReply, EngineRequest, FlockType, IntoAgent, State, Visibility, Workflow, workflow,
    };
}
