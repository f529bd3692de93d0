//! A schema for values that people and other programs have written.

use serde_json::Value;

use super::{Definition, Reading, Shape, read, restore};

/// The shape of a type, and the repair of JSON that is meant as that type.
#[derive(Debug)]
pub struct OutsideSchema {
    pub(crate) shape: Shape,
    pub(crate) definitions: Vec<Definition>,
}

impl OutsideSchema {
    /// Reads the JSON Schema of the type `name`.
    pub fn read(name: &str, schema: &Value) -> Result<Self, String> {
        let mut definitions = Vec::new();
        Ok(Self { shape: read(name, schema, &mut definitions)?, definitions })
    }

    /// The shape of a value.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Spells a value as serde takes it, such as `3` for `3.0`. What does not fit the schema stays as it is.
    pub fn repair(&self, value: Value) -> Result<Value, String> {
        restore(value, &self.shape, &self.definitions, Reading::Arguments)
    }
}
