//! Rewrites a JSON Schema into the part of the standard that llguidance compiles.
//!
//! Rules that llguidance cannot enforce, such as `uniqueItems`, are dropped and left to the caller's validation.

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
    /// How many subschemas have been visited, counted against [`MAX_SUBSCHEMAS`].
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
        let mut adapt_child = |schema| self.adapt(schema, depth + 1);
        let mut adapted = Schema::new();
        for (keyword, value) in schema {
            let value = match (keyword.as_str(), value) {
                ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(children)) => {
                    let children = children.iter().map(|(name, child)| Ok((name.clone(), adapt_child(child)?)));
                    Value::Object(children.collect::<Result<_, LocalError>>()?)
                }
                ("anyOf" | "prefixItems", Value::Array(children)) => {
                    children.iter().map(&mut adapt_child).collect::<Result<_, _>>()?
                }
                ("items" | "additionalProperties", _) => adapt_child(value)?,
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
            // A model that is allowed to invent fields will invent them.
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

    /// One step towards a schema in which each object lists all its fields in one place, which
    /// `additionalProperties: false` requires. serde's `flatten` and internally tagged enums spread the fields over
    /// `allOf`, `$ref` and `oneOf`. `None` if no step applies.
    fn flatten(&self, schema: &Schema) -> Option<Schema> {
        let has = |keyword| schema.contains_key(keyword);
        let has_fields_elsewhere = has("properties") && (has("$ref") || has("anyOf"));
        if !(has_fields_elsewhere || has("oneOf") || has("allOf")) {
            return None;
        }
        let mut rest = schema.clone();
        if let Some(branches) = rest.shift_remove("oneOf") {
            // llguidance refuses `oneOf` unless it can prove that the branches exclude each other.
            merge(&mut rest, &json!({ "anyOf": branches }));
        } else if let Some(parts) = rest.shift_remove("allOf") {
            for part in parts.as_array()? {
                merge(&mut rest, self.resolve_reference(part).unwrap_or(part));
            }
        } else if let Some(reference) = rest.shift_remove("$ref") {
            merge(&mut rest, self.resolve_reference(&json!({ "$ref": reference }))?);
        } else {
            // The common rules move into each branch. The definitions stay where references expect them.
            let branches = rest.shift_remove("anyOf")?;
            let mut union: Schema =
                ["$defs", "definitions"].iter().filter_map(|keyword| rest.shift_remove_entry(*keyword)).collect();
            let branches = branches.as_array()?.iter().map(|branch| json!({ "allOf": [rest, branch] }));
            union.insert("anyOf".to_owned(), branches.collect());
            return Some(union);
        }
        Some(rest)
    }

    /// The target of `schema`, if `schema` is nothing but a local `$ref`.
    fn resolve_reference(&self, schema: &Value) -> Option<&Value> {
        let reference = schema.as_object().filter(|schema| schema.len() == 1)?.get("$ref")?;
        self.root.pointer(reference.as_str()?.strip_prefix('#')?)
    }
}

/// Adds the rules of `part` to `schema`. Where both have a keyword that cannot be combined, `schema` wins.
fn merge(schema: &mut Schema, part: &Value) {
    let Some(part) = part.as_object() else { return };
    for (keyword, addition) in part {
        match (keyword.as_str(), schema.get_mut(keyword), addition) {
            ("$defs" | "definitions", ..) => {}
            (_, None, _) => {
                schema.insert(keyword.clone(), addition.clone());
            }
            ("required" | "allOf", Some(Value::Array(existing)), Value::Array(added)) => {
                existing.extend(added.iter().cloned())
            }
            ("properties", Some(Value::Object(existing)), Value::Object(added)) => {
                for (name, field) in added {
                    let require_both = |existing: &mut Value| *existing = json!({ "allOf": [existing.take(), field] });
                    existing.entry(name).and_modify(require_both).or_insert_with(|| field.clone());
                }
            }
            ("anyOf" | "oneOf", Some(Value::Array(existing)), _) => {
                for branch in existing {
                    *branch = json!({ "allOf": [branch.take(), { "anyOf": addition }] });
                }
            }
            _ => {}
        }
    }
}

fn has_type(schema: &Schema, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(kinds)) => kinds.contains(&json!(name)),
        Some(kind) => kind == name,
        None => false,
    }
}

/// Narrows `minimum` and `maximum` to the range of the integer `format`, or else to [`LARGEST_NUMBER`].
fn bound_number(schema: &mut Schema, format: Option<&str>) {
    let (lowest, highest): (i64, i64) = match format {
        Some("int8") => (i8::MIN.into(), i8::MAX.into()),
        Some("int16") => (i16::MIN.into(), i16::MAX.into()),
        Some("int32") => (i32::MIN.into(), i32::MAX.into()),
        Some("uint8") => (0, u8::MAX.into()),
        Some("uint16") => (0, u16::MAX.into()),
        Some("uint32") => (0, u32::MAX.into()),
        Some("uint" | "uint64" | "uint128") => (0, LARGEST_NUMBER),
        _ => (-LARGEST_NUMBER, LARGEST_NUMBER),
    };
    if schema.get("minimum").and_then(Value::as_f64).is_none_or(|minimum| minimum < lowest as f64) {
        schema.insert("minimum".to_owned(), json!(lowest));
    }
    if schema.get("maximum").and_then(Value::as_f64).is_none_or(|maximum| maximum > highest as f64) {
        schema.insert("maximum".to_owned(), json!(highest));
    }
}
