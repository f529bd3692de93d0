//! Walks a value's `Serialize` to find what breaks a field rule or cannot be JSON.

use std::fmt;

/// A value broke a field rule, or is not of the shape that its type declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValidationError {
    type_name: &'static str,
    path: String,
    rule: String,
}

impl ValidationError {
    pub(crate) fn new(type_name: &'static str, path: String, rule: String) -> Self {
        Self { type_name, path, rule }
    }

    /// The name of the type that was checked.
    pub fn type_name(&self) -> &str {
        self.type_name
    }

    /// The path to the field, such as `items[2].price`. It is empty for the value as a whole.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What the field must be.
    pub fn rule(&self) -> &str {
        &self.rule
    }
}

impl fmt::Display for ValidationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { type_name, path, rule } = self;
        if path.is_empty() {
            write!(f, "invalid {type_name}: {rule}")
        } else {
            write!(f, "invalid {type_name}: `{path}`: {rule}")
        }
    }
}

impl std::error::Error for ValidationError {}

pub(crate) fn validate<T: serde::Serialize>(type_name: &'static str, value: &T) -> Result<(), ValidationError> {
    serde_json::to_writer(std::io::sink(), value)
        .map_err(|error| ValidationError::new(type_name, String::new(), error.to_string()))
}
