//! Rewrites a JSON Schema into the part of the standard that llguidance compiles.
//!
//! Rules that it cannot enforce, such as `uniqueItems`, are dropped and left to the caller's validation.

use serde_json::{Map, Value, json};

use super::samples::format_sample;
use crate::LocalError;

type Schema = Map<String, Value>;

/// Unbounded numbers could overflow what a parser reads, and llguidance counts in `i64`.
const LARGEST_NUMBER: i64 = 1_000_000_000_000_000_000;
const MAX_DEPTH: usize = 100;
const MAX_SUBSCHEMAS: usize = 50_000;

pub(super) fn adapt(schema: &Value) -> Result<Value, LocalError> {
    Adapter { root: schema, visited: 0 }.adapt(schema, 0)
}

struct Adapter<'a> {
    root: &'a Value,
    visited: usize,
}

impl Adapter<'_> {
    fn adapt(&mut self, schema: &Value, depth: usize) -> Result<Value, LocalError> {
        self.visited += 1;
        if depth > MAX_DEPTH || self.visited > MAX_SUBSCHEMAS {
            let limits = format!("it nests deeper than {MAX_DEPTH} levels or has more than {MAX_SUBSCHEMAS} parts");
            return Err(LocalError::Schema(limits));
        }
        let Value::Object(schema) = schema else { return Ok(schema.clone()) };
        if let Some(flattened) = self.flatten(schema) {
            return self.adapt(&Value::Object(flattened), depth + 1);
        }
        let mut inner = |schema| self.adapt(schema, depth + 1);
        let mut adapted = Schema::new();
        for (keyword, value) in schema {
            let value = match (keyword.as_str(), value) {
                ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(members)) => {
                    let members = members.iter().map(|(name, member)| Ok((name.clone(), inner(member)?)));
                    Value::Object(members.collect::<Result<_, LocalError>>()?)
                }
                ("anyOf" | "prefixItems", Value::Array(members)) => {
                    members.iter().map(&mut inner).collect::<Result<_, _>>()?
                }
                ("items" | "additionalProperties", _) => inner(value)?,
                ("format", Value::String(format)) if format_sample(format).is_some() => value.clone(),
                ("minProperties" | "maxProperties", _) if !schema.contains_key("properties") => value.clone(),
                ("$ref" | "type" | "const" | "enum" | "required" | "pattern" | "multipleOf", _)
                | ("minItems" | "maxItems" | "minLength" | "maxLength", _)
                | ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", _) => value.clone(),
                _ => continue,
            };
            adapted.insert(keyword.clone(), value);
        }
        if adapted.contains_key("properties") {
            // A model that may invent fields does.
            adapted.entry("additionalProperties").or_insert(json!(false));
        }
        if has_type(schema, "integer") || has_type(schema, "number") {
            bound_number(&mut adapted, schema.get("format").and_then(Value::as_str));
        }
        if has_type(schema, "object") && schema.contains_key("patternProperties") {
            adapted.entry("additionalProperties").or_insert(json!(false));
        }
        Ok(Value::Object(adapted))
    }

    /// One step towards a schema in which each object lists all its fields in one place, as closing it requires.
    /// serde's `flatten` and internally tagged enums spread them over `allOf`, `$ref` and `oneOf`.
    fn flatten(&self, schema: &Schema) -> Option<Schema> {
        let has = |keyword| schema.contains_key(keyword);
        let spread = has("properties") && (has("$ref") || has("anyOf"));
        if !(spread || has("oneOf") || has("allOf")) {
            return None;
        }
        let mut rest = schema.clone();
        if let Some(branches) = rest.shift_remove("oneOf") {
            // llguidance refuses `oneOf` unless it can prove that the branches exclude each other.
            merge(&mut rest, &json!({ "anyOf": branches }));
        } else if let Some(parts) = rest.shift_remove("allOf") {
            parts.as_array()?.iter().for_each(|part| merge(&mut rest, self.target(part).unwrap_or(part)));
        } else if let Some(reference) = rest.shift_remove("$ref") {
            merge(&mut rest, self.target(&json!({ "$ref": reference }))?);
        } else {
            let branches = rest.shift_remove("anyOf")?;
            let mut union: Schema =
                ["$defs", "definitions"].iter().filter_map(|k| rest.shift_remove_entry(*k)).collect();
            let branches = branches.as_array()?.iter().map(|branch| json!({ "allOf": [rest, branch] }));
            union.insert("anyOf".to_owned(), branches.collect());
            return Some(union);
        }
        Some(rest)
    }

    /// What a schema that is nothing but a reference points to.
    fn target(&self, schema: &Value) -> Option<&Value> {
        let reference = schema.as_object().filter(|schema| schema.len() == 1)?.get("$ref")?;
        self.root.pointer(reference.as_str()?.strip_prefix('#')?)
    }
}

/// Adds the rules of `part`. Where both give a plain rule, the first stands.
fn merge(schema: &mut Schema, part: &Value) {
    for (keyword, addition) in part.as_object().into_iter().flatten() {
        match (keyword.as_str(), schema.get_mut(keyword), addition) {
            ("$defs" | "definitions", ..) => {}
            (_, None, _) => drop(schema.insert(keyword.clone(), addition.clone())),
            ("required" | "allOf", Some(Value::Array(own)), Value::Array(more)) => own.extend(more.iter().cloned()),
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, field) in more {
                    let both = |own: &mut Value| *own = json!({ "allOf": [own.take(), field] });
                    own.entry(name).and_modify(both).or_insert_with(|| field.clone());
                }
            }
            ("anyOf" | "oneOf", Some(Value::Array(own)), _) => {
                own.iter_mut().for_each(|branch| *branch = json!({ "allOf": [branch.take(), { "anyOf": addition }] }));
            }
            _ => {}
        }
    }
}

fn has_type(schema: &Schema, name: &str) -> bool {
    schema.get("type").is_some_and(|kind| kind == name || kind.as_array().is_some_and(|all| all.contains(&json!(name))))
}

fn bound_number(schema: &mut Schema, format: Option<&str>) {
    let (least, most): (i64, i64) = match format {
        Some("int8") => (i8::MIN.into(), i8::MAX.into()),
        Some("int16") => (i16::MIN.into(), i16::MAX.into()),
        Some("int32") => (i32::MIN.into(), i32::MAX.into()),
        Some("uint8") => (0, u8::MAX.into()),
        Some("uint16") => (0, u16::MAX.into()),
        Some("uint32") => (0, u32::MAX.into()),
        Some("uint" | "uint64" | "uint128") => (0, LARGEST_NUMBER),
        _ => (-LARGEST_NUMBER, LARGEST_NUMBER),
    };
    if schema.get("minimum").and_then(Value::as_f64).is_none_or(|minimum| minimum < least as f64) {
        schema.insert("minimum".to_owned(), json!(least));
    }
    if schema.get("maximum").and_then(Value::as_f64).is_none_or(|maximum| maximum > most as f64) {
        schema.insert("maximum".to_owned(), json!(most));
    }
}
