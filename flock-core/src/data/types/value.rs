//! A value whose Rust type is erased, on its way between an agent and the board.

use std::collections::VecDeque;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use super::validate::validate;
use super::versions::reading::deserialize_any_version;
use super::{FlockType, Payload, TypeInfo, ValidationError};
use crate::data::artifact::{AnyArtifact, Header};
use crate::data::decision::Answer;
use crate::data::decision::question::ConditionKind;

/// A vtable of the operations on a payload that need its Rust type. The text is JSON.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Methods {
    pub(crate) validate: fn(&Payload) -> Result<(), ValidationError>,
    pub(crate) clone: fn(&Payload) -> Box<Payload>,
    pub(crate) to_text: fn(&Payload) -> serde_json::Result<String>,
    pub(crate) from_text: fn(&str) -> Result<Box<Payload>, ValidationError>,
    pub(crate) into_artifact: fn(Box<Payload>, Header) -> AnyArtifact,
}

const TYPE_MISMATCH: &str = "a payload is only ever paired with the description of its own type";

/// Downcasts a payload that is known to be a `T`, and panics if it is not.
pub(crate) fn typed<T: 'static>(payload: &Payload) -> &T {
    payload.downcast_ref().expect(TYPE_MISMATCH)
}

impl Methods {
    pub(super) const fn of<T: FlockType + Clone + Serialize + DeserializeOwned>() -> Self {
        Self {
            validate: |payload| validate(T::NAME, typed::<T>(payload)),
            clone: |payload| Box::new(typed::<T>(payload).clone()),
            to_text: |payload| serde_json::to_string(typed::<T>(payload)),
            from_text: |json| Ok(Box::new(parse::<AnyVersion<T>>(T::NAME, json)?.0)),
            into_artifact: |payload, header| AnyArtifact::new(header, *payload.downcast::<T>().expect(TYPE_MISMATCH)),
        }
    }

    /// The payload as JSON. It goes through text, because `to_value` would show a model `0.9_f32` as
    /// 0.8999999761581421.
    pub(crate) fn write_json(&self, payload: &Payload) -> serde_json::Result<serde_json::Value> {
        serde_json::from_str(&(self.to_text)(payload)?)
    }
}

/// Migrates a `T` also if its `Deserialize` is written by hand.
struct AnyVersion<T>(T);

impl<'de, T: FlockType + DeserializeOwned> Deserialize<'de> for AnyVersion<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_any_version(deserializer, T::deserialize).map(Self)
    }
}

pub(super) fn parse<T: DeserializeOwned>(type_name: &'static str, json: &str) -> Result<T, ValidationError> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(&mut deserializer).map_err(|error| to_validation_error(type_name, &error))
}

/// Keeps the path to the field, and drops serde_json's "at line 1 column 2".
fn to_validation_error(
    type_name: &'static str,
    error: &serde_path_to_error::Error<serde_json::Error>,
) -> ValidationError {
    let path = if error.path().iter().len() == 0 { String::new() } else { error.path().to_string() };
    let message = error.inner().to_string();
    let location = format!(" at line {}", error.inner().line());
    let rule = message.rsplit_once(&location).map_or(&*message, |(rule, _)| rule);
    ValidationError::new(type_name, path, rule.to_owned())
}

/// A value of some Flock type that is not yet an artifact.
pub struct Value {
    pub(crate) info: &'static TypeInfo,
    pub(crate) payload: Box<Payload>,
}

impl Value {
    pub(crate) fn new<T: FlockType>(value: T) -> Self {
        Self { info: T::INFO, payload: Box::new(value) }
    }

