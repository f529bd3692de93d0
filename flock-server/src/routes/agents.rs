//! Describes agents, and runs one.

use axum::Json;
use axum::http::StatusCode;
use flock_core::Error;
use flock_core::unstable::spec::{ApprovalSpec, GateSpec, Take, labels};
use flock_core::unstable::{Access, AgentTree, WorkflowTree};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Reply;
use super::publishing::{check_room, empty_object, known_type};
use crate::extract::{Body, Caller, Segment};
use crate::python::constants::SUBSCRIPTION_MODE;
use crate::refusal::Refusal;
use crate::wire::artifact::Envelope;
use crate::wire::preview::Detail;

const MAX_INPUTS: usize = 10_000;

#[derive(Serialize, JsonSchema)]
pub(super) struct Agents {
    /// The flock's own. Those of inner workflows are under their callers.
    agents: Vec<Agent>,
}

#[derive(Serialize, JsonSchema)]
struct Agent {
    name: String,
    description: String,
    /// One for each of its gates.
    subscriptions: Vec<Subscription>,
    /// The types that it publishes.
    outputs: Vec<String>,
    /// The same, with their options.
    publishes: Vec<Output>,
    /// Its options in words, such as its schedule or its tenant.
    notes: Vec<String>,
    /// Its tools whose calls wait for a person.
    approvals: Vec<ToolApproval>,
    /// The workflows that it uses: as its body, from its fn, or as tools.
    workflows: Vec<InnerWorkflow>,
}

#[derive(Serialize, JsonSchema)]
struct InnerWorkflow {
    name: &'static str,
    /// Their names begin with that of the caller and a `/`, which is `%2F` in a path.
    agents: Vec<Agent>,
}

#[derive(Serialize, JsonSchema)]
struct ToolApproval {
    tool: String,
    /// The MCP server that offers the tool, if any.
    server: Option<&'static str>,
    /// Whether the arguments decide if a call waits.
    is_conditional: bool,
    within_seconds: Option<f64>,
    /// The names and labels of which an approver needs one, if any.
    answerers: Vec<String>,
    /// All of that in words.
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Subscription {
    types: Vec<String>,
    /// Always `both`: it fires on events, and can be run directly.
    mode: &'static str,
    /// The same types, with their options.
    inputs: Vec<Input>,
    /// What must be decided about the input.
    conditions: Vec<Condition>,
}

#[derive(Serialize, JsonSchema)]
struct Input {
    r#type: String,
    /// Null for `all(..)`.
    count: Option<usize>,
    /// `maybe` if the gate may fire without it, and `first` if the first one wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'static str>,
    notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Condition {
    /// The type of the decision.
    r#type: String,
    /// Such as `Route::Tech`.
    when: String,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    r#type: String,
    notes: Vec<String>,
}

impl Agent {
    fn all(trees: Vec<AgentTree<'_>>, caller: &Access) -> Vec<Self> {
        trees.into_iter().map(|tree| Self::of(tree, caller)).collect()
    }

    fn of(AgentTree { agent, workflows }: AgentTree<'_>, caller: &Access) -> Self {
        let workflow = |WorkflowTree { name, agents }| InnerWorkflow { name, agents: Self::all(agents, caller) };
        let output = |it| Output { notes: labels::of_output(it), r#type: it.info.name().to_owned() };
        Self {
            name: agent.name.to_owned(),
            description: agent.doc.trim().to_owned(),
            subscriptions: agent.gates.iter().map(Subscription::of).collect(),
            outputs: agent.outputs.iter().map(|output| output.info.name().to_owned()).collect(),
            publishes: agent.outputs.iter().map(output).collect(),
            notes: labels::of_agent(&agent).split_off(1),
            approvals: caller.approvals_of(agent.name).into_iter().map(Into::into).collect(),
            workflows: workflows.into_iter().map(workflow).collect(),
        }
    }
}

impl From<ApprovalSpec> for ToolApproval {
    fn from(approval: ApprovalSpec) -> Self {
        let text = approval.to_string();
        let ApprovalSpec { tool, server, is_conditional, within, by } = approval;
        Self { tool, server, is_conditional, within_seconds: within.map(|it| it.as_secs_f64()), answerers: by, text }
    }
}

impl Subscription {
    fn of(gate: &GateSpec) -> Self {
        let inputs = gate.slots.iter().map(|slot| Input {
            r#type: slot.info.name().to_owned(),
            count: match slot.take {
                Take::Count(count) => Some(count),
                Take::All { .. } => None,
                Take::Maybe | Take::First => Some(1),
            },
            rule: match slot.take {
                Take::Count(_) | Take::All { .. } => None,
                Take::Maybe => Some("maybe"),
                Take::First => Some("first"),
            },
            notes: labels::of_slot(None, gate, slot),
        });
        let conditions =
            gate.when.iter().map(|it| Condition { r#type: it.question.name().into(), when: it.source.into() });
        let types = inputs.clone().map(|input| input.r#type).collect();
        Self { types, mode: SUBSCRIPTION_MODE, inputs: inputs.collect(), conditions: conditions.collect() }
    }
}

pub(super) async fn list(caller: Caller) -> Json<Agents> {
    Json(Agents { agents: Agent::all(caller.agent_trees(), &caller) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Invocation {
    /// As many of each type as one of the agent's gates takes. They are not published.
    #[serde(default)]
    inputs: Vec<TypedValue>,
    /// Also publishes the outputs, in a new cascade.
    #[serde(default)]
    publish_outputs: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TypedValue {
    r#type: String,
    #[serde(default = "empty_object")]
    #[schemars(with = "Value")]
    payload: Box<RawValue>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Outputs {
    /// Those that the caller may see.
    artifacts: Vec<Envelope>,
}

pub(super) async fn run(caller: Caller, Segment(name): Segment, Body(body, _room): Body<Invocation>) -> Reply<Outputs> {
    if caller.agents().all(|agent| agent.name != name) {
        return Err(Error::UnknownAgent(name).into());
    }
    if let Some(outer) = caller.caller_of(&name) {
        return Err(Refusal::bad_request(format!("`{name}` runs only inside its workflow, which `{outer}` calls")));
    }
    if body.inputs.len() > MAX_INPUTS {
        return Err(Refusal::malformed(["body", "inputs"], format!("a run may have {MAX_INPUTS} inputs")));
    }
    let mut inputs = Vec::new();
    for TypedValue { r#type, payload } in body.inputs {
        let info = known_type(&r#type, &caller)?;
        // It would get past the agents that make this type, such as an approval.
        if !caller.is_unrestricted() && !caller.is_input(info) {
            let detail = format!("only the operator can run an agent on a `{}`, which is not an input", info.name());
            return Err(Refusal::new(StatusCode::FORBIDDEN, detail));
        }
        inputs.push((info, Box::<str>::from(payload)));
    }
    check_room(&caller)?;
    let outputs = caller.invoke(&name, inputs, body.publish_outputs).await?;
    Ok(Json(Outputs { artifacts: Envelope::all(&outputs, Detail::Whole, &caller).await? }))
}
