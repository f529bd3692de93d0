//! Reads cases whose types are known only at run time, for `flock eval`. A case may expect only some fields.

use std::path::Path;

use serde_json::{Map, Value};

use super::Dataset;
use super::reader::{Layout, Reader};
use super::side::{EXPECTED_KEYS, INPUT_KEYS, Side};
use crate::data::decision::choices_of;
use crate::data::input::Decimal;
use crate::data::key::KeySchema;
use crate::data::schema::{self, Definition, Field, Kind, OutsideSchema, Presence, Shape};
use crate::data::types::{Payload, TypeInfo};
use crate::spec::{AgentSpec, OutputSpec, Take};
use crate::{Error, QuestionKind, Result, ValidationError};

/// One type of the inputs or of the expected values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub(crate) info: &'static TypeInfo,
    /// How many values it has. `None` is any number.
    pub(crate) count: Option<usize>,
    pub(crate) is_optional: bool,
}

impl Member {
    /// What `invoke` takes for an agent.
    pub(crate) fn inputs_of(agent: &AgentSpec<'_>) -> Vec<Self> {
        let mut members = Vec::<Self>::new();
        for (gate, slot) in agent.gates.iter().flat_map(|gate| gate.slots.iter().map(move |slot| (gate, slot))) {
            let count = match slot.take {
                Take::Count(count) if gate.batch.is_none() => Some(count),
                Take::Maybe | Take::First => Some(1),
                _ => None,
            };
            let is_always_there = (agent.gates.iter())
                .all(|gate| gate.slots.iter().any(|other| other.info.is(slot.info) && other.take != Take::Maybe));
            match members.iter_mut().find(|member| member.info.is(slot.info)) {
                Some(member) => member.count = member.count.filter(|_| member.count == count),
                None => members.push(Self { info: slot.info, count, is_optional: !is_always_there }),
            }
        }
        members
    }

    pub(crate) fn of_output(output: &OutputSpec) -> Self {
        Self { info: output.info, count: (output.amount.bounds().1 == 1).then_some(1), is_optional: true }
    }

    /// The values in what a case has for this member.
    pub(crate) fn values_in<'a>(&self, json: &'a Value) -> &'a [Value] {
        match json {
            Value::Array(items) if self.count != Some(1) => items,
            Value::Null if self.is_optional => &[],
            value => std::slice::from_ref(value),
        }
    }

    /// With `as_label`, a decision is written as its choice.
    fn field(&self, as_label: bool, definitions: &mut Vec<Definition>) -> Field {
        let mut shape = match self.info.question.filter(|_| as_label) {
            Some(question) if question.kind == QuestionKind::YesNo => Shape::of(Kind::Scalar("boolean")),
            Some(question) => Shape::of(Kind::Choice(choices_of(question).into_iter().map(Value::from).collect())),
            None => schema::read(self.info.name, &self.info.schema(), definitions).unwrap_or(Shape::of(Kind::Any)),
        };
        if self.count != Some(1) {
            shape = Shape::of(Kind::List(Box::new(shape)));
        }
        let presence = if self.is_optional { Presence::Nullable } else { Presence::Required };
        Field { name: self.info.name.to_owned(), shape, presence }
    }
}

