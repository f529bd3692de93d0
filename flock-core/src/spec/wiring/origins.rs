//! Works out, for each slot, which batches its artifacts may come from.
//!
//! An output of a batch is *shared* unless it has `fan_out = each`: it belongs to every request in the batch, and so
//! does everything that descends from it. Only the latest such batch in an artifact's lineage counts.

use super::feed::takes_external;
use super::links::{EdgeKind, Links};
use super::names::{Names, WORKFLOW_ERROR};
use super::scratch::{Arena, Stack};
use crate::base::const_text::contains;
use crate::data::artifact::EXTERNAL;
use crate::spec::{AgentSpec, Amount, OutputSpec};

/// What may fill each slot. A batch is stored as its agent's position plus one, and zero is none.
///
/// Of the batches that may lead to a slot, only the first and the last are kept. They stand for the whole set, which
/// would take a walk for each batch to find.
pub(super) struct BatchOrigins<'a> {
    /// By slot id: the batch with the lowest position whose shared outputs may lead to the slot.
    pub(super) first_batch: &'a mut [usize],
    /// By slot id: the batch with the highest position whose shared outputs may lead to the slot.
    pub(super) last_batch: &'a mut [usize],
    /// By slot id: 1 if an outside publish or a `WorkflowError` may fill the slot.
    pub(super) outside: &'a mut [usize],
    /// By slot id: 1 if an artifact that descends from no shared output may fill the slot.
    pub(super) unshared: &'a mut [usize],
    /// By agent: 1 if it may publish an unshared artifact, in the outputs for which [`keeps_origin`] holds.
    pub(super) makes_unshared: &'a mut [usize],
}

impl<'a> BatchOrigins<'a> {
    pub(super) const fn find(names: &Names<'_>, links: &mut Links<'_>, arena: &mut Arena<'a>) -> Self {
        let slots = links.slot_count;
        let agents = links.agents.len();
        let mut origins = Self {
            first_batch: arena.row(slots),
            last_batch: arena.row(slots),
            outside: arena.row(slots),
            unshared: arena.row(slots),
            makes_unshared: arena.row(agents),
        };
        let mut pending = arena.stack(agents);

        // A slot keeps the batch that gets there first, so the order of the walks decides which that is.
        let seen = arena.row(agents);
        links.reset(EdgeKind::Possible);
        each_index!(agent in 0..agents => {
            propagate_batch(agent, origins.first_batch, seen, &mut pending, links);
        });
        let seen = arena.row(agents);
        links.reset(EdgeKind::Possible);
        each_index!(from_end in 0..agents => {
            propagate_batch(agents - 1 - from_end, origins.last_batch, seen, &mut pending, links);
        });

        links.reset(EdgeKind::Possible);
        origins.find_outside(names, links);
        origins.propagate_unshared(arena.row(slots), &mut pending, links);
        origins
    }

    /// Whether only descendants of a shared output can fill the slot.
    pub(super) const fn is_always_shared(&self, slot_id: usize) -> bool {
        self.first_batch[slot_id] != 0 && self.unshared[slot_id] == 0
    }

    const fn find_outside(&mut self, names: &Names<'_>, links: &Links<'_>) {
        each_index!(agent in 0..links.agents.len() => {
            each_index!(inlet in links.inlets(agent) => {
                let gate = links.gate(inlet);
                let info = links.slot(inlet).info;
                let is_input = match names.workflow {
                    Some(_) => names.types[names.type_index(info)].input.is_some(),
                    // Without a workflow any type may be published, but that is unlikely if an agent provides it.
                    None => contains(gate.from, EXTERNAL) || !has_other_producer(inlet, links),
                };
                if (is_input && takes_external(gate)) || info.name_hash == WORKFLOW_ERROR.name_hash {
                    self.outside[links.endpoints[inlet].slot_id] = 1;
                }
            });
        });
    }

