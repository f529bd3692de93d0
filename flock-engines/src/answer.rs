//! The one JSON object that holds all the outputs of a run.

use std::ops::RangeInclusive;

use flock_core::{Contract, EngineReply, ExpectedOutput};
use serde_json::Value;

use crate::chat::OutputSchema;
use crate::extract::extract;
use crate::schema::{self, Definition, Dialect, Field, Kind, Shape};
use crate::{LlmError, numbered};

/// Beyond this many faults, a re-ask would only distract.
const MAX_FAULTS: usize = 5;

pub(crate) struct Answer<'a> {
    outputs: &'a [ExpectedOutput],
    /// One for each output.
    fields: Vec<Field>,
    /// It comes first, so that the model thinks before it answers.
    reasoning: Option<Field>,
    pub(crate) definitions: Vec<Definition>,
}

impl<'a> Answer<'a> {
    pub(crate) fn to(contract: &'a Contract, with_reasoning: bool) -> Result<Self, LlmError> {
        let (mut fields, mut definitions) = (Vec::<Field>::new(), Vec::new());
        for output in contract.outputs() {
            let type_name = output.type_name();
            let (json, unfit) =
                (output.schema(), |reason| LlmError::Schema { type_name: type_name.to_owned(), reason });
            if json.to_string().contains(r#""contentMediaType":"image/*""#) {
                return Err(unfit("it has an `Image`, which a language model can read but not make".to_owned()));
            }
            let mut shape = schema::read(type_name, &json, &mut definitions).map_err(unfit)?;
            if output.is_for_each() {
                shape = numbered::item(shape, *output.count().end());
            }
            let name = schema::legal_name(type_name, |name| fields.iter().any(|field| field.name == name));
            fields.push(Field::required(name, if is_single(output) { shape } else { list_of(shape, output.count()) }));
        }
        let reasoning = with_reasoning.then(|| {
            let name = schema::legal_name("reasoning", |name| fields.iter().any(|field| field.name == name));
            let description = "Think the task through step by step, before you write the other fields.".to_owned();
            Field::required(name, Shape { description, ..Shape::of(Kind::Scalar("string")) })
        });
        Ok(Self { outputs: contract.outputs(), fields, reasoning, definitions })
    }

    pub(crate) fn has_reasoning(&self) -> bool {
        self.reasoning.is_some()
    }

    /// The struct that is the whole answer. Anything else is wrapped, because providers want an object at the root.
    fn sole_struct(&self) -> Option<&Shape> {
        match &self.fields[..] {
            [only] if matches!(only.shape.kind, Kind::Object(_)) && !self.has_reasoning() => Some(&only.shape),
            _ => None,
        }
    }

    pub(crate) fn shape(&self) -> Shape {
        let fields = || self.reasoning.iter().chain(&self.fields).cloned().collect();
        self.sole_struct().cloned().unwrap_or_else(|| Shape::of(Kind::Object(fields())))
    }

    /// The name of the type, or of the types.
    pub(crate) fn title(&self) -> String {
        self.outputs.iter().map(ExpectedOutput::type_name).collect::<Vec<_>>().join(" and ")
    }

    pub(crate) fn schema(&self, dialect: Dialect) -> Option<OutputSchema> {
        let schema = schema::write(&self.shape(), &self.definitions, dialect)?;
        Some(OutputSchema { name: schema::legal_name(&self.title(), |_| false), schema })
    }

    /// The validated outputs and the reasoning in a model's reply, or what is wrong with it, in words for the model.
    pub(crate) fn parse(&self, reply: &str) -> Result<(EngineReply, Option<String>), String> {
        let top = match self.sole_struct().map(|shape| &shape.kind) {
            Some(Kind::Object(fields)) => fields,
            _ => &self.fields,
        };
        let mut json = extract(reply, |json| top.iter().any(|field| json.get(&field.name).is_some()))?;
        let reasoning = self.reasoning.as_ref().and_then(|field| json.get(&field.name)?.as_str()).map(str::to_owned);
        if let [only] = &self.fields[..] {
            // A model that is not held to the schema may leave the wrapper out, or add one.
            let own_field = self.sole_struct().is_some() && top.iter().any(|field| json.get(&field.name).is_some());
            if own_field || json.get(&only.name).is_none() {
                json = Value::from_iter([(only.name.clone(), json)]);
            }
        }
        let (mut values, mut faults) = (Vec::new(), Vec::new());
        for (output, field) in self.outputs.iter().zip(&self.fields) {
            match self.items(json.get_mut(&field.name).map(Value::take), output, field) {
                Ok(items) => values.extend(items.into_iter().enumerate().map(|(n, item)| (output, n, item))),
                Err(fault) => faults.push(format!("invalid {}: {fault}", output.type_name())),
            }
        }
        let mut outputs = EngineReply::new();
        for (output, n, item) in values {
            // After a fault the rest is only checked, so that one re-ask can name them all.
            outputs = outputs.with_json(output, &item).unwrap_or_else(|fault| {
                faults.push(match output {
                    _ if output.is_for_each() => format!("the item for input {}: {fault}", n + 1),
                    _ if is_single(output) => fault.to_string(),
                    _ => format!("item {n}: {fault}"),
                });
                EngineReply::new()
            });
        }
        faults.truncate(MAX_FAULTS);
        if faults.is_empty() { Ok((outputs, reasoning)) } else { Err(faults.join("; ")) }
    }

    fn items(&self, json: Option<Value>, output: &ExpectedOutput, field: &Field) -> Result<Vec<Value>, String> {
        let json = json.ok_or_else(|| format!("the field `{}` is missing", field.name))?;
        match schema::restore(json, &field.shape, &self.definitions)? {
            value if is_single(output) => Ok(vec![value]),
            Value::Array(items) if output.is_for_each() => numbered::in_order(items, *output.count().start()),
            Value::Array(items) if output.count().contains(&items.len()) => Ok(items),
            Value::Array(items) => {
                Err(format!("`{}` must have {} items, but has {}", field.name, in_words(output.count()), items.len()))
            }
            _ => Err(format!("`{}` must be a list", field.name)),
        }
    }
}

fn is_single(output: &ExpectedOutput) -> bool {
    output.count() == (1..=1) && !output.is_for_each()
}

fn list_of(item: Shape, count: RangeInclusive<usize>) -> Shape {
    let mut list = Shape::of(Kind::List(Box::new(item)));
    if *count.start() > 0 {
        list.rules.insert("minItems".to_owned(), (*count.start()).into());
    }
    if *count.end() < usize::MAX {
        list.rules.insert("maxItems".to_owned(), (*count.end()).into());
    }
    list
}

fn in_words(count: RangeInclusive<usize>) -> String {
    match count.into_inner() {
        (least, usize::MAX) => format!("at least {least}"),
        (least, most) if least == most => format!("exactly {least}"),
        (least, most) => format!("{least} to {most}"),
    }
}
