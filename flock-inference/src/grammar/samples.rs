//! Short pieces of JSON that are likely to fit somewhere in a schema.
//!
//! The search for a completion uses these samples to get out of recursive types and patterns. They are only guesses,
//! which the grammar checks.

use std::collections::{BTreeSet, HashMap};

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Value, json};

/// Longer samples are of no use in a completion, and nested repetitions would make them huge.
const MAX_SAMPLE_BYTES: usize = 4096;

/// The samples for one schema. Each list is ordered from short to long.
pub(super) struct Samples {
    /// Whole JSON values.
    pub(super) values: Vec<Vec<u8>>,
    /// Ways to finish a string, with the closing quote.
    pub(super) string_ends: Vec<Vec<u8>>,
}

impl Samples {
    pub(super) fn of(schema: &Value) -> Self {
        let mut collector = SampleCollector::default();
        // Recursive definitions get their samples from each other, so repeat until none gets shorter.
        loop {
            let before = collector.definitions.clone();
            collector.add_definition("#".to_owned(), schema);
            for section in ["$defs", "definitions"] {
                for (name, definition) in entries(&schema[section]) {
                    collector.add_definition(format!("#/{section}/{name}"), definition);
                }
            }
            if collector.definitions == before {
                break;
            }
        }
        let generic = ["0", "\"\"", "[]", "{}", "null"].map(str::to_owned);
        let values =
            collector.definitions.into_values().chain(collector.choices).chain(generic).map(String::into_bytes);
        let suffixes =
            collector.strings.iter().flat_map(|text| (1..text.len()).map(|start| text.as_bytes()[start..].to_vec()));
        Self { values: shortest_first(values), string_ends: shortest_first(suffixes) }
    }
}

fn shortest_first(samples: impl Iterator<Item = Vec<u8>>) -> Vec<Vec<u8>> {
    let ordered: BTreeSet<_> = samples.map(|sample| (sample.len(), sample)).collect();
    ordered.into_iter().map(|(_, sample)| sample).collect()
}

#[derive(Default)]
struct SampleCollector {
    /// The shortest sample so far for each `$ref` target.
    definitions: HashMap<String, String>,
    /// The shortest alternative of each `enum`, `anyOf` and list of types.
    choices: BTreeSet<String>,
    /// Quoted strings that fit a `format` or a pattern.
    strings: BTreeSet<String>,
}

impl SampleCollector {
    fn add_definition(&mut self, reference: String, schema: &Value) {
        let Some(sample) = self.shortest_sample(schema) else { return };
        if self.definitions.get(&reference).is_none_or(|known| sample.len() < known.len()) {
            self.definitions.insert(reference, sample);
        }
    }

    fn shortest_sample(&mut self, schema: &Value) -> Option<String> {
        let options: Vec<String> = if let Some(reference) = schema["$ref"].as_str() {
            return self.definitions.get(reference).cloned();
        } else if let Some(constant) = schema.get("const") {
            return Some(constant.to_string());
        } else if let Some(constants) = schema["enum"].as_array() {
            constants.iter().map(Value::to_string).collect()
        } else if let Some(branches) = schema["anyOf"].as_array() {
            branches.iter().filter_map(|branch| self.shortest_sample(branch)).collect()
        } else if let Some(kinds) = schema["type"].as_array() {
            kinds.iter().filter_map(|kind| self.sample_of_type(kind, schema)).collect()
        } else {
            return self.sample_of_type(&schema["type"], schema).filter(|sample| sample.len() <= MAX_SAMPLE_BYTES);
        };
        let choice = options.into_iter().min_by_key(String::len)?;
        self.choices.insert(choice.clone());
        Some(choice)
    }

    /// A short value of one JSON type. The optional parts of arrays and objects are visited too, for the sake of the
    /// samples found on the way.
    fn sample_of_type(&mut self, kind: &Value, schema: &Value) -> Option<String> {
        match kind.as_str() {
            Some("null") => Some("null".to_owned()),
            Some("boolean") => Some("true".to_owned()),
            Some("string") => Some(self.string_sample(schema)),
            Some("array") => self.array_sample(schema),
            Some("object") => self.object_sample(schema),
            _ => Some(number_sample(schema)),
        }
    }

