//! Checks that no gate pairs what belongs to a whole batch with what belongs to one request.

use super::feed::takes_external;
use super::links::{Edges, Links};
use super::names::Names;
use super::origins::{Origins, passes_on, shares_outputs};
use super::report::{Report, Site};
use super::scratch::{Arena, Stack};
use crate::spec::{AgentSpec, GateSpec, Pairing, Take};

const OTHER_WAYS_OUT: &str = ", or say what pairs with `join(by = ..)` or `scope = global`";

pub(super) const fn check(names: &Names<'_>, links: &mut Links<'_>, arena: &mut Arena<'_>, report: &mut Report<'_>) {
    if report.is_closed() || !may_apply(links.agents) {
        return;
    }
    let origins = Origins::find(names, links, arena);
    links.reset(Edges::Possible);
    let mut sources = Sources {
        names,
        links,
        origins: &origins,
        agents: arena.row(links.agents.len()),
        types: arena.row(names.types.len()),
        pending: arena.stack(links.agents.len()),
        stamp: 0,
    };
    let mut gate_id = 0;
    each!((position, agent) in links.agents => {
        each!(gate in agent.gates => {
            if pairs_by_lineage(gate) && !report.is_closed() {
                check_gate(position, gate, gate_id, &mut sources, report);
            }
            gate_id += gate.slots.len();
        });
    });
}

