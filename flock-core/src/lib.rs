//! The centre of Flock: every other crate depends on this one, and it has no HTTP, SQL or model code.
#![allow(dead_code)]

#[macro_use]
mod arity;

mod agent;
mod artifact;
mod board;
mod clock;
mod ctx;
mod engine;
mod error;
mod graph;
mod id;
mod types;
mod visibility;
mod wiring;
mod workflow;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use crate::agent::{IntoAgent, Named};
pub use crate::artifact::{AnyArtifact, Artifact};
pub use crate::ctx::{Ctx, State};
pub use crate::engine::{Contract, Engine, EngineReply, EngineRequest, ExpectedOutput};
pub use crate::error::{BoxError, Error, Result};
pub use crate::graph::Graph;
pub use crate::id::{ArtifactId, CorrelationId, RunId};
pub use crate::types::{FlockType, ValidationError};
pub use crate::visibility::Visibility;
pub use crate::workflow::{Accepts, Untyped, Workflow};
pub use flock_macros::workflow;
