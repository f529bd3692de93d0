//! Constrained decoding: which tokens a JSON Schema allows next, and how to finish the document within a token limit.

mod adapt;
mod answer;
mod parser;
mod partial_json;
mod samples;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokTrie};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

pub(crate) use self::answer::Answer;
use self::parser::ParserState;
use self::samples::Samples;
use crate::LocalError;

/// Compiles schemas for one vocabulary.
pub(crate) struct GrammarCompiler(ParserFactory);

/// A compiled schema.
pub(crate) struct Grammar {
    start: ParserState,
    samples: Samples,
    /// The tokens of the shortest valid document that was found.
    shortest_document: Vec<u32>,
}

impl GrammarCompiler {
    pub(crate) fn new(vocabulary: TokTrie) -> Result<Self, LocalError> {
        let vocabulary: TokEnv = Arc::new(ApproximateTokEnv::new(vocabulary));
        let mut factory = ParserFactory::new_simple(&vocabulary).map_err(grammar_error)?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Self(factory))
    }

    pub(crate) fn compile(&self, schema: &Value) -> Result<Grammar, LocalError> {
        let mut schema = match adapt::adapt(schema)? {
            Value::Bool(true) => json!({}),
            schema @ Value::Object(_) => schema,
            _ => return Err(LocalError::Schema("it must be a JSON object or `true`".to_owned())),
        };
        // Free whitespace lets a model pad for ever. One space after a separator is the commonest form in its
        // training data.
        schema["x-guidance"] = json!({ "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": " });
        let parser = self.0.create_parser(TopLevelGrammar::from_json_schema(schema.clone()));
        let parser = parser.map_err(|error| LocalError::Schema(format!("{error:#}")))?;
        let start = ParserState::new(Matcher::new(Ok(parser)), self.0.tok_env().clone());
        let samples = Samples::of(&schema);
        let shortest_document = start.find_completion(&samples).ok_or_else(|| {
            LocalError::Schema(format!("no valid document of up to {} bytes was found", parser::MAX_COMPLETION_BYTES))
        })?;
        Ok(Grammar { start, samples, shortest_document })
    }
}

impl Grammar {
    /// The lowest token limit under which an answer can be written.
    pub(crate) fn min_tokens(&self) -> usize {
        self.shortest_document.len()
    }
}

fn grammar_error(error: impl std::fmt::Display) -> LocalError {
    LocalError::Inference(format!("{error:#}"))
}
