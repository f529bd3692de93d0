//! Finds a part of some JSON that deserializing it would drop without an error.
//!
//! serde does so with an unknown key, with the fields of a flattened `Option` that is only half there, and with those of
//! an untagged variant when an earlier one fits too.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::validate::Violation;
use super::{Payload, TypeInfo, ValidationError};

/// Each probe reads the whole value again.
const MAX_PROBES: usize = 64;

impl TypeInfo {
    /// Fails if `payload`, which was read from `json`, lacks something that `json` says.
    pub(crate) fn check_nothing_dropped(&self, json: &Value, payload: &Payload) -> Result<(), ValidationError> {
        // A value that cannot be written is for `validate` to refuse.
        let Ok(kept) = self.methods.write_json(payload) else { return Ok(()) };
        let mut search = Search::default();
        search.compare(json, &kept);
        // A field may be read and yet not written, as with `skip_serializing_if`. Then junk in its place is noticed.
        let is_ignored = |path: &&Vec<Step<'_>>| {
            let probed = self.read_json(&with_junk_at(json.clone(), path));
            let probed = probed.ok().and_then(|payload| self.methods.write_json(&*payload).ok());
            probed.is_some_and(|probed| !has_field_at(&probed, path) && size(&probed) == size(&kept))
        };
        let Some(path) = search.missing.iter().find(is_ignored) else { return Ok(()) };
        let rule = "would be lost: the type has no such field, or it needs others beside it that are missing";
        let violation = path.iter().rfold(Violation::new(rule), |violation, step| match *step {
            Step::Field(name) => violation.in_field(name),
            Step::Item(index) => violation.in_item(index),
        });
        Err(violation.into_error(self.name))
    }
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Field(&'a str),
    Item(usize),
}

#[derive(Default)]
struct Search<'a> {
    path: Vec<Step<'a>>,
    /// The paths of fields that were given and are not written back.
    missing: Vec<Vec<Step<'a>>>,
    /// A missing field with the names of those that were kept beside it. The items of a list then share one probe.
    seen: HashSet<(&'a str, Vec<&'a str>)>,
}

impl<'a> Search<'a> {
    fn compare(&mut self, given: &'a Value, kept: &'a Value) {
        match (given, kept) {
            (Value::Array(given), Value::Array(kept)) => {
                for (index, (given, kept)) in given.iter().zip(kept).enumerate() {
                    self.path.push(Step::Item(index));
                    self.compare(given, kept);
                    self.path.pop();
                }
            }
            (Value::Object(given), Value::Object(kept)) => self.compare_fields(given, kept),
            _ => {}
        }
    }

    fn compare_fields(&mut self, given: &'a Map<String, Value>, kept: &'a Map<String, Value>) {
        for (name, value) in given {
            self.path.push(Step::Field(name));
            if let Some(kept) = kept.get(name) {
                self.compare(value, kept);
            } else if !is_empty(value)
                && self.missing.len() < MAX_PROBES
                && self.seen.insert((name, kept.keys().map(String::as_str).collect()))
            {
                self.missing.push(self.path.clone());
            }
            self.path.pop();
        }
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

fn with_junk_at(mut json: Value, path: &[Step<'_>]) -> Value {
    let place = path.iter().fold(&mut json, |value, step| match *step {
        Step::Field(name) => &mut value[name],
        Step::Item(index) => &mut value[index],
    });
    *place = json!([[{}], 0.5]);
    json
}

fn has_field_at(json: &Value, path: &[Step<'_>]) -> bool {
    let found = path.iter().try_fold(json, |value, step| match *step {
        Step::Field(name) => value.get(name),
        Step::Item(index) => value.get(index),
    });
    found.is_some()
}

/// How many values it holds. Two readings of one text may differ in a set's order or in a default such as a new id.
fn size(json: &Value) -> usize {
    match json {
        Value::Null => 0,
        Value::Array(items) => 1 + items.iter().map(size).sum::<usize>(),
        Value::Object(fields) => 1 + fields.values().map(size).sum::<usize>(),
        _ => 1,
    }
}
