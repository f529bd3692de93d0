//! The plainest JSON that a type accepts, for a person to start from.
//!
//! A schema shows neither a `validate` fn nor what an `opaque` field takes. So each place in the value has a *turn*,
//! which picks among the candidates for it, and the place that the type's error names gets its next turn.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::pattern::matching_string;
use crate::data::types::TypeInfo;

const MAX_TRIES: usize = 300;
/// After this many turns of one place, the place around it gets one too.
const TURNS_IN_ROUND: usize = 16;
/// A larger sample would be of no use to a person. The first two count values, and the last characters.
const MAX_VALUES: usize = 2000;
const MAX_DEPTH: usize = 64;
const MAX_LENGTH: usize = 20_000;

const TEXTS: [&str; 6] = ["example", "sample", "EXAMPLE", "name@example.com", "https://example.com/", "192.0.2.1:80"];
/// One grey pixel.
const PICTURE: &str = "data:image/png;base64,\
    iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==";
/// One empty page.
const DOCUMENT: &str = "data:application/pdf;base64,\
    JVBERi0xLjQKMSAwIG9iajw8L1R5cGUvQ2F0YWxvZy9QYWdlcyAyIDAgUj4+ZW5kb2JqCjIgMCBvYmo8PC9UeXBlL1BhZ2VzL0tpZHNbMyAw\
    IFJdL0NvdW50IDE+PmVuZG9iagozIDAgb2JqPDwvVHlwZS9QYWdlL1BhcmVudCAyIDAgUi9NZWRpYUJveFswIDAgNzIgNzJdPj5lbmRvYmoK\
    eHJlZgowIDQKMDAwMDAwMDAwMCA2NTUzNSBmIAowMDAwMDAwMDA5IDAwMDAwIG4gCjAwMDAwMDAwNTIgMDAwMDAgbiAKMDAwMDAwMDEwMSAw\
    MDAwMCBuIAp0cmFpbGVyPDwvU2l6ZSA0L1Jvb3QgMSAwIFI+PgpzdGFydHhyZWYKMTYyCiUlRU9G";

/// JSON that is read as the type and passes its rules, or `None` if none was found. It is the same on every call.
pub(crate) fn sample(info: &TypeInfo) -> Option<Value> {
    let (root, mut turns) = (info.schema(), HashMap::new());
    for _ in 0..MAX_TRIES {
        let mut sampler = Sampler { root: &root, turns: &turns, open: vec!["#"], paths: Vec::new() };
        let json = sampler.place(&root, String::new(), 0)?;
        let check = || info.read_json(&json).and_then(|payload| (info.methods.validate)(&*payload));
        // A `Deserialize` that is written by hand may not expect these values.
        let Err(error) = catch_unwind(AssertUnwindSafe(check)).ok()? else { return Some(json) };
        let encloses = |path: &String| {
            let rest = error.path().strip_prefix(path);
            path.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        for path in sampler.paths.into_iter().rev().filter(encloses) {
            let turn: &mut usize = turns.entry(path).or_default();
            *turn += 1;
            if !turn.is_multiple_of(TURNS_IN_ROUND) {
                break;
            }
        }
    }
    None
}

/// Makes one value. Its methods give `None` once that is too large.
struct Sampler<'a> {
    root: &'a Value,
    /// By path. A place also has the turns of those around it.
    turns: &'a HashMap<String, usize>,
    /// The references that are being followed.
    open: Vec<&'a str>,
    /// Of the places so far, each before those inside it.
    paths: Vec<String>,
}

impl<'a> Sampler<'a> {
    fn place(&mut self, schema: &'a Value, path: String, turn_around: usize) -> Option<Value> {
        self.paths.push(path.clone());
        let turn = turn_around + self.turns.get(&path).unwrap_or(&0);
        match schema["examples"].get(0) {
            Some(example) if turn == 0 => Some(example.clone()),
            _ => self.value(schema, &path, turn),
        }
    }

