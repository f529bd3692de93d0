//! What a signature means: a JSON Schema, and the check of a value.

use std::fmt;

use regex::Regex;
use serde_json::{Map, Number, Value, json};

use super::signature::{Field, Kind};
use crate::data::types::rules::bounds;
use crate::data::types::validate::Violation;
use crate::data::types::{TypeInfo, ValidationError};

pub(crate) type Type = Kind<&'static TypeInfo>;

pub(crate) enum Shape {
    Fixed {
        description: String,
        fields: Vec<(Field<&'static TypeInfo>, Rules)>,
    },
    /// Stands for a signature that is made for each run, by the contract of the agent that publishes the type.
    AnyObject,
}

/// As in `#[flock(..)]`, a length is that of the field, and the others reach into its lists.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) range: (Option<Number>, Option<Number>),
    pub(crate) length: (Option<usize>, Option<usize>),
    pub(crate) pattern: Option<Regex>,
}

impl Shape {
    pub(crate) fn of(fields: Vec<Field<&'static TypeInfo>>) -> Self {
        Self::Fixed {
            description: String::new(),
            fields: fields.into_iter().map(|it| (it, Rules::default())).collect(),
        }
    }

    pub(crate) fn schema(&self, name: &str) -> Value {
        let mut definitions = Map::new();
        let mut schema = self.object_schema(&mut definitions);
        (schema["$schema"], schema["title"]) = ("https://json-schema.org/draft/2020-12/schema".into(), name.into());
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        schema
    }

    fn object_schema(&self, definitions: &mut Map<String, Value>) -> Value {
        let Self::Fixed { description, fields } = self else {
            return json!({ "type": "object", "additionalProperties": true });
        };
        let property = |(field, rules): &(Field<_>, Rules)| {
            let mut schema = field.kind.schema(rules, true, definitions);
            set(&mut schema, "description", Some(&*field.description).filter(|it| !it.is_empty()));
            (field.name.clone(), schema)
        };
        let properties: Value = fields.iter().map(property).collect();
        let required = fields.iter().filter(|(it, _)| !matches!(it.kind, Kind::Optional(_))).map(|(it, _)| &*it.name);
        let mut schema = json!({ "type": "object", "properties": properties, "required": Value::from_iter(required) });
        set(&mut schema, "description", Some(&**description).filter(|it| !it.is_empty()));
        schema
    }

    /// The value with exactly the fields of the signature, as serde would make of it for a struct.
    pub(crate) fn conform(&self, name: &'static str, json: &Value) -> Result<Value, ValidationError> {
        self.conform_object(json).map_err(|violation| violation.of(name))
    }

    fn conform_object(&self, json: &Value) -> Result<Value, Violation> {
        let given = json.as_object().ok_or_else(|| expected("an object", json))?;
        let Self::Fixed { fields, .. } = self else { return Ok(json.clone()) };
        let conform = |(Field { name, kind, .. }, rules): &(Field<_>, Rules)| match (given.get(name), kind) {
            (None, Kind::Optional(_)) => Ok((name.clone(), Value::Null)),
            (None, _) => Err(Violation::new(format_args!("missing field `{name}`"))),
            (Some(value), _) => {
                let value = kind.conform(value, rules).and_then(|value| rules.check_length(&value).map(|()| value));
                Ok((name.clone(), value.map_err(|violation| violation.in_field(name))?))
            }
        };
        fields.iter().map(conform).collect()
    }
}

fn set(schema: &mut Value, keyword: &str, value: Option<impl Into<Value>>) {
    value.into_iter().for_each(|value| schema[keyword] = value.into());
}

