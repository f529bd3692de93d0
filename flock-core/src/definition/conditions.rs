//! `where` and `by`, which look into a value's JSON.

use std::sync::Arc;

use serde_json::{Number, Value};

use super::entry::{Entry, pointer, unknown};
use super::keys::KeySchema;
use crate::agent::behavior::Predicate;
use crate::data::types::shape::compare;
use crate::data::types::{Payload, TypeInfo};

/// A field such as `order.id`, which its type is known to have.
pub(super) struct Field {
    info: &'static TypeInfo,
    pointer: String,
    /// Its JSON type, where the schema tells.
    pub(super) kind: Option<String>,
    choices: Option<Vec<Value>>,
    pub(super) schema: Arc<KeySchema>,
}

impl Field {
    pub(super) fn find(info: &'static TypeInfo, path: &str) -> Result<Self, String> {
        let root = info.schema();
        let mut schema = resolved(&root, &root);
        for name in path.split('.') {
            let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| &**name);
            let lacks = || format!("in `{}`, {}", info.name, unknown("field", name, fields));
            schema = resolved(schema["properties"].get(name).ok_or_else(lacks)?, &root);
        }
        let kind = schema["type"].as_str().or(schema["type"][0].as_str()).map(|it| it.replace("integer", "number"));
        let pointer = path.split('.').fold(String::new(), |parent, name| pointer(&parent, name));
        let choices = schema["enum"].as_array().cloned();
        Ok(Self { info, pointer, kind, choices, schema: Arc::new(KeySchema { own: schema.clone(), root }) })
    }

    pub(super) fn of(&self, payload: &Payload) -> serde_json::Result<Value> {
        Ok(self.info.methods.write_json(payload)?.pointer_mut(&self.pointer).map(Value::take).unwrap_or_default())
    }

    fn may_be(&self, value: &Value) -> bool {
        let kind = match value {
            Value::String(_) => "string",
            Value::Number(_) => "number",
            Value::Bool(_) => "boolean",
            _ => return false,
        };
        self.kind.as_ref().is_none_or(|it| it == kind) && self.choices.as_ref().is_none_or(|it| it.contains(value))
    }
}

/// Sees through a reference, and through an option.
fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let schema = if schema["anyOf"][1]["type"] == "null" { &schema["anyOf"][0] } else { schema };
    schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)).unwrap_or(schema)
}

/// Each condition with the position of the type that it is about. With several types, a field is `Type.field`.
pub(super) fn read(table: &Entry<'_>, types: &[&'static TypeInfo]) -> Vec<(usize, &'static str, Predicate)> {
    let mut conditions = Vec::new();
    let mut pending: Vec<_> = table.entries().into_iter().map(|(key, entry)| (key.to_owned(), entry)).rev().collect();
    while let Some((key, entry)) = pending.pop() {
        // TOML makes tables of the dots in a key.
        if entry.json.as_object().is_some_and(|it| !it.is_empty() && !it.keys().any(|key| TESTS.contains(&&**key))) {
            pending.extend(entry.entries().into_iter().rev().map(|(inner, entry)| (format!("{key}.{inner}"), entry)));
            continue;
        }
        let qualified = |(at, info): (usize, &&TypeInfo)| Some((at, key.strip_prefix(info.name)?.strip_prefix('.')?));
        let target = types.iter().enumerate().find_map(qualified).or((types.len() == 1).then_some((0, &*key)));
        let target = target.ok_or_else(|| format!("say which type this is about, as in `{}.{key}`", types[0].name));
        match target.and_then(|(at, path)| Ok((at, Field::find(types[at], path)?))) {
            Ok((at, field)) => {
                conditions.push((at, &*format!("{key}: {}", entry.json).leak(), predicate(&entry, field)))
            }
            Err(problem) => _ = entry.fail::<()>(problem),
        }
    }
    conditions
}

const TESTS: [&str; 3] = ["min", "max", "not"];

fn predicate(entry: &Entry<'_>, field: Field) -> Predicate {
    let values = |entry: &Entry<'_>| {
        let items = entry.items();
        items
            .iter()
            .for_each(|it| it.refuse_if(!field.may_be(it.json), format_args!("the field is never {}", it.json)));
        Vec::from_iter(items.iter().map(|it| it.json.clone()))
    };
    let bound = |entry: Entry<'_>| {
        entry.refuse_if(
            entry.is_set() && field.kind.as_ref().is_some_and(|it| it != "number"),
            "the field is no number",
        );
        entry.read::<Number>("a number")
    };
    let (any_of, none_of, min, max) = match entry.json.is_object().then(|| entry.keys(TESTS)) {
        Some([min, max, not]) => (Vec::new(), values(&not), bound(min), bound(max)),
        None => (values(entry), Vec::new(), None, None),
    };
    let is_empty =
        any_of.is_empty() && none_of.is_empty() && [&entry.json["min"], &entry.json["max"]] == [&Value::Null; 2];
    entry.refuse_if(is_empty, "expected a value, a list of values, or a table with `min`, `max` or `not`");
    Box::new(move |payload| {
        let value = field.of(payload).unwrap_or_default();
        let order = |other: &Number| value.as_number().map(|number| compare(number, other));
        let equals =
            |other: &Value| other.as_number().map_or(*other == value, |it| order(it).is_some_and(|it| it.is_eq()));
        (any_of.is_empty() || any_of.iter().any(equals))
            && !none_of.iter().any(equals)
            && min.iter().all(|min| order(min).is_some_and(|it| it.is_ge()))
            && max.iter().all(|max| order(max).is_some_and(|it| it.is_le()))
    })
}
