//! Reads an agent's `workflow`, `tools` and `delegates`, and reports the keys that cannot stand beside them.

use super::Registry;
use super::cursor::{Cursor, unknown_name_message};
use crate::agent::behavior::Behavior;
use crate::spec::{AgentSpec, Amount};

/// The keys that an agent whose body is a workflow would ignore.
#[rustfmt::skip]
const IGNORED_BY_A_BODY: [&str; 10] = [
    "model", "temperature", "max_tokens", "engine", "tools", "mcp", "skills", "context", "examples", "decides",
];

/// `agent` is the table of an agent or of a fallback. The files that it names are among the workflows of `registry`.
pub(super) fn read(agent: &Cursor<'_>, registry: &Registry, behavior: &mut Behavior) {
    let [workflow, tools, delegates, best_of] = ["workflow", "tools", "delegates", "best_of"].map(|key| agent.get(key));
    let known_problems = agent.problems.borrow().len();
    if workflow.is_set() {
        read_body(&workflow, registry, behavior);
        for key in IGNORED_BY_A_BODY.map(|key| agent.get(key)) {
            key.report_if(key.is_set(), "the `workflow` does all the work: move this to an agent inside it");
        }
    } else {
        for item in tools.items() {
            read_tool(&item, registry, behavior);
        }
    }
    let has_callees = !behavior.callees.is_empty();
    let has_problems = agent.problems.borrow().len() > known_problems;
    delegates.report_if(
        delegates.json == true && !has_callees && !has_problems,
        "this lets an inner workflow read what the agent may, and the agent has none in `workflow` or `tools`",
    );
    best_of.report_if(
        best_of.is_set() && has_callees,
        "a run with `best_of` cannot wait for a workflow: move this to an agent inside that workflow",
    );
}

fn read_body(cursor: &Cursor<'_>, registry: &Registry, behavior: &mut Behavior) {
    let Some(name) = cursor.text() else { return };
    match registry.workflows.get(name) {
        Some(callee) => behavior.set_body_workflow(callee.clone()),
        None => {
            let unknown = unknown_name_message("registered workflow", name, registry.workflows.keys().map(|it| &**it));
            cursor.report(format_args!("{unknown} (the name of a file ends in `.toml`)"));
        }
    }
}

fn read_tool(cursor: &Cursor<'_>, registry: &Registry, behavior: &mut Behavior) {
    let Some(name) = cursor.text() else { return };
    match (registry.tools.get(name), registry.workflows.get(name)) {
        (Some((tool, states)), None) => {
            behavior.tools.push(tool.clone());
            behavior.states.extend(states);
        }
        (None, Some(callee)) => behavior.add_workflow_tools(callee.clone()),
        (Some(_), Some(_)) => cursor.report(format_args!("the registry has a tool and a workflow named `{name}`")),
        (None, None) => {
            let known = registry.tools.keys().chain(registry.workflows.keys()).map(String::as_str);
            cursor.report(unknown_name_message("registered tool", name, known));
        }
    }
}

/// Reports a `workflow` that cannot do the work of `spec`, which a fallback has from its first agent.
pub(super) fn check_body_fits(agent: &Cursor<'_>, spec: &AgentSpec<'_>) {
    let workflow = agent.get("workflow");
    if !workflow.is_set() {
        return;
    }
    workflow.report_if(spec.schedule.is_some(), "a schedule has no inputs to start a workflow with");
    workflow.report_if(
        spec.threshold.is_some() && !agent.get("decides").is_set(),
        "a workflow cannot stand in for a decision model",
    );
    workflow.report_if(
        spec.outputs.iter().any(|output| output.amount == Amount::Each),
        "the outputs of a workflow do not come in the order of a batch, so `fan_out` cannot be `each`",
    );
}
