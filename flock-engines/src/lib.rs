//! Language models for Flock. [`Llm`] is the engine; the features `hosted` and `local` say where models can run.
//!
//! A run goes `prompt` -> `model` (`hosted` or `embedded`) -> `extract` -> `answer`, in the loops in `conversation`.
//! One that answers questions goes through `decisions` instead.
#![cfg(any(feature = "hosted", feature = "local"))]

mod answer;
mod cache;
mod chat;
mod conversation;
mod decisions;
#[cfg(feature = "local")]
mod embedded;
mod error;
mod extract;
#[cfg(feature = "hosted")]
mod hosted;
mod llm;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(feature = "semantic")]
mod minilm;
mod model;
mod numbered;
mod options;
mod prompt;
mod schema;
mod streamed;
mod tools;
mod trace;
mod turn;

pub use crate::error::LlmError;
pub use crate::llm::Llm;
#[cfg(feature = "mcp")]
pub use crate::mcp::McpServer;
#[cfg(feature = "semantic")]
pub use crate::minilm::MiniLm;
pub use crate::options::{Api, ReasoningEffort, SchemaMode};
