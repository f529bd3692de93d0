//! Layer 2: the values that all other layers pass around. It applies no gate rule, and calls no store or agent.
//!
//! The modules:
//! - `types` describes and validates Flock types. `media`, `decision` and `approval` have types that Flock itself
//!   provides.
//! - `artifact` is a value with its header. The header holds a `lineage`, a `visibility`, a `topic` and a
//!   `span_context`.
//! - `schema` reads a type's JSON Schema, and `input` reads users' files by it.
//! - `key` turns the key of a `join` into bytes, `into_answer` what a person says into a value, and `outputs` what a
//!   call has made into what its caller asks for.
//! - `record`, `run_state`, `tool_call`, `report`, `usage` and `error` say what happened, and `serialize` writes that
//!   for a program's logs. `gist` puts a value into one line.
//! - `reads` and `rerun` are what a run and an artifact keep so that a cascade can run again.
//! - `retention` and `text_limit` are limits, and `bits` and `shared_list` are collections.

pub(crate) mod approval;
pub(crate) mod artifact;
pub(crate) mod bits;
pub(crate) mod decision;
pub(crate) mod error;
pub(crate) mod gist;
pub(crate) mod input;
pub(crate) mod into_answer;
pub(crate) mod key;
pub(crate) mod lineage;
pub(crate) mod media;
pub(crate) mod outputs;
pub(crate) mod reads;
pub(crate) mod record;
pub(crate) mod report;
pub(crate) mod rerun;
pub(crate) mod retention;
pub(crate) mod run_state;
pub(crate) mod schema;
mod serialize;
pub(crate) mod shared_list;
pub(crate) mod span_context;
pub(crate) mod text_limit;
pub(crate) mod tool_call;
pub(crate) mod topic;
pub(crate) mod types;
pub(crate) mod usage;
pub(crate) mod visibility;
