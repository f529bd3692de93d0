//! A data-flow analysis of visibility: which agents could ever see what reaches each slot.
//!
//! Every audience starts empty and only grows, so the analysis reaches a fixed point even with cycles. A slot's
//! audience is the union of its sources. An output that inherits has the intersection of a gate's slots. Whatever else
//! a run reads can only narrow that, so an agent that is missing from an audience here is excluded at run time too.

use super::audiences::{AudienceKind, Audiences};
use super::feed::{audience, is_restricted, takes_external};
use super::links::{EdgeKind, Links};
use super::names::{Names, WORKFLOW_ERROR};
use super::scratch::{Arena, Stack};
use crate::spec::{AgentSpec, Take, Tenancy, VisibilitySpec, WorkflowSpec};

// The rows of the audience table.
/// A temporary: who may see everything that the current run has read.
const READ: usize = 0;
/// A temporary: who the current declared visibility admits.
const DECLARED: usize = 1;
/// Who may see some `WorkflowError`.
const ERRORS: usize = 2;
/// From here on there is a row for each slot, and then a row for each output.
const FIRST_SLOT: usize = 3;

/// Where an artifact comes from. Rows store it encoded as a number, with zero for none.
#[derive(Clone, Copy)]
pub(super) enum ArtifactSource {
    /// An outside publish.
    Outside,
    /// The `WorkflowError` of a failed run.
    Failure,
    Outlet(usize),
}

impl ArtifactSource {
    const fn encode(self) -> usize {
        match self {
            Self::Outside => 1,
            Self::Failure => 2,
            Self::Outlet(outlet) => 3 + outlet,
        }
    }

    const fn decode(code: usize) -> Option<Self> {
        match code {
            0 => None,
            1 => Some(Self::Outside),
            2 => Some(Self::Failure),
            _ => Some(Self::Outlet(code - 3)),
        }
    }
}

/// The size of the arena that this analysis and `hidden_inputs` need. It is zero if nothing is restricted.
pub(super) const fn arena_len(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> usize {
    let mut slots = 0;
    let mut outputs = 0;
    let mut restricts = false;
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
    // An upper bound on the rows of `VisibilityFlow` and `hidden_inputs`, apart from the audiences.
    let rows_len = 4 * super::scratch::table_len(agents, workflow) + 7 * slots + 6 * agents.len() + outputs;
    rows_len + Audiences::arena_len(agents, FIRST_SLOT + slots + outputs)
}

/// The audience of every slot and output, and enough of their history to explain a restriction.
pub(super) struct VisibilityFlow<'a> {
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
    /// The first inlet of the whole workflow that got a visible source.
    first_filled: Option<usize>,
    /// The audience row of the first output of the whole workflow.
    first_output_row: usize,
}

