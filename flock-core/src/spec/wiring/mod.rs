//! The checks on a whole workflow, as `const fn`s: `#[workflow]` runs them in `cargo build`, and `build()` at run time.
//!
//! The compiler interprets this code, about a thousand times slower than it runs, and every call and statement counts.
//! So every check is linear in the size of the workflow, and only the wording of a problem that was already found may
//! scan. `flow` also has a bit for each agent at each slot, and runs only if some visibility is restricted.
//!
//! The checks, in the order in which they run:
//! - `recursion`: no workflow contains itself.
//! - `names`: agent and type names are unique, and every agent that is referred to exists.
//! - `routing`: hand-offs and `when(..)` conditions can succeed.
//! - `fallbacks`: each fallback fits its agent, and is not shut out from its inputs.
//! - `contract`: each inner workflow fits the agent that uses it. It uses `yields`.
//! - `supply`: every slot has a source, and the workflow's inputs and outputs are connected.
//! - `reach`: no agent waits on a cycle that nothing starts.
//! - `hidden_inputs`: every agent may see what it consumes. It uses `copies`, `flow` and `audiences`, and
//!   `hidden_message` words the error. If it looks into inner workflows, it runs last.
//! - `cycles`: no cycle is endless.
//! - `collect`: every `all(..)` can know when it is complete, and every `maybe(..)` when none can come.
//! - `batches`: no gate pairs the output of a whole batch with a single request. It uses `origins`.
//!
//! They share `feed` (whether one output can reach one slot), `links` (the graph of all such edges), `scratch` (memory)
//! and `report` (error text).
//!
//! Terms:
//! - An agent's *position* is its index in the list of agents.
//! - A *slot id* numbers a slot across the whole workflow. A *gate id* is the slot id of the gate's first slot.
//! - A *port* is the index of a slot in its gate, or of an output in its agent.
//! - An *inlet* is an endpoint of a slot in `links`, and an *outlet* is an endpoint of an output.
//! - A *row* is a zeroed `[usize]` from the arena. A row of flags holds 0 or 1, and a row of optional indices holds the
//!   index plus one, with 0 for none.

mod audiences;
mod batches;
mod collect;
mod contract;
mod copies;
mod cycles;
mod fallbacks;
mod feed;
#[cfg(test)]
pub(crate) mod fixtures;
mod flow;
mod hidden_inputs;
mod hidden_message;
mod links;
mod names;
mod origins;
mod reach;
mod recursion;
mod report;
mod routing;
mod scratch;
mod supply;
#[cfg(test)]
mod tests;
mod yields;

use std::collections::{HashMap, HashSet};

use self::copies::{Copies, WorkflowCopy};
pub(crate) use self::feed::{can_feed, takes_external};
use self::links::{Channel, Endpoint, Links};
use self::names::{Names, TypeUse};
use self::report::ProblemReport;
pub(crate) use self::report::ProblemSite;
pub use self::scratch::Sizes;
use self::scratch::{Arena, Scratch};
use crate::spec::{AgentSpec, WorkflowSpec};

/// The most agents, at all depths together, through which `cargo build` follows visibility. With more, rustc could give
/// up on the evaluation, so `build()` alone looks into the inner workflows.
const MAX_NESTED_AGENTS: usize = 500;

