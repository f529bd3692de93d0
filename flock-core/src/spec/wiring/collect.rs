//! Checks that each `all(T)` can know when its cascade has made the last `T`.

use super::cycles::Cycles;
use super::links::{EdgeKind, Links};
use super::report::{ProblemReport, ProblemSite};
use super::scratch::Arena;
use crate::spec::{AgentSpec, GateSpec, Pairing, Take};

pub(super) const fn check(links: &mut Links<'_>, arena: &mut Arena<'_>, report: &mut ProblemReport<'_>) {
    if any_collects(links.agents) {
        let reported = arena.row(links.slot_count);
        check_cycles(links, reported, arena, report);
        check_mixed_cascades(links, reported, arena, report);
    }
}

const fn any_collects(agents: &[AgentSpec<'_>]) -> bool {
    each!(agent in agents => {
        each!(gate in agent.gates => {
            each!(slot in gate.slots => {
                if let Take::All { .. } = slot.take {
                    return true;
                }
            });
        });
    });
    false
}

/// Reports each `all(T)` whose agent's own outputs lead to more `T`s. `reported` flags slots by id, so that each gets
/// one error.
const fn check_cycles(
    links: &mut Links<'_>,
    reported: &mut [usize],
    arena: &mut Arena<'_>,
    report: &mut ProblemReport<'_>,
) {
    let cycles = Cycles::find(links, EdgeKind::Possible, arena);
    links.reset(EdgeKind::Possible);
    each!((position, agent) in links.agents => {
        if !cycles.is_on_cycle(position) {
            continue;
        }
        each_index!(inlet in links.inlets(position) => {
            let slot = links.slot(inlet);
            let slot_id = links.endpoints[inlet].slot_id;
            let mut previous = None;
            while matches!(slot.take, Take::All { .. }) && reported[slot_id] == 0 {
                let Some(outlet) = links.next_neighbor(inlet, previous) else { break };
                let producer = links.endpoints[outlet].agent;
                if cycles.in_same_component(producer, position) {
                    reported[slot_id] = 1;
                    let problem = "agent `{0}` waits for `all({1})`, but its own output leads `{2}` to publish more \
                                   of them, so there is no last one; break that cycle, or use `batch(..)` instead of \
                                   `all`";
                    let words = [agent.name, slot.info.name, links.agents[producer].name];
                    report.add(ProblemSite::Agent(position), problem, &words);
                }
                previous = Some(outlet);
            }
        });
    });
}

/// The source text of the option by which an agent mixes cascades, if it has one.
const fn cascade_mixing_option(agent: &AgentSpec<'_>) -> Option<&'static str> {
    each!(gate in agent.gates => {
        match gate {
            GateSpec { pairing: Pairing::Join(_), .. } => return Some("join(..)"),
            GateSpec { batch: Some(_), .. } => return Some("batch(..)"),
            GateSpec { pairing: Pairing::Global, .. } => return Some("scope = global"),
            _ => {}
        }
    });
    None
}

/// Reports each `all(T)` that is downstream of an agent that mixes cascades. It uses the walk that [`check_cycles`]
/// started, which has taken no endpoint.
const fn check_mixed_cascades(
    links: &mut Links<'_>,
    reported: &mut [usize],
    arena: &mut Arena<'_>,
    report: &mut ProblemReport<'_>,
) {
    let seen = arena.row(links.agents.len());
    let mut pending = arena.stack(links.agents.len());
    each!((start, mixer) in links.agents => {
        let (0, Some(option)) = (seen[start], cascade_mixing_option(mixer)) else { continue };
        seen[start] = 1;
        pending.push(start);
        while let Some(producer) = pending.pop() {
            each_index!(outlet in links.outlets(producer) => {
                while let Some(inlet) = links.take_neighbor(outlet) {
                    let slot = links.slot(inlet);
                    let end = &links.endpoints[inlet];
                    if matches!(slot.take, Take::All { .. }) && reported[end.slot_id] == 0 {
                        reported[end.slot_id] = 1;
                        let problem = "agent `{0}` waits for `all({1})` of one cascade, but `{1}` depends on `{2}`, \
                                       whose `{3}` mixes cascades, so no `{1}` is known to be the last; remove that \
                                       `{3}`, or use `batch(..)` instead of `all`";
                        let words = [links.agents[end.agent].name, slot.info.name, mixer.name, option];
                        report.add(ProblemSite::Agent(end.agent), problem, &words);
                    }
                    if seen[end.agent] == 0 {
                        seen[end.agent] = 1;
                        pending.push(end.agent);
                    }
                }
            });
        }
    });
}
