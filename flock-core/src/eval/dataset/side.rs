//! One side of a case, its input or its expected value: from the JSON that a person wrote to that of its types.

use std::fmt::Display;

use serde_json::{Map, Value, json};

use super::spelling::Respeller;
use crate::data::input::columns::{fields_of, list, plain};
use crate::data::input::words;
use crate::data::schema::{Field, Kind, OutsideSchema, Presence, Shape};

/// The keys and columns under which a file may have a side. Messages use the first.
pub(super) const INPUT_KEYS: &[&str] = &["input", "inputs"];
pub(super) const EXPECTED_KEYS: &[&str] = &["expected", "expected_output", "output", "label"];

pub(super) struct Side {
    pub(super) keys: &'static [&'static str],
    pub(super) type_name: String,
    /// For a tuple this is an object, with a field for each member that is named after its type.
    pub(super) schema: OutsideSchema,
    pub(super) is_tuple: bool,
    /// Whether a case may give only some members, and only some fields of each.
    pub(super) is_partial: bool,
}

impl Side {
    /// The side that is a value of the Rust type with this JSON Schema.
    pub(super) fn of(keys: &'static [&'static str], json_schema: &Value) -> Result<Self, String> {
        let type_name = json_schema["title"].as_str().unwrap_or(keys[0]).to_owned();
        let mut schema = OutsideSchema::read(&type_name, json_schema)
            .map_err(|why| format!("the type `{type_name}` cannot be read from a file, because {why}"))?;
        let Kind::Tuple(members) = &mut schema.shape.kind else {
            return Ok(Self { keys, type_name, schema, is_tuple: false, is_partial: false });
        };
        let mut named = Vec::<Field>::new();
        for (position, mut member) in members.drain(..).enumerate() {
            let name = type_name_in(&json_schema["prefixItems"][position]);
            if let Some(name) = name.filter(|name| named.iter().all(|other| other.name != *name)) {
                member.name = name.to_owned();
            }
            if member.shape.branches().iter().any(Shape::is_null) {
                member.presence = Presence::Nullable;
            }
            named.push(member);
        }
        schema.shape.kind = Kind::Object(named);
        Ok(Self { keys, type_name, schema, is_tuple: true, is_partial: false })
    }

    /// The members of a tuple. Any other side has none.
    pub(super) fn members(&self) -> &[Field] {
        fields_of(&self.schema.shape).filter(|_| self.is_tuple).unwrap_or_default()
    }

    /// Whether a case may leave this side out.
    pub(super) fn is_optional(&self) -> bool {
        self.schema.shape.branches().iter().any(|branch| branch.is_null() || branch.kind == Kind::Any)
    }

    /// Whether the member of this name is one struct.
    pub(super) fn is_struct(&self, name: &str) -> bool {
        self.members().iter().any(|member| member.name == name && fields_of(&member.shape).is_some())
    }

    /// Whether one of its types has a field of this name.
    pub(super) fn has_field(&self, name: &str) -> bool {
        match self.is_tuple {
            true => self.members().iter().any(|member| has_field(&member.shape, name)),
            false => has_field(&self.schema.shape, name),
        }
    }

    /// What a row of a table gives before any cell is read: the structs that must be there, without their fields.
    #[cfg(feature = "datasets")]
    pub(super) fn blank(&self) -> Value {
        let is_struct = |shape: &Shape| matches!(shape.kind, Kind::Object(_));
        let structs = self.members().iter().filter(|it| it.presence == Presence::Required && is_struct(&it.shape));
        match is_struct(&self.schema.shape) {
            true => structs.map(|member| (member.name.clone(), json!({}))).collect(),
            false => Value::Null,
        }
    }

    /// `value` as its types spell it, with a tuple as an object. Adds the path of each key that is no field to
    /// `unknown`.
    pub(super) fn read(&self, mut value: Value, unknown: &mut Vec<String>) -> Result<Value, String> {
        let key = self.keys[0];
        if self.is_tuple {
            value = self.by_member(value).map_err(|why| format!("`{key}`: {why}"))?;
            for member in self.members() {
                if let Some(value) = value.get_mut(&member.name) {
                    expand(value, &member.shape);
                }
            }
        } else {
            expand(&mut value, &self.schema.shape);
        }
        Respeller { unknown }.respell(&mut value, &self.schema.shape, key)?;
        self.schema.repair(value).map_err(|why| format!("`{key}`: {why}"))
    }

    /// Says what is wrong at `path` in the value. A member of a tuple is given by its position, and shown by its name.
    pub(super) fn fault(&self, path: &str, why: impl Display) -> String {
        let below = |(position, member): (usize, &Field)| {
            Some(format!("{}{}", member.name, path.strip_prefix(&format!("[{position}]"))?))
        };
        let path = self.members().iter().enumerate().find_map(below).unwrap_or_else(|| path.to_owned());
        let dot = if path.is_empty() || path.starts_with('[') { "" } else { "." };
        format!("`{}{dot}{path}`: {:.300}", self.keys[0], why.to_string())
    }

    /// A tuple may be a list, an object by the names of its types, or the fields of all its types side by side.
    fn by_member(&self, value: Value) -> Result<Value, String> {
        let members = self.members();
        let names = Vec::from_iter(members.iter().map(|member| member.name.clone()));
        let given = match (value, members) {
            (Value::Object(given), [only]) if !has_only_key(&given, only) => return Ok(json!({ &only.name: given })),
            (Value::Object(given), _) => given,
            (value, [only]) if takes_whole(&only.shape, &value) => return Ok(json!({ &only.name: value })),
            (Value::Array(items), _) if items.len() == members.len() => {
                return Ok(names.into_iter().zip(items).collect());
            }
            (label, _) if self.is_partial && !label.is_array() => return place_label(label, members),
            _ => return Err(format!("it must be a list of {}, or an object with those keys", list(&names))),
        };
        let mut whole = Map::new();
        let mut by_field = Map::new();
        for (key, value) in given {
            let owners = Vec::from_iter(members.iter().filter(|member| has_field(&member.shape, &key)));
            let is_named = |name: &&String| **name == key || (owners.is_empty() && plain(name) == plain(&key));
            match (names.iter().find(is_named), &owners[..]) {
                (Some(name), _) if whole.contains_key(name) => return Err(format!("it has `{name}` twice")),
                (Some(name), _) => _ = whole.insert(name.clone(), value),
                (None, [owner]) => by_field.entry(&owner.name).or_insert(json!({}))[key] = value,
                (None, []) => return Err(format!("`{key:.60}` is none of {}, nor a field of one", list(&names))),
                (None, _) => return Err(format!("several types have `{key}`: put it under one of {}", list(&names))),
            }
        }
        if let Some(name) = by_field.keys().find(|name| whole.contains_key(*name)) {
            return Err(format!("it has `{name}`, and a field of that type beside it"));
        }
        whole.extend(by_field);
        Ok(Value::Object(whole))
    }
}

