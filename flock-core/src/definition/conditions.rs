//! Reads `where` into predicates, and finds the fields that `where` and `by` name in a value's JSON.

use std::cmp::Ordering;
use std::sync::Arc;

use serde_json::{Number, Value};

use super::cursor::{Cursor, child_pointer, unknown_name_message};
use crate::agent::behavior::Predicate;
use crate::data::key::KeySchema;
use crate::data::types::shape::compare_numbers;
use crate::data::types::{Payload, TypeInfo};

/// The keys of a table that states a condition, and not a nested field.
const OPERATORS: [&str; 3] = ["min", "max", "not"];

/// A path such as `order.id`, which has been checked against the schema of its type.
pub(super) struct FieldPath {
    info: &'static TypeInfo,
    /// The path as a JSON pointer.
    pointer: String,
    /// The field's JSON type, if the schema states one. Integers count as `number`.
    pub(super) kind: Option<String>,
    /// The possible values, if the field is an enum.
    choices: Option<Vec<Value>>,
    pub(super) schema: Arc<KeySchema>,
}

impl FieldPath {
    pub(super) fn find(info: &'static TypeInfo, path: &str) -> Result<Self, String> {
        let root = info.schema();
        let mut schema = resolved(&root, &root);
        for name in path.split('.') {
            let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| &**name);
            let no_such_field = || format!("in `{}`, {}", info.name, unknown_name_message("field", name, fields));
            schema = resolved(schema["properties"].get(name).ok_or_else(no_such_field)?, &root);
        }
        let kind = schema["type"].as_str().or(schema["type"][0].as_str()).map(|kind| kind.replace("integer", "number"));
        let pointer = path.split('.').fold(String::new(), |parent, name| child_pointer(&parent, name));
        let choices = schema["enum"].as_array().cloned();
        Ok(Self { info, pointer, kind, choices, schema: Arc::new(KeySchema { field: schema.clone(), root }) })
    }

    /// The field's value in `payload`, or null if it is absent.
    pub(super) fn value_in(&self, payload: &Payload) -> serde_json::Result<Value> {
        let mut json = self.info.methods.write_json(payload)?;
        Ok(json.pointer_mut(&self.pointer).map(Value::take).unwrap_or_default())
    }

    /// Whether the schema allows the field to equal `value`.
    fn may_be(&self, value: &Value) -> bool {
        let kind = match value {
            Value::String(_) => "string",
            Value::Number(_) => "number",
            Value::Bool(_) => "boolean",
            _ => return false,
        };
        self.kind.as_ref().is_none_or(|own| own == kind)
            && self.choices.as_ref().is_none_or(|choices| choices.contains(value))
    }
}

/// The schema behind an `Option` and a `$ref`.
fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let schema = if schema["anyOf"][1]["type"] == "null" { &schema["anyOf"][0] } else { schema };
    schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)).unwrap_or(schema)
}

/// One entry of a `where` table.
pub(super) struct WhereClause {
    /// The position of the type that the clause is about, among those passed to [`read`].
    pub(super) type_index: usize,
    /// The clause as text, for `explain`.
    pub(super) source: &'static str,
    pub(super) passes: Predicate,
}

/// Reads a `where` table about `types`. With several types, a field is written `Type.field`.
pub(super) fn read(table: &Cursor<'_>, types: &[&'static TypeInfo]) -> Vec<WhereClause> {
    let mut clauses = Vec::new();
    // A stack, filled in reverse so that the clauses come out in the order in which they were written.
    let mut pending: Vec<_> = table.entries().into_iter().map(|(key, cursor)| (key.to_owned(), cursor)).rev().collect();
    while let Some((key, cursor)) = pending.pop() {
        if holds_nested_fields(cursor.json) {
            let nested = cursor.entries().into_iter().rev();
            pending.extend(nested.map(|(inner, cursor)| (format!("{key}.{inner}"), cursor)));
        } else if let Some((type_index, field)) = cursor.ok_or_report(find_field(&key, types)) {
            let source = format!("{key}: {}", cursor.json).leak();
            clauses.push(WhereClause { type_index, source, passes: read_predicate(&cursor, field) });
        }
    }
    clauses
}

/// TOML turns a dotted key into nested tables, so a table without operators continues the path of a field.
fn holds_nested_fields(json: &Value) -> bool {
    json.as_object()
        .is_some_and(|table| !table.is_empty() && !table.keys().any(|key| OPERATORS.contains(&key.as_str())))
}

/// The field that `key` names, with the position of its type in `types`.
fn find_field(key: &str, types: &[&'static TypeInfo]) -> Result<(usize, FieldPath), String> {
    let qualified = |(index, info): (usize, &&TypeInfo)| Some((index, key.strip_prefix(info.name)?.strip_prefix('.')?));
    let (index, path) = match types.iter().enumerate().find_map(qualified) {
        Some(target) => target,
        None if types.len() == 1 => (0, key),
        None => return Err(format!("say which type this is about, as in `{}.{key}`", types[0].name)),
    };
    Ok((index, FieldPath::find(types[index], path)?))
}

/// What a clause demands of a field's value.
#[derive(Default)]
struct ValueTest {
    /// If empty, any value is allowed.
    any_of: Vec<Value>,
    none_of: Vec<Value>,
    min: Option<Number>,
    max: Option<Number>,
}

impl ValueTest {
    fn passes(&self, value: &Value) -> bool {
        let compare_to = |other: &Number| value.as_number().map(|number| compare_numbers(number, other));
        let equals = |other: &Value| match other {
            Value::Number(number) => compare_to(number).is_some_and(Ordering::is_eq),
            _ => other == value,
        };
        (self.any_of.is_empty() || self.any_of.iter().any(equals))
            && !self.none_of.iter().any(equals)
            && self.min.as_ref().is_none_or(|min| compare_to(min).is_some_and(Ordering::is_ge))
            && self.max.as_ref().is_none_or(|max| compare_to(max).is_some_and(Ordering::is_le))
    }
}

/// Reads a value, a list of values, or a table of operators.
fn read_predicate(cursor: &Cursor<'_>, field: FieldPath) -> Predicate {
    let test = if cursor.json.is_object() {
        let [min, max, not] = cursor.fields(OPERATORS);
        ValueTest {
            any_of: Vec::new(),
            none_of: read_values(&not, &field),
            min: read_bound(&min, &field),
            max: read_bound(&max, &field),
        }
    } else {
        ValueTest { any_of: read_values(cursor, &field), ..ValueTest::default() }
    };
    // An invalid bound counts as a bound here, since it has been reported already.
    let has_bound = cursor.get("min").is_set() || cursor.get("max").is_set();
    let is_empty = test.any_of.is_empty() && test.none_of.is_empty() && !has_bound;
    cursor.report_if(is_empty, "expected a value, a list of values, or a table with `min`, `max` or `not`");
    Box::new(move |payload| test.passes(&field.value_in(payload).unwrap_or_default()))
}

fn read_values(list: &Cursor<'_>, field: &FieldPath) -> Vec<Value> {
    let mut values = Vec::new();
    for item in list.items() {
        item.report_if(!field.may_be(item.json), format_args!("the field is never {}", item.json));
        values.push(item.json.clone());
    }
    values
}

fn read_bound(bound: &Cursor<'_>, field: &FieldPath) -> Option<Number> {
    let may_be_number = field.kind.as_ref().is_none_or(|kind| kind == "number");
    bound.report_if(bound.is_set() && !may_be_number, "the field is no number");
    bound.read("a number")
}
