//! Makes a case of each record of a file, whatever its format, and collects what is wrong or left over.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value, json};

use super::places::{Place, Places};
use super::side::Side;
use super::{Case, Dataset, Description, default_name};
use crate::data::input::columns::list;

/// The reading stops at this many bad cases.
const MAX_PROBLEMS: usize = 10;

/// The one evaluator of pydantic-evals that asks for what Flock does by default.
const EXACT_MATCH: &str = "EqualsExpected";

/// A case as its file has it. `null` stands for what it lacks.
#[derive(Default)]
pub(super) struct Written {
    name: Value,
    pub(super) input: Value,
    pub(super) expected: Value,
    metadata: Value,
    evaluators: Value,
    /// The keys or columns that belong nowhere else.
    pub(super) others: Map<String, Value>,
}

impl Written {
    pub(super) fn put(&mut self, place: &Place, value: Value) -> Result<(), String> {
        let (mut target, path) = match place {
            Place::Name => (&mut self.name, &[][..]),
            Place::Input(path) => (&mut self.input, &path[..]),
            Place::Expected(path) => (&mut self.expected, &path[..]),
        };
        let twice = || "another key gives the same value".to_owned();
        for key in path {
            if !target.is_object() && !target.is_null() {
                return Err(twice());
            }
            target = &mut target[key];
        }
        if !target.is_null() {
            return Err(twice());
        }
        *target = value;
        Ok(())
    }
}

/// Makes the two values of a case from their JSON, and checks their field rules.
pub(super) type Convert<'a, In, Expected> = &'a dyn Fn(Value, Value) -> Result<(In, Expected), String>;

/// What the cases of a file are made of.
pub(super) struct Layout {
    pub(super) input: Side,
    pub(super) expected: Side,
    pub(super) places: Places,
    /// Whether each case must have an expected value.
    pub(super) needs_expected: bool,
}

impl Layout {
    pub(super) fn new(input: Side, expected: Side) -> Self {
        Self { places: Places::new(&input, &expected), needs_expected: !expected.is_optional(), input, expected }
    }

    /// Sorts the keys of a JSON object. It has its input under one key, or is flat like a row of a table.
    pub(super) fn sort(&self, record: Value) -> Result<Written, String> {
        let Value::Object(mut record) = record else {
            return Err(r#"a case is an object, such as {"inputs": .., "expected_output": ..}"#.to_owned());
        };
        let holds_input =
            |key: &&&str| record.get(**key).is_some_and(|it| it.is_object() || !self.input.has_field(key));
        let input = self.input.keys.iter().find(holds_input).and_then(|key| record.shift_remove(*key));
        let is_flat = input.is_none();
        let is_field = |key: &str| is_flat && (self.input.has_field(key) || self.expected.has_field(key));
        // Such as a model's `output` beside a person's `label`.
        let mut expected_keys = self.expected.keys.iter().filter(|key| !is_field(key) && record.contains_key(**key));
        if let Some((first, second)) = expected_keys.next().zip(expected_keys.next()) {
            return Err(format!("both `{first}` and `{second}` could be the expected value: rename one"));
        }
        let mut take = |key: &str| if is_field(key) { None } else { record.shift_remove(key) };
        let expected = self.expected.keys.iter().find_map(|key| take(key));
        let has_expected = expected.is_some();
        let mut written = Written {
            name: take("name").unwrap_or_default(),
            input: input.unwrap_or_default(),
            expected: expected.unwrap_or_default(),
            metadata: take("metadata").unwrap_or_default(),
            evaluators: take("evaluators").unwrap_or_default(),
            others: Map::new(),
        };
        for (key, value) in record {
            if is_flat || !has_expected {
                self.places.check_not_ambiguous(&key)?;
            }
            let is_open = |place: &Place| match place {
                Place::Name => written.name.is_null(),
                Place::Input(_) => is_flat,
                Place::Expected(_) => !has_expected,
            };
            match self.places.of(&key).filter(is_open) {
                Some(place) => written.put(&place, value).map_err(|why| format!("`{key:.60}`: {why}"))?,
                None => _ = written.others.insert(key, value),
            }
        }
        Ok(written)
    }
}

pub(super) struct Reader<'a, In, Expected> {
    pub(super) layout: &'a Layout,
    convert: Convert<'a, In, Expected>,
    cases: Vec<Case<In, Expected>>,
    pub(super) description: Description,
    problems: Vec<String>,
    lines_by_name: HashMap<String, usize>,
    kept_as_metadata: BTreeSet<String>,
    left_out_of_inputs: BTreeSet<String>,
}

