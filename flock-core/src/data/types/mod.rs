//! What `#[flock_type]` implements, and the checks that every value passes on its way to the board.
//!
//! A [`TypeInfo`] describes a type whose Rust type is erased, and a *payload* is a value of such a type.
//! - `value` has erased values and the operations on them, and `stored` reads them from a store.
//! - `versions` migrates the types in a stored value, and `read_back` refuses a value that could not be read again.
//! - `validate` checks a value by serializing it with the `walker`. `rules` has the field rules, `fields` the field
//!   types that each applies to, and `number` their bounds.
//! - `dropped` finds what deserializing a model's JSON would lose.
//! - `nested` words the compile error for a field type that lacks `#[flock_type]`.
//! - A *declared* type has no Rust type, and is given as text such as `query: str`. `signature` parses the text,
//!   `shape` writes the schema, `conform` checks values, and `declared` makes the `TypeInfo`.

mod conform;
mod declared;
mod dropped;
mod fields;
pub(crate) mod nested;
pub(crate) mod number;
mod read_back;
pub(crate) mod rules;
pub(crate) mod shape;
pub(crate) mod signature;
pub(crate) mod stored;
#[cfg(test)]
mod tests;
pub(crate) mod validate;
mod value;
pub(crate) mod versions;
mod walker;

use std::any::{Any, TypeId};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::validate::ValidationError;
pub(crate) use self::value::typed;
pub use self::value::{Value, Values};
use self::versions::reading::MigrationVisitor;
use crate::base::const_text::hash_name;
use crate::data::types::shape::Shape;

/// A type whose values can be published to the blackboard. Implement it with `#[flock_type]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a Flock type",
    label = "this type lacks `#[flock_type]`",
    note = "put `#[flock_type]` on the definition of `{Self}`, or wrap it in a struct that has it"
)]
pub trait FlockType: Sized + Send + Sync + 'static {
    /// The name under which the type is stored and shown.
    const NAME: &'static str;

    /// Holds the serde and schema operations. With supertraits instead, a type without the attribute would give one
    /// error for each trait that it lacks.
    #[doc(hidden)]
    const INFO: &'static TypeInfo;

    /// Gives the visitor the type's `migrate`, if it has one.
    #[doc(hidden)]
    fn __migration<V: MigrationVisitor<Self>>(_: V) -> Option<V::Output> {
        None
    }
}

/// Nothing implements this. The `FlockType` impl of a generic `#[flock_type]` requires it, so that using such a type as
/// an artifact gives this message. The type is `T` because with `Self`, rustc would print the message of [`FlockType`].
#[diagnostic::on_unimplemented(
    message = "`{T}` is generic, so it can be a field but not an artifact",
    label = "an artifact is stored under the name of one concrete type",
    note = "wrap it: `#[flock_type] struct MyArtifact({T});`"
)]
pub trait Concrete<T> {
    /// Stands in for [`FlockType::INFO`].
    const INFO: &'static TypeInfo;
}

/// A value whose Rust type is erased. Its [`TypeInfo`] is kept beside it.
pub(crate) type Payload = dyn Any + Send + Sync;

/// Everything that can be done with a Flock type once its Rust type is erased.
#[derive(Debug)]
pub struct TypeInfo {
    pub(crate) name: &'static str,
    pub(crate) name_hash: u64,
    /// Where the type is defined, which tells two types of one name apart at compile time.
    pub(crate) path: &'static str,
    pub(crate) type_id: TypeId,
    pub(crate) schema: fn() -> serde_json::Value,
    pub(crate) methods: value::Methods,
    /// The version with which values are stored.
    pub(crate) version: u32,
    /// Set for a `Decision`.
    pub(crate) question: Option<&'static crate::QuestionInfo>,
    /// Set for a type that a signature declares.
    pub(crate) shape: Option<&'static Shape>,
}

impl TypeInfo {
    /// Describes `T`, which is stored as `name` and defined at `path`.
    pub const fn new<T>(name: &'static str, path: &'static str) -> Self
    where
        T: FlockType + Clone + Serialize + DeserializeOwned + JsonSchema,
    {
        let info = Self::with_methods::<T>(name, path, value::Methods::of::<T>());
        Self { schema: || schemars::schema_for!(T).to_value(), ..info }
    }

    /// Describes payloads of the Rust type `P`, with a schema that allows anything.
    const fn with_methods<P: 'static>(name: &'static str, path: &'static str, methods: value::Methods) -> Self {
        Self {
            name,
            name_hash: hash_name(name),
            path,
            type_id: TypeId::of::<P>(),
            schema: || true.into(),
            methods,
            version: 1,
            question: None,
            shape: None,
        }
    }

    /// The name under which the type is stored.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The type's JSON Schema.
    pub fn schema(&self) -> serde_json::Value {
        self.shape.map_or_else(self.schema, |shape| shape.schema(self.name))
    }

    /// Whether both describe the same type. The names must match too, since all declared types share one Rust type.
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.type_id == other.type_id && self.name_hash == other.name_hash
    }

    /// The question that the type answers, if it is a decision.
    pub fn question(&self) -> Option<&'static crate::QuestionInfo> {
        self.question
    }
}

/// The error message for a name clash: the flock already has another type called `name`.
pub(crate) fn name_clash_message(name: &str) -> String {
    format!("this flock knows another type by the name `{name}`: rename one with `#[flock_type(name = \"..\")]`")
}
