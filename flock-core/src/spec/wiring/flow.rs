//! Follows visibility through a workflow, to find who could ever see what reaches each slot.
//!
//! Every audience starts empty and only grows, so a loop settles. A slot has the union of its sources, and an output
//! that inherits has the intersection of a gate's slots. What else a run reads can only narrow that, so an agent that
//! is missing from an audience here is shut out at run time too.

use super::audiences::{Audiences, Half};
use super::feed::{audience, is_restricted, takes_external};
use super::links::{Edges, Links};
use super::names::{Names, WORKFLOW_ERROR};
use super::scratch::{Arena, Stack};
use crate::spec::{AgentSpec, Take, Tenancy, VisibilitySpec, WorkflowSpec};

/// The first rows of the audiences. Those of the slots and then of the outputs follow.
const READ: usize = 0;
const DECLARED: usize = 1;
const ERRORS: usize = 2;
const FIRST_SLOT: usize = 3;

/// Where an artifact comes from. A row holds it as a number, which is zero for none.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Outside,
    Failure,
    Outlet(usize),
}

impl Source {
    const fn number(self) -> usize {
        match self {
            Self::Outside => 1,
            Self::Failure => 2,
            Self::Outlet(outlet) => 3 + outlet,
        }
    }

    const fn of_number(number: usize) -> Option<Self> {
        match number {
            0 => None,
            1 => Some(Self::Outside),
            2 => Some(Self::Failure),
            _ => Some(Self::Outlet(number - 3)),
        }
    }
}

/// How large an arena the flow and the wording of its problems need. It is zero if nothing is restricted.
pub(super) const fn cells(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> usize {
    let (mut slots, mut outputs, mut restricts) = (0, 0, false);
    if let Some(workflow) = workflow {
        each!(visibility in workflow.input_visibilities => { restricts |= is_restricted(visibility) });
    }
    each!(agent in agents => {
        each!(gate in agent.gates => { slots += gate.slots.len() });
        each!(output in agent.outputs => { restricts |= is_restricted(&output.visibility) });
        outputs += agent.outputs.len();
    });
    if !restricts {
        return 0;
    }
    let by_position = 4 * super::scratch::len(agents, workflow) + 7 * slots + 6 * agents.len() + outputs;
    by_position + Audiences::cells(agents, FIRST_SLOT + slots + outputs)
}

pub(super) struct Flow<'a> {
    audiences: Audiences<'a>,
    /// By slot id: the first source that its agent may see, the first that it may not, and one of its inlets.
    first_source: &'a mut [usize],
    first_hidden: &'a mut [usize],
    inlet: &'a mut [usize],
    /// By gate id: how many of the slots that it needs have a source, and whether it is in `pending`.
    filled: &'a mut [usize],
    is_pending: &'a mut [usize],
    /// An inlet of each gate whose outputs may have grown.
    pending: Stack<'a>,
    /// By agent: an inlet of the first gate that fired, plus one, and the row of its first output.
    first_gate: &'a mut [usize],
    first_output: &'a mut [usize],
    /// By output, counted through the workflow: how often its audience has grown.
    version: &'a mut [usize],
    /// By channel: the row that was last sent through it, and the version of that.
    sent_row: &'a mut [usize],
    sent_version: &'a mut [usize],
    /// The first inlet to be filled at all.
    first_filled: Option<usize>,
    first_output_row: usize,
}

impl<'a> Flow<'a> {
    pub(super) const fn follow(names: &Names<'_>, links: &mut Links<'_>, arena: &mut Arena<'a>) -> Self {
        let (slots, agents, first_output_row) = (links.slot_count, links.agents.len(), FIRST_SLOT + links.slot_count);
        let (first_output, mut rows) = (arena.row(agents), first_output_row);
        each!((position, agent) in links.agents => {
            first_output[position] = rows;
            rows += agent.outputs.len();
        });
        let mut flow = Self {
            audiences: Audiences::new(links.agents, rows, arena),
            first_source: arena.row(slots),
            first_hidden: arena.row(slots),
            inlet: arena.row(slots),
            filled: arena.row(slots),
            is_pending: arena.row(slots),
            pending: arena.stack(slots),
            first_gate: arena.row(agents),
            first_output,
            version: arena.row(rows - first_output_row),
            sent_row: arena.row(links.channel_count()),
            sent_version: arena.row(links.channel_count()),
            first_filled: None,
            first_output_row,
        };
        links.reset(Edges::Possible);
        each_index!(agent in 0..agents => { flow.start(agent, names, links) });
        flow.spread(names, links);
        flow
    }

