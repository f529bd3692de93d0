//! Finds the cycles of agents with Kosaraju's algorithm, and reports those that cannot end.

use super::links::{EdgeKind, Links};
use super::report::{ProblemReport, ProblemSite};
use super::scratch::{Arena, Stack};

/// How many steps of a cycle a message shows before it abbreviates.
const STEPS_SHOWN: usize = 8;

/// Every agent, in the order in which a depth-first search finishes them: the first pass of Kosaraju's algorithm. The
/// first agent of a cycle is popped before the rest of the cycle, and before everything downstream of it.
pub(super) const fn upstream_first<'a>(links: &mut Links<'_>, edges: EdgeKind, arena: &mut Arena<'a>) -> Stack<'a> {
    let agent_count = links.agents.len();
    let seen = arena.row(agent_count);
    let outlets_done = arena.row(agent_count);
    let mut path = arena.stack(agent_count);
    let mut finished = arena.stack(agent_count);
    links.reset(edges);
    each_index!(start in 0..agent_count => {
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
            } else if let Some(inlet) = links.take_neighbor(outlet) {
                let consumer = links.endpoints[inlet].agent;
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

/// The strongly connected components of the agents. Each row is indexed by agent, and holds an index plus one.
pub(super) struct Cycles<'a> {
    /// The first agent of this agent's component.
    leader: &'a mut [usize],
    /// The next agent on a cycle through the leader, or zero if this agent is on no cycle.
    next: &'a mut [usize],
    /// The outlet of this agent that leads to `next`.
    outlet: &'a mut [usize],
}

impl<'a> Cycles<'a> {
    /// The second pass of Kosaraju's algorithm, which walks upstream from each leader.
    pub(super) const fn find(links: &mut Links<'_>, edges: EdgeKind, arena: &mut Arena<'a>) -> Self {
        let agent_count = links.agents.len();
        let mut order = upstream_first(links, edges, arena);
        let mut pending = arena.stack(agent_count);
        let cycles =
            Self { leader: arena.row(agent_count), next: arena.row(agent_count), outlet: arena.row(agent_count) };
        while let Some(leader) = order.pop() {
            if cycles.leader[leader] != 0 {
                continue;
            }
            cycles.leader[leader] = leader + 1;
            pending.push(leader);
            while let Some(agent) = pending.pop() {
                each_index!(inlet in links.inlets(agent) => {
                    while let Some(outlet) = links.take_neighbor(inlet) {
                        let producer = links.endpoints[outlet].agent;
                        if cycles.leader[producer] == 0 {
                            cycles.leader[producer] = leader + 1;
                            pending.push(producer);
                        }
                        if cycles.leader[producer] == leader + 1 && cycles.next[producer] == 0 {
                            cycles.next[producer] = agent + 1;
                            cycles.outlet[producer] = outlet + 1;
                        }
                    }
                });
            }
        }
        cycles
    }

    pub(super) const fn is_on_cycle(&self, agent: usize) -> bool {
        self.next[agent] != 0
    }

    pub(super) const fn in_same_component(&self, one: usize, other: usize) -> bool {
        self.leader[one] == self.leader[other]
    }

    /// Writes "`a` -> A -> `b` -> B -> `a`".
    const fn append_cycle(&self, leader: usize, links: &Links<'_>, report: &mut ProblemReport<'_>) {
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

/// Reports each cycle in which every run is certain to start the next.
pub(super) const fn check_endless(links: &mut Links<'_>, arena: &mut Arena<'_>, report: &mut ProblemReport<'_>) {
    let cycles = Cycles::find(links, EdgeKind::Certain, arena);
    each_index!(agent in 0..links.agents.len() => {
        if cycles.leader[agent] == agent + 1 && cycles.next[agent] != 0 {
            report.add(ProblemSite::Agent(agent), "this cycle never ends: ", &[]);
            cycles.append_cycle(agent, links, report);
            report.append("; give it a way out with a `where = ..`, or with a fn that returns an `Option`", &[]);
        }
    });
}
