//! Typed LLM agents on a blackboard.

pub mod guide;

pub use flock_core::*;

/// What most programs need: `use flock::prelude::*`.
pub mod prelude {
    pub use flock_core::{
        Artifact, CascadeState, Ctx, EngineReply, EngineRequest, Flock, FlockType, IntoAgent, State, Visibility,
        Workflow, agent, flock_type, workflow,
    };
}