    /// Gives an agent what needs no other agent: the ticks of its schedule, and what is published from outside.
    const fn start(&mut self, agent: usize, names: &Names<'_>, links: &mut Links<'_>) {
        if links.agents[agent].gates.is_empty() {
            self.audiences.set_to_everyone(ERRORS);
            self.audiences.set_to_everyone(READ);
            self.publish(agent, names, links);
        }
        let mut last_slot = usize::MAX;
        each_index!(inlet in links.inlets(agent) => {
            let slot_id = links.ends[inlet].slot_id;
            if slot_id != last_slot
                && let Some(visibility) = names.input_visibility(links.slot(inlet).info)
                && takes_external(links.gate(inlet))
            {
                self.audiences.set_to_declared(DECLARED, visibility, names);
                self.offer(inlet, DECLARED, Source::Outside, links);
            }
            last_slot = slot_id;
        });
    }

    /// Goes on as if everyone could see what reaches this inlet, so that its problem causes no others.
    pub(super) const fn forgive(&mut self, inlet: usize, names: &Names<'_>, links: &mut Links<'_>) {
        self.audiences.set_to_everyone(DECLARED);
        self.offer(inlet, DECLARED, Source::Outside, links);
        self.spread(names, links);
    }

    const fn spread(&mut self, names: &Names<'_>, links: &mut Links<'_>) {
        loop {
            while let Some(inlet) = self.pending.pop() {
                self.fire(inlet, names, links);
            }
            if names.types[names.type_entry(WORKFLOW_ERROR)].consumed {
                self.offer_errors(links);
            }
            if self.pending.is_empty() {
                return;
            }
        }
    }

    const fn fire(&mut self, inlet: usize, names: &Names<'_>, links: &mut Links<'_>) {
        let (agent, gate_id) = (links.ends[inlet].agent, links.ends[inlet].gate_id());
        self.is_pending[gate_id] = 0;
        if self.first_gate[agent] == 0 {
            self.first_gate[agent] = inlet + 1;
        }
        self.audiences.set_to_everyone(READ);
        each!((port, slot) in links.gate(inlet).slots => {
            if is_needed(slot.take) {
                self.audiences.intersect(READ, FIRST_SLOT + gate_id + port);
            }
        });
        self.publish(agent, names, links);
    }

    /// Widens the agent's outputs by a run that has read what the row `READ` stands for.
    const fn publish(&mut self, agent: usize, names: &Names<'_>, links: &mut Links<'_>) {
        each!((port, output) in links.agents[agent].outputs => {
            let made = if matches!(audience(&output.visibility), VisibilitySpec::Inherit) {
                READ
            } else {
                self.audiences.set_to_declared(DECLARED, &output.visibility, names);
                if matches!(links.agents[agent].tenancy, Tenancy::Each) {
                    self.audiences.keep_within_tenant(DECLARED, READ);
                }
                DECLARED
            };
            let row = self.first_output[agent] + port;
            if self.audiences.unite(row, made) {
                self.version[row - self.first_output_row] += 1;
                each_index!(outlet in links.outlets(agent) => {
                    if links.ends[outlet].port == port {
                        self.send(outlet, row, links);
                    }
                });
            }
        });
    }

    /// The many producers of one type mostly have one audience, which each consumer then gets only once.
    const fn send(&mut self, outlet: usize, row: usize, links: &mut Links<'_>) {
        let channel = links.ends[outlet].channel;
        let last = self.sent_row[channel];
        let is_repeat = last != 0
            && self.sent_version[channel] == self.version[last - self.first_output_row]
            && self.audiences.are_equal(last, row);
        if !is_repeat {
            links.put_back_inlets(channel);
            self.sent_row[channel] = row;
            self.sent_version[channel] = self.version[row - self.first_output_row];
        }
        while let Some(inlet) = links.take(outlet) {
            self.offer(inlet, row, Source::Outlet(outlet), links);
        }
    }

