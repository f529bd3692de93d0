//! Finds the examples and instructions that an agent cannot use, or that would teach it something wrong.

use super::Example;
use super::check::BoundChecks;
use crate::agent::behavior::Behavior;
use crate::agent::groups::BatchGroups;
use crate::spec::{AgentSpec, Amount, OutputSpec};
use crate::{AnyArtifact, Contract, QuestionKind};

/// One message for each.
pub(crate) fn problems(contract: &Contract, declared: &AgentSpec<'_>, behavior: &Behavior) -> Vec<String> {
    let (name, examples) = (contract.agent(), contract.examples());
    let lesson = match (examples, &behavior.teaching.instructions) {
        ([], None) => return Vec::new(),
        ([], Some(_)) => "instructions",
        _ => "examples",
    };
    if behavior.body.is_some() && !behavior.takes_ctx {
        return vec![format!("`{name}` has {lesson}, but is a fn that takes no `Ctx` and so never asks an engine")];
    }
    if let Some((info, _)) = behavior.signatures.first().filter(|_| !examples.is_empty()) {
        return vec![format!("`{name}` cannot have examples, since the fields of `{}` differ in each run", info.name)];
    }
    let problem = |(example, number): (&Example, usize)| {
        Some(format!("example {number} of `{name}`: {}", check_example(example, declared, behavior).err()?))
    };
    examples.iter().zip(1..).filter_map(problem).collect()
}

pub(crate) fn check_example(example: &Example, declared: &AgentSpec<'_>, behavior: &Behavior) -> Result<(), String> {
    check_types(example, declared)?;
    for artifact in example.inputs().iter().chain(example.outputs()) {
        (artifact.header().info.methods.validate)(artifact.payload()).map_err(|error| error.to_string())?;
    }
    for (position, output) in declared.outputs.iter().enumerate() {
        let groups = || BatchGroups::of_any_gate(declared.gates, example.inputs());
        let bounds = match output.amount {
            Amount::Each => groups().map(|it| (it.len(), it.len())).ok_or("its inputs are not whole groups")?,
            amount => amount.bounds(),
        };
        let count = example.outputs_of(output.info).count();
        output.check_count(count, bounds, "have").map_err(|problem| format!("it has {problem}"))?;
        let own_checks = behavior.checks.iter().filter(|check| check.output == position);
        let checks = BoundChecks::new(own_checks, output, example.inputs(), groups);
        for (item, value) in example.outputs_of(output.info).enumerate() {
            check_is_answer(value)?;
            checks.iter().try_for_each(|it| it.apply(value.payload(), item)).map_err(|error| error.to_string())?;
        }
    }
    let has_one = |output: &OutputSpec| example.outputs_of(output.info).count() == 1;
    if behavior.body.is_some() && !declared.outputs.iter().any(has_one) {
        return Err("a fn shows it to `ctx.generate`, which makes one value, and it has no single output".to_owned());
    }
    Ok(())
}

/// The compiler cannot see that an example is for another agent of the same name.
fn check_types(example: &Example, declared: &AgentSpec<'_>) -> Result<(), String> {
    let slots = || declared.gates.iter().flat_map(|gate| gate.slots);
    if let Some(input) = example.inputs().iter().find(|it| !slots().any(|slot| slot.info.is(it.header().info))) {
        return Err(format!("the agent does not consume {}", input.type_name()));
    }
    let is_published = |it: &AnyArtifact| declared.outputs.iter().any(|output| output.info.is(it.header().info));
    if let Some(output) = example.outputs().iter().find(|output| !is_published(output)) {
        return Err(format!("the agent does not publish {}", output.type_name()));
    }
    match (example.inputs(), declared.outputs) {
        (_, []) => Err("the agent publishes nothing".to_owned()),
        ([], _) if declared.schedule.is_none() => Err("it has no input".to_owned()),
        _ => Ok(()),
    }
}

/// Whether a model that wrote this would have given an answer that holds.
fn check_is_answer(output: &AnyArtifact) -> Result<(), String> {
    let Some((question, _)) = output.answer() else {
        return output.header().info.check_reads_back(output.payload()).map_err(|error| error.to_string());
    };
    if !output.is_unsure() {
        return Ok(());
    }
    let wanted = match question.kind() {
        QuestionKind::YesNo => "true or false",
        QuestionKind::Checklist => "a list of the items that get a yes",
        _ => "one of its options",
    };
    Err(format!("its answer to {} must be {wanted}", output.type_name()))
}
