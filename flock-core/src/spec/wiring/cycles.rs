//! Finds the cycles of agents, by Kosaraju's two walks, and refuses those that cannot end.

use super::links::{Edges, Links};
use super::report::{Report, Site};
use super::scratch::{Arena, Stack};

/// A longer cycle is shown with a gap.
const STEPS_SHOWN: usize = 8;

/// Every agent. The first of a cycle is popped before the rest of it, and before all that is downstream.
pub(super) const fn upstream_first<'a>(links: &mut Links<'_>, edges: Edges, arena: &mut Arena<'a>) -> Stack<'a> {
    let count = links.agents.len();
    let (seen, outlets_done) = (arena.row(count), arena.row(count));
    let (mut path, mut finished) = (arena.stack(count), arena.stack(count));
    links.reset(edges);
    each_index!(start in 0..count => {
        if seen[start] == 1 {
            continue;
        }
        seen[start] = 1;
        let mut agent = start;
        loop {
            let outlets = links.outlets(agent);
            let outlet = outlets.start + outlets_done[agent];
            if outlet == outlets.end {
                finished.push(agent);
                let Some(previous) = path.pop() else { break };
                agent = previous;
            } else if let Some(inlet) = links.take(outlet) {
                let consumer = links.ends[inlet].agent;
                if seen[consumer] == 0 {
                    seen[consumer] = 1;
                    path.push(agent);
                    agent = consumer;
                }
            } else {
                outlets_done[agent] += 1;
            }
        }
    });
    finished
}

/// The groups of agents in which each leads to every other. All rows are by agent, and hold a number plus one.
pub(super) struct Cycles<'a> {
    /// The first agent of the group.
    leader: &'a mut [usize],
    /// The next agent on a way round that passes the leader, or zero if the agent is on no cycle.
    next: &'a mut [usize],
    /// The outlet that leads to it.
    outlet: &'a mut [usize],
}

impl<'a> Cycles<'a> {
    pub(super) const fn find(links: &mut Links<'_>, edges: Edges, arena: &mut Arena<'a>) -> Self {
        let count = links.agents.len();
        let (mut order, mut pending) = (upstream_first(links, edges, arena), arena.stack(count));
        let cycles = Self { leader: arena.row(count), next: arena.row(count), outlet: arena.row(count) };
        while let Some(leader) = order.pop() {
            if cycles.leader[leader] != 0 {
                continue;
            }
            cycles.leader[leader] = leader + 1;
            pending.push(leader);
            while let Some(agent) = pending.pop() {
                each_index!(inlet in links.inlets(agent) => {
                    while let Some(outlet) = links.take(inlet) {
                        let producer = links.ends[outlet].agent;
                        if cycles.leader[producer] == 0 {
                            cycles.leader[producer] = leader + 1;
                            pending.push(producer);
                        }
                        if cycles.leader[producer] == leader + 1 && cycles.next[producer] == 0 {
                            (cycles.next[producer], cycles.outlet[producer]) = (agent + 1, outlet + 1);
                        }
                    }
                });
            }
        }
        cycles
    }

    pub(super) const fn include(&self, agent: usize) -> bool {
        self.next[agent] != 0
    }

    pub(super) const fn join(&self, one: usize, other: usize) -> bool {
        self.leader[one] == self.leader[other]
    }

    /// Writes "`a` -> A -> `b` -> B -> `a`".
    const fn append_round(&self, leader: usize, links: &Links<'_>, report: &mut Report<'_>) {
        let mut agent = leader;
        each_index!(step in 0..STEPS_SHOWN => {
            let published = links.output(self.outlet[agent] - 1).info.name;
            report.append("`{0}` -> {1} -> ", &[links.agents[agent].name, published]);
            agent = self.next[agent] - 1;
            if agent == leader {
                break;
            } else if step + 1 == STEPS_SHOWN {
                report.append(".. -> ", &[]);
            }
        });
        report.append("`{0}`", &[links.agents[leader].name]);
    }
}

pub(super) const fn check_endless(links: &mut Links<'_>, arena: &mut Arena<'_>, report: &mut Report<'_>) {
    let cycles = Cycles::find(links, Edges::Certain, arena);
    each_index!(agent in 0..links.agents.len() => {
        if cycles.leader[agent] == agent + 1 && cycles.next[agent] != 0 {
            report.add(Site::Agent(agent), "this cycle never ends: ", &[]);
            cycles.append_round(agent, links, report);
            report.append("; give it a way out with a `where = ..`, or with a fn that returns an `Option`", &[]);
        }
    });
}