const fn may_apply(agents: &[AgentSpec<'_>]) -> bool {
    let (mut shares, mut pairs) = (false, false);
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

/// Reports at most one problem. Two slots that may each be shared or not pass, as those of a diamond in a loop must.
const fn check_gate(
    agent: usize,
    gate: &GateSpec,
    gate_id: usize,
    sources: &mut Sources<'_, '_>,
    report: &mut Report<'_>,
) {
    let (origins, agents) = (sources.origins, sources.links.agents);
    each!((port, slot) in gate.slots => {
        // `all(..)` behind a batch has an error of its own.
        if origins.first[gate_id + port] != 0 && matches!(slot.take, Take::All { .. }) {
            return;
        }
    });
    each!((port, slot) in gate.slots => {
        let shared = gate_id + port;
        if origins.first[shared] == 0 {
            continue;
        }
        each!((other_port, other_slot) in gate.slots => {
            let other = gate_id + other_port;
            if let Some((batch, other_batch)) = differing_batches(origins, shared, other) {
                let problem = "agent `{0}` pairs `{1}`, which comes from a batch of `{2}`, with `{3}`, which comes from \
                               a batch of `{4}`, and those need not hold the same requests; give both `fan_out = each`";
                let (batch, other_batch) = (agents[batch].name, agents[other_batch].name);
                let words = [agents[agent].name, slot.info.name, batch, other_slot.info.name, other_batch];
                report.add(Site::Agent(agent), problem, &words);
                report.append(OTHER_WAYS_OUT, &[]);
                return;
            }
            let may_differ = origins.unshared[other] == 1 && (origins.first[other] == 0 || origins.unshared[shared] == 0);
            if may_differ && let Some(batch) = sources.batch_of_its_requests(agent, shared, other) {
                let problem = "agent `{0}` pairs `{1}` with the `{2}` of one request, but `{1}` comes from a batch of \
                               `{3}`, and belongs to every request in it; have `{3}` publish one for each input with \
                               `fan_out = each`";
                let words = [agents[agent].name, slot.info.name, other_slot.info.name, agents[batch].name];
                report.add(Site::Agent(agent), problem, &words);
                report.append(OTHER_WAYS_OUT, &[]);
                return;
            }
        });
    });
}

/// The agent of a batch behind each slot, if both have some and they are not the same.
const fn differing_batches(origins: &Origins<'_>, one: usize, other: usize) -> Option<(usize, usize)> {
    if origins.first[other] == 0 {
        None
    } else if origins.first[one] != origins.first[other] {
        Some((origins.first[one] - 1, origins.first[other] - 1))
    } else if origins.last[one] != origins.last[other] {
        Some((origins.last[one] - 1, origins.last[other] - 1))
    } else {
        None
    }
}

/// Tells a request's artifact from an answer to what the batch made: a request also leads into the batch, so the two
/// have an agent or an input type in common upstream. Only a gate that mixes shared and unshared slots pays for this.
struct Sources<'a, 'links> {
    names: &'a Names<'a>,
    links: &'a Links<'links>,
    origins: &'a Origins<'a>,
    /// The stamp of the last walk that came by, for each agent and for each entry of `names.types`.
    agents: &'a mut [usize],
    types: &'a mut [usize],
    pending: Stack<'a>,
    stamp: usize,
}

impl Sources<'_, '_> {
    /// The agent of a batch behind the slot `shared` that takes the requests from which the slot `other` is filled.
    const fn batch_of_its_requests(&mut self, agent: usize, shared: usize, other: usize) -> Option<usize> {
        let (first, last) = (self.origins.first[shared] - 1, self.origins.last[shared] - 1);
        self.stamp_unshared(agent, other);
        if self.leads_back_to_stamped(first) {
            return Some(first);
        }
        if last == first {
            return None;
        }
        self.stamp_unshared(agent, other);
        if self.leads_back_to_stamped(last) { Some(last) } else { None }
    }

    /// Stamps what is upstream of one slot, on the ways that pass no shared output.
    const fn stamp_unshared(&mut self, agent: usize, slot_id: usize) {
        self.stamp += 1;
        each_index!(inlet in self.links.inlets(agent) => {
            if self.links.ends[inlet].slot_id == slot_id {
                self.stamp_inlet(inlet);
            }
        });
        while let Some(agent) = self.pending.pop() {
            each_index!(inlet in self.links.inlets(agent) => { self.stamp_inlet(inlet) });
        }
    }

    const fn stamp_inlet(&mut self, inlet: usize) {
        let links = self.links;
        if self.origins.outside[links.ends[inlet].slot_id] == 1 {
            self.types[self.names.type_entry(links.slot(inlet).info)] = self.stamp;
        }
        let mut last = None;
        while let Some(outlet) = links.peek(inlet, last) {
            let producer = links.ends[outlet].agent;
            let is_unshared =
                self.origins.makes_unshared[producer] == 1 && passes_on(&links.agents[producer], links.output(outlet));
            if is_unshared && self.agents[producer] != self.stamp {
                self.agents[producer] = self.stamp;
                self.pending.push(producer);
            }
            last = Some(outlet);
        }
    }

    /// Whether `batch` or anything upstream of it has the last stamp.
    const fn leads_back_to_stamped(&mut self, batch: usize) -> bool {
        let (links, wanted) = (self.links, self.stamp);
        self.stamp += 1;
        let mut found = self.agents[batch] == wanted;
        self.agents[batch] = self.stamp;
        self.pending.push(batch);
        while let Some(agent) = self.pending.pop() {
            each_index!(inlet in links.inlets(agent) => {
                if found || (agent != batch && self.follows_batch(inlet, batch)) {
                    continue;
                }
                let entry = self.names.type_entry(links.slot(inlet).info);
                found |= takes_external(links.gate(inlet)) && self.types[entry] == wanted;
                let mut last = None;
                while let Some(outlet) = links.peek(inlet, last) {
                    let producer = links.ends[outlet].agent;
                    found |= self.agents[producer] == wanted;
                    if self.agents[producer] != self.stamp {
                        self.agents[producer] = self.stamp;
                        self.pending.push(producer);
                    }
                    last = Some(outlet);
                }
            });
        }
        found
    }

    /// Whether the gate of `inlet` pairs something with what `batch` made. In a loop such a gate is upstream of the batch
    /// too, and an answer that it takes is still no request.
    const fn follows_batch(&self, inlet: usize, batch: usize) -> bool {
        let (gate_id, slots) = (self.links.ends[inlet].gate_id(), self.links.gate(inlet).slots.len());
        let mut follows = false;
        each_index!(slot_id in gate_id..gate_id + slots => {
            let is_behind = self.origins.first[slot_id] == batch + 1 || self.origins.last[slot_id] == batch + 1;
            follows |= is_behind && self.origins.is_always_shared(slot_id);
        });
        follows && slots > 1
    }
}