    /// Fills in `unshared` and `makes_unshared`, downstream from schedules and outside publishes.
    ///
    /// `shared_only` counts, by gate id, the slots that so far only shared outputs are known to fill. While a gate has
    /// such a slot, all its outputs descend from a shared output.
    const fn propagate_unshared(&mut self, shared_only: &mut [usize], pending: &mut Stack<'_>, links: &mut Links<'_>) {
        let mut gate_id = 0;
        each!((position, agent) in links.agents => {
            if agent.gates.is_empty() {
                self.makes_unshared[position] = 1;
                pending.push(position);
            }
            each!(gate in agent.gates => {
                let next_gate = gate_id + gate.slots.len();
                each_index!(slot_id in gate_id..next_gate => {
                    shared_only[gate_id] += (self.first_batch[slot_id] != 0) as usize;
                });
                gate_id = next_gate;
            });
            each_index!(inlet in links.inlets(position) => {
                if self.outside[links.endpoints[inlet].slot_id] == 1 {
                    self.fill_unshared(inlet, shared_only, pending, links);
                }
            });
        });
        while let Some(agent) = pending.pop() {
            each_index!(outlet in links.outlets(agent) => {
                if keeps_origin(&links.agents[agent], links.output(outlet)) {
                    while let Some(inlet) = links.take_neighbor(outlet) {
                        self.fill_unshared(inlet, shared_only, pending, links);
                    }
                }
            });
        }
    }

    /// Records that an unshared artifact may reach `inlet`, and queues its agent if it may then publish one.
    const fn fill_unshared(
        &mut self,
        inlet: usize,
        shared_only: &mut [usize],
        pending: &mut Stack<'_>,
        links: &Links<'_>,
    ) {
        let end = &links.endpoints[inlet];
        if self.unshared[end.slot_id] == 1 {
            return;
        }
        self.unshared[end.slot_id] = 1;
        shared_only[end.gate_id()] -= (self.first_batch[end.slot_id] != 0) as usize;
        let stays_unshared =
            shared_only[end.gate_id()] == 0 && links.agents[end.agent].keeps_lineage(links.gate(inlet));
        if stays_unshared && self.makes_unshared[end.agent] == 0 {
            self.makes_unshared[end.agent] = 1;
            pending.push(end.agent);
        }
    }
}

/// If the agent at `start` has a batch, writes it into `batches` for each slot that its shared outputs lead to and that
/// has no batch yet.
const fn propagate_batch(
    start: usize,
    batches: &mut [usize],
    seen: &mut [usize],
    pending: &mut Stack<'_>,
    links: &mut Links<'_>,
) {
    if !shares_outputs(&links.agents[start]) {
        return;
    }
    let mut agent = start;
    let mut is_start = true;
    loop {
        each_index!(outlet in links.outlets(agent) => {
            let output = links.output(outlet);
            let is_followed = if is_start { !is_each(output) } else { keeps_origin(&links.agents[agent], output) };
            if !is_followed {
                continue;
            }
            while let Some(inlet) = links.take_neighbor(outlet) {
                let end = &links.endpoints[inlet];
                if batches[end.slot_id] == 0 {
                    batches[end.slot_id] = start + 1;
                }
                if seen[end.agent] == 0 && links.agents[end.agent].keeps_lineage(links.gate(inlet)) {
                    seen[end.agent] = 1;
                    pending.push(end.agent);
                }
            }
        });
        let Some(next) = pending.pop() else { return };
        agent = next;
        is_start = false;
    }
}

/// Whether the agent has a batch and an output that is shared by that whole batch.
pub(super) const fn shares_outputs(agent: &AgentSpec<'_>) -> bool {
    let mut batches = false;
    let mut shares = false;
    each!(gate in agent.gates => { batches |= gate.batch.is_some() });
    each!(output in agent.outputs => { shares |= !is_each(output) });
    batches && shares
}

/// Whether `output` keeps the origin of its input. An agent with a `fan_out = each` has a batch at every gate, so its
/// other outputs are shared.
pub(super) const fn keeps_origin(agent: &AgentSpec<'_>, output: &OutputSpec) -> bool {
    is_each(output) || !agent.has_fan_out_each()
}

const fn is_each(output: &OutputSpec) -> bool {
    matches!(output.amount, Amount::Each)
}

/// Whether an agent other than the slot's own can fill the slot of `inlet`.
const fn has_other_producer(inlet: usize, links: &Links<'_>) -> bool {
    let agent = links.endpoints[inlet].agent;
    let slot_id = links.endpoints[inlet].slot_id;
    each_index!(sibling in links.inlets(agent) => {
        if links.endpoints[sibling].slot_id != slot_id {
            continue;
        }
        let mut previous = None;
        while let Some(outlet) = links.next_neighbor(sibling, previous) {
            if links.endpoints[outlet].agent != agent {
                return true;
            }
            previous = Some(outlet);
        }
    });
    false
}