/// Whether `object` is `{"Ticket": ..}` for the member `Ticket`, and not the fields of a ticket.
fn has_only_key(object: &Map<String, Value>, member: &Field) -> bool {
    let is_name =
        |key: &String| *key == member.name || (plain(key) == plain(&member.name) && !has_field(&member.shape, key));
    object.len() == 1 && object.keys().all(is_name)
}

/// Whether a value that is no object can be all that a member of this shape has.
fn takes_whole(shape: &Shape, value: &Value) -> bool {
    let inner = match fields_of(shape) {
        Some(fields) => main_field(fields).map(|field| &field.shape),
        None => Some(shape),
    };
    let takes_list = |branch: &Shape| matches!(branch.kind, Kind::List(_) | Kind::Tuple(_) | Kind::Any);
    inner.is_some_and(|inner| !value.is_array() || inner.branches().iter().any(takes_list))
}

/// A bare label is meant for the one member, or field of a member, that can have it.
fn place_label(label: Value, members: &[Field]) -> Result<Value, String> {
    let text = label.as_str().map_or_else(|| label.to_string(), |text| text.trim().to_owned());
    let has_label = |shape: &Shape| {
        shape.branches().iter().any(|branch| match &branch.kind {
            Kind::Choice(values) => words::choice(&text, values).is_ok(),
            kind => *kind == Kind::Scalar("boolean") && words::boolean(&text).is_ok(),
        })
    };
    let mut readings = Vec::new();
    for member in members {
        readings.extend(has_label(&member.shape).then(|| json!({ &member.name: label })));
        let fields = fields_of(&member.shape).unwrap_or_default().iter().filter(|field| has_label(&field.shape));
        readings.extend(fields.map(|field| json!({ &member.name: { &field.name: label } })));
    }
    match &readings[..] {
        [only] => Ok(only.clone()),
        [] => Err(format!("`{text:.60}` is no label that an output can have: correct it, or name its field or type")),
        [first, second, ..] => Err(format!("`{text:.60}` could mean {first} or {second}: name its field or type")),
    }
}

/// The name of the type that a schema refers to, also through a `Vec` or an `Option`.
fn type_name_in(schema: &Value) -> Option<&str> {
    match schema["$ref"].as_str() {
        Some(reference) => reference.rsplit('/').next(),
        None => type_name_in(schema.get("items").or_else(|| schema["anyOf"].get(0))?),
    }
}

fn has_field(shape: &Shape, name: &str) -> bool {
    fields_of(shape).unwrap_or_default().iter().any(|field| field.name == name)
}

/// The field that a bare value is meant for: the only one, or else the only one that is required.
pub(super) fn main_field(fields: &[Field]) -> Option<&Field> {
    let required = Vec::from_iter(fields.iter().filter(|field| field.presence == Presence::Required));
    match (fields, &required[..]) {
        ([only], _) => Some(only),
        (_, [only]) => Some(only),
        _ => None,
    }
}

/// Makes `"Help"` into `{"text": "Help"}` for a struct with one field.
fn expand(value: &mut Value, shape: &Shape) {
    if let Some(field) = fields_of(shape).and_then(main_field)
        && !value.is_object()
        && !value.is_null()
    {
        *value = json!({ &field.name: value.take() });
    }
}
