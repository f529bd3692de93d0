//! The one JSON object that holds all the outputs of a run.

use std::cell::LazyCell;
use std::ops::RangeInclusive;

use flock_core::unstable::add_whole_json;
use flock_core::{Contract, EngineReply, ExpectedOutput};
use serde_json::{Map, Value};

use crate::chat::OutputSchema;
use crate::extract::extract;
use crate::schema::{self, Decode, Definition, Dialect, Field, Kind, Reading, Shape};
use crate::{LlmError, numbered, prompt};

/// Beyond this many faults, a re-ask would only distract.
const MAX_FAULTS: usize = 5;

/// An example has no reasoning, and an empty text would teach a model to write none.
const REASONING_OF_AN_EXAMPLE: &str = "(The steps are left out of this example. A real answer has them here.)";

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
            if json.to_string().contains(r#""format":"data-url""#) {
                let reason = "it has an `Image` or a `Document`, which a language model can read but not make";
                return Err(unfit(reason.to_owned()));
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

    /// The reply that has these values, which are the JSON of each output's Rust type.
    pub(crate) fn write(&self, values: &[Vec<Value>]) -> String {
        let members = self.outputs.iter().zip(values).map(|(output, values)| match &values[..] {
            [only] if is_single(output) => only.clone(),
            _ if output.is_for_each() => numbered::items(values),
            _ => values.clone().into(),
        });
        let reasoning = self.reasoning.iter().map(|field| (field, REASONING_OF_AN_EXAMPLE.into()));
        let members = reasoning.chain(self.fields.iter().zip(members));
        let mut json: Value = members.map(|(field, member)| (&*field.name, member)).collect();
        if self.sole_struct().is_some() {
            json = json[&self.fields[0].name].take();
        }
        prompt::spell(json, &self.shape(), &self.definitions).to_string()
    }

    /// The validated outputs and the reasoning in a model's reply, or what is wrong with it, in words for the model.
    pub(crate) fn parse(&self, reply: &str) -> Result<(EngineReply, Option<String>), String> {
        let mut json = extract(reply, |json| self.has_wanted_field(json))?;
        let reasoning = self.take_reasoning(&mut json);
        let mut wrapper = self.wrapped(json)?;
        let (mut outputs, mut faults) = (EngineReply::new(), Vec::new());
        for (output, field) in self.outputs.iter().zip(&self.fields) {
            let json = wrapper.shift_remove(&field.name);
            // After a fault the rest is only checked, so that one re-ask can name them all.
            faults.extend(self.add(&mut outputs, json, output, field).err().into_iter().flatten());
        }
        faults.truncate(MAX_FAULTS);
        if faults.is_empty() { Ok((outputs, reasoning)) } else { Err(faults.join("; ")) }
    }

    fn take_reasoning(&self, json: &mut Value) -> Option<String> {
        let name = &self.reasoning.as_ref()?.name;
        // Without the wrapper, a field of that name may be the output's own.
        let is_own = match &self.fields[..] {
            [Field { name: wrapper, shape: Shape { kind: Kind::Object(fields), .. }, .. }] => {
                json.get(wrapper).is_none() && fields.iter().any(|field| field.name == *name)
            }
            _ => false,
        };
        let reasoning = if is_own { json.get(name)?.clone() } else { json.as_object_mut()?.shift_remove(name)? };
        reasoning.as_str().map(str::to_owned)
    }

    fn top_fields(&self) -> &[Field] {
        match self.sole_struct().map(|shape| &shape.kind) {
            Some(Kind::Object(fields)) => fields,
            _ => &self.fields,
        }
    }

    /// The keys that may hold outputs at the top of a reply, with or without its wrapper. The reasoning's is never one.
    pub(crate) fn keys(&self) -> Vec<String> {
        let sole_shapes = if let [only] = &self.fields[..] { only.shape.branches() } else { &[] };
        let sole_shapes = sole_shapes.iter().flat_map(|shape| match shape.kind {
            Kind::Recursive(position) => self.definitions[position].shape.branches(),
            _ => std::slice::from_ref(shape),
        });
        let own_fields =
            sole_shapes.flat_map(|shape| if let Kind::Object(fields) = &shape.kind { &fields[..] } else { &[] });
        let keys = self.fields.iter().chain(own_fields).map(|field| &field.name);
        keys.filter(|key| self.reasoning.as_ref().is_none_or(|reasoning| reasoning.name != **key)).cloned().collect()
    }

    fn has_wanted_field(&self, json: &Value) -> bool {
        has_any(json, self.top_fields())
    }

    /// Whether the JSON is meant as the answer, be it valid or not.
    pub(crate) fn is_attempted_by(&self, json: &Value) -> bool {
        let has_only_own_keys = |object| schema::unknown_key(object, self.top_fields()).is_none();
        json.as_object().is_some_and(has_only_own_keys) || self.parse(&json.to_string()).is_ok()
    }

    /// The object with a field for each output. A model that is not held to the schema may leave it out, or add it.
    fn wrapped(&self, json: Value) -> Result<Map<String, Value>, String> {
        if let [only] = &self.fields[..] {
            let is_own_field = self.sole_struct().is_some() && self.has_wanted_field(&json);
            // Any object at all would pass for one of these, even one that reports an error.
            let is_free = only.shape.branches().iter().any(|branch| matches!(branch.kind, Kind::Map(_) | Kind::Any));
            if is_own_field || json.get(&only.name).is_none() && !(is_free && json.is_object()) {
                return Ok(Map::from_iter([(only.name.clone(), json)]));
            }
        }
        let Value::Object(mut wrapper) = json else { return Err("the reply must be a JSON object".to_owned()) };
        // It may also do both. Nothing is lost with a member that only repeats one of the output's.
        if let [only] = &self.fields[..]
            && let Some(Value::Object(output)) = wrapper.get(&only.name).cloned()
        {
            wrapper.retain(|key, value| *key == only.name || output.get(key) != Some(value));
        }
        schema::unknown_key(&wrapper, &self.fields).map_or(Ok(wrapper), Err)
    }

    /// Where the schema allows any value, only the type knows whether `"12.50"` or `"[1]"` is a string or JSON text.
    fn add(
        &self,
        outputs: &mut EngineReply,
        json: Option<Value>,
        output: &ExpectedOutput,
        field: &Field,
    ) -> Result<(), Vec<String>> {
        let invalid = |fault| vec![format!("invalid {}: {fault}", output.type_name())];
        let json = json.ok_or_else(|| invalid(format!("the field `{}` is missing", field.name)))?;
        let items = |decode| self.items(json.clone(), output, field, decode);
        let other_readings = LazyCell::new(|| [Decode::Nothing, Decode::Everything].map(items));
        let mut faults = Vec::new();
        for (n, item) in items(Decode::ObjectsAndLists).map_err(invalid)?.iter().enumerate() {
            let Err(fault) = add_whole_json(outputs, output, n, item) else { continue };
            let mut others = other_readings.iter().flatten().filter_map(|items| items.get(n));
            if others.any(|other| other != item && add_whole_json(outputs, output, n, other).is_ok()) {
                continue;
            }
            faults.push(match output {
                _ if output.is_for_each() => format!("the item for input {}: {fault}", n + 1),
                _ if is_single(output) => fault.to_string(),
                _ => format!("item {n}: {fault}"),
            });
        }
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }

    fn items(&self, json: Value, output: &ExpectedOutput, field: &Field, decode: Decode) -> Result<Vec<Value>, String> {
        check_not_blank(&json, &field.shape, output.is_for_each())?;
        match schema::restore(json, &field.shape, &self.definitions, Reading::Answer(decode))? {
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

fn has_any(json: &Value, fields: &[Field]) -> bool {
    fields.iter().any(|field| json.get(&field.name).is_some())
}

/// A struct whose fields are all optional can be read from an object that says nothing about it.
fn check_not_blank(json: &Value, shape: &Shape, is_numbered: bool) -> Result<(), String> {
    match (&shape.kind, json) {
        (Kind::List(item), Value::Array(items)) => {
            items.iter().try_for_each(|json| check_not_blank(json, item, is_numbered))
        }
        (Kind::Object(fields), _) if is_numbered => {
            fields.iter().try_for_each(|field| check_not_blank(&json[&field.name], &field.shape, false))
        }
        (Kind::Object(fields), Value::Object(_)) if !fields.is_empty() && !has_any(json, fields) => {
            Err(format!("it has none of the fields {}", schema::field_names(fields)))
        }
        _ => Ok(()),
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
