//! The shape of a declared type, and its JSON Schema.

use std::fmt;

use regex::Regex;
use serde_json::{Map, Number, Value, json};

use super::signature::{Field, FieldKind};
use crate::data::types::TypeInfo;

/// The type of a field, with the names of other types resolved.
pub(crate) type Type = FieldKind<&'static TypeInfo>;

/// The fields of a declared type.
pub(crate) enum Shape {
    Fixed {
        description: String,
        fields: Vec<(Field<&'static TypeInfo>, Rules)>,
    },
    /// Any JSON object. The signature is made for each run, by the contract of the agent that publishes the type.
    AnyObject,
}

/// The rules of one field. As in `#[flock(..)]`, `length` applies to the field itself, and the others also to the items
/// of its lists. Each pair is a minimum and a maximum.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) range: (Option<Number>, Option<Number>),
    pub(crate) length: (Option<usize>, Option<usize>),
    pub(crate) pattern: Option<Regex>,
}

impl Shape {
    /// A shape without a description or rules.
    pub(crate) fn of(fields: Vec<Field<&'static TypeInfo>>) -> Self {
        let fields = fields.into_iter().map(|field| (field, Rules::default())).collect();
        Self::Fixed { description: String::new(), fields }
    }

    /// Whether a field, at any depth, has a `#[flock_type]`.
    pub(super) fn holds_rust_types(&self) -> bool {
        matches!(self, Self::Fixed { fields, .. } if fields.iter().any(|(field, _)| field.kind.holds_rust_types()))
    }

    pub(crate) fn schema(&self, name: &str) -> Value {
        let mut definitions = Map::new();
        let mut schema = self.object_schema(&mut definitions);
        schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
        schema["title"] = name.into();
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        schema
    }

    fn object_schema(&self, definitions: &mut Map<String, Value>) -> Value {
        let Self::Fixed { description, fields } = self else {
            return json!({ "type": "object", "additionalProperties": true });
        };
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (field, rules) in fields {
            let mut schema = field.kind.schema(rules, true, definitions);
            set_description(&mut schema, &field.description);
            properties.insert(field.name.clone(), schema);
            if !matches!(field.kind, FieldKind::Optional(_)) {
                required.push(&field.name);
            }
        }
        let mut schema = json!({ "type": "object", "properties": properties, "required": required });
        set_description(&mut schema, description);
        schema
    }
}

fn set_keyword(schema: &mut Value, keyword: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        schema[keyword] = value.into();
    }
}

fn set_description(schema: &mut Value, description: &str) {
    if !description.is_empty() {
        schema["description"] = description.into();
    }
}

impl Type {
    /// The type inside any lists and optionals, which a rule for numbers or strings applies to.
    pub(crate) fn leaf(&self) -> &Self {
        if let Self::List(inner) | Self::Optional(inner) = self { inner.leaf() } else { self }
    }

    fn holds_rust_types(&self) -> bool {
        match self {
            Self::List(inner) | Self::Optional(inner) | Self::Dict(inner) => inner.holds_rust_types(),
            Self::Named(info) => info.shape.is_none_or(Shape::holds_rust_types),
            _ => false,
        }
    }

    /// What follows `min` and `max` in the JSON Schema keywords for this type's length. `None` if it has no length.
    pub(crate) fn length_keyword_suffix(&self) -> Option<&'static str> {
        match self {
            Self::Str => Some("Length"),
            Self::List(_) => Some("Items"),
            Self::Dict(_) => Some("Properties"),
            Self::Optional(inner) => inner.length_keyword_suffix(),
            _ => None,
        }
    }

    /// `is_field` is false for the items of a list or a dict, which the field's length rule does not apply to.
    fn schema(&self, rules: &Rules, is_field: bool, definitions: &mut Map<String, Value>) -> Value {
        let mut schema = match self {
            Self::Optional(inner) => {
                return json!({ "anyOf": [inner.schema(rules, is_field, definitions), { "type": "null" }] });
            }
            Self::Str => json!({ "type": "string" }),
            Self::Int => json!({ "type": "integer", "format": "int64" }),
            Self::Float => json!({ "type": "number" }),
            Self::Bool => json!({ "type": "boolean" }),
            Self::Literal(choices) => json!({ "type": "string", "enum": choices }),
            Self::List(item) => json!({ "type": "array", "items": item.schema(rules, false, definitions) }),
            Self::Dict(item) => {
                json!({ "type": "object", "additionalProperties": item.schema(rules, false, definitions) })
            }
            Self::Named(info) => json!({ "$ref": add_definition(info, definitions) }),
        };
        if let Some(unit) = self.length_keyword_suffix().filter(|_| is_field) {
            set_keyword(&mut schema, &format!("min{unit}"), rules.length.0);
            set_keyword(&mut schema, &format!("max{unit}"), rules.length.1);
        }
        if !matches!(self, Self::List(_)) {
            set_keyword(&mut schema, "minimum", rules.range.0.clone());
            set_keyword(&mut schema, "maximum", rules.range.1.clone());
            set_keyword(&mut schema, "pattern", rules.pattern.as_ref().map(Regex::as_str));
        }
        schema
    }
}

/// Compares JSON numbers. Integers are compared exactly, since a float would round them.
pub(crate) fn compare_numbers(one: &Number, other: &Number) -> std::cmp::Ordering {
    match (one.as_i128(), other.as_i128()) {
        (Some(one), Some(other)) => one.cmp(&other),
        _ => one.as_f64().partial_cmp(&other.as_f64()).unwrap_or(std::cmp::Ordering::Equal),
    }
}

/// Adds a type to the `definitions` of a schema, and returns the `$ref` to it.
pub(crate) fn add_definition(info: &TypeInfo, definitions: &mut Map<String, Value>) -> String {
    let name = info.name;
    let reference = format!("#/$defs/{name}");
    if definitions.contains_key(name) {
        return reference;
    }
    let schema = match info.shape {
        Some(shape) => shape.object_schema(definitions),
        None => {
            // A Rust type's schema is a document with its own `$defs`. Those move to `definitions` as `Name-Inner`.
            let mut schema = info.schema();
            rebase_references(&mut schema, &reference);
            if let Some(keywords) = schema.as_object_mut() {
                let dialect = keywords.shift_remove("$schema");
                let inner_definitions = keywords.shift_remove("$defs");
                if let (Some(_), Some(Value::Object(inner_definitions))) = (dialect, inner_definitions) {
                    for (inner_name, inner_schema) in inner_definitions {
                        definitions.insert(format!("{name}-{inner_name}"), inner_schema);
                    }
                }
            }
            schema
        }
    };
    definitions.insert(name.to_owned(), schema);
    reference
}

/// Rewrites each `$ref` of a schema that moves to `base`: `#/$defs/Inner` becomes `base-Inner`, and `#` becomes `base`.
fn rebase_references(schema: &mut Value, base: &str) {
    match schema {
        Value::Array(items) => {
            for item in items {
                rebase_references(item, base);
            }
        }
        Value::Object(fields) => {
            if let Some(Value::String(target)) = fields.get_mut("$ref") {
                *target = match target.strip_prefix("#/$defs/") {
                    Some(inner) => format!("{base}-{inner}"),
                    None => base.to_owned(),
                };
            }
            for field in fields.values_mut() {
                rebase_references(field, base);
            }
        }
        _ => {}
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Shape")
    }
}
