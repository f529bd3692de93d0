//! The checks on a whole workflow, as `const fn`s: `#[workflow]` runs them in `cargo build`, and `build()` at run time.
//!
//! The compiler interprets this code, about a thousand times slower than it runs, and every call and statement counts.
//! So every check is linear in the size of the workflow, and only the wording of a problem that was already found may
//! scan. `flow` also has a bit for each agent at each slot, and runs only if some visibility is restricted.
//!
//! The checks, in the order in which they run:
//! - `names`: agent and type names are unique, and every agent that is referred to exists.
//! - `routing`: hand-offs and `when(..)` conditions can succeed.
//! - `fallbacks`: each fallback fits its agent, and is not shut out from its inputs.
//! - `supply`: every slot has a source, and the workflow's inputs and outputs are connected.
//! - `reach`: no agent waits on a cycle that nothing starts.
//! - `hidden_inputs`: every agent may see what it consumes. It uses `flow` and `audiences`.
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
mod cycles;
mod fallbacks;
mod feed;
#[cfg(test)]
pub(crate) mod fixtures;
mod flow;
mod hidden_inputs;
mod links;
mod names;
mod origins;
mod reach;
mod report;
mod routing;
mod scratch;
mod supply;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

pub(crate) use self::feed::{can_feed, takes_external};
use self::links::{Channel, Endpoint, Links};
use self::names::{Names, TypeUse};
use self::report::ProblemReport;
pub(crate) use self::report::ProblemSite;
use self::scratch::{Arena, Scratch};
use crate::spec::{AgentSpec, WorkflowSpec};

/// Runs every check, causes before their effects, so that the first problem is the one to fix first.
const fn check(
    agents: &[AgentSpec<'_>],
    workflow: Option<&WorkflowSpec>,
    scratch: Scratch<'_>,
    report: &mut ProblemReport<'_>,
) {
    let Scratch { types, endpoints, channels, mut arena, flow } = scratch;
    let mut names = Names::new(agents, workflow, types, &mut arena);
    names.check_agents(report);
    let types_are_distinct = names.check_types(report);
    names.check_references(report);
    routing::check_hand_offs(&names, report);
    routing::check_decisions(agents, &mut arena, report);
    fallbacks::check(&names, report);

    let mut links = Links::new(agents, endpoints, channels, &mut arena);
    let prefilled = supply::check_gates(&mut names, &mut links, &mut arena, report);
    supply::check_inputs_and_outputs(&names, report);
    reach::check(&mut links, prefilled, workflow.is_some(), &mut arena, report);
    // `flow` is empty if nothing is restricted. Any earlier problem would also show up as a hidden input.
    if !flow.is_empty() && report.is_empty() {
        hidden_inputs::check(&names, &mut links, &mut Arena::new(flow), report);
    }
    // A name clash merges two types, which would show cycles that do not exist.
    if types_are_distinct && !report.is_full() {
        cycles::check_endless(&mut links, &mut arena, report);
        collect::check(&mut links, &mut arena, report);
        batches::check(&names, &mut links, &mut arena, report);
    }
}

/// The value of `SCRATCH` for [`first_problem`]: the length of each working table.
pub(crate) const fn scratch_len(agents: &[AgentSpec<'_>], workflow: &WorkflowSpec) -> usize {
    scratch::table_len(agents, Some(workflow))
}

/// The value of `FLOW` for [`first_problem`]: the memory that the visibility check needs.
pub(crate) const fn flow_len(agents: &[AgentSpec<'_>], workflow: &WorkflowSpec) -> usize {
    flow::arena_len(agents, Some(workflow))
}

/// Writes the first wiring problem into `text`, and returns its site, if there is one, and the length of its message.
/// It allocates nothing, so it can run in a `const`.
pub(crate) const fn first_problem<const SCRATCH: usize, const FLOW: usize>(
    agents: &[AgentSpec<'_>],
    workflow: &WorkflowSpec,
    text: &mut [u8],
) -> (Option<ProblemSite>, usize) {
    let mut cells = [[0; SCRATCH]; Arena::ROWS];
    let scratch = Scratch {
        types: &mut [TypeUse::VACANT; SCRATCH],
        endpoints: &mut [Endpoint::VACANT; SCRATCH],
        channels: &mut [Channel::VACANT; SCRATCH],
        arena: Arena::new(cells.as_flattened_mut()),
        flow: &mut [0; FLOW],
    };
    let mut report = ProblemReport::keeping_first(text);
    check(agents, Some(workflow), scratch, &mut report);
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
    let len = scratch::table_len(agents, workflow);
    let mut text = vec![0; 4096];
    loop {
        let mut cells = vec![0; len * Arena::ROWS];
        let scratch = Scratch {
            types: &mut vec![TypeUse::VACANT; len],
            endpoints: &mut vec![Endpoint::VACANT; len],
            channels: &mut vec![Channel::VACANT; len],
            arena: Arena::new(&mut cells),
            flow: &mut vec![0; flow::arena_len(agents, workflow)],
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
