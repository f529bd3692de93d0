//! Splits the inputs of a batch back into the groups that its gate paired, for `fan_out = each`.

use smallvec::SmallVec;

use crate::spec::{GateSpec, Take};
use crate::{AnyArtifact, Ctx};

/// The inputs of a run as the groups that its gate paired, in the order in which they joined the batch.
pub(crate) struct BatchGroups<'a> {
    /// For each slot, its inputs and how many of them go to one group.
    slots: SmallVec<[(&'a [AnyArtifact], usize); 2]>,
    len: usize,
}

impl<'a> BatchGroups<'a> {
    /// Returns `None` unless `inputs` form whole groups of `gate`. Inputs of one type must be adjacent.
    fn split(gate: &GateSpec, inputs: &'a [AnyArtifact]) -> Option<Self> {
        let mut slots = SmallVec::<[(&[AnyArtifact], usize); 2]>::new();
        let mut group_size = 0;
        for slot in gate.slots {
            let Take::Count(count) = slot.take else { return None };
            let mut by_type = inputs.chunk_by(|a, b| a.header().info.is(b.header().info));
            let slot_inputs = by_type.find(|chunk| chunk[0].header().info.is(slot.info));
            slots.push((slot_inputs.unwrap_or_default(), count));
            group_size += count;
        }
        let len = inputs.len().checked_div(group_size)?;
        let is_whole = len * group_size == inputs.len()
            && slots.iter().all(|(slot_inputs, count)| slot_inputs.len() == len * count);
        is_whole.then_some(Self { slots, len })
    }

    /// The groups of inputs that came through no gate, as the first gate that they fit would have paired them.
    pub(crate) fn of_any_gate(gates: &[GateSpec], inputs: &'a [AnyArtifact]) -> Option<Self> {
        gates.iter().find_map(|gate| Self::split(gate, inputs))
    }

    /// The groups of a run.
    pub(crate) fn of(ctx: &'a Ctx) -> Result<Self, String> {
        let groups = if ctx.run.is_invoked() {
            Self::of_any_gate(ctx.run.agent.declared.gates, ctx.inputs())
        } else {
            Self::split(ctx.services.plan.gates[ctx.run.gate].spec, ctx.inputs())
        };
        groups.ok_or_else(|| {
            "`fan_out = each` makes one output for each group of inputs, and these are not whole groups: give each \
             type as often as `consumes(..)` names it, for every group"
                .to_owned()
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn to_lists(&self) -> Vec<Vec<AnyArtifact>> {
        (0..self.len).map(|group| self.inputs_of(group).cloned().collect()).collect()
    }

    /// The inputs of one group, in declared order.
    pub(crate) fn inputs_of(&self, group: usize) -> impl Iterator<Item = &'a AnyArtifact> {
        self.slots.iter().flat_map(move |&(inputs, count)| inputs.iter().skip(group * count).take(count))
    }
}