    /// Downcasts a value that is known to be a `T`, and panics if it is not.
    pub(crate) fn into_typed<T: 'static>(self) -> T {
        *self.payload.downcast().expect(TYPE_MISMATCH)
    }

    pub(crate) fn validate(&self) -> Result<(), ValidationError> {
        (self.info.methods.validate)(&*self.payload)
    }

    /// If the value is a decision, checks its probabilities and works out its choice. Any other value stays as it is.
    pub(crate) fn conclude_decision(&mut self, threshold: f64) -> Result<(), ValidationError> {
        let Some(question) = self.info.question else { return Ok(()) };
        let Some(answer) = self.answer_mut() else { return Ok(()) };
        let invalid = |rule| ValidationError::new(question.name, "probabilities".to_owned(), rule);
        answer.conclude(question, threshold).map_err(invalid)
    }

    /// The answer, if the value is a decision.
    pub(crate) fn answer_mut(&mut self) -> Option<&mut Answer> {
        (self.info.question?.answer_in_mut)(&mut *self.payload)
    }

    /// Whether the value is a decision that has been concluded as `UNSURE`.
    pub(crate) fn is_unsure_decision(&self) -> bool {
        self.info.question.is_some_and(|it| (it.answer_in)(&*self.payload).meets(it, ConditionKind::Unsure))
    }

    pub(crate) fn into_artifact(self, header: Header) -> AnyArtifact {
        (self.info.methods.into_artifact)(self.payload, header)
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        Self { info: self.info, payload: (self.info.methods.clone)(&*self.payload) }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.info.name)
    }
}

/// The inputs or outputs of one run: a Flock type, an `Option`, `Vec` or array of one, or a tuple of these.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a Flock type",
    note = "put `#[flock_type]` on its definition"
)]
pub trait Values: Sized {
    /// Appends the values in order.
    #[doc(hidden)]
    fn put(self, values: &mut Vec<Value>);

    /// Takes the values from the front, or gives `None` if one is missing.
    #[doc(hidden)]
    fn take(values: &mut VecDeque<Value>) -> Option<Self>;

    /// Appends the Flock types that it is made of, in order.
    #[doc(hidden)]
    fn list_types(types: &mut Vec<&'static TypeInfo>);
}

impl<T: FlockType> Values for T {
    fn put(self, values: &mut Vec<Value>) {
        values.push(Value::new(self));
    }

    fn take(values: &mut VecDeque<Value>) -> Option<Self> {
        let value = values.pop_front_if(|value| value.payload.is::<T>())?;
        value.payload.downcast().ok().map(|value| *value)
    }

    fn list_types(types: &mut Vec<&'static TypeInfo>) {
        types.push(T::INFO);
    }
}

impl<V: Values> Values for Option<V> {
    fn put(self, values: &mut Vec<Value>) {
        if let Some(value) = self {
            value.put(values);
        }
    }

    fn take(values: &mut VecDeque<Value>) -> Option<Self> {
        Some(V::take(values))
    }

    fn list_types(types: &mut Vec<&'static TypeInfo>) {
        V::list_types(types);
    }
}

impl<T: FlockType> Values for Vec<T> {
    fn put(self, values: &mut Vec<Value>) {
        values.extend(self.into_iter().map(Value::new));
    }

    fn take(values: &mut VecDeque<Value>) -> Option<Self> {
        Some(std::iter::from_fn(|| T::take(values)).collect())
    }

    fn list_types(types: &mut Vec<&'static TypeInfo>) {
        types.push(T::INFO);
    }
}

impl<T: FlockType, const N: usize> Values for [T; N] {
    fn put(self, values: &mut Vec<Value>) {
        values.extend(self.map(Value::new));
    }

    fn take(values: &mut VecDeque<Value>) -> Option<Self> {
        Vec::take(values)?.try_into().ok()
    }

    fn list_types(types: &mut Vec<&'static TypeInfo>) {
        types.push(T::INFO);
    }
}

macro_rules! values_for_tuple {
    ($($element:ident)*) => {
        #[allow(non_snake_case, unused_variables)]
        impl<$($element: Values),*> Values for ($($element,)*) {
            fn put(self, values: &mut Vec<Value>) {
                let ($($element,)*) = self;
                $($element.put(values);)*
            }

            fn take(values: &mut VecDeque<Value>) -> Option<Self> {
                Some(($($element::take(values)?,)*))
            }

            fn list_types(types: &mut Vec<&'static TypeInfo>) {
                $($element::list_types(types);)*
            }
        }
    };
}

for_each_arity!(values_for_tuple);
