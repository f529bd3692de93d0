//! Finds the agents that no input leads to.

use super::cycles::upstream_first;
use super::links::{EdgeKind, Links};
use super::report::{ProblemReport, ProblemSite};
use super::scratch::{Arena, Stack};

/// A search for the agents that can fire, downstream from the slots that need no producer.
struct Reachability<'a> {
    /// By slot id: 1 if an artifact can reach the slot.
    filled: &'a mut [usize],
    /// By gate id: the number of its slots that are not filled.
    unfilled: &'a mut [usize],
    /// By agent: 1 if it can fire.
    fires: &'a mut [usize],
    fire_count: usize,
    /// Agents that fire, and whose outputs are still to be followed.
    pending: Stack<'a>,
}

impl Reachability<'_> {
    const fn fire(&mut self, agent: usize) {
        if self.fires[agent] == 0 {
            self.fires[agent] = 1;
            self.fire_count += 1;
            self.pending.push(agent);
        }
    }

    /// Follows the outputs of the pending agents, and fires each agent that has a gate with every slot filled.
    const fn propagate(&mut self, links: &mut Links<'_>) {
        while let Some(agent) = self.pending.pop() {
            each_index!(outlet in links.outlets(agent) => {
                while let Some(inlet) = links.take_neighbor(outlet) {
                    let end = &links.endpoints[inlet];
                    if self.filled[end.slot_id] == 0 {
                        self.filled[end.slot_id] = 1;
                        let unfilled = &mut self.unfilled[end.gate_id()];
                        *unfilled -= 1;
                        if *unfilled == 0 {
                            self.fire(end.agent);
                        }
                    }
                }
            });
        }
    }
}

/// Reports each cycle that nothing starts.
///
/// The search begins at the slots that are `filled` without any agent running. Every other slot has a producer, so an
/// agent that is not reached waits on a cycle. Each such cycle is reported once, and then counts as firing.
pub(super) const fn check<'a>(
    links: &mut Links<'_>,
    filled: &'a mut [usize],
    has_inputs: bool,
    arena: &mut Arena<'a>,
    report: &mut ProblemReport<'_>,
) {
    let agent_count = links.agents.len();
    let unfilled = arena.row(links.slot_count);
    let fires = arena.row(agent_count);
    let pending = arena.stack(agent_count);
    let mut reach = Reachability { filled, unfilled, fires, fire_count: 0, pending };
    let mut gate_id = 0;
    each!((position, agent) in links.agents => {
        if agent.gates.is_empty() {
            if agent.schedule.is_none() {
                let problem = "agent `{0}` can never fire, since it consumes nothing; give it a `consumes(..)`";
                report.add(ProblemSite::Agent(position), problem, &[agent.name]);
            }
            reach.fire(position);
        }
        each!(gate in agent.gates => {
            let next_gate = gate_id + gate.slots.len();
            each_index!(slot_id in gate_id..next_gate => { reach.unfilled[gate_id] += 1 - reach.filled[slot_id] });
            if reach.unfilled[gate_id] == 0 {
                reach.fire(position);
            }
            gate_id = next_gate;
        });
    });
    links.reset(EdgeKind::Possible);
    reach.propagate(links);
    if reach.fire_count == agent_count || report.is_full() {
        return;
    }

    // Going upstream first blames the cycle itself, and not the agents that wait behind it.
    let mut order = upstream_first(links, EdgeKind::Possible, arena);
    links.reset(EdgeKind::Possible);
    while let Some(agent) = order.pop() {
        each_index!(inlet in links.inlets(agent) => {
            if reach.fires[agent] == 0 && reach.filled[links.endpoints[inlet].slot_id] == 0 {
                let problem = "agent `{0}` can never fire: it waits for `{1}`, which is only made in a cycle that \
                               nothing starts; {2}";
                let fix = if has_inputs {
                    "add a type of that cycle to `inputs(..)`, or an agent that leads into it"
                } else {
                    "add `external` to a `from(..)` in that cycle"
                };
                let site = ProblemSite::Agent(agent);
                report.add(site, problem, &[links.agents[agent].name, links.slot(inlet).info.name, fix]);
                reach.fire(agent);
                reach.propagate(links);
            }
        });
    }
}
