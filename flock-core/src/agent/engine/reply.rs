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

    /// Adds one output from its JSON, and applies the field rules and the agent's `check`, so that an engine can ask
    /// its model again. With `fan_out = each`, the n-th value of a type in this reply is for the n-th group.
    ///
    /// # Errors
    ///
    /// A [`ValidationError`] that names the field, if the JSON does not fit the type, breaks a field rule or fails the
    /// `check`.
    pub fn with_json(mut self, output: &ExpectedOutput, json: &serde_json::Value) -> Result<Self, ValidationError> {
        let is_numbered = output.is_for_each() && output.checks.is_some();
        let item = if is_numbered { self.values.iter().filter(|value| value.info.is(output.info)).count() } else { 0 };
        self.values.push(output.read(json, item)?);
        Ok(self)
    }
}

impl ExpectedOutput {
    /// The `item`-th value of this output, from its JSON, if it is valid.
    pub(crate) fn read(&self, json: &serde_json::Value, item: usize) -> Result<Value, ValidationError> {
        let conformed = self.shape.as_ref().map(|shape| shape.conform(self.info.name, json.clone())).transpose()?;
        let payload = self.info.read_json(conformed.as_ref().unwrap_or(json))?;
        let mut value = Value { info: self.info, payload };
        value.conclude_decision(0.0)?;
        value.validate()?;
        self.checks.iter().try_for_each(|checks| checks.apply(&*value.payload, item))?;
        Ok(value)
    }
}

/// Like [`EngineReply::with_json`] for the output's `item`-th value, and fails too if the type would drop a part of the
/// JSON.
#[allow(clippy::missing_errors_doc, reason = "not public API")]
pub fn add_whole_json(
    reply: &mut EngineReply,
    output: &ExpectedOutput,
    item: usize,
    json: &serde_json::Value,
) -> Result<(), ValidationError> {
    let value = output.read(json, item)?;
    output.info.check_nothing_dropped(json, &*value.payload)?;
    reply.values.push(value);
    Ok(())
}
