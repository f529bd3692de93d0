//! A value whose Rust type is erased, on its way between an agent and the board.

use std::collections::VecDeque;
use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::validate::validate;
use super::{FlockType, Payload, TypeInfo, ValidationError};
use crate::data::artifact::{AnyArtifact, Header};

/// The operations that need the Rust type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Methods {
    pub(crate) validate: fn(&Payload) -> Result<(), ValidationError>,
    pub(crate) clone: fn(&Payload) -> Box<Payload>,
    pub(crate) to_text: fn(&Payload) -> serde_json::Result<String>,
    pub(crate) from_text: fn(&str) -> Result<Box<Payload>, ValidationError>,
    pub(crate) into_artifact: fn(Box<Payload>, Header) -> AnyArtifact,
}

const MISMATCH: &str = "a payload is only ever paired with the description of its own type";

pub(crate) fn typed<T: 'static>(payload: &Payload) -> &T {
    payload.downcast_ref().expect(MISMATCH)
}

impl Methods {
    pub(super) const fn of<T: FlockType + Clone + Serialize + DeserializeOwned>() -> Self {
        Self {
            validate: |payload| validate(T::NAME, typed::<T>(payload)),
            clone: |payload| Box::new(typed::<T>(payload).clone()),
            to_text: |payload| serde_json::to_string(typed::<T>(payload)),
            from_text: |json| match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(
                json,
            )) {
                Ok(value) => Ok(Box::new(value)),
                Err(error) => {
                    let path = if error.path().iter().len() == 0 { String::new() } else { error.path().to_string() };
                    let (rule, place) = (error.inner().to_string(), format!(" at line {}", error.inner().line()));
                    Err(ValidationError::new(
                        T::NAME,
                        path,
                        rule.rsplit_once(&place).map_or(&*rule, |it| it.0).to_owned(),
                    ))
                }
            },
            into_artifact: |payload, header| AnyArtifact::new(header, *payload.downcast::<T>().expect(MISMATCH)),
        }
    }

    /// Through text, because `to_value` would show a model `0.9_f32` as 0.8999999761581421.
    pub(crate) fn write_json(&self, payload: &Payload) -> serde_json::Result<serde_json::Value> {
        serde_json::from_str(&(self.to_text)(payload)?)
    }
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

    pub(crate) fn validate(&self) -> Result<(), ValidationError> {
        (self.info.methods.validate)(&*self.payload)
    }

    /// Checks the probabilities of a decision, and draws its conclusion. Any other value stays as it is.
    pub(crate) fn settle(&mut self, threshold: f64) -> Result<(), ValidationError> {
        let Some(question) = self.info.question else { return Ok(()) };
        let settled = (question.answer_in_mut)(&mut *self.payload).map(|answer| answer.settle(question, threshold));
        settled.unwrap_or(Ok(())).map_err(|rule| ValidationError::new(question.name, "probabilities".to_owned(), rule))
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
}

impl<T: FlockType> Values for T {
    fn put(self, values: &mut Vec<Value>) {
        values.push(Value::new(self));
    }

    fn take(values: &mut VecDeque<Value>) -> Option<Self> {
        let value = values.pop_front_if(|value| value.payload.is::<T>())?;
        value.payload.downcast().ok().map(|value| *value)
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
}

impl<T: FlockType> Values for Vec<T> {
    fn put(self, values: &mut Vec<Value>) {
        values.extend(self.into_iter().map(Value::new));
    }

    fn take(values: &mut VecDeque<Value>) -> Option<Self> {
        Some(std::iter::from_fn(|| T::take(values)).collect())
    }
}

impl<T: FlockType, const N: usize> Values for [T; N] {
    fn put(self, values: &mut Vec<Value>) {
        values.extend(self.map(Value::new));
    }

    fn take(values: &mut VecDeque<Value>) -> Option<Self> {
        Vec::take(values)?.try_into().ok()
    }
}

macro_rules! values_for_tuple {
    ($($member:ident)*) => {
        #[allow(non_snake_case, unused_variables)]
        impl<$($member: Values),*> Values for ($($member,)*) {
            fn put(self, values: &mut Vec<Value>) {
                let ($($member,)*) = self;
                $($member.put(values);)*
            }

            fn take(values: &mut VecDeque<Value>) -> Option<Self> {
                Some(($($member::take(values)?,)*))
            }
        }
    };
}

for_each_arity!(values_for_tuple);
