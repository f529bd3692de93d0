//! Checks that no gate pairs an artifact that belongs to a whole batch with one that belongs to a single request.
//!
//! `origins` defines *shared*, and finds the batches behind each slot.

use super::collect::waits_for_upstream;
use super::feed::takes_external;
use super::links::{EdgeKind, Links};
use super::names::Names;
use super::origins::{BatchOrigins, keeps_origin, shares_outputs};
use super::report::{ProblemReport, ProblemSite};
use super::scratch::{Arena, Stack};
use crate::spec::{AgentSpec, GateSpec, Pairing};

const OTHER_FIXES: &str = ", or say what pairs with `join(by = ..)` or `scope = global`";

pub(super) const fn check(
    names: &Names<'_>,
    links: &mut Links<'_>,
    arena: &mut Arena<'_>,
    report: &mut ProblemReport<'_>,
) {
    if report.is_full() || !may_apply(links.agents) {
        return;
    }
    let origins = BatchOrigins::find(names, links, arena);
    links.reset(EdgeKind::Possible);
    let mut search = UpstreamSearch {
        names,
        links,
        origins: &origins,
        agent_stamps: arena.row(links.agents.len()),
        type_stamps: arena.row(names.types.len()),
        pending: arena.stack(links.agents.len()),
        stamp: 0,
    };
    let mut gate_id = 0;
    each!((position, agent) in links.agents => {
        each!(gate in agent.gates => {
            if pairs_by_lineage(gate) && !report.is_full() {
                check_gate(position, gate, gate_id, &mut search, report);
            }
            gate_id += gate.slots.len();
        });
    });
}

