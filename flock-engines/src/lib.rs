//! Language models for Flock. [`Llm`] is the engine; the features `hosted` and `local` say where models can run.
//!
//! A run goes `prompt` -> `model` (`hosted` or `embedded`) -> `extract` -> `answer`, in the loops in `conversation`.
#![cfg(any(feature = "hosted", feature = "local"))]

mod answer;
mod cache;
mod chat;
mod conversation;
#[cfg(feature = "local")]
mod embedded;
mod error;
mod extract;
#[cfg(feature = "hosted")]
mod hosted;
#[cfg(feature = "hosted")]
mod http;
mod llm;
#[cfg(feature = "mcp")]
mod mcp;
mod model;
mod prompt;
mod schema;
mod tools;

pub use crate::error::LlmError;
pub use crate::llm::Llm;
#[cfg(feature = "mcp")]
pub use crate::mcp::McpServer;
