//! The flow of visibility into an inner workflow, and back out of it.
//!
//! A *return* is one of the `outputs(..)` of an inner copy. It is like a slot of the caller, and has a slot id after
//! those of the real slots.

use super::{ArtifactSource, DECLARED, FIRST_SLOT, READ, RETURNED, VisibilityFlow};
use crate::data::types::TypeInfo;
use crate::spec::wiring::audiences::AudienceKind;
use crate::spec::wiring::feed::takes_external;
use crate::spec::wiring::links::Links;
use crate::spec::wiring::names::WORKFLOW_ERROR;
use crate::spec::{AgentSpec, OutputSpec};

impl VisibilityFlow<'_> {
    /// Gives each workflow of the agent its inputs, for a run whose inputs have the audience in row `READ`.
    /// `gate_inlet` is an inlet of the gate that has fired, and `None` for a schedule.
    pub(super) const fn call(&mut self, agent: usize, gate_inlet: Option<usize>, links: &Links<'_>) {
        let caller = &links.agents[agent];
        let source = match gate_inlet {
            Some(inlet) => ArtifactSource::Caller(inlet),
            None => ArtifactSource::Outside,
        };
        each!((nth, workflow) in caller.callees => {
            let copy = self.copies.first_callee[agent] + nth;
            each!((position, input) in workflow.inputs => {
                let declared = &workflow.input_visibilities[position];
                self.audiences.set_to_declared(DECLARED, declared, copy, self.names, self.copies);
                self.audiences.intersect_with(DECLARED, READ);
                if let (true, Some(inlet)) = (caller.has_workflow_body, gate_inlet) {
                    // A body is given what its gate has taken, which may be in a `maybe(..)` or an `all(..)`.
                    match slot_of_type(inlet, input, links) {
                        Some(slot_id) if self.first_visible[slot_id] != 0 => {
                            self.audiences.intersect_with(DECLARED, FIRST_SLOT + slot_id);
                        }
                        _ => continue,
                    }
                }
                self.deliver_input(copy, input, source, links);
            });
        });
    }

    /// Delivers the audience in row `DECLARED` to the slots of `copy` that take this input.
    const fn deliver_input(&mut self, copy: usize, input: &TypeInfo, source: ArtifactSource, links: &Links<'_>) {
        each_index!(agent in self.copies.list[copy].start..self.copies.list[copy].end => {
            each_index!(inlet in links.inlets(agent) => {
                if links.slot(inlet).info.name_hash == input.name_hash && takes_external(links.gate(inlet)) {
                    self.deliver(inlet, DECLARED, source, links);
                }
            });
        });
    }

    /// Adds the audience in `row` to the return that the output of `outlet` fills, if it is one.
    pub(super) const fn give_back(&mut self, outlet: usize, row: usize, links: &Links<'_>) {
        let copy = links.endpoints[outlet].copy;
        let Some(caller) = self.copies.list[copy].caller else { return };
        let Some(slot_id) = self.return_of_type(copy, links.output(outlet).info) else { return };
        let source = ArtifactSource::Outlet(outlet).encode();
        if !self.audiences.has(row, AudienceKind::Full, caller) {
            if self.first_hidden[slot_id] == 0 {
                self.first_hidden[slot_id] = source;
            }
            return;
        }
        self.fill_return(slot_id, caller, row, source, links);
    }

    /// Continues as if everyone could see this return of `copy`.
    pub(in crate::spec::wiring) const fn assume_returned(
        &mut self,
        copy: usize,
        slot_id: usize,
        links: &mut Links<'_>,
    ) {
        let Some(caller) = self.copies.list[copy].caller else { return };
        self.audiences.set_to_everyone(DECLARED);
        self.fill_return(slot_id, caller, DECLARED, ArtifactSource::Outside.encode(), links);
        self.propagate(links);
    }

    const fn fill_return(&mut self, slot_id: usize, caller: usize, row: usize, source: usize, links: &Links<'_>) {
        if self.first_visible[slot_id] == 0 {
            self.first_visible[slot_id] = source;
        }
        if self.audiences.union_with(FIRST_SLOT + slot_id, row) && links.agents[caller].has_workflow_body {
            each_index!(inlet in links.inlets(caller) => { self.queue(inlet, links) });
        }
    }

    /// Sets row `RETURNED` to the audience of `READ` and of the returns from which `output` is sure to inherit.
    pub(super) const fn inherit_from_returns(&mut self, agent: usize, output: &OutputSpec) {
        self.audiences.set_to_everyone(RETURNED);
        self.audiences.intersect_with(RETURNED, READ);
        each!(other in self.copies.agents[agent].outputs => {
            if let Some(slot_id) = self.inherited_return(agent, output, other) {
                self.audiences.intersect_with(RETURNED, FIRST_SLOT + slot_id);
            }
        });
    }

    /// A return from which the output of `outlet` has inherited being hidden from `viewer`.
    pub(super) const fn hiding_return(
        &self,
        outlet: usize,
        kind: AudienceKind,
        viewer: usize,
        links: &Links<'_>,
    ) -> Option<usize> {
        let agent = links.endpoints[outlet].agent;
        if !self.is_nested() || !always_calls(&links.agents[agent]) {
            return None;
        }
        each!(other in links.agents[agent].outputs => {
            if let Some(slot_id) = self.inherited_return(agent, links.output(outlet), other)
                && !self.audiences.has(FIRST_SLOT + slot_id, kind, viewer)
            {
                return Some(slot_id);
            }
        });
        None
    }

    /// The return behind `other`, if every run that publishes `output` has read one.
    const fn inherited_return(&self, agent: usize, output: &OutputSpec, other: &OutputSpec) -> Option<usize> {
        let is_sure = other.info.name_hash == output.info.name_hash || other.amount.bounds().0 > 0;
        if is_sure && other.info.name_hash != WORKFLOW_ERROR.name_hash {
            self.return_of_type(self.copies.first_callee[agent], other.info)
        } else {
            None
        }
    }

    /// The slot id of the return of `copy` that has this type.
    pub(in crate::spec::wiring) const fn return_of_type(&self, copy: usize, info: &TypeInfo) -> Option<usize> {
        let copy = &self.copies.list[copy];
        let Some(workflow) = copy.workflow else { return None };
        each!((nth, output) in workflow.outputs => {
            if output.name_hash == info.name_hash {
                return Some(self.slot_count + copy.first_return + nth);
            }
        });
        None
    }

    /// Whether the program may work although something in `copy` is hidden. That is so within a workflow that has
    /// several inputs and gives a result for some: the fn or the model that calls it may never give the others.
    pub(in crate::spec::wiring) const fn may_go_unused(&self, mut copy: usize) -> bool {
        while let (Some(caller), Some(workflow)) = (self.copies.list[copy].caller, self.copies.list[copy].workflow) {
            if !self.copies.agents[caller].has_workflow_body && workflow.inputs.len() > 1 {
                let mut has_result = workflow.outputs.is_empty() && self.first_filled[copy] != 0;
                each_index!(nth in 0..workflow.outputs.len() => {
                    let slot_id = self.slot_count + self.copies.list[copy].first_return + nth;
                    has_result |= self.first_visible[slot_id] != 0 || self.first_hidden[slot_id] != 0;
                });
                if has_result {
                    return true;
                }
            }
            copy = self.copies.copy_of[caller];
        }
        false
    }
}

/// Whether every output of the agent comes from its workflow. A fn or a model may make no call, and a fallback works
/// in another way.
pub(super) const fn always_calls(agent: &AgentSpec<'_>) -> bool {
    agent.has_workflow_body && agent.fallback.is_none()
}

/// The id of the slot of this type in the gate of `inlet`.
pub(super) const fn slot_of_type(inlet: usize, info: &TypeInfo, links: &Links<'_>) -> Option<usize> {
    each!((port, slot) in links.gate(inlet).slots => {
        if slot.info.name_hash == info.name_hash {
            return Some(links.endpoints[inlet].gate_id() + port);
        }
    });
    None
}
