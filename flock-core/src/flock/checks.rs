//! What `build()` checks and prepares, beyond the wiring.

use std::sync::Arc;

use crate::Contract;
use crate::agent::engine::DynEngine;
use crate::agent::registered::RegisteredAgent;
use crate::agent::semantic::lacks_embedder;
use crate::agent::services::Resources;
use crate::base::causes::with_causes;
use crate::runtime::Settings;

/// The problems that can be found without starting anything.
pub(super) fn problems(
    agents: &[Arc<RegisteredAgent>],
    served: &[Arc<RegisteredAgent>],
    resources: &Resources,
) -> Vec<String> {
    let mut problems: Vec<_> = resources.budgets.problems().collect();
    problems.extend(served.iter().flat_map(|agent| agent.unmet_needs(resources)));
    if resources.embeddings.is_none() {
        let has_semantic_match =
            |agent: &&Arc<RegisteredAgent>| agent.declared.gates.iter().any(|gate| gate.semantic.is_some());
        let users =
            agents.iter().filter(has_semantic_match).map(|agent| format!("the `semantic_match` of `{}`", agent.name()));
        let context =
            resources.context.iter().filter(|it| it.needs_embedder()).map(|_| "the flock's context".to_owned());
        problems.extend(users.chain(context).map(|user| lacks_embedder(&user)));
    }
    for (name, server) in &resources.servers {
        problems.extend(server.check().err().map(|error| format!("the MCP server `{name}`: {}", with_causes(&*error))));
    }
    for (engine, contracts) in contracts_by_engine(served, resources) {
        let models = contracts.iter().flat_map(|contract| engine.models(contract));
        problems.extend(models.filter_map(|model| resources.budgets.lacks_price(&model)));
    }
    problems
}

pub(super) async fn prepare_engines(
    agents: &[Arc<RegisteredAgent>],
    resources: &Resources,
    unused_too: bool,
) -> Vec<String> {
    let mut problems = Vec::new();
    for (engine, contracts) in contracts_by_engine(agents, resources) {
        if unused_too || !contracts.is_empty() {
            problems.extend(engine.prepare(&contracts).await.err().map(|error| with_causes(&*error)));
        }
    }
    problems
}

pub(super) async fn initialize_components(agents: &[Arc<RegisteredAgent>]) -> Vec<String> {
    let mut problems = Vec::new();
    for (name, components) in agents.iter().map(|agent| (agent.name(), &agent.components)) {
        for component in components {
            let failed = component.initialize(name).await.err();
            problems.extend(failed.map(|error| format!("a component of `{name}` failed: {}", with_causes(&*error))));
        }
    }
    problems
}

/// The flock's own engines are among them even if no agent uses them, since `invoke` may.
fn contracts_by_engine(
    agents: &[Arc<RegisteredAgent>],
    resources: &Resources,
) -> Vec<(Arc<dyn DynEngine>, Vec<Contract>)> {
    let shared = resources.engine.iter().chain(&resources.decision_model);
    let mut engines: Vec<_> = shared.map(|engine| (engine.clone(), Vec::new())).collect();
    let shared = engines.len();
    for agent in agents.iter().filter(|agent| agent.behavior.uses_engine()) {
        let Some(engine) = &agent.engine else { continue };
        match engines[..shared].iter_mut().find(|(shared, _)| Arc::ptr_eq(engine, shared)) {
            Some((_, contracts)) => contracts.push(agent.contract.clone()),
            None => engines.push((engine.clone(), vec![agent.contract.clone()])),
        }
    }
    engines
}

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
