//! Language models for Flock. [`Llm`] is the engine; the features `hosted` and `local` say where models can run.
//!
//! A run goes `prompt` -> `model` (`hosted` or `embedded`) -> `extract` -> `answer`, in the loop in `llm`.
#![cfg(any(feature = "hosted", feature = "local"))]

mod answer;
mod chat;
#[cfg(feature = "local")]
mod embedded;
mod error;
mod extract;
#[cfg(feature = "hosted")]
mod hosted;
mod llm;
mod model;
mod prompt;
mod schema;

pub use crate::error::LlmError;
pub use crate::llm::Llm;