    /// Any one input can fail a run, by a gate that panics on it, and the error is then as visible as that input.
    const fn offer_errors(&mut self, links: &Links<'_>) {
        each_index!(slot_id in 0..links.slot_count => { self.audiences.unite(ERRORS, FIRST_SLOT + slot_id); });
        each_index!(agent in 0..links.agents.len() => {
            each_index!(inlet in links.inlets(agent) => {
                if links.slot(inlet).info.name_hash == WORKFLOW_ERROR.name_hash {
                    self.offer(inlet, ERRORS, Source::Failure, links);
                }
            });
        });
    }

    const fn offer(&mut self, inlet: usize, row: usize, source: Source, links: &Links<'_>) {
        let end = &links.ends[inlet];
        let (slot_id, gate_id) = (end.slot_id, end.gate_id());
        self.inlet[slot_id] = inlet;
        if !self.audiences.has(row, Half::Whole, end.agent) {
            // With no slot filled, no run can fail.
            let exists = !matches!(source, Source::Failure) || self.first_filled.is_some();
            if exists && self.first_hidden[slot_id] == 0 {
                self.first_hidden[slot_id] = source.number();
            }
            return;
        }
        let is_needed = is_needed(links.slot(inlet).take);
        if self.first_source[slot_id] == 0 {
            self.first_source[slot_id] = source.number();
            self.filled[gate_id] += is_needed as usize;
            if self.first_filled.is_none() {
                self.first_filled = Some(inlet);
            }
        }
        let has_grown = self.audiences.unite(FIRST_SLOT + slot_id, row);
        if has_grown && is_needed && self.is_pending[gate_id] == 0 && self.is_filled(inlet, links) {
            self.is_pending[gate_id] = 1;
            self.pending.push(inlet);
        }
    }

    /// Whether the gate of this inlet can fire.
    const fn is_filled(&self, inlet: usize, links: &Links<'_>) -> bool {
        let mut needed = 0;
        each!(slot in links.gate(inlet).slots => { needed += is_needed(slot.take) as usize });
        self.filled[links.ends[inlet].gate_id()] == needed
    }

    /// A source of this slot, if it has some and its agent may see none of them.
    pub(super) const fn hidden_source(&self, slot_id: usize) -> Option<Source> {
        if self.first_source[slot_id] == 0 { Source::of_number(self.first_hidden[slot_id]) } else { None }
    }

    /// Whether `viewer` may ever see the output of this outlet. `None` if it is never made.
    pub(super) const fn shows(&self, outlet: usize, viewer: usize, links: &Links<'_>) -> Option<bool> {
        let row = self.first_output[links.ends[outlet].agent] + links.ends[outlet].port;
        if self.version[row - self.first_output_row] == 0 {
            return None;
        }
        Some(self.audiences.has(row, Half::Whole, viewer))
    }

    /// One step upstream from what `source` hides from `viewer`: the inlet that it has inherited that from, and the
    /// source of that inlet. Each was the first of its kind, so the steps never go round a loop.
    pub(super) const fn cause(
        &self,
        source: Source,
        half: Half,
        viewer: usize,
        links: &Links<'_>,
    ) -> Option<(usize, Source)> {
        let inlet = match source {
            Source::Outside => None,
            Source::Failure => self.first_filled,
            Source::Outlet(outlet) => self.hiding_inlet(links.ends[outlet].agent, half, viewer, links),
        };
        let Some(inlet) = inlet else { return None };
        let Some(earlier) = Source::of_number(self.first_source[links.ends[inlet].slot_id]) else { return None };
        Some((inlet, earlier))
    }

    const fn hiding_inlet(&self, agent: usize, half: Half, viewer: usize, links: &Links<'_>) -> Option<usize> {
        let Some(of_gate) = self.first_gate[agent].checked_sub(1) else { return None };
        each!((port, slot) in links.gate(of_gate).slots => {
            let slot_id = links.ends[of_gate].gate_id() + port;
            if is_needed(slot.take) && !self.audiences.has(FIRST_SLOT + slot_id, half, viewer) {
                return Some(self.inlet[slot_id]);
            }
        });
        None
    }
}

/// An `all(..)` may be empty, and then restricts nothing.
const fn is_needed(take: Take) -> bool {
    matches!(take, Take::Count(_))
}
