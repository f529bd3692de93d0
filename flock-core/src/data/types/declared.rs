//! Types that a signature declares. Their values are JSON, which is checked once, when it is read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::value::typed;
use super::{FlockType, Payload, TypeInfo, ValidationError};
use crate::data::types::shape::Shape;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Declared(Json);

impl FlockType for Declared {
    const NAME: &'static str = "JSON";
    const INFO: &'static TypeInfo = &TypeInfo::new::<Self>(Self::NAME, "flock::Declared");
}

impl TypeInfo {
    /// It lasts as long as the process, like the description of a Rust type.
    pub(crate) fn declared(name: &str, shape: Shape) -> &'static Self {
        let info = Self::new::<Declared>(name.to_owned().leak(), "a signature");
        Box::leak(Box::new(Self { shape: Some(Box::leak(Box::new(shape))), ..info }))
    }

    pub(super) fn read_text(&self, json: &str) -> Result<Box<Payload>, ValidationError> {
        let payload = (self.methods.from_text)(json)?;
        match self.shape {
            Some(shape) => Ok(Box::new(Declared(shape.conform(self.name, &typed::<Declared>(&*payload).0)?))),
            None => Ok(payload),
        }
    }

    pub(crate) fn read_json(&self, json: &Json) -> Result<Box<Payload>, ValidationError> {
        self.read_text(&json.to_string())
    }
}