/// Runs every check, causes before their effects, so that the first problem is the one to fix first.
const fn check<'spec>(
    agents: &[AgentSpec<'spec>],
    workflow: Option<&'spec WorkflowSpec>,
    scratch: Scratch<'_, 'spec>,
    report: &mut ProblemReport<'_>,
) {
    let Scratch { types, endpoints, channels, mut arena, flow, nested_agents, copies } = scratch;
    let mut flow = Arena::new(flow);
    let mut names = Names::new(agents, workflow, types, &mut arena);
    names.check_agents(report);
    let types_are_distinct = names.check_types(report);
    names.check_references(report);
    routing::check_hand_offs(&names, report);
    routing::check_decisions(agents, &mut arena, report);
    fallbacks::check(&names, report);
    contract::check(agents, report);

    let mut links = Links::new(agents, None, endpoints, channels, &mut arena);
    let prefilled = supply::check_gates(&mut names, &mut links, &mut arena, report);
    supply::check_inputs_and_outputs(&names, report);
    reach::check(&mut links, prefilled, workflow.is_some(), &mut arena, report);
    // `flow` is empty if nothing is restricted. Any earlier problem would also show up as a hidden input.
    if !flow.is_empty() && nested_agents.is_empty() && report.is_empty() {
        let mut only = WorkflowCopy::VACANT;
        let copies = Copies::flat(agents, workflow, &mut only, &mut flow);
        hidden_inputs::check(&names, &copies, &mut links, &mut flow, report);
    }
    // A name clash merges two types, which would show cycles that do not exist.
    if types_are_distinct && !report.is_full() {
        cycles::check_endless(&mut links, &mut arena, report);
        collect::check(&mut links, &mut arena, report);
        batches::check(&names, &mut links, &mut arena, report);
    }
    if !nested_agents.is_empty() && report.is_empty() {
        let copies = Copies::nested(agents, workflow, nested_agents, copies, &mut flow);
        each_index!(index in 0..channels.len() => { channels[index] = Channel::VACANT });
        let mut links = Links::new(copies.agents, Some(&copies), endpoints, channels, &mut flow);
        hidden_inputs::check(&names, &copies, &mut links, &mut flow, report);
    }
}

/// The memory that [`first_problem`] needs. `None` if the workflow cannot be checked, because of a mistake that is
/// reported elsewhere or by [`recursion_problem`].
pub(crate) const fn sizes(workflow: &WorkflowSpec) -> Option<Sizes> {
    let agents = workflow.members.agents;
    // This comes first, since asking whether a workflow on a circle is sound would itself go round it.
    if !recursion::check(workflow, &mut ProblemReport::keeping_first(&mut [])) {
        return None;
    }
    each!(agent in agents => {
        let has_unfit_backup = matches!(agent.fallback, Some(backup)
            if !can_use_callees(backup) || fallback_problem(agent, &mut []).0.is_some());
        if agent.broken || has_unfit_backup || !can_use_callees(agent) {
            return None;
        }
    });
    Some(Sizes::of(agents, Some(workflow), MAX_NESTED_AGENTS))
}

const fn can_use_callees(agent: &AgentSpec<'_>) -> bool {
    each!(callee in agent.callees => {
        if !*callee.members.is_sound || contract_problem(agent, callee, &mut []).0.is_some() {
            return false;
        }
    });
    true
}

/// Writes the first wiring problem into `text`, and returns its site, if there is one, and the length of its message.
/// It allocates nothing, so it can run in a `const`. The parameters are the workflow's [`sizes`].
pub(crate) const fn first_problem<const TABLE: usize, const FLOW: usize, const NESTED: usize>(
    workflow: &WorkflowSpec,
    text: &mut [u8],
) -> (Option<ProblemSite>, usize) {
    let mut cells = [[0; TABLE]; Arena::ROWS];
    let scratch = Scratch {
        types: &mut [TypeUse::VACANT; TABLE],
        endpoints: &mut [Endpoint::VACANT; TABLE],
        channels: &mut [Channel::VACANT; TABLE],
        arena: Arena::new(cells.as_flattened_mut()),
        flow: &mut [0; FLOW],
        nested_agents: &mut [AgentSpec::DEFAULT; NESTED],
        copies: &mut [WorkflowCopy::VACANT; NESTED],
    };
    let mut report = ProblemReport::keeping_first(text);
    check(workflow.members.agents, Some(workflow), scratch, &mut report);
    report.first_problem()
}

