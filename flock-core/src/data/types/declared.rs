//! Types that a signature declares. Their values are JSON, which is checked once, when it is read.

use serde_json::Value as Json;

use super::value::Methods;
use super::{Payload, TypeInfo, ValidationError, typed};
use crate::AnyArtifact;
use crate::data::types::shape::Shape;

/// The payload of every declared type. It is kept as text, since a tree can take fifty times as much.
#[derive(Clone)]
struct DeclaredValue(Box<str>);

const METHODS: Methods = Methods {
    validate: |_| Ok(()),
    clone: |payload| Box::new(typed::<DeclaredValue>(payload).clone()),
    to_text: |payload| Ok(typed::<DeclaredValue>(payload).0.to_string()),
    from_text: |json| Ok(Box::new(DeclaredValue(json.into()))),
    into_artifact: |payload, header| AnyArtifact::new(header, typed::<DeclaredValue>(&*payload).clone()),
};

impl TypeInfo {
    /// Describes a declared type. The description is leaked, so that it is `'static` like that of a Rust type.
    pub(crate) fn declared(name: &str, shape: Shape) -> &'static Self {
        let info = Self::with_methods::<DeclaredValue>(name.to_owned().leak(), "a signature", METHODS);
        Box::leak(Box::new(Self { shape: Some(Box::leak(Box::new(shape))), ..info }))
    }

    /// Deserializes a value. A declared type's rules are checked here, and a Rust type's are left to `validate`.
    pub(crate) fn read_text(&self, json: &str) -> Result<Box<Payload>, ValidationError> {
        let Some(shape) = self.shape else { return (self.methods.from_text)(json) };
        Ok(Box::new(DeclaredValue(shape.conform_text(self.name, json)?.into())))
    }

    pub(crate) fn read_json(&self, json: &Json) -> Result<Box<Payload>, ValidationError> {
        self.read_text(&json.to_string())
    }
}
