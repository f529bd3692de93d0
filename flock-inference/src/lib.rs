//! Flock's embedded model: a Llama or Qwen network on the CPU, with decoding constrained to a JSON Schema.
//!
//! Programs reach it through `Llm::new("local/..")`; this interface is for `flock-engines` and may change in any
//! release. The model has a crate of its own so that it alone is optimised in a debug build.
//!
//! Loading goes `files` -> `weights` -> `network`. Generation goes `chat` -> `prefill`, and then `network` ->
//! `sampling` -> `grammar` in the decode loop in `loaded`. A decision goes `chat` -> `decision` -> `prefill`. `prefill`
//! reads only what `prefix_cache` does not hold. `encoder` is the text embedding model.
#![allow(clippy::missing_errors_doc, clippy::missing_panics_doc, reason = "not public API")]

mod blocking;
mod chat;
mod decision;
#[cfg(feature = "embeddings")]
mod encoder;
mod error;
mod files;
mod grammar;
mod loaded;
mod model;
mod network;
mod prefill;
mod prefix_cache;
mod progress;
mod sampling;
#[cfg(test)]
mod tests;
mod weights;

pub use crate::decision::{Decided, Inquiry, Query};
#[cfg(feature = "embeddings")]
pub use crate::encoder::Encoder;
pub use crate::error::LocalError;
pub use crate::model::{Generated, Generation, LocalModel, OnToken, Role};