/// Like [`first_problem`], for a workflow that contains itself.
pub(crate) const fn recursion_problem(workflow: &WorkflowSpec, text: &mut [u8]) -> (Option<ProblemSite>, usize) {
    let mut report = ProblemReport::keeping_first(text);
    recursion::check(workflow, &mut report);
    report.first_problem()
}

/// Like [`first_problem`], for an agent and one workflow that it uses.
pub(crate) const fn contract_problem(
    agent: &AgentSpec<'_>,
    workflow: &WorkflowSpec,
    text: &mut [u8],
) -> (Option<ProblemSite>, usize) {
    let mut report = ProblemReport::keeping_first(text);
    contract::check_use(agent, workflow, ProblemSite::Agent(0), &mut report);
    report.first_problem()
}

/// Like [`first_problem`], for an agent and its fallback alone.
pub(crate) const fn fallback_problem(agent: &AgentSpec<'_>, text: &mut [u8]) -> (Option<ProblemSite>, usize) {
    let mut report = ProblemReport::keeping_first(text);
    if let Some(backup) = agent.fallback {
        fallbacks::check_pair(agent, backup, ProblemSite::Agent(0), &mut report);
    }
    report.first_problem()
}

/// The message of every wiring problem. Without a workflow, any type may be published from outside.
pub(crate) fn problems(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> Vec<String> {
    let mut messages = same_path_clashes(agents, workflow);
    messages.extend(problems_with_sites(agents, workflow).into_iter().map(|(_, message)| message));
    messages
}

/// The problems that [`check`] finds, each with its site. The checks are run again if the text outgrows its buffer.
pub(crate) fn problems_with_sites(
    agents: &[AgentSpec<'_>],
    workflow: Option<&WorkflowSpec>,
) -> Vec<(ProblemSite, String)> {
    let sizes = Sizes::of(agents, workflow, usize::MAX);
    let len = sizes.table;
    let mut text = vec![0; 4096];
    loop {
        let mut cells = vec![0; len * Arena::ROWS];
        let scratch = Scratch {
            types: &mut vec![TypeUse::VACANT; len],
            endpoints: &mut vec![Endpoint::VACANT; len],
            channels: &mut vec![Channel::VACANT; len],
            arena: Arena::new(&mut cells),
            flow: &mut vec![0; sizes.flow],
            nested_agents: &mut vec![AgentSpec::DEFAULT; sizes.nested],
            copies: &mut vec![WorkflowCopy::VACANT; sizes.nested],
        };
        // No message is shorter than 16 bytes, so there is a site for each message that fits.
        let mut sites = vec![ProblemSite::Elsewhere; text.len() / 16];
        let mut report = ProblemReport::keeping_all(&mut text, &mut sites);
        check(agents, workflow, scratch, &mut report);
        match report.messages() {
            Ok(messages) => return messages,
            Err(needed) => text.resize(needed, 0),
        }
    }
}

/// Reports different types that share both their name and their path. Only a `TypeId` tells those apart, and a `const
/// fn` cannot compare `TypeId`s.
fn same_path_clashes(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> Vec<String> {
    let declared = workflow.into_iter().flat_map(|workflow| workflow.inputs.iter().chain(workflow.outputs)).copied();
    let consumed = agents.iter().flat_map(|agent| agent.gates).flat_map(|gate| gate.slots).map(|slot| slot.info);
    let published = agents.iter().flat_map(AgentSpec::made_types);
    let mut ids = HashMap::new();
    let mut reported = HashSet::new();
    declared
        .chain(consumed)
        .chain(published)
        .filter(|info| *ids.entry((info.name, info.path)).or_insert(info.type_id) != info.type_id)
        .filter(|info| reported.insert(info.name))
        .map(|info| {
            format!(
                "two different types are named `{}`, both defined at `{}`; depend on one version of their crate, or \
                 give one another name with `#[flock_type(name = \"..\")]`",
                info.name, info.path
            )
        })
        .collect()
}
