//! A type's JSON Schema as a tree that is easy to walk, for what models write and for what people's files hold.
//!
//! `read` turns a schema into a [`Shape`], which has only what every provider can express. `restore` turns a value of
//! that shape into the JSON of the Rust type, and `outside` does both for a file. `tool` writes the schemas of a
//! workflow that is offered as a tool.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

mod outside;
mod read;
mod restore;
mod tool;

use serde_json::{Map, Value};

pub use self::outside::OutsideSchema;
pub use self::read::{read, union};
pub use self::restore::{Decode, Reading, field_names, restore, unknown_key};
pub use self::tool::{ToolInput, tool_result, tool_result_schema};

/// What may stand in one place of a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    /// What kind of value it is.
    pub kind: Kind,
    /// Its doc comment, on one line.
    pub description: String,
    /// Keywords such as `maximum`.
    pub rules: Map<String, Value>,
}

/// The kinds of [`Shape`].
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A JSON type without members, by its name in JSON Schema.
    Scalar(&'static str),
    /// Scalars of one type.
    Choice(Vec<Value>),
    /// Any number of items.
    List(Box<Shape>),
    /// Named fields.
    Object(Vec<Field>),
    /// Any of these.
    Union(Vec<Shape>),
    /// The position of a recursive type among the `Definition`s. All other types are inlined.
    Recursive(usize),
    /// Written as a list of `{"key": .., "value": ..}`, because strict objects cannot have free keys.
    Map(Box<[Field; 2]>),
    /// Written as an object with the fields `0`, `1` and so on.
    Tuple(Vec<Field>),
    /// Written as it is, except that an object or a list is JSON text in a string.
    Any,
}

/// A member of an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Its key.
    pub name: String,
    /// The shape of its value.
    pub shape: Shape,
    /// Whether it must be there.
    pub presence: Presence,
}

/// Whether a [`Field`] must be there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    /// It must.
    Required,
    /// May be left out, and has no null of its own. The model writes null, and the field takes its default.
    Defaulted,
    /// An `Option`.
    Nullable,
    /// A map whose entries belong to the object that holds it, as with serde's `flatten`.
    Spread,
}

/// A type that contains itself.
#[derive(Debug)]
pub struct Definition {
    /// What a schema calls it.
    pub name: String,
    /// The shape of its values.
    pub shape: Shape,
}

impl Shape {
    /// A shape without a description or rules.
    pub fn of(kind: Kind) -> Self {
        Self { kind, description: String::new(), rules: Map::new() }
    }

    /// Whether it is the shape of `null`.
    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Scalar("null"))
    }

    /// The alternatives of a union, or else the shape itself.
    pub fn branches(&self) -> &[Self] {
        match &self.kind {
            Kind::Union(branches) => branches,
            _ => std::slice::from_ref(self),
        }
    }
}

impl Field {
    /// A field that must be there.
    pub fn required(name: impl Into<String>, shape: Shape) -> Self {
        Self { name: name.into(), shape, presence: Presence::Required }
    }
}

/// A name that every provider accepts for a schema, a definition or a tool, and that is not yet `taken`.
pub fn legal_name(name: &str, taken: impl Fn(&str) -> bool) -> String {
    let legal = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let mut name: String = name.chars().take(56).map(legal).collect();
    // Gemini wants a letter or `_` first.
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    while name.is_empty() || taken(&name) {
        name.push('_');
    }
    name
}

/// The name of the value's type in JSON Schema.
pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Puts two descriptions on one line.
pub fn join(first: &str, second: &str) -> String {
    match (first, second) {
        ("", only) | (only, "") => only.to_owned(),
        _ if first == second => first.to_owned(),
        _ if first.ends_with(['.', '?', '!', ':']) => format!("{first} {second}"),
        _ => format!("{first}. {second}"),
    }
}
