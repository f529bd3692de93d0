//! The shape of a declared type: its JSON Schema, and the check of a value against it.

use std::fmt;

use regex::Regex;
use serde_json::{Map, Number, Value, json};

use super::signature::{Field, FieldKind};
use crate::data::types::rules::describe_bounds;
use crate::data::types::validate::Violation;
use crate::data::types::{TypeInfo, ValidationError};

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

    /// Checks `json`, and returns it with exactly the declared fields, as serde would for a struct: unknown fields are
    /// dropped, and a missing optional one is null.
    pub(crate) fn conform(&self, name: &'static str, json: Value) -> Result<Value, ValidationError> {
        self.conform_object(json).map_err(|violation| violation.into_error(name))
    }

    fn conform_object(&self, json: Value) -> Result<Value, Violation> {
        let Value::Object(mut given) = json else { return Err(wrong_type("an object", &json)) };
        let Self::Fixed { fields, .. } = self else { return Ok(given.into()) };
        let mut object = Map::new();
        for (Field { name, kind, .. }, rules) in fields {
            let value = match given.swap_remove(name) {
                Some(value) => kind.conform_field(value, rules).map_err(|violation| violation.in_field(name))?,
                None if matches!(kind, FieldKind::Optional(_)) => Value::Null,
                None => return Err(Violation::new(format_args!("missing field `{name}`"))),
            };
            object.insert(name.clone(), value);
        }
        Ok(object.into())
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

fn wrong_type(wanted: &str, found: &Value) -> Violation {
    let found = match found {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(number) if number.is_i64() => "a whole number",
        Value::Number(_) => "another number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    };
    Violation::new(format_args!("must be {wanted}, and is {found}"))
}

impl Type {
    /// The type inside any lists and optionals, which a rule for numbers or strings applies to.
    pub(crate) fn leaf(&self) -> &Self {
        if let Self::List(inner) | Self::Optional(inner) = self { inner.leaf() } else { self }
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

    fn conform_field(&self, json: Value, rules: &Rules) -> Result<Value, Violation> {
        let value = self.conform(json, rules)?;
        rules.check_length(&value)?;
        Ok(value)
    }

    /// Checks the type and all rules except the length, which applies to a whole field only. A large value is not copied.
    fn conform(&self, mut json: Value, rules: &Rules) -> Result<Value, Violation> {
        match (self, &mut json) {
            (Self::Optional(_), Value::Null) | (Self::Bool, Value::Bool(_)) => Ok(json),
            (Self::Optional(inner), _) => inner.conform(json, rules),
            (Self::Str, Value::String(text)) => {
                match rules.pattern.as_ref().filter(|pattern| !pattern.is_match(text)) {
                    Some(pattern) => Err(Violation::new(format_args!("must match the pattern `{pattern}`"))),
                    None => Ok(json),
                }
            }
            (Self::Int, Value::Number(number)) if number.is_i64() => rules.check_range(number),
            (Self::Float, Value::Number(number)) => rules.check_range(number),
            (Self::Literal(choices), Value::String(text)) if choices.contains(text) => Ok(json),
            (Self::Literal(choices), _) => Err(Violation::new(format_args!("must be one of {choices:?}"))),
            (Self::List(kind), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    *item = kind.conform(item.take(), rules).map_err(|violation| violation.in_item(index))?;
                }
                Ok(json)
            }
            (Self::Dict(kind), Value::Object(entries)) => {
                for (key, value) in entries {
                    *value = kind.conform(value.take(), rules).map_err(|violation| violation.in_field(key))?;
                }
                Ok(json)
            }
            (Self::Named(TypeInfo { shape: Some(shape), .. }), _) => shape.conform_object(json),
            (Self::Named(info), _) => {
                let to_violation = |error: ValidationError| Violation::new(error.rule()).in_field(error.path());
                let value = info.read_json(&json).map_err(to_violation)?;
                (info.methods.validate)(&*value).map_err(to_violation)?;
                info.methods.write_json(&*value).map_err(Violation::new)
            }
            (Self::Str, _) => Err(wrong_type("a string", &json)),
            (Self::Int, _) => Err(wrong_type("a whole number of 64 bits", &json)),
            (Self::Float, _) => Err(wrong_type("a number", &json)),
            (Self::Bool, _) => Err(wrong_type("true or false", &json)),
            (Self::List(_), _) => Err(wrong_type("a list", &json)),
            (Self::Dict(_), _) => Err(wrong_type("an object", &json)),
        }
    }
}

/// Compares JSON numbers. Integers are compared exactly, since a float would round them.
pub(crate) fn compare_numbers(one: &Number, other: &Number) -> std::cmp::Ordering {
    match (one.as_i128(), other.as_i128()) {
        (Some(one), Some(other)) => one.cmp(&other),
        _ => one.as_f64().partial_cmp(&other.as_f64()).unwrap_or(std::cmp::Ordering::Equal),
    }
}

impl Rules {
    fn check_range(&self, number: &Number) -> Result<Value, Violation> {
        let min = self.range.0.as_ref();
        let max = self.range.1.as_ref();
        if min.is_some_and(|min| compare_numbers(number, min).is_lt())
            || max.is_some_and(|max| compare_numbers(number, max).is_gt())
        {
            return Err(Violation::new(format_args!("must be {}", describe_bounds(min, max))));
        }
        Ok(number.clone().into())
    }

    fn check_length(&self, value: &Value) -> Result<(), Violation> {
        let (length, unit) = match value {
            Value::String(text) => (text.chars().count(), "characters"),
            Value::Array(items) => (items.len(), "items"),
            Value::Object(entries) => (entries.len(), "entries"),
            _ => return Ok(()),
        };
        let (min, max) = self.length;
        let fits = (min.unwrap_or(0)..=max.unwrap_or(usize::MAX)).contains(&length);
        if fits { Ok(()) } else { Err(Violation::new(format_args!("must have {} {unit}", describe_bounds(min, max)))) }
    }
}

/// Adds a type to the `definitions` of a schema, and returns the `$ref` to it.
fn add_definition(info: &TypeInfo, definitions: &mut Map<String, Value>) -> String {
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