    fn value(&mut self, schema: &'a Value, path: &str, turn: usize) -> Option<Value> {
        if self.paths.len() > MAX_VALUES || self.open.len() > MAX_DEPTH {
            return None;
        }
        if let Some(fixed) = schema.get("const").or_else(|| pick(list(&schema["enum"]), turn)) {
            return Some(fixed.clone());
        }
        let mut value = self.value_of_type(schema, path, turn)?;
        if let Some(target) = schema["$ref"].as_str() {
            self.open.push(target);
            spread(&mut value, self.value(self.root.pointer(target.strip_prefix('#')?)?, path, turn)?);
            self.open.pop();
        }
        let variants = ["oneOf", "anyOf"].map(|keyword| self.variant(list(&schema[keyword]), turn));
        for part in variants.into_iter().flatten().chain(list(&schema["allOf"])) {
            spread(&mut value, self.value(part, path, turn)?);
        }
        Some(value)
    }

    /// One that lets the value end, if there is any.
    fn variant(&self, variants: &'a [Value], turn: usize) -> Option<&'a Value> {
        let ending: Vec<_> = variants.iter().filter(|variant| !self.recurs(variant)).collect();
        pick(&ending, turn).copied().or(pick(variants, turn))
    }

    fn recurs(&self, schema: &Value) -> bool {
        match schema {
            Value::String(target) => self.open.contains(&target.as_str()),
            Value::Array(parts) => parts.iter().any(|part| self.recurs(part)),
            Value::Object(parts) => parts.values().any(|part| self.recurs(part)),
            _ => false,
        }
    }

    fn value_of_type(&mut self, schema: &'a Value, path: &str, turn: usize) -> Option<Value> {
        let name = match list(&schema["type"]) {
            [] => &schema["type"],
            [.., last] if last == "null" && turn % 2 == 1 => last,
            [first, ..] => first,
        };
        Some(match name.as_str() {
            Some("null") => Value::Null,
            Some("boolean") => (turn % 2 == 1).into(),
            Some("integer") => integer(schema, turn),
            Some("number") => float(schema, turn).into(),
            Some("string") => string(schema, turn)?.into(),
            Some("array") => self.items(schema, path, turn)?.into(),
            Some("object") => self.fields(schema, path, turn)?.into(),
            _ if ["$ref", "oneOf", "anyOf", "allOf"].iter().any(|it| schema.get(it).is_some()) => Value::Null,
            // Anything, which is also all that the schema says of a decimal or of a field with `serde(with)`.
            _ => pick(list(&json!([{}, "1", 1, "1s", "2025-01-01T12:00:00Z", "example", [], false])), turn)?.clone(),
        })
    }

    fn items(&mut self, schema: &'a Value, path: &str, turn: usize) -> Option<Vec<Value>> {
        let wanted = if self.recurs(&schema["items"]) { 0 } else { (turn + 1) % 3 };
        let item = |index| {
            let item = schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
            // The items of a set must differ.
            let offset = if schema["uniqueItems"] == true { index } else { 0 };
            self.place(item, format!("{path}[{index}]"), turn + offset)
        };
        (0..count(schema, "Items", wanted)).map(item).collect()
    }

    fn fields(&mut self, schema: &'a Value, path: &str, turn: usize) -> Option<Map<String, Value>> {
        let path_of = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let (mut fields, least) = (Map::new(), count(schema, "Properties", turn % 2));
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let is_required = list(&schema["required"]).iter().any(|it| it == name);
            // What may be left out is, unless the type's error has asked for it.
            let is_missed = self.turns.contains_key(&path_of(name)) || (fields.len() < least && !self.recurs(field));
            if is_required || is_missed {
                fields.insert(name.clone(), self.place(field, path_of(name), turn)?);
            } else {
                self.paths.push(path_of(name));
            }
        }
        let patterned = schema["patternProperties"].as_object().and_then(|patterns| patterns.values().next());
        let entry = patterned.unwrap_or(&schema["additionalProperties"]);
        for nth in (fields.len()..least).take_while(|_| entry.is_object() || entry == true) {
            let key = if patterned.is_some() { nth.to_string() } else { format!("key{nth}") };
            fields.insert(key.clone(), self.place(entry, path_of(&key), turn)?);
        }
        Some(fields)
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn pick<T>(candidates: &[T], turn: usize) -> Option<&T> {
    candidates.get(turn.checked_rem(candidates.len())?)
}

/// serde's `flatten` and tagged enums spread one object over several parts of a schema.
fn spread(value: &mut Value, part: Value) {
    match (value, part) {
        (Value::Object(fields), Value::Object(more)) => fields.extend(more),
        (Value::Object(fields), Value::String(unit_variant)) => _ = fields.insert(unit_variant, Value::Null),
        (Value::Object(_), _) => {}
        (value, part) => *value = part,
    }
}

/// The size nearest to `wanted` that the keywords `min{noun}` and `max{noun}` allow.
fn count(schema: &Value, noun: &str, wanted: usize) -> usize {
    let bound = |end| schema[format!("{end}{noun}")].as_u64().and_then(|bound| usize::try_from(bound).ok());
    wanted.min(bound("max").unwrap_or(usize::MAX)).max(bound("min").unwrap_or(0))
}

/// Counts up from the allowed number that is nearest to 1, and after the greatest down from there.
fn integer(schema: &Value, turn: usize) -> Value {
    let bound = |keyword: &str| schema[keyword].as_number().and_then(|number| number.as_i128());
    let (min, max) = (bound("minimum").unwrap_or(i64::MIN.into()), bound("maximum").unwrap_or(u64::MAX.into()));
    let number = max.min(1).max(min) + turn as i128;
    serde_json::Number::from_i128(if number > max { (max - turn as i128).max(min) } else { number }).into()
}

fn float(schema: &Value, turn: usize) -> f64 {
    let (min, max) = (schema["minimum"].as_f64().unwrap_or(f64::MIN), schema["maximum"].as_f64().unwrap_or(f64::MAX));
    (0.5 * (turn + 1) as f64).min(max).max(min)
}

fn string(schema: &Value, turn: usize) -> Option<String> {
    let nth = turn % 28 + 1;
    let (day, noon) = (format!("2025-01-{nth:02}"), format!("12:00:{:02}", nth - 1));
    Some(match (schema["format"].as_str().unwrap_or_default(), schema["pattern"].as_str()) {
        ("data-url", _) if schema["contentMediaType"] == "application/pdf" => DOCUMENT.to_owned(),
        ("data-url", _) => PICTURE.to_owned(),
        ("date", _) => day,
        ("partial-time", _) => noon,
        ("partial-date-time", _) => format!("{day}T{noon}"),
        ("date-time", _) => format!("{day}T{noon}Z"),
        ("zoned-date-time", _) => format!("{day}T{noon}+00:00[UTC]"),
        ("duration", _) => format!("PT{nth}M"),
        ("uuid", _) => format!("00000000-0000-4000-8000-{nth:012}"),
        ("uri", _) => format!("https://example.com/{nth}"),
        ("ip" | "ipv4", _) => format!("192.0.2.{nth}"),
        ("ipv6", _) => format!("2001:db8::{nth}"),
        (_, Some(pattern)) => fitted(&matching_string(pattern, &mut Rng::with_seed(turn as u64))?, schema)?,
        _ => fitted(&TEXTS.get(turn).map_or_else(|| turn.to_string(), ToString::to_string), schema)?,
    })
}

/// Cuts the text to an allowed length, or repeats its last character.
fn fitted(text: &str, schema: &Value) -> Option<String> {
    let length = Some(count(schema, "Length", text.chars().count())).filter(|length| *length <= MAX_LENGTH)?;
    Some(text.chars().chain(std::iter::repeat(text.chars().last().unwrap_or('a'))).take(length).collect())
}
