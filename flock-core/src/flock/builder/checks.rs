//! What `build()` checks and prepares, beyond the wiring.

use std::sync::Arc;

use crate::Contract;
use crate::agent::engine::DynEngine;
use crate::agent::registered::RegisteredAgent;
use crate::agent::semantic::missing_embedder_message;
use crate::agent::services::Resources;
use crate::base::causes::with_causes;
use crate::runtime::Settings;

/// Finds what the agents need and `resources` lacks or has wrong. `served` are the agents that this process runs.
pub(super) fn resource_problems(
    agents: &[Arc<RegisteredAgent>],
    served: &[Arc<RegisteredAgent>],
    resources: &Resources,
) -> Vec<String> {
    let mut problems: Vec<_> = resources.budgets.problems().collect();
    problems.extend(served.iter().flat_map(|agent| agent.unmet_needs(resources)));
    if resources.embeddings.is_none() {
        for agent in agents {
            if agent.declared.gates.iter().any(|gate| gate.semantic.is_some()) {
                problems.push(missing_embedder_message(&format!("the `semantic_match` of `{}`", agent.name())));
            }
        }
        if resources.context.as_ref().is_some_and(|context| context.needs_embedder()) {
            problems.push(missing_embedder_message("the flock's context"));
        }
    }
    for (name, server) in &resources.servers {
        if let Err(error) = server.check() {
            problems.push(format!("the MCP server `{name}`: {}", with_causes(&*error)));
        }
    }
    for (engine, contracts) in contracts_by_engine(served, resources) {
        let models = contracts.iter().flat_map(|contract| engine.models(contract));
        problems.extend(models.filter_map(|model| resources.budgets.missing_price_message(&model)));
    }
    problems
}

/// A problem for each limit that is 0.
pub(super) fn zero_limits(settings: &Settings) -> impl Iterator<Item = String> {
    let limits = [
        ("max_concurrency", settings.max_concurrency == 0),
        ("max_pending", settings.max_pending == 0),
        ("max_agent_iterations", settings.max_agent_iterations == 0),
    ];
    limits
        .into_iter()
        .filter(|(_, is_zero)| *is_zero)
        .map(|(name, _)| format!("`{name}` is 0, so nothing could run: give it at least 1"))
}

/// Prepares the engines of `agents`, and returns their errors. With `include_unused`, it also prepares the flock's own
/// engines if none of `agents` uses them.
pub(super) async fn prepare_engines(
    agents: &[Arc<RegisteredAgent>],
    resources: &Resources,
    include_unused: bool,
) -> Vec<String> {
    let mut problems = Vec::new();
    for (engine, contracts) in contracts_by_engine(agents, resources) {
        if (include_unused || !contracts.is_empty())
            && let Err(error) = engine.prepare(&contracts).await
        {
            problems.push(with_causes(&*error));
        }
    }
    problems
}

/// Initializes the components of each agent, and returns their errors.
pub(super) async fn initialize_components(agents: &[Arc<RegisteredAgent>]) -> Vec<String> {
    let mut problems = Vec::new();
    for agent in agents {
        for (name, component) in Vec::from_iter(agent.all_components()) {
            if let Err(error) = component.initialize(name).await {
                problems.push(format!("a component of `{name}` failed: {}", with_causes(&*error)));
            }
        }
    }
    problems
}

/// Each engine, with the contracts of the agents that use it. The flock's own engines come first, and are listed even
/// if no agent uses them, since `invoke` may.
fn contracts_by_engine(
    agents: &[Arc<RegisteredAgent>],
    resources: &Resources,
) -> Vec<(Arc<dyn DynEngine>, Vec<Contract>)> {
    let flock_engines = resources.engine.iter().chain(&resources.decision_model).chain(&resources.escalation_model);
    let mut engines: Vec<_> = flock_engines.map(|engine| (engine.clone(), Vec::new())).collect();
    let flock_engine_count = engines.len();
    let uses = agents.iter().flat_map(|agent| agent.with_backup()).flat_map(|agent| {
        let own = agent.engine.as_ref().filter(|_| agent.behavior.uses_engine());
        let stronger = agent.escalation.as_ref().map(|escalation| (&escalation.engine, &escalation.contract));
        own.map(|engine| (engine, &agent.contract)).into_iter().chain(stronger)
    });
    for (engine, contract) in uses {
        match engines[..flock_engine_count].iter_mut().find(|(flock_engine, _)| Arc::ptr_eq(engine, flock_engine)) {
            Some((_, contracts)) => contracts.push(contract.clone()),
            None => engines.push((engine.clone(), vec![contract.clone()])),
        }
    }
    engines
}
