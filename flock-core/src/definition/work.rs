//! Reads the keys that say how an agent does its work. The table of a `fallback` has only these.

use std::sync::Arc;

use super::cursor::Cursor;
use super::{Registry, callees, servers};
use crate::Context;
use crate::agent::behavior::Behavior;
use crate::spec::{AgentSpec, Tenancy};

/// All candidates of a run are made at once.
const MAX_CANDIDATES: usize = 1000;

#[rustfmt::skip]
pub(super) const KEYS: [&str; 18] = [
    "description", "labels", "tenant", "per_tenant", "model", "temperature", "max_tokens", "engine", "tools", "mcp",
    "skills", "context", "components", "retries", "timeout", "best_of", "workflow", "delegates",
];

/// The spec has no name, gates or outputs yet.
pub(super) fn read(cursor: &Cursor<'_>, registry: &Registry) -> (AgentSpec<'static>, Behavior) {
    #[rustfmt::skip]
    let [
        description, labels, tenant, per_tenant, model, temperature, max_tokens, engine, _tools, mcp, skills, context,
        components, retries, timeout, best_of, _workflow, delegates,
    ] = KEYS.map(|key| cursor.get(key));
    let tenancy = match (tenant.name(), per_tenant.flag()) {
        (tenant, None | Some(false)) => tenant.map_or(Tenancy::None, Tenancy::One),
        (tenant, Some(true)) => {
            let has_conflict = tenant.is_some() || cursor.get("schedule").is_set();
            per_tenant.report_if(has_conflict, "this cannot stand beside `tenant` or `schedule`");
            Tenancy::Each
        }
    };
    let is_out_of_range = temperature.json.as_f64().is_some_and(|value| !(0.0..=2.0).contains(&value));
    temperature.report_if(is_out_of_range, "it must be from 0 to 2");

    let contexts: [(_, fn() -> _); 4] =
        [("past", Context::past), ("cascade", Context::cascade), ("board", Context::board), ("none", Context::none)];
    let look_up_component = |item: &Cursor<'_>| item.look_up("registered agent component", &registry.agent_components);
    let mut behavior = Behavior {
        engine: engine.look_up("registered engine", &registry.engines),
        context: context.choice(&contexts).map(|make| Arc::new(make()) as _),
        components: components.items().iter().filter_map(look_up_component).collect(),
        skills: skills.names(),
        ..Behavior::default()
    };
    servers::read(&mcp, &mut behavior);
    callees::read(cursor, registry, &mut behavior);
    if let Some(candidates) = best_of.count() {
        best_of.report_if(candidates > MAX_CANDIDATES, format_args!("it may be {MAX_CANDIDATES} at most"));
        behavior = behavior.vote(candidates);
    }
    let spec = AgentSpec {
        doc: description.text().unwrap_or_default().trim(),
        labels: labels.names(),
        tenancy,
        delegates: delegates.flag().unwrap_or(false),
        model: model.name(),
        temperature: temperature.read("a number"),
        max_tokens: max_tokens.count().map(|count| count as u32),
        retries: retries.read("a whole number from 0").unwrap_or(0),
        timeout: timeout.duration(),
        ..AgentSpec::DEFAULT
    };
    (spec, behavior)
}

/// Reports each of the keys that means nothing for the outputs of `spec`.
pub(super) fn check_fits_outputs(cursor: &Cursor<'_>, spec: &AgentSpec<'_>, has_outputs: bool) {
    callees::check_body_fits(cursor, spec);
    let best_of = cursor.get("best_of");
    best_of.report_if(best_of.is_set() && !has_outputs, "this applies to outputs, and the agent has none");
    if spec.threshold.is_some() {
        for key in ["temperature", "max_tokens", "tools", "mcp", "skills", "context"].map(|key| cursor.get(key)) {
            key.report_if(key.is_set(), "a decision model only weighs its inputs: remove this");
        }
    }
}
