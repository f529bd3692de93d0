//! A data-flow analysis of visibility: which agents could ever see what reaches each slot.
//!
//! Every audience starts empty and only grows, so the analysis reaches a fixed point even with cycles. A slot's
//! audience is the union of its sources. An output that inherits has the intersection of a gate's slots. Whatever else
//! a run reads can only narrow that, so an agent that is missing from an audience here is excluded at run time too.
//!
//! `calls` follows the flow through inner workflows, and `history` reads the result.

mod calls;
mod history;

use self::calls::always_calls;
pub(super) use self::history::Passage;
use super::audiences::{AudienceKind, Audiences};
use super::copies::Copies;
use super::feed::{audience, takes_external};
use super::links::{EdgeKind, Links};
use super::names::{Names, WORKFLOW_ERROR};
use super::scratch::{Arena, Stack, Totals};
use crate::data::types::TypeInfo;
use crate::spec::{Take, Tenancy, VisibilitySpec};

// The rows of the audience table.
/// A temporary: who may see everything that the current run has read.
const READ: usize = 0;
/// A temporary: who the current declared visibility admits.
const DECLARED: usize = 1;
/// A temporary: who may see that, and what the run's inner workflow has given back.
const RETURNED: usize = 2;
/// From here on there is a row for each slot and return, then one for the `WorkflowError`s of each copy, and then one
/// for each output.
const FIRST_SLOT: usize = 3;

/// Where an artifact comes from. Rows store it encoded as a number, with zero for none.
#[derive(Clone, Copy)]
pub(super) enum ArtifactSource {
    /// An outside publish.
    Outside,
    /// The `WorkflowError` of a failed run.
    Failure,
    Outlet(usize),
    /// The input of an inner workflow, from a run of the gate of this inlet.
    Caller(usize),
}

impl ArtifactSource {
    const fn encode(self) -> usize {
        match self {
            Self::Outside => 1,
            Self::Failure => 2,
            Self::Outlet(outlet) => 3 + 2 * outlet,
            Self::Caller(inlet) => 4 + 2 * inlet,
        }
    }

    const fn decode(code: usize) -> Option<Self> {
        match code {
            0 => None,
            1 => Some(Self::Outside),
            2 => Some(Self::Failure),
            _ if code % 2 == 1 => Some(Self::Outlet((code - 3) / 2)),
            _ => Some(Self::Caller((code - 4) / 2)),
        }
    }
}

/// The size of the arena that this analysis, `copies` and `hidden_inputs` need.
pub(super) const fn arena_len(totals: &Totals) -> usize {
    let Totals { entries, agents, slots, outputs, labels, copies, returns, .. } = *totals;
    // An upper bound on their rows, apart from the audiences.
    let rows_len = 8 * entries + 7 * (slots + returns) + 10 * (agents + copies) + outputs;
    rows_len + Audiences::arena_len(agents, labels, FIRST_SLOT + slots + returns + copies + outputs)
}

/// The audience of every slot and output, and enough of their history to explain a restriction.
pub(super) struct VisibilityFlow<'a> {
    /// The names of the outermost workflow.
    names: &'a Names<'a>,
    pub(super) copies: &'a Copies<'a>,
    /// The number of real slots, and so the slot id of the first return.
    slot_count: usize,
    audiences: Audiences<'a>,
    /// By slot id: the first source that the slot's agent may see, encoded.
    first_visible: &'a mut [usize],
    /// By slot id: the first source that the slot's agent may not see, encoded.
    first_hidden: &'a mut [usize],
    /// By slot id: one of the slot's inlets.
    inlet: &'a mut [usize],
    /// By gate id: how many of its required slots have a visible source.
    filled: &'a mut [usize],
    /// By gate id: 1 while the gate is in `pending`.
    is_pending: &'a mut [usize],
    /// The work list: an inlet of each gate whose outputs may have gained viewers.
    pending: Stack<'a>,
    /// By agent: an inlet of its first gate that fired, plus one.
    first_gate: &'a mut [usize],
    /// By agent: the audience row of its first output.
    first_output: &'a mut [usize],
    /// By output, numbered across the workflow: how often its audience has grown.
    version: &'a mut [usize],
    /// By channel: the audience row that was last sent through it.
    sent_row: &'a mut [usize],
    /// By channel: the version that `sent_row` had when it was sent.
    sent_version: &'a mut [usize],
    /// By copy: the first slot that got a visible source, plus one.
    first_filled: &'a mut [usize],
    /// Whether any gate consumes `WorkflowError`.
    has_handlers: bool,
    /// The audience row of the errors of copy 0.
    first_errors_row: usize,
    /// The audience row of the first output of the whole workflow.
    first_output_row: usize,
}

