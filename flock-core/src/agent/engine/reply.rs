//! The outputs that an engine returns.

use super::ExpectedOutput;
use crate::data::types::{FlockType, ValidationError, Value};

/// The outputs that an engine made.
#[derive(Clone, Debug, Default)]
pub struct EngineReply {
    pub(crate) values: Vec<Value>,
}

impl EngineReply {
    /// A reply with no outputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one output.
    #[must_use]
    pub fn with<T: FlockType>(mut self, value: T) -> Self {
        self.values.push(Value::new(value));
        self
    }

    /// Adds one output from its JSON, and checks the field rules, so that an engine can ask its model again.
    pub fn with_json(mut self, output: &ExpectedOutput, json: &serde_json::Value) -> Result<Self, ValidationError> {
        let conformed = output.shape.as_ref().map(|shape| shape.conform(output.info.name, json.clone())).transpose()?;
        let payload = output.info.read_json(conformed.as_ref().unwrap_or(json))?;
        let mut value = Value { info: output.info, payload };
        value.conclude_decision(0.0)?;
        value.validate()?;
        self.values.push(value);
        Ok(self)
    }
}

/// Like [`EngineReply::with_json`], and fails too if the type would drop a part of the JSON.
pub fn add_whole_json(
    reply: &mut EngineReply,
    output: &ExpectedOutput,
    json: &serde_json::Value,
) -> Result<(), ValidationError> {
    for value in EngineReply::new().with_json(output, json)?.values {
        output.info.check_nothing_dropped(json, &*value.payload)?;
        reply.values.push(value);
    }
    Ok(())
}
