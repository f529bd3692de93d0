//! Canonicalises the key of a `join` in a definition, or a candidate in a vote, so that equal values give equal bytes.
//!
//! The key is untyped JSON, so only its schema can say whether a value is a set, an instant or a decimal.

use serde_json::{Map, Number, Value};

use super::{JoinKey, canonical_text};

/// The JSON Schema of a join key.
pub(crate) struct KeySchema {
    pub(crate) field: Value,
    /// The schema of the whole type, which each `$ref` points into.
    pub(crate) root: Value,
}

impl KeySchema {
    /// For a key that is a whole value of the type with this schema.
    pub(crate) fn of_type(schema: Value) -> Self {
        Self { field: schema.clone(), root: schema }
    }

    /// The bytes of the key's canonical JSON.
    pub(crate) fn encode(&self, key: Value) -> JoinKey {
        self.canonical(key, vec![&self.field]).to_string().into_bytes().into()
    }

    /// Canonicalises `value`, which fits one of `schemas`. It counts as a set, an instant or a decimal only if every
    /// schema that it could fit agrees.
    fn canonical(&self, value: Value, schemas: Vec<&Value>) -> Value {
        match value {
            Value::Number(number) => as_integer(&number).unwrap_or(number).into(),
            Value::String(text) => {
                let alternatives = self.alternatives(schemas, "string");
                let canonical = if all(&alternatives, is_instant) {
                    canonical_text::instant(&text)
                } else if all(&alternatives, is_decimal) {
                    canonical_text::decimal(&text)
                } else {
                    None
                };
                canonical.unwrap_or(text).into()
            }
            Value::Array(items) => self.canonical_list(items, &self.alternatives(schemas, "array")).into(),
            Value::Object(object) => self.canonical_object(object, &self.alternatives(schemas, "object")).into(),
            Value::Null | Value::Bool(_) => value,
        }
    }

    fn canonical_list(&self, items: Vec<Value>, alternatives: &[&Value]) -> Vec<Value> {
        let canonical = |(index, item): (usize, Value)| {
            let schemas =
                alternatives.iter().map(|schema| schema["prefixItems"].get(index).unwrap_or(&schema["items"]));
            self.canonical(item, schemas.collect())
        };
        let mut items: Vec<_> = items.into_iter().enumerate().map(canonical).collect();
        if all(alternatives, |schema| schema["uniqueItems"] == true) {
            // The order that a `BTreeSet` of numbers or strings has anyway.
            items.sort_by_cached_key(|item| {
                (item.as_number().and_then(Number::as_i128), item.as_str().map(str::to_owned), item.to_string())
            });
        }
        items
    }

    /// Fields come in the order of the schema, and then the entries of a map by name.
    fn canonical_object(&self, object: Map<String, Value>, alternatives: &[&Value]) -> Map<String, Value> {
        let mut fields = Map::new();
        let mut entries = Map::new();
        for (name, value) in object {
            let declared: Vec<_> = alternatives.iter().filter_map(|schema| schema["properties"].get(&name)).collect();
            if declared.is_empty() {
                entries.insert(
                    name,
                    self.canonical(value, alternatives.iter().map(|schema| entry_schema(schema)).collect()),
                );
            } else {
                fields.insert(name, self.canonical(value, declared));
            }
        }
        // With several alternatives (an enum) there is no single order, so the fields stay as the variant wrote them.
        if let [only] = alternatives {
            let names = only["properties"].as_object().into_iter().flat_map(Map::keys);
            fields = names.filter_map(|name| fields.swap_remove_entry(name)).collect();
        }
        entries.sort_keys();
        fields.extend(entries);
        fields
    }

    /// Expands the references and unions in `pending`, and returns the schemas that allow the JSON type `kind`.
    fn alternatives<'a>(&'a self, mut pending: Vec<&'a Value>, kind: &str) -> Vec<&'a Value> {
        let mut alternatives = Vec::new();
        let mut followed = Vec::new();
        while let Some(schema) = pending.pop() {
            let pending_before = pending.len();
            let reference = schema["$ref"].as_str();
            if let Some(reference) = reference
                && !followed.contains(&reference)
            {
                followed.push(reference);
                pending.extend(reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)));
            }
            pending.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|union| schema[union].as_array()).flatten());
            let allows = match &schema["type"] {
                Value::String(only) => only == kind,
                Value::Array(kinds) => kinds.iter().any(|allowed| allowed == kind),
                // A schema without a type allows anything, unless it only leads to other schemas.
                _ => reference.is_none() && pending.len() == pending_before,
            };
            if allows {
                alternatives.push(schema);
            }
        }
        alternatives
    }
}

/// Like `Iterator::all`, but false if there are no alternatives.
fn all(alternatives: &[&Value], holds: fn(&Value) -> bool) -> bool {
    !alternatives.is_empty() && alternatives.iter().all(|schema| holds(schema))
}

fn is_instant(schema: &Value) -> bool {
    matches!(schema["format"].as_str(), Some("date-time" | "zoned-date-time"))
}

/// Schemars describes a decimal as a string or a number, with a pattern.
fn is_decimal(schema: &Value) -> bool {
    schema["pattern"].is_string()
        && schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == "number"))
}

/// The schema of a map's values. A map with numeric keys has it under its one pattern property.
fn entry_schema(map: &Value) -> &Value {
    let by_pattern = map["patternProperties"].as_object().and_then(|patterns| patterns.values().next());
    by_pattern.unwrap_or(&map["additionalProperties"])
}

/// Converts a float without a fraction to an integer: `2.0` to `2`, and `-0.0` to `0`.
fn as_integer(number: &Number) -> Option<Number> {
    let float = number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0)?;
    Number::from_i128(float as i128)
}
