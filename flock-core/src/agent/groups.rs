//! Tells the inputs of a batch apart again, for `fan_out = each`.

use smallvec::SmallVec;

use crate::spec::{GateSpec, Take};
use crate::{AnyArtifact, Ctx};

/// The inputs of a run as the groups that its gate paired, in the order in which they joined the batch.
pub(crate) struct Groups<'a> {
    /// For each slot, its inputs and how many of them go to one group.
    slots: SmallVec<[(&'a [AnyArtifact], usize); 2]>,
    len: usize,
}

impl<'a> Groups<'a> {
    /// `inputs` has each type in one stretch. Gives `None` unless they are whole groups of this gate.
    pub(crate) fn at(gate: &GateSpec, inputs: &'a [AnyArtifact]) -> Option<Self> {
        let mut slots = SmallVec::<[(&[AnyArtifact], usize); 2]>::new();
        let mut group_size = 0;
        for slot in gate.slots {
            let Take::Count(count) = slot.take else { return None };
            let mut stretches = inputs.chunk_by(|a, b| a.header().info.is(b.header().info));
            let own = stretches.find(|stretch| stretch[0].header().info.is(slot.info));
            slots.push((own.unwrap_or_default(), count));
            group_size += count;
        }
        let len = inputs.len().checked_div(group_size)?;
        let is_whole = len * group_size == inputs.len() && slots.iter().all(|(own, count)| own.len() == len * count);
        is_whole.then_some(Self { slots, len })
    }

    /// `invoke` passes no gate, so its inputs count as those of the first gate that they fit.
    pub(crate) fn of(ctx: &'a Ctx) -> Result<Self, String> {
        let found = if ctx.run.is_invoked() {
            ctx.run.agent.declared.gates.iter().find_map(|gate| Self::at(gate, ctx.inputs()))
        } else {
            Self::at(ctx.services.plan.gates[ctx.run.gate].spec, ctx.inputs())
        };
        found.ok_or_else(|| {
            "`fan_out = each` makes one output for each group of inputs, and these are not whole groups: give each \
             type as often as `consumes(..)` names it, for every group"
                .to_owned()
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The inputs of one group, in declared order.
    pub(crate) fn members(&self, group: usize) -> impl Iterator<Item = &'a AnyArtifact> {
        self.slots.iter().flat_map(move |&(own, count)| own.iter().skip(group * count).take(count))
    }
}
