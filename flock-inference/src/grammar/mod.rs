//! Which tokens may come next in a JSON document of a given schema, and a short way to finish it.

mod adapt;
mod answer;
mod closing;
mod outline;
mod samples;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokTrie};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

pub(crate) use self::answer::Answer;
use self::closing::Position;
use self::samples::Samples;
use crate::LocalError;

/// Compiles schemas for one vocabulary.
pub(crate) struct Grammars(ParserFactory);

/// A compiled schema.
pub(crate) struct Grammar {
    start: Position,
    samples: Samples,
    /// The shortest document that was found.
    shortest: Vec<u32>,
}

impl Grammars {
    pub(crate) fn new(vocabulary: TokTrie) -> Result<Self, LocalError> {
        let vocabulary: TokEnv = Arc::new(ApproximateTokEnv::new(vocabulary));
        let mut factory = ParserFactory::new_simple(&vocabulary).map_err(grammar_failure)?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Self(factory))
    }

    pub(crate) fn compile(&self, schema: &Value) -> Result<Grammar, LocalError> {
        let mut schema = match adapt::adapt(schema)? {
            Value::Bool(true) => json!({}),
            schema @ Value::Object(_) => schema,
            _ => return Err(LocalError::Schema("it must be a JSON object or `true`".to_owned())),
        };
        // Free whitespace lets a model pad for ever. One space after each separator is what it has read most.
        schema["x-guidance"] = json!({ "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": " });
        let parser = self.0.create_parser(TopLevelGrammar::from_json_schema(schema.clone()));
        let parser = parser.map_err(|error| LocalError::Schema(format!("{error:#}")))?;
        let start = Position::new(Matcher::new(Ok(parser)), self.0.tok_env().clone());
        let samples = Samples::of(&schema);
        let shortest = start.closing(&samples).ok_or_else(|| {
            LocalError::Schema(format!("no valid document of up to {} bytes was found", closing::MAX_BYTES))
        })?;
        Ok(Grammar { start, samples, shortest })
    }
}

impl Grammar {
    /// The lowest token limit under which an answer can be written.
    pub(crate) fn min_tokens(&self) -> usize {
        self.shortest.len()
    }
}

fn grammar_failure(error: impl std::fmt::Display) -> LocalError {
    LocalError::Inference(format!("{error:#}"))
}
