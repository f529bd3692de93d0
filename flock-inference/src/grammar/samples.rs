//! Short pieces of JSON that are likely to fit somewhere in a schema.
//!
//! They lead out of recursive types and patterns. They are only guesses: the grammar has the last word.

use std::collections::{BTreeSet, HashMap};

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Value, json};

/// Longer samples are of no use as a way out, and nested repetitions would make them huge.
const MAX_SAMPLE_BYTES: usize = 4096;

/// Each list is ordered from short to long.
pub(super) struct Samples {
    pub(super) values: Vec<Vec<u8>>,
    /// Ways to finish a string, with the closing quote.
    pub(super) string_ends: Vec<Vec<u8>>,
}

impl Samples {
    pub(super) fn of(schema: &Value) -> Self {
        let mut search = Search::default();
        // Recursive definitions get their samples from each other, so repeat until none gets shorter.
        loop {
            let before = search.definitions.clone();
            search.define("#".to_owned(), schema);
            for section in ["$defs", "definitions"] {
                for (name, definition) in schema[section].as_object().into_iter().flatten() {
                    search.define(format!("#/{section}/{name}"), definition);
                }
            }
            if search.definitions == before {
                break;
            }
        }
        let plain = ["0", "\"\"", "[]", "{}", "null"].map(str::to_owned);
        let values = search.definitions.into_values().chain(search.choices).chain(plain).map(String::into_bytes);
        let ends =
            search.strings.iter().flat_map(|text| (1..text.len()).map(|start| text.as_bytes()[start..].to_vec()));
        Self { values: shortest_first(values), string_ends: shortest_first(ends) }
    }
}

fn shortest_first(samples: impl Iterator<Item = Vec<u8>>) -> Vec<Vec<u8>> {
    let ordered: BTreeSet<_> = samples.map(|sample| (sample.len(), sample)).collect();
    ordered.into_iter().map(|(_, sample)| sample).collect()
}

#[derive(Default)]
struct Search {
    definitions: HashMap<String, String>,
    choices: BTreeSet<String>,
    strings: BTreeSet<String>,
}

impl Search {
    fn define(&mut self, reference: String, schema: &Value) {
        let Some(sample) = self.smallest(schema) else { return };
        if self.definitions.get(&reference).is_none_or(|known| sample.len() < known.len()) {
            self.definitions.insert(reference, sample);
        }
    }

    fn smallest(&mut self, schema: &Value) -> Option<String> {
        let options: Vec<String> = if let Some(reference) = schema["$ref"].as_str() {
            return self.definitions.get(reference).cloned();
        } else if let Some(constant) = schema.get("const") {
            return Some(constant.to_string());
        } else if let Some(constants) = schema["enum"].as_array() {
            constants.iter().map(Value::to_string).collect()
        } else if let Some(branches) = schema["anyOf"].as_array() {
            branches.iter().filter_map(|branch| self.smallest(branch)).collect()
        } else if let Some(kinds) = schema["type"].as_array() {
            kinds.iter().filter_map(|kind| self.of_type(kind, schema)).collect()
        } else {
            return self.of_type(&schema["type"], schema).filter(|sample| sample.len() <= MAX_SAMPLE_BYTES);
        };
        let choice = options.into_iter().min_by_key(String::len)?;
        self.choices.insert(choice.clone());
        Some(choice)
    }

    /// Optional parts are visited too, for the sake of the samples found on the way.
    fn of_type(&mut self, kind: &Value, schema: &Value) -> Option<String> {
        let count = |keyword| schema[keyword].as_u64().unwrap_or(0).min(MAX_SAMPLE_BYTES as u64) as usize;
        Some(match kind.as_str() {
            Some("null") => "null".to_owned(),
            Some("boolean") => "true".to_owned(),
            Some("string") => {
                let format = schema["format"].as_str().and_then(format_sample).map(str::to_owned);
                let text = format.or_else(|| schema["pattern"].as_str().and_then(pattern_sample)).unwrap_or_default();
                self.strings.insert(json!(text).to_string());
                json!(format!("{text:a<0$}", count("minLength"))).to_string()
            }
            Some("array") => {
                let fixed: Vec<_> =
                    schema["prefixItems"].as_array().into_iter().flatten().map(|item| self.smallest(item)).collect();
                let item = schema.get("items").and_then(|item| self.smallest(item));
                let items = fixed.into_iter().chain(std::iter::repeat(item)).take(count("minItems"));
                format!("[{}]", items.collect::<Option<Vec<_>>>()?.join(", "))
            }
            Some("object") => {
                for (pattern, value) in schema["patternProperties"].as_object().into_iter().flatten() {
                    self.strings.extend(pattern_sample(pattern).map(|key| json!(key).to_string()));
                    self.smallest(value);
                }
                self.smallest(&schema["additionalProperties"]);
                let required = |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
                let mut fields = Vec::new();
                for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                    let sample = self.smallest(field).map(|value| format!("{}: {value}", json!(name)));
                    fields.extend(required(name).then_some(sample));
                }
                format!("{{{}}}", fields.into_iter().collect::<Option<Vec<_>>>()?.join(", "))
            }
            _ => {
                let bound = |keyword, shift: f64| schema[keyword].as_f64().map(|bound| bound + shift);
                let least = [bound("minimum", 0.0), bound("exclusiveMinimum", 1.0)].into_iter().flatten();
                let most = [bound("maximum", 0.0), bound("exclusiveMaximum", -1.0)].into_iter().flatten();
                most.fold(least.fold(0.0, f64::max), f64::min).to_string()
            }
        })
    }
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
            ('a'..='z')
                .chain(' '..='~')
                .find(contains)
                .or(class.iter().next().map(|range| range.start()))
                .map(String::from)
        }
        HirKind::Class(Class::Bytes(_)) => None,
        HirKind::Repetition(repetition) => {
            let (once, times) = (shortest_match(&repetition.sub)?, repetition.min as usize);
            (once.len().saturating_mul(times) <= MAX_SAMPLE_BYTES).then(|| once.repeat(times))
        }
        HirKind::Capture(group) => shortest_match(&group.sub),
        HirKind::Concat(parts) => parts.iter().map(shortest_match).collect(),
        HirKind::Alternation(options) => options.iter().filter_map(shortest_match).min_by_key(String::len),
    }
}
