// The examples in this crate are read on the pages of `flock`, so a hidden line of each includes this stand-in for it.
// A dev-dependency on `flock-agents` would make the macros name that crate in this one's own code.

mod flock {
    pub use flock_core::*;

    pub mod prelude {
        pub use flock_core::{
            Artifact, CascadeState, Ctx, EngineReply, EngineRequest, Flock, FlockType, IntoAgent, State, Visibility,
            Workflow, agent, decision, flock_tool, flock_type, workflow,
        };
    }
}