pub(crate) type JsonInputs = Vec<(&'static TypeInfo, Value)>;

/// What the cases of a file may have.
pub(crate) struct CaseTypes {
    pub(crate) inputs: Vec<Member>,
    /// Each with a valid value of its type, if one could be made up.
    pub(crate) expected: Vec<(Member, Option<Value>)>,
    pub(crate) needs_expected: bool,
}

impl CaseTypes {
    /// What a case expects is an object by type name, or null.
    pub(crate) fn open(&self, path: &Path, decimal: Option<Decimal>) -> Result<Dataset<JsonInputs, Value>> {
        if self.inputs.is_empty() {
            return Err(Error::InvalidArgument("it takes no input, so there can be no cases for it".to_owned()));
        }
        let input = side(INPUT_KEYS, self.inputs.iter(), false);
        let expected = side(EXPECTED_KEYS, self.expected.iter().map(|(member, _)| member), true);
        let layout = Layout { needs_expected: self.needs_expected, ..Layout::new(input, expected) };
        let schemas = Vec::from_iter(self.expected.iter().map(|(member, _)| KeySchema::of_type(member.info.schema())));
        let convert = |input, expected| {
            Ok((self.inputs(&input, &layout.input)?, self.expected(expected, &layout.expected, &schemas)?))
        };
        Reader::new(&layout, &convert).open(path, decimal)
    }

    fn inputs(&self, by_type: &Value, side: &Side) -> Result<JsonInputs, String> {
        let mut inputs = Vec::new();
        for member in &self.inputs {
            let (info, given) = (member.info, &by_type[member.info.name]);
            let values = member.values_in(given);
            let has_count = member.count.is_none_or(|count| count == values.len()) || given.is_null();
            if !has_count {
                return Err(side.fault(info.name, format_args!("it must be a list of {}", member.count.unwrap_or(0))));
            }
            for value in values {
                read(info, value).map_err(|error| match value {
                    Value::Null => side.fault(info.name, "it is missing"),
                    _ => fault(side, &error),
                })?;
                inputs.push((info, value.clone()));
            }
        }
        if inputs.is_empty() { Err("it has no input: give it as `inputs`".to_owned()) } else { Ok(inputs) }
    }

    fn expected(&self, mut by_type: Value, side: &Side, schemas: &[KeySchema]) -> Result<Value, String> {
        for ((member, sample), schema) in self.expected.iter().zip(schemas) {
            let info = member.info;
            let checked = match (by_type.get_mut(info.name), sample) {
                _ if info.question.is_some() => Ok(()),
                (None | Some(Value::Null), _) => Ok(()),
                (Some(Value::Object(fields)), Some(Value::Object(sample))) if side.is_struct(info.name) => {
                    check_fields(info, fields, sample, schema)
                }
                (Some(Value::Object(_)), None) => Ok(()),
                (Some(given), _) => member.values_in(given).iter().try_for_each(|value| read(info, value).map(drop)),
            };
            checked.map_err(|error| fault(side, &error))?;
        }
        Ok(by_type)
    }
}

fn side<'a>(keys: &'static [&'static str], members: impl Iterator<Item = &'a Member>, is_partial: bool) -> Side {
    let mut definitions = Vec::new();
    let fields = members.map(|member| member.field(is_partial, &mut definitions)).collect();
    let schema = OutsideSchema { shape: Shape::of(Kind::Object(fields)), definitions };
    Side { keys, type_name: keys[0].to_owned(), schema, is_tuple: true, is_partial }
}

fn read(info: &TypeInfo, json: &Value) -> Result<Box<Payload>, ValidationError> {
    let payload = info.read_json(json)?;
    (info.methods.validate)(&*payload)?;
    Ok(payload)
}

fn fault(side: &Side, error: &ValidationError) -> String {
    side.fault(format!("{}.{}", error.type_name(), error.path()).trim_end_matches('.'), error.rule())
}

/// Checks some fields of a struct by putting them into a valid `sample`, and spells them as the type writes them.
fn check_fields(
    info: &TypeInfo,
    fields: &mut Map<String, Value>,
    sample: &Map<String, Value>,
    schema: &KeySchema,
) -> Result<(), ValidationError> {
    let whole: Map<_, _> = sample.clone().into_iter().chain(fields.clone()).collect();
    let is_all_given = whole.len() == fields.len();
    match read(info, &whole.into()) {
        Ok(payload) => {
            // A set is put in order, or the case would differ from its baseline in the next process.
            let written = info.methods.write_json(&*payload).map(|json| schema.encode(json));
            if let Ok(written) = written.and_then(|canonical| serde_json::from_slice::<Value>(&canonical.0)) {
                fields.iter_mut().for_each(|(name, value)| *value = written[name].clone());
            }
            Ok(())
        }
        Err(error) => {
            // A rule on the whole value may fail because of a field of the sample.
            let field = error.path().split(['.', '[']).next().unwrap_or_default();
            if is_all_given || fields.contains_key(field) { Err(error) } else { Ok(()) }
        }
    }
}
