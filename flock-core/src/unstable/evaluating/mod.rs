//! Readies a `builder` and a file of `cases` for `flock eval`. It is not public API.

mod builder;
mod cases;

pub use self::builder::EngineSwitch;
pub use self::cases::{CaseFile, Cases};
pub use crate::eval::json_evaluation::{JsonJudge, outputs_as_json};
