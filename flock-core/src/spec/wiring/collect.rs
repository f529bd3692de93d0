//! Checks that each `all(T)` can know when its cascade has made the last `T`, and each `maybe(T)` when none can come.

use super::cycles::Cycles;
use super::links::{EdgeKind, Links};
use super::report::{ProblemReport, ProblemSite};
use super::scratch::Arena;
use crate::spec::{AgentSpec, GateSpec, Pairing, SlotSpec, Take};

pub(super) const fn check(links: &mut Links<'_>, arena: &mut Arena<'_>, report: &mut ProblemReport<'_>) {
    if any_collects(links.agents) {
        let reported = arena.row(links.slot_count);
        check_cycles(links, reported, arena, report);
        check_mixed_cascades(links, reported, arena, report);
    }
}

/// Whether the slot waits for as long as any work upstream goes on, and has no other limit.
pub(super) const fn waits_for_upstream(gate: &GateSpec, slot: &SlotSpec) -> bool {
    matches!((slot.take, gate.deadline), (Take::All { .. }, _) | (Take::Maybe, None))
}

const fn any_collects(agents: &[AgentSpec<'_>]) -> bool {
    each!(agent in agents => {
        each!(gate in agent.gates => {
            each!(slot in gate.slots => {
                if let Take::All { .. } | Take::Maybe = slot.take {
                    return true;
                }
            });
        });
    });
    false
}

/// Reports each `all(T)` or `maybe(T)` whose agent's own outputs lead to a `T` that it cannot wait for. `reported`
/// flags slots by id, so that each gets one error.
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
        // Otherwise what its output leads to may be for a later firing.
        let mut fires_once = true;
        each_index!(inlet in links.inlets(position) => {
            let is_required = matches!(links.slot(inlet).take, Take::Count(_));
            fires_once &= !is_required || producer_on_cycle(inlet, links, &cycles).is_none();
        });
        each_index!(inlet in links.inlets(position) => {
            let slot = links.slot(inlet);
            let problem = match slot.take {
                Take::All { .. } => {
                    "agent `{0}` waits for `all({1})`, but its own output leads `{2}` to publish more of them, so \
                     there is no last one; break that cycle, or use `batch(..)` instead of `all`"
                }
                Take::Maybe if fires_once && agent.gates.len() == 1 => {
                    "agent `{0}` waits for `maybe({1})`, but its own output leads `{2}` to publish that, which is then \
                     too late; to fire again on it, move `{1}` to a second `consumes({1})`"
                }
                _ => continue,
            };
            let slot_id = links.endpoints[inlet].slot_id;
            if let (0, Some(producer)) = (reported[slot_id], producer_on_cycle(inlet, links, &cycles)) {
                reported[slot_id] = 1;
                let words = [agent.name, slot.info.name, links.agents[producer].name];
                report.add(ProblemSite::Agent(position), problem, &words);
            }
        });
    });
}

/// An agent that feeds this inlet, and that the inlet's own agent leads to.
const fn producer_on_cycle(inlet: usize, links: &Links<'_>, cycles: &Cycles<'_>) -> Option<usize> {
    let mut previous = None;
    while let Some(outlet) = links.next_neighbor(inlet, previous) {
        let producer = links.endpoints[outlet].agent;
        if cycles.in_same_component(producer, links.endpoints[inlet].agent) {
            return Some(producer);
        }
        previous = Some(outlet);
    }
    None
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

/// Reports each slot that [`waits_for_upstream`], and is downstream of an agent that mixes cascades. It uses the walk
/// that [`check_cycles`] started, which has taken no endpoint.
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
                    if waits_for_upstream(links.gate(inlet), slot) && reported[end.slot_id] == 0 {
                        reported[end.slot_id] = 1;
                        let problem = if let Take::Maybe = slot.take {
                            "agent `{0}` waits for `maybe({1})`, but `{1}` depends on `{2}`, whose `{3}` mixes \
                             cascades, so one could come at any time; say how long to wait, as in \
                             `maybe({1}), deadline = \"2d\"`"
                        } else {
                            "agent `{0}` waits for `all({1})` of one cascade, but `{1}` depends on `{2}`, whose `{3}` \
                             mixes cascades, so no `{1}` is known to be the last; remove that `{3}`, or use \
                             `batch(..)` instead of `all`"
                        };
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
