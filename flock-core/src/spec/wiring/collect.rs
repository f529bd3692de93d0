//! Checks that each `all(T)` can know when its cascade has made the last `T`.

use super::cycles::Cycles;
use super::links::{Edges, Links};
use super::report::{Report, Site};
use super::scratch::Arena;
use crate::spec::{AgentSpec, GateSpec, Pairing, Take};

pub(super) const fn check(links: &mut Links<'_>, arena: &mut Arena<'_>, report: &mut Report<'_>) {
    if any_collects(links.agents) {
        let reported = arena.row(links.slot_count);
        check_cycles(links, reported, arena, report);
        check_upstream(links, reported, arena, report);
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

const fn check_cycles(links: &mut Links<'_>, reported: &mut [usize], arena: &mut Arena<'_>, report: &mut Report<'_>) {
    let cycles = Cycles::find(links, Edges::Possible, arena);
    links.reset(Edges::Possible);
    each!((position, agent) in links.agents => {
        if !cycles.include(position) {
            continue;
        }
        each_index!(inlet in links.inlets(position) => {
            let (slot, slot_id, mut last) = (links.slot(inlet), links.ends[inlet].slot_id, None);
            while matches!(slot.take, Take::All { .. }) && reported[slot_id] == 0 {
                let Some(outlet) = links.peek(inlet, last) else { break };
                let producer = links.ends[outlet].agent;
                if cycles.join(producer, position) {
                    reported[slot_id] = 1;
                    let problem = "agent `{0}` waits for `all({1})`, but its own output leads `{2}` to publish more of \
                                   them, so there is no last one; break that cycle, or use `batch(..)` instead of `all`";
                    report.add(Site::Agent(position), problem, &[agent.name, slot.info.name, links.agents[producer].name]);
                }
                last = Some(outlet);
            }
        });
    });
}

/// The option by which an agent mixes cascades, if it has one.
const fn crossing(agent: &AgentSpec<'_>) -> Option<&'static str> {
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

const fn check_upstream(links: &mut Links<'_>, reported: &mut [usize], arena: &mut Arena<'_>, report: &mut Report<'_>) {
    let (seen, mut pending) = (arena.row(links.agents.len()), arena.stack(links.agents.len()));
    each!((start, mixer) in links.agents => {
        let (0, Some(option)) = (seen[start], crossing(mixer)) else { continue };
        seen[start] = 1;
        pending.push(start);
        while let Some(producer) = pending.pop() {
            each_index!(outlet in links.outlets(producer) => {
                while let Some(inlet) = links.take(outlet) {
                    let (slot, end) = (links.slot(inlet), &links.ends[inlet]);
                    if matches!(slot.take, Take::All { .. }) && reported[end.slot_id] == 0 {
                        reported[end.slot_id] = 1;
                        let problem = "agent `{0}` waits for `all({1})` of one cascade, but `{1}` depends on `{2}`, \
                                       whose `{3}` mixes cascades, so no `{1}` is known to be the last; remove that \
                                       `{3}`, or use `batch(..)` instead of `all`";
                        let words = [links.agents[end.agent].name, slot.info.name, mixer.name, option];
                        report.add(Site::Agent(end.agent), problem, &words);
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