    fn string_sample(&mut self, schema: &Value) -> String {
        let from_format = schema["format"].as_str().and_then(format_sample).map(str::to_owned);
        let text = from_format.or_else(|| schema["pattern"].as_str().and_then(pattern_sample)).unwrap_or_default();
        self.strings.insert(json!(text).to_string());
        let min_length = capped_count(&schema["minLength"]);
        let padded = format!("{text:a<min_length$}");
        json!(padded).to_string()
    }

    fn array_sample(&mut self, schema: &Value) -> Option<String> {
        let prefix_items: Vec<_> = match schema["prefixItems"].as_array() {
            Some(items) => items.iter().map(|item| self.shortest_sample(item)).collect(),
            None => Vec::new(),
        };
        let further_item = schema.get("items").and_then(|item| self.shortest_sample(item));
        let min_items = capped_count(&schema["minItems"]);
        let items = prefix_items.into_iter().chain(std::iter::repeat(further_item)).take(min_items);
        let items: Vec<_> = items.collect::<Option<_>>()?;
        Some(format!("[{}]", items.join(", ")))
    }

    fn object_sample(&mut self, schema: &Value) -> Option<String> {
        for (pattern, value) in entries(&schema["patternProperties"]) {
            if let Some(key) = pattern_sample(pattern) {
                self.strings.insert(json!(key).to_string());
            }
            self.shortest_sample(value);
        }
        self.shortest_sample(&schema["additionalProperties"]);

        let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let mut required_fields = Vec::new();
        for (name, field) in entries(&schema["properties"]) {
            let sample = self.shortest_sample(field);
            if is_required(name) {
                required_fields.push(sample.map(|value| format!("{}: {value}", json!(name))));
            }
        }
        let required_fields: Vec<_> = required_fields.into_iter().collect::<Option<_>>()?;
        Some(format!("{{{}}}", required_fields.join(", ")))
    }
}

/// The keys and values of a JSON object. Any other value has none.
fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The value of `minLength` or `minItems`: zero if absent, and at most [`MAX_SAMPLE_BYTES`].
fn capped_count(count: &Value) -> usize {
    count.as_u64().unwrap_or(0).min(MAX_SAMPLE_BYTES as u64) as usize
}

/// Zero, clamped to the schema's bounds. An exclusive bound counts as the inclusive bound one further in.
fn number_sample(schema: &Value) -> String {
    let bound = |keyword, shift: f64| schema[keyword].as_f64().map(|bound| bound + shift);
    let lower_bounds = [bound("minimum", 0.0), bound("exclusiveMinimum", 1.0)];
    let upper_bounds = [bound("maximum", 0.0), bound("exclusiveMaximum", -1.0)];
    let raised = lower_bounds.into_iter().flatten().fold(0.0, f64::max);
    upper_bounds.into_iter().flatten().fold(raised, f64::min).to_string()
}

/// A short string of each format that llguidance knows.
pub(super) fn format_sample(format: &str) -> Option<&'static str> {
    Some(match format {
        "date-time" => "2000-01-01T00:00:00Z",
        "date" => "2000-01-01",
        "time" => "00:00:00Z",
        "duration" => "P0D",
        "email" => "a@a",
        "hostname" => "a",
        "ipv4" => "0.0.0.0",
        "ipv6" => "::",
        "uri" => "a:",
        "uuid" => "00000000-0000-0000-0000-000000000000",
        _ => return None,
    })
}

fn pattern_sample(pattern: &str) -> Option<String> {
    shortest_match(&regex_syntax::parse(pattern).ok()?)
}

fn shortest_match(pattern: &Hir) -> Option<String> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(String::new()),
        HirKind::Literal(literal) => String::from_utf8(literal.0.to_vec()).ok(),
        HirKind::Class(Class::Unicode(class)) => {
            let contains = |letter: &char| class.iter().any(|range| (range.start()..=range.end()).contains(letter));
            let printable = ('a'..='z').chain(' '..='~').find(contains);
            let first = class.iter().next().map(|range| range.start());
            printable.or(first).map(String::from)
        }
        HirKind::Class(Class::Bytes(_)) => None,
        HirKind::Repetition(repetition) => {
            let once = shortest_match(&repetition.sub)?;
            let times = repetition.min as usize;
            (once.len().saturating_mul(times) <= MAX_SAMPLE_BYTES).then(|| once.repeat(times))
        }
        HirKind::Capture(group) => shortest_match(&group.sub),
        HirKind::Concat(parts) => parts.iter().map(shortest_match).collect(),
        HirKind::Alternation(options) => options.iter().filter_map(shortest_match).min_by_key(String::len),
    }
}