impl<'a, In, Expected> Reader<'a, In, Expected> {
    pub(super) fn new(layout: &'a Layout, convert: Convert<'a, In, Expected>) -> Self {
        Self {
            layout,
            convert,
            cases: Vec::new(),
            description: Description::default(),
            problems: Vec::new(),
            lines_by_name: HashMap::new(),
            kept_as_metadata: BTreeSet::new(),
            left_out_of_inputs: BTreeSet::new(),
        }
    }

    /// Adds the case that begins on `line`. False if the reading should stop.
    pub(super) fn add(&mut self, line: usize, written: Result<Written, String>) -> bool {
        match written.and_then(|written| self.case(line, written)) {
            Ok(case) => self.cases.push(case),
            Err(why) => self.problems.push(format!("line {line}: {why}")),
        }
        self.problems.len() < MAX_PROBLEMS
    }

    fn case(&mut self, line: usize, written: Written) -> Result<Case<In, Expected>, String> {
        let Written { name, input, expected, metadata, evaluators, others } = written;
        let name = match name {
            Value::Null => default_name(self.cases.len() + self.problems.len()),
            Value::String(name) => name,
            Value::Number(number) => number.to_string(),
            _ => return Err("`name` must be text".to_owned()),
        };
        if let Some(first) = self.lines_by_name.insert(name.clone(), line) {
            return Err(format!("the case on line {first} is named `{name:.60}` too: give each its own `name`"));
        }
        let evaluators = match evaluators {
            Value::Null => Vec::new(),
            Value::Array(evaluators) => evaluators,
            _ => return Err("`evaluators` must be a list".to_owned()),
        };
        let lacks = |what: &str, key: &str| match Vec::from_iter(others.keys())[..] {
            [] => format!("it has no {what}: give it as `{key}`"),
            ref keys => format!("it has no {what}: give it as `{key}`, which is not among {}", list(keys)),
        };
        if input.is_null() && !self.layout.input.is_optional() {
            return Err(lacks("input", "inputs"));
        }
        if expected.is_null() && self.layout.needs_expected {
            return Err(lacks("expected value", "expected"));
        }
        let (input, expected) = self.values(input, expected)?;
        self.kept_as_metadata.extend(others.keys().cloned());
        Ok(Case { name, input, expected, metadata: with_others(metadata, others), evaluators })
    }

    fn values(&mut self, input: Value, mut expected: Value) -> Result<(In, Expected), String> {
        let mut unknown = Vec::new();
        let input = self.layout.input.read(input, &mut unknown)?;
        self.left_out_of_inputs.extend(unknown.drain(..));
        if !expected.is_null() {
            expected = self.layout.expected.read(expected, &mut unknown)?;
        }
        // To leave it out would change the right answer.
        if let Some(path) = unknown.first() {
            return Err(format!("`{path}`: there is no such field"));
        }
        (self.convert)(input, expected)
    }

    pub(super) fn finish(self) -> Result<Dataset<In, Expected>, String> {
        let Self { cases, mut description, mut problems, kept_as_metadata, left_out_of_inputs, .. } = self;
        if problems.len() == MAX_PROBLEMS {
            problems.push("nothing after that was read".to_owned());
        }
        if !problems.is_empty() {
            return Err(problems.join("\n  "));
        }
        let of_cases = cases.iter().flat_map(|case| &case.evaluators);
        let evaluators = description.evaluators.iter().chain(&description.report_evaluators).chain(of_cases);
        let not_run = evaluators.map(evaluator_name).filter(|name| name != EXACT_MATCH).collect();
        for (what, names) in [
            ("These name no field, and are kept as metadata", kept_as_metadata),
            ("These name no field, and are left out", left_out_of_inputs),
            ("These evaluators of pydantic-evals are kept, and Flock does not run them", not_run),
        ] {
            if !names.is_empty() {
                description.notes.push(format!("{what}: {}", list(&Vec::from_iter(names))));
            }
        }
        Ok(Dataset { cases, description })
    }
}

fn with_others(metadata: Value, mut others: Map<String, Value>) -> Value {
    match metadata {
        _ if others.is_empty() => return metadata,
        Value::Null => {}
        Value::Object(own) if own.keys().all(|key| !others.contains_key(key)) => others.extend(own),
        own => _ = others.insert("metadata".to_owned(), own),
    }
    json!(others)
}

/// An evaluator is its name, `{name: arguments}`, or `{"name": .., "arguments": ..}`.
fn evaluator_name(evaluator: &Value) -> String {
    let first_key = || evaluator.as_object()?.keys().next().map(String::as_str);
    let name = evaluator.as_str().or_else(|| evaluator["name"].as_str()).or_else(first_key);
    name.map_or_else(|| evaluator.to_string(), str::to_owned)
}