fn expected(wanted: &str, found: &Value) -> Violation {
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
    /// What a rule for numbers or strings applies to.
    pub(crate) fn leaf(&self) -> &Self {
        if let Self::List(inner) | Self::Optional(inner) = self { inner.leaf() } else { self }
    }

    /// What a length is counted in.
    pub(crate) fn unit(&self) -> Option<&'static str> {
        match self {
            Self::Str => Some("Length"),
            Self::List(_) => Some("Items"),
            Self::Dict(_) => Some("Properties"),
            Self::Optional(inner) => inner.unit(),
            _ => None,
        }
    }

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
            Self::Named(info) => json!({ "$ref": define(info, definitions) }),
        };
        if let Some(unit) = self.unit().filter(|_| is_field) {
            set(&mut schema, &format!("min{unit}"), rules.length.0);
            set(&mut schema, &format!("max{unit}"), rules.length.1);
        }
        if !matches!(self, Self::List(_)) {
            set(&mut schema, "minimum", rules.range.0.clone());
            set(&mut schema, "maximum", rules.range.1.clone());
            set(&mut schema, "pattern", rules.pattern.as_ref().map(Regex::as_str));
        }
        schema
    }

    fn conform(&self, json: &Value, rules: &Rules) -> Result<Value, Violation> {
        match (self, json) {
            (Self::Optional(_), Value::Null) | (Self::Bool, Value::Bool(_)) => Ok(json.clone()),
            (Self::Optional(inner), _) => inner.conform(json, rules),
            (Self::Str, Value::String(text)) => match rules.pattern.as_ref().filter(|it| !it.is_match(text)) {
                Some(pattern) => Err(Violation::new(format_args!("must match the pattern `{pattern}`"))),
                None => Ok(json.clone()),
            },
            (Self::Int, Value::Number(number)) if number.is_i64() => rules.check_range(number),
            (Self::Float, Value::Number(number)) => rules.check_range(number),
            (Self::Literal(choices), Value::String(text)) if choices.contains(text) => Ok(json.clone()),
            (Self::Literal(choices), _) => Err(Violation::new(format_args!("must be one of {choices:?}"))),
            (Self::List(kind), Value::Array(items)) => {
                items.iter().enumerate().map(|(at, it)| kind.conform(it, rules).map_err(|it| it.in_item(at))).collect()
            }
            (Self::Dict(kind), Value::Object(entries)) => {
                let conform = |(key, it): (&String, _)| {
                    Ok((key.clone(), kind.conform(it, rules).map_err(|it| it.in_field(key))?))
                };
                entries.iter().map(conform).collect()
            }
            (Self::Named(TypeInfo { shape: Some(shape), .. }), _) => shape.conform_object(json),
            (Self::Named(info), _) => {
                let value = info.read_json(json).and_then(|value| (info.methods.validate)(&*value).map(|()| value));
                let value = value.map_err(|error| Violation::new(error.rule()).in_field(error.path()))?;
                info.methods.write_json(&*value).map_err(Violation::new)
            }
            (Self::Str, _) => Err(expected("a string", json)),
            (Self::Int, _) => Err(expected("a whole number of 64 bits", json)),
            (Self::Float, _) => Err(expected("a number", json)),
            (Self::Bool, _) => Err(expected("true or false", json)),
            (Self::List(_), _) => Err(expected("a list", json)),
            (Self::Dict(_), _) => Err(expected("an object", json)),
        }
    }
}

/// Exact for whole numbers, which a float would round.
pub(crate) fn compare(one: &Number, other: &Number) -> std::cmp::Ordering {
    match (one.as_i128(), other.as_i128()) {
        (Some(one), Some(other)) => one.cmp(&other),
        _ => one.as_f64().partial_cmp(&other.as_f64()).unwrap_or(std::cmp::Ordering::Equal),
    }
}

impl Rules {
    fn check_range(&self, number: &Number) -> Result<Value, Violation> {
        let (min, max) = (self.range.0.as_ref(), self.range.1.as_ref());
        if min.is_some_and(|min| compare(number, min).is_lt()) || max.is_some_and(|max| compare(number, max).is_gt()) {
            return Err(Violation::new(format_args!("must be {}", bounds(min, max))));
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
        if fits { Ok(()) } else { Err(Violation::new(format_args!("must have {} {unit}", bounds(min, max)))) }
    }
}

/// Adds a type to the definitions of a schema, and gives the reference to it.
fn define(info: &TypeInfo, definitions: &mut Map<String, Value>) -> String {
    let (name, place) = (info.name, format!("#/$defs/{}", info.name));
    match info.shape {
        _ if definitions.contains_key(name) => {}
        Some(shape) => {
            let schema = shape.object_schema(definitions);
            definitions.insert(name.to_owned(), schema);
        }
        None => {
            let mut schema = info.schema();
            move_references(&mut schema, &place);
            let own = schema.as_object_mut().and_then(|it| it.shift_remove("$schema").and(it.shift_remove("$defs")));
            let own = own.iter().filter_map(Value::as_object).flatten();
            definitions.extend(own.map(|(inner, schema)| (format!("{name}-{inner}"), schema.clone())));
            definitions.insert(name.to_owned(), schema);
        }
    }
    place
}

fn move_references(schema: &mut Value, place: &str) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| move_references(item, place)),
        Value::Object(fields) => {
            if let Some(Value::String(target)) = fields.get_mut("$ref") {
                *target = target.strip_prefix("#/$defs/").map_or(place.to_owned(), |inner| format!("{place}-{inner}"));
            }
            fields.values_mut().for_each(|field| move_references(field, place));
        }
        _ => {}
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Shape")
    }
}