impl<'a> VisibilityFlow<'a> {
    /// Runs the analysis to its fixed point.
    pub(super) const fn analyze<'arena: 'a>(
        names: &'a Names<'a>,
        copies: &'a Copies<'a>,
        links: &mut Links<'_>,
        arena: &mut Arena<'arena>,
    ) -> Self {
        let slots = links.slot_count;
        let agents = links.agents.len();
        let first_errors_row = FIRST_SLOT + slots + copies.return_count;
        let first_output_row = first_errors_row + copies.list.len();
        let first_output = arena.row(agents);
        let mut rows = first_output_row;
        each!((position, agent) in links.agents => {
            first_output[position] = rows;
            rows += agent.outputs.len();
        });
        let mut flow = Self {
            names,
            copies,
            slot_count: slots,
            audiences: Audiences::new(copies, rows, arena),
            first_visible: arena.row(slots + copies.return_count),
            first_hidden: arena.row(slots + copies.return_count),
            inlet: arena.row(slots),
            filled: arena.row(slots),
            is_pending: arena.row(slots),
            pending: arena.stack(slots),
            first_gate: arena.row(agents),
            first_output,
            version: arena.row(rows - first_output_row),
            sent_row: arena.row(links.channel_count()),
            sent_version: arena.row(links.channel_count()),
            first_filled: arena.row(copies.list.len()),
            has_handlers: false,
            first_errors_row,
            first_output_row,
        };
        links.reset(EdgeKind::Possible);
        each!(agent in links.agents => {
            each!(gate in agent.gates => { flow.has_handlers |= gate.takes(WORKFLOW_ERROR) });
        });
        each_index!(agent in 0..copies.list[0].end => { flow.seed(agent, links) });
        flow.propagate(links);
        flow
    }

    /// Feeds an agent the inputs that need no other agent: the ticks of its schedule, and outside publishes.
    const fn seed(&mut self, agent: usize, links: &mut Links<'_>) {
        if links.agents[agent].gates.is_empty() {
            self.audiences.set_to_everyone(self.first_errors_row);
            self.audiences.set_to_everyone(READ);
            if self.is_nested() {
                self.call(agent, None, links);
            }
            self.publish(agent, links);
        }
        let mut previous_slot = usize::MAX;
        each_index!(inlet in links.inlets(agent) => {
            let slot_id = links.endpoints[inlet].slot_id;
            if slot_id != previous_slot
                && let Some(visibility) = self.names.input_visibility(links.slot(inlet).info)
                && takes_external(links.gate(inlet))
            {
                self.audiences.set_to_declared(DECLARED, visibility, 0, self.names, self.copies);
                self.deliver(inlet, DECLARED, ArtifactSource::Outside, links);
            }
            previous_slot = slot_id;
        });
    }

