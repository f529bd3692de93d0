//! A digest of all that is known to decide a flock's results: its definition and its models.
//!
//! It is made from the loaded agents, and so is the same however a file is formatted. Limits that decide only when
//! and how often something is tried, such as `timeout` and `retries`, are left out.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use uuid::Uuid;

use crate::Contract;
use crate::agent::Agent;
use crate::agent::behavior::{BestOf, Ranking};
use crate::agent::callee::Callee;
use crate::agent::engine::DynEngine;
use crate::agent::registered::Escalation;
use crate::data::types::TypeInfo;
use crate::flock::FlockBuilder;
use crate::spec::{AgentSpec, GateSpec, OutputSpec};

/// The keys of a `Definition` that become code, which a spec does not show.
const KEYS_OF_CODE: [&str; 5] = ["where", "by", "context", "engine", "components"];

pub(super) fn of(builder: &FlockBuilder) -> String {
    let agents: BTreeMap<_, _> = builder.agents.iter().map(|it| (&*it.name, describe_agent(it, builder))).collect();
    let inputs = builder.settings.workflow.into_iter().flat_map(|it| it.inputs.iter().zip(it.input_visibilities));
    let inputs: BTreeMap<_, _> = inputs.map(|(info, visibility)| (info.name, format!("{visibility:?}"))).collect();
    let components = builder.settings.definition.as_ref().map(|tree| &tree["components"]);
    let description = json!([agents, inputs, components]).to_string();
    Uuid::new_v5(&Uuid::NAMESPACE_OID, description.as_bytes()).simple().to_string()
}

fn describe_agent(agent: &Agent, builder: &FlockBuilder) -> Value {
    let behavior = &agent.behavior;
    let AgentSpec {
        name: _,
        doc: _,
        gates,
        schedule,
        outputs,
        asks,
        threshold,
        escalation: _,
        labels,
        tenancy,
        callees: _,
        has_workflow_body: _,
        delegates,
        model,
        temperature,
        max_tokens,
        retries: _,
        timeout: _,
        fallback: _,
        max_concurrency: _,
        prevent_self_trigger,
        broken: _,
    } = agent.declared;
    let code = match &behavior.table {
        Some(table) => code_in(table),
        None => behavior.filters.iter().map(|filter| json!([filter.gate, filter.slot, filter.source])).collect(),
    };
    let tools = behavior.tools.iter().map(|tool| json!([tool.name(), tool.description(), tool.parameters()]));
    let contract = Contract::of(agent);
    let mut description = json!({
        "task": contract.description(),
        "gates": Value::from_iter(gates.iter().map(describe_gate)),
        "schedule": schedule.map(|schedule| schedule.source),
        "outputs": Value::from_iter(outputs.iter().map(describe_output)),
        "options": [threshold, labels, format!("{tenancy:?}"), temperature, max_tokens, prevent_self_trigger],
        "best_of": behavior.best_of.as_ref().map(|best_of| best_of.candidates),
        "code": code,
        "tools": [Value::from_iter(tools), behavior.servers],
        "model": model,
        "engine": engine_of(agent, builder).map(|it| json!([it.describe(), it.models(&contract)])),
    });
    // These are left out where they are not used, so that the digests in older ledgers still hold.
    if !asks.is_empty() {
        let asks = asks.iter().map(|ask| json!([describe_type(ask.question), describe_type(ask.answer), ask.by]));
        description["asks"] = asks.collect();
    }
    // Their agents are among the builder's.
    if !behavior.callees.is_empty() {
        description["workflows"] = behavior.callees.iter().map(describe_callee).collect();
    }
    if *delegates {
        description["delegates"] = true.into();
    }
    if let Some(examples) = contract.examples_digest() {
        description["examples"] = examples.into();
    }
    if let Some(skills) = builder.resources.skills.digest_of(behavior.skills) {
        description["skills"] = skills.into();
    }
    if !behavior.checks.is_empty() {
        description["checks"] = behavior.checks.iter().map(|check| json!([check.output, check.source])).collect();
    }
    if let Some(BestOf { ranking: Ranking::Vote, .. }) = behavior.best_of {
        description["vote"] = true.into();
    }
    if let Some(Escalation { engine, contract }) = Escalation::of(agent, &builder.resources) {
        description["escalation"] = json!([contract.model(), engine.describe(), engine.models(&contract)]);
    }
    if let Some(backup) = &behavior.backup {
        description["fallback"] = describe_agent(backup, builder);
    }
    description
}

/// The engine that `build()` will give the agent, if it uses one.
fn engine_of<'a>(agent: &'a Agent, builder: &'a FlockBuilder) -> Option<&'a dyn DynEngine> {
    let behavior = &agent.behavior;
    let resources = &builder.resources;
    let assigned = builder.agent_engines.iter().chain(&builder.replacements).rfind(|(it, _)| it.selects(agent));
    let of_flock = if agent.declared.threshold.is_some() { &resources.decision_model } else { &resources.engine };
    let own = behavior.engine.as_ref().or(of_flock.as_ref()).or(behavior.fallback_engine.as_ref());
    assigned.map(|(_, engine)| engine).or(own.filter(|_| behavior.uses_engine())).map(|engine| &**engine)
}

fn describe_callee(Callee { workflow, is_body, .. }: &Callee) -> Value {
    let types = |infos: &[&TypeInfo]| Value::from_iter(infos.iter().map(|info| describe_type(info)));
    let visibilities = format!("{:?}", workflow.input_visibilities);
    json!([workflow.name, is_body, types(workflow.inputs), visibilities, types(workflow.outputs)])
}

fn describe_gate(GateSpec { slots, from, tags, watch, when, semantic, pairing, batch, deadline }: &GateSpec) -> Value {
    let slots = slots.iter().map(|slot| json!([describe_type(slot.info), format!("{:?}", slot.take), slot.filtered]));
    let conditions = when.iter().map(|when| when.source);
    // A gate without a deadline keeps the edition that it had before there were any.
    let deadline = deadline.map(|deadline| format!(" {deadline:?}")).unwrap_or_default();
    let rules = format!("{semantic:?} {pairing:?} {batch:?}{deadline}");
    json!([Value::from_iter(slots), from, tags, watch, Value::from_iter(conditions), rules])
}

fn describe_output(OutputSpec { info, amount, filtered, visibility, tags, topic, hand_off }: &OutputSpec) -> Value {
    json!([describe_type(info), filtered, tags, hand_off, format!("{amount:?} {visibility:?} {topic:?}")])
}

fn describe_type(info: &TypeInfo) -> Value {
    let question = info.question.map(|question| json!([question.text(), question.options()]));
    json!([info.name, info.version, info.schema(), question])
}

/// The values of [`KEYS_OF_CODE`] in an agent's table, in an order that does not depend on how they were written.
fn code_in(table: &Value) -> Vec<Value> {
    match table {
        Value::Array(items) => items.iter().flat_map(code_in).collect(),
        Value::Object(entries) => {
            let mut found = Vec::new();
            for (key, value) in BTreeMap::from_iter(entries) {
                if KEYS_OF_CODE.contains(&key.as_str()) {
                    let mut value = value.clone();
                    value.sort_all_objects();
                    found.push(json!([key, value]));
                } else {
                    found.extend(code_in(value));
                }
            }
            found
        }
        _ => Vec::new(),
    }
}
