//! Works out, for each slot, which batches its artifacts may come from.
//!
//! An output of a batch is *shared* unless it has `fan_out = each`: it belongs to every request in the batch, and so
//! does all that is made of it. Only the last such batch on an artifact's way counts.

use super::feed::takes_external;
use super::links::{Edges, Links};
use super::names::{Names, WORKFLOW_ERROR};
use super::scratch::{Arena, Stack};
use crate::base::const_text::contains;
use crate::data::artifact::EXTERNAL;
use crate::spec::{AgentSpec, Amount, OutputSpec};

/// All rows but the last are by slot id. A batch is its agent's position plus one, and zero is none.
pub(super) struct Origins<'a> {
    /// The first and the last agent whose batch may lead here. They stand for the whole set, which would take a walk
    /// for each batch to find.
    pub(super) first: &'a mut [usize],
    pub(super) last: &'a mut [usize],
    /// 1 where a publish from outside may fill it.
    pub(super) outside: &'a mut [usize],
    /// 1 where it may be filled by something that descends from no shared output.
    pub(super) unshared: &'a mut [usize],
    /// By agent: 1 where it may make such a thing, in the outputs that [`passes_on`] allows.
    pub(super) makes_unshared: &'a mut [usize],
}

impl<'a> Origins<'a> {
    pub(super) const fn find(names: &Names<'_>, links: &mut Links<'_>, arena: &mut Arena<'a>) -> Self {
        let (slots, agents) = (links.slot_count, links.agents.len());
        let mut origins = Self {
            first: arena.row(slots),
            last: arena.row(slots),
            outside: arena.row(slots),
            unshared: arena.row(slots),
            makes_unshared: arena.row(agents),
        };
        let mut pending = arena.stack(agents);

        // A slot keeps the batch that gets there first, so the order of the walks decides which that is.
        let seen = arena.row(agents);
        links.reset(Edges::Possible);
        each_index!(agent in 0..agents => { spread_batch(agent, origins.first, seen, &mut pending, links) });
        let seen = arena.row(agents);
        links.reset(Edges::Possible);
        each_index!(back in 0..agents => { spread_batch(agents - 1 - back, origins.last, seen, &mut pending, links) });

        links.reset(Edges::Possible);
        origins.find_outside(names, links);
        origins.spread_unshared(arena.row(slots), &mut pending, links);
        origins
    }

    /// Whether nothing can fill the slot but what descends from a shared output.
    pub(super) const fn is_always_shared(&self, slot_id: usize) -> bool {
        self.first[slot_id] != 0 && self.unshared[slot_id] == 0
    }

    const fn find_outside(&mut self, names: &Names<'_>, links: &Links<'_>) {
        each_index!(agent in 0..links.agents.len() => {
            each_index!(inlet in links.inlets(agent) => {
                let (gate, info) = (links.gate(inlet), links.slot(inlet).info);
                let is_input = match names.workflow {
                    Some(_) => names.types[names.type_entry(info)].input.is_some(),
                    // Any type may be published then, but one that an agent provides is not expected to be.
                    None => contains(gate.from, EXTERNAL) || !has_other_producer(inlet, links),
                };
                if (is_input && takes_external(gate)) || info.name_hash == WORKFLOW_ERROR.name_hash {
                    self.outside[links.ends[inlet].slot_id] = 1;
                }
            });
        });
    }

    /// `missing` counts, by gate id, the slots that only shared outputs are yet known to fill. While a gate has one, all
    /// that it makes descends from a shared output.
    const fn spread_unshared(&mut self, missing: &mut [usize], pending: &mut Stack<'_>, links: &mut Links<'_>) {
        let mut gate_id = 0;
        each!((position, agent) in links.agents => {
            if agent.gates.is_empty() {
                self.makes_unshared[position] = 1;
                pending.push(position);
            }
            each!(gate in agent.gates => {
                let next_gate = gate_id + gate.slots.len();
                each_index!(slot_id in gate_id..next_gate => { missing[gate_id] += (self.first[slot_id] != 0) as usize });
                gate_id = next_gate;
            });
            each_index!(inlet in links.inlets(position) => {
                if self.outside[links.ends[inlet].slot_id] == 1 {
                    self.fill_unshared(inlet, missing, pending, links);
                }
            });
        });
        while let Some(agent) = pending.pop() {
            each_index!(outlet in links.outlets(agent) => {
                if passes_on(&links.agents[agent], links.output(outlet)) {
                    while let Some(inlet) = links.take(outlet) {
                        self.fill_unshared(inlet, missing, pending, links);
                    }
                }
            });
        }
    }

    const fn fill_unshared(&mut self, inlet: usize, missing: &mut [usize], pending: &mut Stack<'_>, links: &Links<'_>) {
        let end = &links.ends[inlet];
        if self.unshared[end.slot_id] == 1 {
            return;
        }
        self.unshared[end.slot_id] = 1;
        missing[end.gate_id()] -= (self.first[end.slot_id] != 0) as usize;
        let goes_on = missing[end.gate_id()] == 0 && links.agents[end.agent].keeps_lineage(links.gate(inlet));
        if goes_on && self.makes_unshared[end.agent] == 0 {
            self.makes_unshared[end.agent] = 1;
            pending.push(end.agent);
        }
    }
}

/// Writes the batch of `start`, if it has one, into each slot that its shared outputs lead to and that has none yet.
const fn spread_batch(
    start: usize,
    batches: &mut [usize],
    seen: &mut [usize],
    pending: &mut Stack<'_>,
    links: &mut Links<'_>,
) {
    if !shares_outputs(&links.agents[start]) {
        return;
    }
    let (mut agent, mut is_start) = (start, true);
    loop {
        each_index!(outlet in links.outlets(agent) => {
            let output = links.output(outlet);
            let is_followed = if is_start { !is_each(output) } else { passes_on(&links.agents[agent], output) };
            if !is_followed {
                continue;
            }
            while let Some(inlet) = links.take(outlet) {
                let end = &links.ends[inlet];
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
        (agent, is_start) = (next, false);
    }
}

pub(super) const fn shares_outputs(agent: &AgentSpec<'_>) -> bool {
    let (mut batches, mut shares) = (false, false);
    each!(gate in agent.gates => { batches |= gate.batch.is_some() });
    each!(output in agent.outputs => { shares |= !is_each(output) });
    batches && shares
}

/// Whether this output keeps the origin of its input. An agent that has an `each` has a batch at every gate, so its
/// others are shared.
pub(super) const fn passes_on(agent: &AgentSpec<'_>, output: &OutputSpec) -> bool {
    is_each(output) || !agent.answers_each()
}

const fn is_each(output: &OutputSpec) -> bool {
    matches!(output.amount, Amount::Each)
}

/// Whether another agent than its own can fill the slot of `inlet`.
const fn has_other_producer(inlet: usize, links: &Links<'_>) -> bool {
    let (agent, slot_id) = (links.ends[inlet].agent, links.ends[inlet].slot_id);
    each_index!(sibling in links.inlets(agent) => {
        if links.ends[sibling].slot_id != slot_id {
            continue;
        }
        let mut last = None;
        while let Some(outlet) = links.peek(sibling, last) {
            if links.ends[outlet].agent != agent {
                return true;
            }
            last = Some(outlet);
        }
    });
    false
}
