//! Refuses a value that a durable store could take and never give back, with an error that does not quote the value.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::Value as Json;

use super::versions::StoredJson;
use super::{Payload, TypeInfo, ValidationError};

/// Each probe reads the whole value again.
const MAX_PROBES: usize = 64;

/// How serde's messages begin if they have only names from the program.
const WITHOUT_VALUE: [&str; 3] = ["missing field `", "duplicate field `", "data did not match any variant"];

/// How they begin if they quote the value, and then say what was expected.
const WITH_VALUE: [&str; 5] = ["invalid type", "invalid value", "invalid length", "unknown variant", "unknown field"];

impl TypeInfo {
    /// Writes the payload and reads it again, as a store would.
    pub(crate) fn check_reads_back(&self, payload: &Payload) -> Result<(), ValidationError> {
        // Its JSON was checked when it was read.
        if self.shape.is_some_and(|shape| !shape.holds_rust_types()) {
            return Ok(());
        }
        let refusal = |path, why: &str| {
            ValidationError::new(self.name, path, format!("cannot be stored, since it does not read back: {why}"))
        };
        let check = || {
            let stored = self.write_stored(payload).map_err(|_| refusal(String::new(), "its `Serialize` fails"))?;
            let read = self.read_stored(self.version, &stored);
            let read = read.map_err(|error| refusal(self.place_of(&error, stored), &without_value(error.rule())))?;
            let broken_rule =
                |error: ValidationError| refusal(self.masked(error.path()), "it then breaks a field rule");
            (self.methods.validate)(&*read).map_err(broken_rule)
        };
        catch_unwind(AssertUnwindSafe(check))
            .unwrap_or_else(|_| Err(refusal(String::new(), "its `Serialize` or `Deserialize` panicked")))
    }

    /// The path to the field at fault.
    fn place_of(&self, error: &ValidationError, stored: StoredJson) -> String {
        let field = if error.rule().starts_with("missing field") { None } else { self.field_behind(error, stored) };
        let parts = [error.path(), field.as_deref().unwrap_or_default()];
        self.masked(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("."))
    }

    /// serde's path ends at a tagged enum or a flattened struct. This finds the field of that without which the error
    /// is gone. It searches from the end, since a tag comes first.
    fn field_behind(&self, error: &ValidationError, stored: StoredJson) -> Option<String> {
        let json: Json = serde_json::from_str(&stored.json).ok()?;
        let steps = error.path().split(['.', '[', ']']).filter(|step| !step.is_empty());
        let pointer: String = steps.flat_map(|step| ["/", step]).collect();
        let is_at_fault = |name: &&String| {
            let mut probe = json.clone();
            probe.pointer_mut(&pointer).and_then(Json::as_object_mut).map(|fields| fields.shift_remove(*name));
            let probe = StoredJson { json: probe.to_string(), versions: stored.versions.clone() };
            self.read_stored(self.version, &probe).err().as_ref() != Some(error)
        };
        json.pointer(&pointer)?.as_object()?.keys().rev().take(MAX_PROBES).find(is_at_fault).cloned()
    }

    /// The path with `*` for each key of a map, which is a part of the value.
    fn masked(&self, path: &str) -> String {
        let schema = self.schema();
        let mut fields = HashSet::from([""]);
        add_properties(&schema, &mut fields);
        // A skipped field is not in the schema. In a struct that flattens no map, the first step is a field anyway.
        let takes_any_key = ["additionalProperties", "patternProperties", "unevaluatedProperties"]
            .iter()
            .any(|keyword| schema.get(keyword).is_some_and(|keys| keys != false));
        if schema["type"] == "object" && !takes_any_key {
            fields.extend(path.split(['.', '[']).next());
        }
        let mask = |step: &'_ str| {
            let (name, indices) = step.split_at(step.find('[').unwrap_or(step.len()));
            let is_field = fields.contains(name) && indices.chars().all(|it| matches!(it, '[' | ']' | '0'..='9'));
            if is_field { step } else { "*" }.to_owned()
        };
        path.split('.').map(mask).collect::<Vec<_>>().join(".")
    }
}

fn add_properties<'a>(schema: &'a Json, names: &mut HashSet<&'a str>) {
    match schema {
        Json::Array(items) => items.iter().for_each(|item| add_properties(item, names)),
        Json::Object(keywords) => {
            let properties = keywords.get("properties").and_then(Json::as_object);
            names.extend(properties.into_iter().flatten().map(|(name, _)| name.as_str()));
            keywords.values().for_each(|inner| add_properties(inner, names));
        }
        _ => {}
    }
}

fn without_value(message: &str) -> String {
    if WITHOUT_VALUE.iter().any(|start| message.starts_with(start)) {
        return message.to_owned();
    }
    let kind = WITH_VALUE.iter().find(|start| message.starts_with(**start));
    match (kind, message.rsplit_once(", expected ")) {
        (Some(kind), Some((_, expected))) if !message.contains("`, there are no ") => {
            format!("{kind}, expected {expected}")
        }
        (Some(kind), _) => (*kind).to_owned(),
        (None, _) => "its `Deserialize` refuses what its `Serialize` writes".to_owned(),
    }
}