/// Whether the workflow has both a shared output and a gate that pairs by lineage.
const fn may_apply(agents: &[AgentSpec<'_>]) -> bool {
    let mut shares = false;
    let mut pairs = false;
    each!(agent in agents => {
        each!(gate in agent.gates => {
            shares |= gate.batch.is_some() && shares_outputs(agent);
            pairs |= pairs_by_lineage(gate);
        });
    });
    shares && pairs
}

const fn pairs_by_lineage(gate: &GateSpec) -> bool {
    matches!(gate, GateSpec { slots: [_, _, ..], pairing: Pairing::Cascade, .. })
}

/// Reports at most one problem for the gate. It accepts two slots that may each be shared or unshared, because a
/// diamond inside a cycle has those.
const fn check_gate(
    agent: usize,
    gate: &GateSpec,
    gate_id: usize,
    search: &mut UpstreamSearch<'_, '_>,
    report: &mut ProblemReport<'_>,
) {
    let origins = search.origins;
    let agents = search.links.agents;
    each!((port, slot) in gate.slots => {
        // Behind a batch, such a slot has an error of its own.
        if origins.first_batch[gate_id + port] != 0 && waits_for_upstream(gate, slot) {
            return;
        }
    });
    each!((port, slot) in gate.slots => {
        let shared = gate_id + port;
        if origins.first_batch[shared] == 0 {
            continue;
        }
        each!((other_port, other_slot) in gate.slots => {
            let other = gate_id + other_port;
            if let Some((batch, other_batch)) = differing_batches(origins, shared, other) {
                let problem = "agent `{0}` pairs `{1}`, which comes from a batch of `{2}`, with `{3}`, which comes \
                               from a batch of `{4}`, and those need not hold the same requests; give both \
                               `fan_out = each`";
                let batch = agents[batch].name;
                let other_batch = agents[other_batch].name;
                let words = [agents[agent].name, slot.info.name, batch, other_slot.info.name, other_batch];
                report.add(ProblemSite::Agent(agent), problem, &words);
                report.append(OTHER_FIXES, &[]);
                return;
            }
            let may_differ =
                origins.unshared[other] == 1 && (origins.first_batch[other] == 0 || origins.unshared[shared] == 0);
            if may_differ && let Some(batch) = search.batch_of_same_requests(agent, shared, other) {
                let problem = "agent `{0}` pairs `{1}` with the `{2}` of one request, but `{1}` comes from a batch of \
                               `{3}`, and belongs to every request in it; have `{3}` publish one for each input with \
                               `fan_out = each`";
                let words = [agents[agent].name, slot.info.name, other_slot.info.name, agents[batch].name];
                report.add(ProblemSite::Agent(agent), problem, &words);
                report.append(OTHER_FIXES, &[]);
                return;
            }
        });
    });
}

/// The positions of two different batch agents, one behind each slot, if there are such. The slot `one` must have a
/// batch behind it.
const fn differing_batches(origins: &BatchOrigins<'_>, one: usize, other: usize) -> Option<(usize, usize)> {
    if origins.first_batch[other] == 0 {
        None
    } else if origins.first_batch[one] != origins.first_batch[other] {
        Some((origins.first_batch[one] - 1, origins.first_batch[other] - 1))
    } else if origins.last_batch[one] != origins.last_batch[other] {
        Some((origins.last_batch[one] - 1, origins.last_batch[other] - 1))
    } else {
        None
    }
}

/// Tells an artifact of a request from an outside answer to a batch's output. A request also leads into the batch, so
/// the two have an agent or an input type in common upstream. Only a gate that mixes shared and unshared slots pays for
/// this search.
struct UpstreamSearch<'a, 'links> {
    names: &'a Names<'a>,
    links: &'a Links<'links>,
    origins: &'a BatchOrigins<'a>,
    /// By agent: the stamp of the last search that visited it.
    agent_stamps: &'a mut [usize],
    /// By entry of `names.types`: the stamp of the last search that reached an outside publish of the type.
    type_stamps: &'a mut [usize],
    pending: Stack<'a>,
    /// The number of the current search. Counting up saves clearing the rows between searches.
    stamp: usize,
}

impl UpstreamSearch<'_, '_> {
    /// The position of a batch agent behind the slot `shared` that consumes the same requests that fill the slot
    /// `other`.
    const fn batch_of_same_requests(&mut self, agent: usize, shared: usize, other: usize) -> Option<usize> {
        let first = self.origins.first_batch[shared] - 1;
        let last = self.origins.last_batch[shared] - 1;
        self.stamp_unshared(agent, other);
        if self.has_stamped_upstream(first) {
            return Some(first);
        }
        if last == first {
            return None;
        }
        self.stamp_unshared(agent, other);
        if self.has_stamped_upstream(last) { Some(last) } else { None }
    }

    /// Stamps everything upstream of one slot, along the paths that pass no shared output.
    const fn stamp_unshared(&mut self, agent: usize, slot_id: usize) {
        self.stamp += 1;
        each_index!(inlet in self.links.inlets(agent) => {
            if self.links.endpoints[inlet].slot_id == slot_id {
                self.stamp_inlet(inlet);
            }
        });
        while let Some(agent) = self.pending.pop() {
            each_index!(inlet in self.links.inlets(agent) => { self.stamp_inlet(inlet) });
        }
    }

    /// Stamps the unshared sources of `inlet`, and queues the producers among them.
    const fn stamp_inlet(&mut self, inlet: usize) {
        let links = self.links;
        if self.origins.outside[links.endpoints[inlet].slot_id] == 1 {
            self.type_stamps[self.names.type_index(links.slot(inlet).info)] = self.stamp;
        }
        let mut previous = None;
        while let Some(outlet) = links.next_neighbor(inlet, previous) {
            let producer = links.endpoints[outlet].agent;
            let is_unshared = self.origins.makes_unshared[producer] == 1
                && keeps_origin(&links.agents[producer], links.output(outlet));
            if is_unshared && self.agent_stamps[producer] != self.stamp {
                self.agent_stamps[producer] = self.stamp;
                self.pending.push(producer);
            }
            previous = Some(outlet);
        }
    }

    /// Whether the agent `batch`, or anything upstream of it, has the stamp of the preceding search.
    const fn has_stamped_upstream(&mut self, batch: usize) -> bool {
        let links = self.links;
        let wanted_stamp = self.stamp;
        self.stamp += 1;
        let mut found = self.agent_stamps[batch] == wanted_stamp;
        self.agent_stamps[batch] = self.stamp;
        self.pending.push(batch);
        while let Some(agent) = self.pending.pop() {
            each_index!(inlet in links.inlets(agent) => {
                if found || (agent != batch && self.pairs_with_batch_output(inlet, batch)) {
                    continue;
                }
                let entry = self.names.type_index(links.slot(inlet).info);
                found |= takes_external(links.gate(inlet)) && self.type_stamps[entry] == wanted_stamp;
                let mut previous = None;
                while let Some(outlet) = links.next_neighbor(inlet, previous) {
                    let producer = links.endpoints[outlet].agent;
                    found |= self.agent_stamps[producer] == wanted_stamp;
                    if self.agent_stamps[producer] != self.stamp {
                        self.agent_stamps[producer] = self.stamp;
                        self.pending.push(producer);
                    }
                    previous = Some(outlet);
                }
            });
        }
        found
    }

    /// Whether the gate of `inlet` pairs something with an output of `batch`. In a cycle such a gate is upstream of the
    /// batch too, but an answer that it consumes is still not a request.
    const fn pairs_with_batch_output(&self, inlet: usize, batch: usize) -> bool {
        let gate_id = self.links.endpoints[inlet].gate_id();
        let slots = self.links.gate(inlet).slots.len();
        let mut follows = false;
        each_index!(slot_id in gate_id..gate_id + slots => {
            let is_behind =
                self.origins.first_batch[slot_id] == batch + 1 || self.origins.last_batch[slot_id] == batch + 1;
            follows |= is_behind && self.origins.is_always_shared(slot_id);
        });
        follows && slots > 1
    }
}
