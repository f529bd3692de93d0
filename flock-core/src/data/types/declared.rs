//! Types that a signature declares. Their values are JSON, which is checked once, when it is read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::value::typed;
use super::{FlockType, Payload, TypeInfo, ValidationError};
use crate::data::types::shape::Shape;

/// The payload of every declared type.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct DeclaredValue(Json);

impl FlockType for DeclaredValue {
    const NAME: &'static str = "JSON";
    const INFO: &'static TypeInfo = &TypeInfo::new::<Self>(Self::NAME, "flock::Declared");
}

impl TypeInfo {
    /// Describes a declared type. The description is leaked, so that it is `'static` like that of a Rust type.
    pub(crate) fn declared(name: &str, shape: Shape) -> &'static Self {
        let info = Self::new::<DeclaredValue>(name.to_owned().leak(), "a signature");
        Box::leak(Box::new(Self { shape: Some(Box::leak(Box::new(shape))), ..info }))
    }

    /// Deserializes a value. A declared type's rules are checked here, and a Rust type's are left to `validate`.
    pub(super) fn read_text(&self, json: &str) -> Result<Box<Payload>, ValidationError> {
        let payload = (self.methods.from_text)(json)?;
        let Some(shape) = self.shape else { return Ok(payload) };
        let DeclaredValue(json) = typed(&*payload);
        Ok(Box::new(DeclaredValue(shape.conform(self.name, json)?)))
    }

    pub(crate) fn read_json(&self, json: &Json) -> Result<Box<Payload>, ValidationError> {
        self.read_text(&json.to_string())
    }
}
