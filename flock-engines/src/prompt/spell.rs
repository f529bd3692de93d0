//! From the JSON of a Rust type to what a model is asked to write for it. `schema::restore` does the reverse.

use serde_json::{Map, Value, json};

use crate::schema::{Definition, Field, Kind, Presence, Shape};

pub(crate) fn spell(value: Value, shape: &Shape, definitions: &[Definition]) -> Value {
    let inner = |value, shape| spell(value, shape, definitions);
    match (&shape.kind, value) {
        (Kind::Recursive(position), value) => inner(value, &definitions[*position].shape),
        (Kind::Union(branches), value) => match branches.iter().find(|branch| is_of(&value, branch, definitions)) {
            Some(branch) => inner(value, branch),
            None => value,
        },
        (Kind::Any, value @ (Value::Array(_) | Value::Object(_))) => value.to_string().into(),
        (Kind::List(item), Value::Array(items)) => items.into_iter().map(|value| inner(value, item)).collect(),
        (Kind::Tuple(fields), Value::Array(members)) => {
            fields.iter().zip(members).map(|(field, member)| (&*field.name, inner(member, &field.shape))).collect()
        }
        (Kind::Map(entry), Value::Object(entries)) => {
            let pair = |(key, value)| json!({ "key": key, "value": inner(value, &entry[1].shape) });
            entries.into_iter().map(pair).collect()
        }
        (Kind::Object(fields), Value::Object(object)) => {
            let (mut listed, mut others): (Map<_, _>, Map<_, _>) =
                object.into_iter().partition(|(key, _)| is_listed(key, fields));
            let member = |field: &Field| match field.presence {
                Presence::Spread => std::mem::take(&mut others).into(),
                // A strict schema wants every field, and has null for one that is left out.
                _ => listed.remove(&field.name).unwrap_or_default(),
            };
            let members = fields.iter().map(member).zip(fields);
            members.map(|(member, field)| (&*field.name, inner(member, &field.shape))).collect()
        }
        (_, value) => value,
    }
}

fn is_listed(key: &str, fields: &[Field]) -> bool {
    fields.iter().any(|field| field.name == key && field.presence != Presence::Spread)
}

/// Whether the value belongs to this branch of a union, judged by its top level.
fn is_of(value: &Value, branch: &Shape, definitions: &[Definition]) -> bool {
    match (&branch.kind, value) {
        // A type may be its own alternative, so this follows only one reference.
        (Kind::Recursive(position), _) => definitions
            .get(*position)
            .is_some_and(|known| known.shape.branches().iter().any(|branch| is_of(value, branch, &[]))),
        (Kind::Choice(values), _) => values.contains(value),
        (Kind::Tuple(fields), Value::Array(members)) => fields.len() == members.len(),
        (Kind::Object(fields), Value::Object(object)) => {
            let is_open = fields.iter().any(|field| field.presence == Presence::Spread);
            let is_met = |field: &Field| match (object.get(&field.name), &field.shape.kind) {
                (None, _) => field.presence != Presence::Required,
                (Some(tag), Kind::Choice(values)) => values.contains(tag),
                _ => true,
            };
            fields.iter().all(is_met) && (is_open || object.keys().all(|key| is_listed(key, fields)))
        }
        (Kind::Any, _) | (Kind::List(_), Value::Array(_)) | (Kind::Map(_), Value::Object(_)) => true,
        // Scalars stay as they are, whichever branch they belong to.
        _ => false,
    }
}
