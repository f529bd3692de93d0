//! The key of a `join` in a definition. It is JSON, and only its schema can say what is a set or an instant.

use serde_json::{Map, Number, Value};

use crate::data::key::{JoinKey, spelling};

/// The schema of a key, with the one that its references point into.
pub(super) struct KeySchema {
    pub(super) own: Value,
    pub(super) root: Value,
}

impl KeySchema {
    /// The key's JSON, in one spelling where equal values have several.
    pub(super) fn write(&self, key: Value) -> JoinKey {
        self.plain(key, vec![&self.own]).to_string().into_bytes().into()
    }

    /// `value` fits one of `schemas`. It is a set or an instant only if all that it may fit say so.
    fn plain(&self, value: Value, schemas: Vec<&Value>) -> Value {
        match value {
            Value::Number(number) => whole(&number).unwrap_or(number).into(),
            Value::String(text) => {
                let branches = self.branches(schemas, "string");
                let respelt = if all(&branches, is_instant) {
                    spelling::instant(&text)
                } else if all(&branches, is_decimal) {
                    spelling::decimal(&text)
                } else {
                    None
                };
                respelt.unwrap_or(text).into()
            }
            Value::Array(items) => self.plain_list(items, &self.branches(schemas, "array")).into(),
            Value::Object(agents) => self.plain_object(agents, &self.branches(schemas, "object")).into(),
            Value::Null | Value::Bool(_) => value,
        }
    }

    fn plain_list(&self, items: Vec<Value>, branches: &[&Value]) -> Vec<Value> {
        let plain = |(at, item): (usize, Value)| {
            let schemas = branches.iter().map(|branch| branch["prefixItems"].get(at).unwrap_or(&branch["items"]));
            self.plain(item, schemas.collect())
        };
        let mut items: Vec<_> = items.into_iter().enumerate().map(plain).collect();
        if all(branches, |branch| branch["uniqueItems"] == true) {
            // The order that a `BTreeSet` of numbers or strings has anyway.
            items.sort_by_cached_key(|item| {
                (item.as_number().and_then(Number::as_i128), item.as_str().map(str::to_owned), item.to_string())
            });
        }
        items
    }

    /// Fields come in the order of the schema, and then the entries of a map by name.
    fn plain_object(&self, agents: Map<String, Value>, branches: &[&Value]) -> Map<String, Value> {
        let (mut fields, mut entries) = (Map::new(), Map::new());
        for (name, agent) in agents {
            let declared: Vec<_> = branches.iter().filter_map(|branch| branch["properties"].get(&name)).collect();
            if declared.is_empty() {
                entries.insert(name, self.plain(agent, branches.iter().map(|branch| entry_schema(branch)).collect()));
            } else {
                fields.insert(name, self.plain(agent, declared));
            }
        }
        // The variants of an enum have no one order, and each writes its fields in its own.
        if let [only] = branches {
            let names = only["properties"].as_object().into_iter().flat_map(Map::keys);
            fields = names.filter_map(|name| fields.swap_remove_entry(name)).collect();
        }
        entries.sort_keys();
        fields.extend(entries);
        fields
    }

    /// The schemas behind references and unions that allow the JSON type `kind`.
    fn branches<'a>(&'a self, mut pending: Vec<&'a Value>, kind: &str) -> Vec<&'a Value> {
        let (mut branches, mut followed) = (Vec::new(), Vec::new());
        while let Some(schema) = pending.pop() {
            let before = pending.len();
            let reference = schema["$ref"].as_str();
            if let Some(reference) = reference.filter(|reference| !followed.contains(reference)) {
                followed.push(reference);
                pending.extend(reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)));
            }
            pending.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|union| schema[union].as_array()).flatten());
            let allows = match &schema["type"] {
                Value::String(only) => only == kind,
                Value::Array(kinds) => kinds.iter().any(|it| it == kind),
                // It allows anything, unless it only leads to other schemas.
                _ => reference.is_none() && pending.len() == before,
            };
            if allows {
                branches.push(schema);
            }
        }
        branches
    }
}

fn all(branches: &[&Value], holds: fn(&Value) -> bool) -> bool {
    !branches.is_empty() && branches.iter().all(|branch| holds(branch))
}

fn is_instant(schema: &Value) -> bool {
    matches!(schema["format"].as_str(), Some("date-time" | "zoned-date-time"))
}

/// Schemars describes a decimal as a string or a number, with a pattern.
fn is_decimal(schema: &Value) -> bool {
    schema["pattern"].is_string()
        && schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(|it| it == "number"))
}

/// A map whose keys are numbers has one pattern for them.
fn entry_schema(map: &Value) -> &Value {
    let by_pattern = map["patternProperties"].as_object().and_then(|patterns| patterns.values().next());
    by_pattern.unwrap_or(&map["additionalProperties"])
}

/// `2.0` as `2`, and `-0.0` as `0`.
fn whole(number: &Number) -> Option<Number> {
    let float = number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0)?;
    Number::from_i128(float as i128)
}