    /// What the workflow of `copy` declares for this type in `inputs(..)`, and otherwise `Public`.
    pub(super) const fn input_visibility(&self, copy: usize, info: &TypeInfo) -> &'static VisibilitySpec {
        if let Some(workflow) = self.copies.list[copy].workflow {
            each!((position, input) in workflow.inputs => {
                if input.name_hash == info.name_hash {
                    return &workflow.input_visibilities[position];
                }
            });
        }
        &VisibilitySpec::Public
    }

    /// Continues as if everyone could see what reaches `inlet`, so that its reported problem causes no others.
    pub(super) const fn assume_visible(&mut self, inlet: usize, links: &mut Links<'_>) {
        self.audiences.set_to_everyone(DECLARED);
        self.deliver(inlet, DECLARED, ArtifactSource::Outside, links);
        self.propagate(links);
    }

    /// Fires the pending gates until no audience grows any more.
    const fn propagate(&mut self, links: &mut Links<'_>) {
        loop {
            while let Some(inlet) = self.pending.pop() {
                self.fire(inlet, links);
            }
            if self.has_handlers {
                self.deliver_errors(links);
            }
            if self.pending.is_empty() {
                return;
            }
        }
    }

    /// Simulates a run of the gate of `inlet`.
    const fn fire(&mut self, inlet: usize, links: &mut Links<'_>) {
        let agent = links.endpoints[inlet].agent;
        let gate_id = links.endpoints[inlet].gate_id();
        self.is_pending[gate_id] = 0;
        if self.first_gate[agent] == 0 {
            self.first_gate[agent] = inlet + 1;
        }
        self.audiences.set_to_everyone(READ);
        each!((port, slot) in links.gate(inlet).slots => {
            if is_required(slot.take) {
                self.audiences.intersect_with(READ, FIRST_SLOT + gate_id + port);
            }
        });
        if self.is_nested() {
            self.call(agent, Some(inlet), links);
        }
        self.publish(agent, links);
    }

    /// Whether the agents' inner workflows are part of the analysis.
    pub(super) const fn is_nested(&self) -> bool {
        matches!(self.copies.list, [_, _, ..])
    }

    /// Widens the audiences of the agent's outputs for a run whose inputs have the audience in row `READ`.
    const fn publish(&mut self, agent: usize, links: &mut Links<'_>) {
        let copy = self.copies.copy_of[agent];
        each!((port, output) in links.agents[agent].outputs => {
            let published = if !matches!(audience(&output.visibility), VisibilitySpec::Inherit) {
                self.audiences.set_to_declared(DECLARED, &output.visibility, copy, self.names, self.copies);
                if matches!(links.agents[agent].tenancy, Tenancy::Each) {
                    self.audiences.keep_within_tenant(DECLARED, READ);
                }
                DECLARED
            } else if self.is_nested() && always_calls(&links.agents[agent]) {
                self.inherit_from_returns(agent, output);
                RETURNED
            } else {
                READ
            };
            let row = self.first_output[agent] + port;
            // A tenant that no agent has leaves the audience empty, and the caller must still hear of that output.
            let is_new_release = copy > 0 && published == DECLARED && self.version[row - self.first_output_row] == 0;
            if self.audiences.union_with(row, published) || is_new_release {
                self.version[row - self.first_output_row] += 1;
                each_index!(outlet in links.outlets(agent) => {
                    if links.endpoints[outlet].port == port {
                        self.send(outlet, row, links);
                        if copy > 0 {
                            self.give_back(outlet, row, links);
                        }
                    }
                });
            }
        });
    }

    /// Delivers the audience in `row` to the slots that `outlet` feeds. The producers of one type mostly have the same
    /// audience, so a repeat skips the inlets that already got it.
    const fn send(&mut self, outlet: usize, row: usize, links: &mut Links<'_>) {
        let channel = links.endpoints[outlet].channel;
        let sent = self.sent_row[channel];
        let is_repeat = sent != 0
            && self.sent_version[channel] == self.version[sent - self.first_output_row]
            && self.audiences.are_equal(sent, row);
        if !is_repeat {
            links.relink_inlets(channel);
            self.sent_row[channel] = row;
            self.sent_version[channel] = self.version[row - self.first_output_row];
        }
        while let Some(inlet) = links.take_neighbor(outlet) {
            self.deliver(inlet, row, ArtifactSource::Outlet(outlet), links);
        }
    }

    /// Delivers `WorkflowError` to its consumers. Any single input can fail a run, if a gate panics on it, and the
    /// error is then as visible as that input. It stays within its copy.
    const fn deliver_errors(&mut self, links: &Links<'_>) {
        each_index!(slot_id in 0..links.slot_count => {
            if self.first_visible[slot_id] != 0 {
                let errors = self.first_errors_row + links.endpoints[self.inlet[slot_id]].copy;
                self.audiences.union_with(errors, FIRST_SLOT + slot_id);
            }
        });
        each_index!(agent in 0..links.agents.len() => {
            each_index!(inlet in links.inlets(agent) => {
                if links.slot(inlet).info.name_hash == WORKFLOW_ERROR.name_hash {
                    let errors = self.first_errors_row + links.endpoints[inlet].copy;
                    self.deliver(inlet, errors, ArtifactSource::Failure, links);
                }
            });
        });
    }

    /// Adds the audience in `row` to the slot of `inlet`, and queues the gate if that may widen its outputs. If the
    /// audience excludes the consumer, `source` is only recorded as hidden.
    const fn deliver(&mut self, inlet: usize, row: usize, source: ArtifactSource, links: &Links<'_>) {
        let end = &links.endpoints[inlet];
        let slot_id = end.slot_id;
        let gate_id = end.gate_id();
        self.inlet[slot_id] = inlet;
        if !self.audiences.has(row, AudienceKind::Full, end.agent) {
            // With no slot filled, no run can fail.
            let exists = !matches!(source, ArtifactSource::Failure) || self.first_filled[end.copy] != 0;
            if exists && self.first_hidden[slot_id] == 0 {
                self.first_hidden[slot_id] = source.encode();
            }
            return;
        }
        let is_required = is_required(links.slot(inlet).take);
        if self.first_visible[slot_id] == 0 {
            self.first_visible[slot_id] = source.encode();
            self.filled[gate_id] += is_required as usize;
            if self.first_filled[end.copy] == 0 {
                self.first_filled[end.copy] = slot_id + 1;
            }
        }
        let has_grown = self.audiences.union_with(FIRST_SLOT + slot_id, row);
        if has_grown && (is_required || links.agents[end.agent].has_workflow_body) {
            self.queue(inlet, links);
        }
    }

    /// Has the gate of this inlet fire again, if it can fire.
    const fn queue(&mut self, inlet: usize, links: &Links<'_>) {
        let gate_id = links.endpoints[inlet].gate_id();
        if self.is_pending[gate_id] == 0 && self.can_fire(inlet, links) {
            self.is_pending[gate_id] = 1;
            self.pending.push(inlet);
        }
    }

    /// Whether the gate of this inlet can fire.
    const fn can_fire(&self, inlet: usize, links: &Links<'_>) -> bool {
        let mut required = 0;
        each!(slot in links.gate(inlet).slots => { required += is_required(slot.take) as usize });
        self.filled[links.endpoints[inlet].gate_id()] == required
    }
}

/// Whether a gate needs an artifact in this slot to fire. An `all(..)` or a `maybe(..)` may be empty, and then
/// restricts nothing.
const fn is_required(take: Take) -> bool {
    matches!(take, Take::Count(_) | Take::First)
}
