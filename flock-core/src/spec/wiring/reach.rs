//! Finds the agents that no input leads to.

use super::cycles::upstream_first;
use super::links::{Edges, Links};
use super::report::{Report, Site};
use super::scratch::{Arena, Stack};

struct Reach<'a> {
    /// By slot id.
    filled: &'a mut [usize],
    /// By gate id, the number of its slots that are not filled.
    missing: &'a mut [usize],
    /// By agent.
    fires: &'a mut [usize],
    fire_count: usize,
    /// Agents that fire, and whose outputs are still to be followed.
    pending: Stack<'a>,
}

impl Reach<'_> {
    const fn fire(&mut self, agent: usize) {
        if self.fires[agent] == 0 {
            self.fires[agent] = 1;
            self.fire_count += 1;
            self.pending.push(agent);
        }
    }

    const fn spread(&mut self, links: &mut Links<'_>) {
        while let Some(agent) = self.pending.pop() {
            each_index!(outlet in links.outlets(agent) => {
                while let Some(inlet) = links.take(outlet) {
                    let end = &links.ends[inlet];
                    if self.filled[end.slot_id] == 0 {
                        self.filled[end.slot_id] = 1;
                        let missing = &mut self.missing[end.gate_id()];
                        *missing -= 1;
                        if *missing == 0 {
                            self.fire(end.agent);
                        }
                    }
                }
            });
        }
    }
}

/// Starts from the slots that are `filled` with no agent's help. Every other slot has a producer, so an agent that is
/// not reached waits on a cycle. Each such cycle is reported once, and then counts as firing.
pub(super) const fn check<'a>(
    links: &mut Links<'_>,
    filled: &'a mut [usize],
    has_inputs: bool,
    arena: &mut Arena<'a>,
    report: &mut Report<'_>,
) {
    let count = links.agents.len();
    let (missing, fires, pending) = (arena.row(links.slot_count), arena.row(count), arena.stack(count));
    let mut reach = Reach { filled, missing, fires, fire_count: 0, pending };
    let mut gate_id = 0;
    each!((position, agent) in links.agents => {
        if agent.gates.is_empty() {
            if agent.schedule.is_none() {
                let problem = "agent `{0}` can never fire, since it consumes nothing; give it a `consumes(..)`";
                report.add(Site::Agent(position), problem, &[agent.name]);
            }
            reach.fire(position);
        }
        each!(gate in agent.gates => {
            let next_gate = gate_id + gate.slots.len();
            each_index!(slot_id in gate_id..next_gate => { reach.missing[gate_id] += 1 - reach.filled[slot_id] });
            if reach.missing[gate_id] == 0 {
                reach.fire(position);
            }
            gate_id = next_gate;
        });
    });
    links.reset(Edges::Possible);
    reach.spread(links);
    if reach.fire_count == count || report.is_closed() {
        return;
    }

    let mut order = upstream_first(links, Edges::Possible, arena);
    links.reset(Edges::Possible);
    while let Some(agent) = order.pop() {
        each_index!(inlet in links.inlets(agent) => {
            if reach.fires[agent] == 0 && reach.filled[links.ends[inlet].slot_id] == 0 {
                let problem = "agent `{0}` can never fire: it waits for `{1}`, which is only made in a cycle that \
                               nothing starts; {2}";
                let fix = if has_inputs {
                    "add a type of that cycle to `inputs(..)`, or an agent that leads into it"
                } else {
                    "add `external` to a `from(..)` in that cycle"
                };
                report.add(Site::Agent(agent), problem, &[links.agents[agent].name, links.slot(inlet).info.name, fix]);
                reach.fire(agent);
                reach.spread(links);
            }
        });
    }
}
