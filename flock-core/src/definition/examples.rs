//! Reads an agent's `examples`.

use serde_json::{Value as Json, json};

use super::Registry;
use super::cursor::Cursor;
use crate::agent::behavior::Behavior;
use crate::agent::teaching::check_example;
use crate::data::types::{TypeInfo, Value};
use crate::spec::{AgentSpec, Amount, GateSpec, SlotSpec, Take};
use crate::{Example, ExpectedOutput, QuestionInfo, QuestionKind};

/// A type among the inputs or the outputs of an agent.
struct Part {
    info: &'static TypeInfo,
    /// Whether an example has a list of it.
    is_list: bool,
}

/// Each example is a table of `input` and `output`.
pub(super) fn read(examples: &Cursor<'_>, agent: &AgentSpec<'_>, behavior: &mut Behavior, registry: &Registry) {
    if agent.outputs.is_empty() {
        return examples.report("this applies to outputs, and the agent has none");
    }
    let mut names = agent.outputs.iter().map(|output| output.info.name);
    if let Some(name) = names.find(|name| registry.signatures.contains_key(*name)) {
        return examples.report(format_args!("there can be none, since the fields of `{name}` differ in each run"));
    }
    let read = examples.items().into_iter().filter_map(|example| read_example(&example, agent, behavior)).collect();
    behavior.teaching.set_examples(read);
}

fn read_example(cursor: &Cursor<'_>, agent: &AgentSpec<'_>, behavior: &Behavior) -> Option<Example> {
    let [input, output] = cursor.fields(["input", "output"]);
    if !output.is_set() || input.is_set() == agent.schedule.is_some() {
        let wanted = if agent.schedule.is_some() { "an `output` alone" } else { "an `input` and an `output`" };
        return cursor.fail(format_args!("an example of this agent is a table with {wanted}"));
    }
    let published = agent.outputs.iter().map(|it| Part { info: it.info, is_list: it.amount != Amount::One });
    let inputs = if input.is_set() { read_side(&input, &consumed_by(agent)) } else { Some(Vec::new()) };
    let outputs = read_side(&output, &published.collect::<Vec<_>>());
    let (inputs, outputs) = (inputs?, outputs?);
    if input.is_set() && !agent.gates.iter().any(|gate| takes(gate, &inputs)) {
        return input.fail("the agent never runs on these: give each type of one gate, as often as the gate takes it");
    }
    let example = Example::of_values(inputs, outputs);
    cursor.ok_or_report(check_example(&example, agent, behavior))?;
    Some(example)
}

/// Each type once, in order of first mention.
fn consumed_by(agent: &AgentSpec<'_>) -> Vec<Part> {
    let mut parts = Vec::<Part>::new();
    for gate in agent.gates {
        for slot in gate.slots {
            let is_list = gate.batch.is_some() || matches!(slot.take, Take::Count(2..) | Take::All { .. });
            match parts.iter_mut().find(|part| part.info.is(slot.info)) {
                Some(part) => part.is_list |= is_list,
                None => parts.push(Part { info: slot.info, is_list }),
            }
        }
    }
    parts
}

fn takes(gate: &GateSpec, inputs: &[Value]) -> bool {
    let is_filled = |slot: &SlotSpec| {
        let given = inputs.iter().filter(|input| input.info.is(slot.info)).count();
        match slot.take {
            Take::Count(count) if gate.batch.is_some() => given > 0 && given % count == 0,
            Take::Count(count) => given == count,
            Take::All { .. } => true,
            Take::Maybe => given <= 1,
            Take::First => given == 1,
        }
    };
    let has_slot = |input: &Value| gate.slots.iter().any(|slot| slot.info.is(input.info));
    gate.slots.iter().all(is_filled) && inputs.iter().all(has_slot)
}

/// Reads the values of the only part, or a table of them by type name.
fn read_side(cursor: &Cursor<'_>, parts: &[Part]) -> Option<Vec<Value>> {
    let known_problems = cursor.problems.borrow().len();
    if parts.len() > 1 {
        cursor.report_other_keys(&Vec::from_iter(parts.iter().map(|part| part.info.name)));
    }
    let mut values = Vec::new();
    for part in parts {
        let given = if parts.len() > 1 { cursor.get(part.info.name) } else { cursor.clone() };
        let items = if part.is_list || !given.is_set() { given.items() } else { vec![given] };
        values.extend(items.iter().filter_map(|item| read_value(item, part.info)));
    }
    (cursor.problems.borrow().len() == known_problems).then_some(values)
}

/// A misspelt field is refused, since the example would otherwise teach a model to leave it out.
fn read_value(cursor: &Cursor<'_>, info: &'static TypeInfo) -> Option<Value> {
    let json = match info.question {
        Some(question) => read_label(cursor, question)?,
        None => cursor.json.clone(),
    };
    let value = cursor.ok_or_report(ExpectedOutput::new(info, Amount::One).read(&json, 0))?;
    cursor.ok_or_report(info.check_nothing_dropped(&json, &*value.payload))?;
    Some(value)
}

/// The JSON of a decision that is sure of the label.
fn read_label(cursor: &Cursor<'_>, question: &QuestionInfo) -> Option<Json> {
    let options: Vec<_> = question.options().iter().map(|(name, _)| (*name, *name)).collect();
    let chosen = match question.kind() {
        QuestionKind::YesNo => vec![if cursor.flag()? { "yes" } else { "no" }],
        QuestionKind::Checklist => cursor.items().iter().filter_map(|item| item.choice(&options)).collect(),
        _ => vec![cursor.choice(&options)?],
    };
    let probabilities = options.iter().map(|(name, _)| (*name, f64::from(chosen.contains(name))));
    Some(json!({ "probabilities": Json::from_iter(probabilities) }))
}