impl<'a> VisibilityFlow<'a> {
    /// Runs the analysis to its fixed point.
    pub(super) const fn analyze(names: &Names<'_>, links: &mut Links<'_>, arena: &mut Arena<'a>) -> Self {
        let slots = links.slot_count;
        let agents = links.agents.len();
        let first_output_row = FIRST_SLOT + links.slot_count;
        let first_output = arena.row(agents);
        let mut rows = first_output_row;
        each!((position, agent) in links.agents => {
            first_output[position] = rows;
            rows += agent.outputs.len();
        });
        let mut flow = Self {
            audiences: Audiences::new(links.agents, rows, arena),
            first_visible: arena.row(slots),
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
        links.reset(EdgeKind::Possible);
        each_index!(agent in 0..agents => { flow.seed(agent, names, links) });
        flow.propagate(names, links);
        flow
    }

    /// Feeds an agent the inputs that need no other agent: the ticks of its schedule, and outside publishes.
    const fn seed(&mut self, agent: usize, names: &Names<'_>, links: &mut Links<'_>) {
        if links.agents[agent].gates.is_empty() {
            self.audiences.set_to_everyone(ERRORS);
            self.audiences.set_to_everyone(READ);
            self.publish(agent, names, links);
        }
        let mut previous_slot = usize::MAX;
        each_index!(inlet in links.inlets(agent) => {
            let slot_id = links.endpoints[inlet].slot_id;
            if slot_id != previous_slot
                && let Some(visibility) = names.input_visibility(links.slot(inlet).info)
                && takes_external(links.gate(inlet))
            {
                self.audiences.set_to_declared(DECLARED, visibility, names);
                self.deliver(inlet, DECLARED, ArtifactSource::Outside, links);
            }
            previous_slot = slot_id;
        });
    }

    /// Continues as if everyone could see what reaches `inlet`, so that its reported problem causes no others.
    pub(super) const fn assume_visible(&mut self, inlet: usize, names: &Names<'_>, links: &mut Links<'_>) {
        self.audiences.set_to_everyone(DECLARED);
        self.deliver(inlet, DECLARED, ArtifactSource::Outside, links);
        self.propagate(names, links);
    }

    /// Fires the pending gates until no audience grows any more.
    const fn propagate(&mut self, names: &Names<'_>, links: &mut Links<'_>) {
        loop {
            while let Some(inlet) = self.pending.pop() {
                self.fire(inlet, names, links);
            }
            if names.types[names.type_index(WORKFLOW_ERROR)].consumed {
                self.deliver_errors(links);
            }
            if self.pending.is_empty() {
                return;
            }
        }
    }

    /// Simulates a run of the gate of `inlet`.
    const fn fire(&mut self, inlet: usize, names: &Names<'_>, links: &mut Links<'_>) {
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
        self.publish(agent, names, links);
    }

    /// Widens the audiences of the agent's outputs for a run whose inputs have the audience in row `READ`.
    const fn publish(&mut self, agent: usize, names: &Names<'_>, links: &mut Links<'_>) {
        each!((port, output) in links.agents[agent].outputs => {
            let published = if matches!(audience(&output.visibility), VisibilitySpec::Inherit) {
                READ
            } else {
                self.audiences.set_to_declared(DECLARED, &output.visibility, names);
                if matches!(links.agents[agent].tenancy, Tenancy::Each) {
                    self.audiences.keep_within_tenant(DECLARED, READ);
                }
                DECLARED
            };
            let row = self.first_output[agent] + port;
            if self.audiences.union_with(row, published) {
                self.version[row - self.first_output_row] += 1;
                each_index!(outlet in links.outlets(agent) => {
                    if links.endpoints[outlet].port == port {
                        self.send(outlet, row, links);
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
    /// error is then as visible as that input.
    const fn deliver_errors(&mut self, links: &Links<'_>) {
        each_index!(slot_id in 0..links.slot_count => { self.audiences.union_with(ERRORS, FIRST_SLOT + slot_id); });
        each_index!(agent in 0..links.agents.len() => {
            each_index!(inlet in links.inlets(agent) => {
                if links.slot(inlet).info.name_hash == WORKFLOW_ERROR.name_hash {
                    self.deliver(inlet, ERRORS, ArtifactSource::Failure, links);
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
            let exists = !matches!(source, ArtifactSource::Failure) || self.first_filled.is_some();
            if exists && self.first_hidden[slot_id] == 0 {
                self.first_hidden[slot_id] = source.encode();
            }
            return;
        }
        let is_required = is_required(links.slot(inlet).take);
        if self.first_visible[slot_id] == 0 {
            self.first_visible[slot_id] = source.encode();
            self.filled[gate_id] += is_required as usize;
            if self.first_filled.is_none() {
                self.first_filled = Some(inlet);
            }
        }
        let has_grown = self.audiences.union_with(FIRST_SLOT + slot_id, row);
        if has_grown && is_required && self.is_pending[gate_id] == 0 && self.can_fire(inlet, links) {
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

    /// A source of this slot, if it has some and its agent may see none of them.
    pub(super) const fn hidden_source(&self, slot_id: usize) -> Option<ArtifactSource> {
        if self.first_visible[slot_id] == 0 { ArtifactSource::decode(self.first_hidden[slot_id]) } else { None }
    }

    /// Whether `viewer` may ever see the output of `outlet`. `None` if that output is never published.
    pub(super) const fn is_visible_to(&self, outlet: usize, viewer: usize, links: &Links<'_>) -> Option<bool> {
        let row = self.first_output[links.endpoints[outlet].agent] + links.endpoints[outlet].port;
        if self.version[row - self.first_output_row] == 0 {
            return None;
        }
        Some(self.audiences.has(row, AudienceKind::Full, viewer))
    }

    /// Traces a restriction one step upstream. Returns the inlet from which `source` inherited being hidden from
    /// `viewer`, and the source of that inlet. Only first gates and first sources are followed, so repeated steps never
    /// go round a cycle.
    pub(super) const fn step_upstream(
        &self,
        source: ArtifactSource,
        kind: AudienceKind,
        viewer: usize,
        links: &Links<'_>,
    ) -> Option<(usize, ArtifactSource)> {
        let inlet = match source {
            ArtifactSource::Outside => None,
            ArtifactSource::Failure => self.first_filled,
            ArtifactSource::Outlet(outlet) => self.hiding_inlet(links.endpoints[outlet].agent, kind, viewer, links),
        };
        let Some(inlet) = inlet else { return None };
        let Some(earlier) = ArtifactSource::decode(self.first_visible[links.endpoints[inlet].slot_id]) else {
            return None;
        };
        Some((inlet, earlier))
    }

    /// An inlet of the agent's first fired gate whose audience excludes `viewer`.
    const fn hiding_inlet(&self, agent: usize, kind: AudienceKind, viewer: usize, links: &Links<'_>) -> Option<usize> {
        let Some(gate_inlet) = self.first_gate[agent].checked_sub(1) else { return None };
        each!((port, slot) in links.gate(gate_inlet).slots => {
            let slot_id = links.endpoints[gate_inlet].gate_id() + port;
            if is_required(slot.take) && !self.audiences.has(FIRST_SLOT + slot_id, kind, viewer) {
                return Some(self.inlet[slot_id]);
            }
        });
        None
    }
}

/// Whether a gate needs an artifact in this slot to fire. An `all(..)` or a `maybe(..)` may be empty, and then
/// restricts nothing.
const fn is_required(take: Take) -> bool {
    matches!(take, Take::Count(_) | Take::First)
}
