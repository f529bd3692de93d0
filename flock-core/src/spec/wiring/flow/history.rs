//! Reads from a finished analysis what is hidden, and where each restriction came from.

use super::calls::slot_of_type;
use super::{ArtifactSource, DECLARED, FIRST_SLOT, VisibilityFlow, is_required};
use crate::data::types::TypeInfo;
use crate::spec::VisibilitySpec;
use crate::spec::wiring::audiences::AudienceKind;
use crate::spec::wiring::links::Links;
use crate::spec::wiring::names::WORKFLOW_ERROR;

/// Some artifacts of one type, on their way to an agent.
#[derive(Clone, Copy)]
pub(in crate::spec::wiring) struct Passage {
    pub(in crate::spec::wiring) info: &'static TypeInfo,
    /// The copy in which the artifacts are.
    pub(in crate::spec::wiring) copy: usize,
    /// The position of the agent that takes them.
    pub(in crate::spec::wiring) taker: usize,
}

impl VisibilityFlow<'_> {
    /// What passes through a slot or a return that has a source. It may scan, so it is for wording a problem.
    pub(in crate::spec::wiring) const fn passage(&self, slot_id: usize, links: &Links<'_>) -> Passage {
        let Some(nth) = slot_id.checked_sub(self.slot_count) else {
            let inlet = self.inlet[slot_id];
            let end = &links.endpoints[inlet];
            return Passage { info: links.slot(inlet).info, copy: end.copy, taker: end.agent };
        };
        let mut found = Passage { info: WORKFLOW_ERROR, copy: 0, taker: 0 };
        each!((index, copy) in self.copies.list => {
            if let (Some(taker), Some(workflow)) = (copy.caller, copy.workflow)
                && let Some(position) = nth.checked_sub(copy.first_return)
                && position < workflow.outputs.len()
            {
                found = Passage { info: workflow.outputs[position], copy: index, taker };
            }
        });
        found
    }

    /// Whether something reaches this slot that its agent may see.
    pub(in crate::spec::wiring) const fn is_filled(&self, slot_id: usize) -> bool {
        self.first_visible[slot_id] != 0
    }

    /// A source of this slot, if it has some and its agent may see none of them.
    pub(in crate::spec::wiring) const fn hidden_source(&self, slot_id: usize) -> Option<ArtifactSource> {
        if self.first_visible[slot_id] == 0 { ArtifactSource::decode(self.first_hidden[slot_id]) } else { None }
    }

    /// Whether `viewer` may ever see the output of `outlet`. `None` if that output is never published.
    pub(in crate::spec::wiring) const fn is_visible_to(
        &self,
        outlet: usize,
        viewer: usize,
        links: &Links<'_>,
    ) -> Option<bool> {
        let row = self.first_output[links.endpoints[outlet].agent] + links.endpoints[outlet].port;
        if self.version[row - self.first_output_row] == 0 {
            return None;
        }
        Some(self.audiences.has(row, AudienceKind::Full, viewer))
    }

    /// Whether `visibility`, as declared in `copy`, admits `viewer` with all that is delegated to it.
    pub(in crate::spec::wiring) const fn admits(
        &mut self,
        visibility: &VisibilitySpec,
        copy: usize,
        kind: AudienceKind,
        viewer: usize,
    ) -> bool {
        self.audiences.set_to_declared(DECLARED, visibility, copy, self.names, self.copies);
        self.audiences.has(DECLARED, kind, viewer)
    }

    /// Traces a restriction one step upstream. Returns the slot from which `source` of `passage` inherited being
    /// hidden from `viewer`, and the source of that slot. Only first gates and first sources are followed, so repeated
    /// steps never go round a cycle.
    pub(in crate::spec::wiring) const fn step_upstream(
        &self,
        source: ArtifactSource,
        passage: Passage,
        kind: AudienceKind,
        viewer: usize,
        links: &Links<'_>,
    ) -> Option<(usize, ArtifactSource)> {
        let slot_id = match source {
            ArtifactSource::Outside => None,
            ArtifactSource::Failure => self.first_filled[passage.copy].checked_sub(1),
            ArtifactSource::Caller(inlet) => match self.hiding_slot(inlet, kind, viewer, links) {
                None => slot_of_type(inlet, passage.info, links),
                found => found,
            },
            ArtifactSource::Outlet(outlet) => {
                let Some(inlet) = self.first_gate[links.endpoints[outlet].agent].checked_sub(1) else { return None };
                match self.hiding_slot(inlet, kind, viewer, links) {
                    None => self.hiding_return(outlet, kind, viewer, links),
                    found => found,
                }
            }
        };
        let Some(slot_id) = slot_id else { return None };
        let Some(earlier) = ArtifactSource::decode(self.first_visible[slot_id]) else { return None };
        Some((slot_id, earlier))
    }

    /// A required slot of the gate of `inlet` whose audience excludes `viewer`.
    const fn hiding_slot(&self, inlet: usize, kind: AudienceKind, viewer: usize, links: &Links<'_>) -> Option<usize> {
        each!((port, slot) in links.gate(inlet).slots => {
            let slot_id = links.endpoints[inlet].gate_id() + port;
            if is_required(slot.take) && !self.audiences.has(FIRST_SLOT + slot_id, kind, viewer) {
                return Some(slot_id);
            }
        });
        None
    }
}
