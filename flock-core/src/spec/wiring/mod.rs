//! The checks on a whole workflow, as `const fn`s: `#[workflow]` runs them in `cargo build`, and `build()` at run time.
//!
//! The compiler interprets this code, about a thousand times slower than it runs. So every check is linear in the
//! size of the workflow, and only the wording of a problem that was already found may scan. `flow` also has a bit for
//! each agent at each slot, and runs only if something is restricted.

mod audiences;
mod batches;
mod collect;
mod cycles;
mod feed;
#[cfg(test)]
pub(crate) mod fixtures;
mod flow;
mod links;
mod names;
mod origins;
mod reach;
mod report;
mod routing;
mod scratch;
mod shut_out;
mod supply;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

pub(crate) use self::feed::{can_feed, takes_external};
use self::links::{Channel, End, Links};
use self::names::{Names, TypeUse};
use self::report::Report;
pub(crate) use self::report::Site;
use self::scratch::{Arena, Scratch};
use crate::spec::{AgentSpec, WorkflowSpec};

/// Runs every check, causes before their effects, so that the first problem is the one to fix first.
const fn check(
    agents: &[AgentSpec<'_>],
    workflow: Option<&WorkflowSpec>,
    scratch: Scratch<'_>,
    report: &mut Report<'_>,
) {
    let Scratch { types, ends, channels, mut arena, flow } = scratch;
    let mut names = Names::new(agents, workflow, types, &mut arena);
    names.check_agents(report);
    let types_are_distinct = names.check_types(report);
    names.check_references(report);
    routing::check_hand_offs(&names, report);
    routing::check_decisions(agents, &mut arena, report);

    let mut links = Links::new(agents, ends, channels, &mut arena);
    let given = supply::check_gates(&mut names, &mut links, &mut arena, report);
    supply::check_inputs_and_outputs(&names, report);
    reach::check(&mut links, given, workflow.is_some(), &mut arena, report);
    // Any gap in the wiring would look like a hidden source too.
    if !flow.is_empty() && report.is_empty() {
        shut_out::check(&names, &mut links, &mut Arena::new(flow), report);
    }
    // Two types that pass for one would show cycles that are not there.
    if types_are_distinct && !report.is_closed() {
        cycles::check_endless(&mut links, &mut arena, report);
        collect::check(&mut links, &mut arena, report);
        batches::check(&names, &mut links, &mut arena, report);
    }
}

/// The `SCRATCH` that [`first_problem`] needs.
pub(crate) const fn scratch_len(agents: &[AgentSpec<'_>], workflow: &WorkflowSpec) -> usize {
    scratch::len(agents, Some(workflow))
}

/// The `FLOW` that [`first_problem`] needs.
pub(crate) const fn flow_len(agents: &[AgentSpec<'_>], workflow: &WorkflowSpec) -> usize {
    flow::cells(agents, Some(workflow))
}

/// Writes the first wiring mistake into `text`, and gives its site and the length of its message. It allocates nothing,
/// so it can run in a `const`.
pub(crate) const fn first_problem<const SCRATCH: usize, const FLOW: usize>(
    agents: &[AgentSpec<'_>],
    workflow: &WorkflowSpec,
    text: &mut [u8],
) -> (Option<Site>, usize) {
    let mut cells = [[0; SCRATCH]; Arena::ROWS];
    let scratch = Scratch {
        types: &mut [TypeUse::VACANT; SCRATCH],
        ends: &mut [End::VACANT; SCRATCH],
        channels: &mut [Channel::VACANT; SCRATCH],
        arena: Arena::new(cells.as_flattened_mut()),
        flow: &mut [0; FLOW],
    };
    let mut report = Report::of_first(text);
    check(agents, Some(workflow), scratch, &mut report);
    report.outcome()
}

/// Every wiring mistake, as sentences. Without a workflow, any type may be published from outside.
pub(crate) fn problems(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> Vec<String> {
    twins(agents, workflow).into_iter().chain(placed_problems(agents, workflow).into_iter().map(|it| it.1)).collect()
}

pub(crate) fn placed_problems(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> Vec<(Site, String)> {
    let len = scratch::len(agents, workflow);
    let mut text = vec![0; 4096];
    loop {
        let mut cells = vec![0; len * Arena::ROWS];
        let scratch = Scratch {
            types: &mut vec![TypeUse::VACANT; len],
            ends: &mut vec![End::VACANT; len],
            channels: &mut vec![Channel::VACANT; len],
            arena: Arena::new(&mut cells),
            flow: &mut vec![0; flow::cells(agents, workflow)],
        };
        // No sentence is shorter than this.
        let mut sites = vec![Site::Elsewhere; text.len() / 16];
        let mut report = Report::of_all(&mut text, &mut sites);
        check(agents, workflow, scratch, &mut report);
        match report.sentences() {
            Ok(sentences) => return sentences,
            Err(needed) => text.resize(needed, 0),
        }
    }
}

/// Finds the types that share their path as well as their name, which only a `TypeId` tells apart. A `const` cannot
/// compare those.
fn twins(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> Vec<String> {
    let declared = workflow.into_iter().flat_map(|workflow| workflow.inputs.iter().chain(workflow.outputs)).copied();
    let consumed = agents.iter().flat_map(|agent| agent.gates).flat_map(|gate| gate.slots).map(|slot| slot.info);
    let published = agents.iter().flat_map(|agent| agent.outputs).map(|output| output.info);
    let (mut ids, mut reported) = (HashMap::new(), HashSet::new());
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
