//! Checks what a run made against its `publishes`.

use smallvec::SmallVec;

use super::address::Address;
use crate::agent::behavior::Returned;
use crate::agent::ctx::PendingWrites;
use crate::agent::groups::Groups;
use crate::agent::registered::RegisteredAgent;
use crate::data::report::Fault;
use crate::data::types::Value;
use crate::runtime::matching::SubjectLock;
use crate::spec::{Amount, OutputSpec};
use crate::{Ctx, EngineReply, FailureKind};

/// Valid outputs in declared order, and what else their attempt wrote.
pub(crate) struct Outputs(pub(super) SmallVec<[Output; 1]>, Option<Box<SideOutputs>>);

#[derive(Default)]
pub(super) struct SideOutputs {
    pub(super) writes: Option<PendingWrites>,
    pub(super) turn: Option<SubjectLock>,
}

pub(super) struct Output {
    /// Its type's position in `publishes`.
    pub(super) position: usize,
    /// Its position in a fan-out, counted before `where` drops any, so that the k-th of each type stay one item. With
    /// `fan_out = each`, that is the index of its group.
    pub(super) item: usize,
    pub(super) value: Value,
    pub(super) address: Option<Box<Address>>,
}

impl Outputs {
    pub(super) fn of_fn(ctx: &Ctx, returned: Returned) -> Result<Self, Fault> {
        let mut outputs = SmallVec::new();
        for (position, payload) in returned.0 {
            let value = Value { info: ctx.run.agent.declared.outputs[position].info, payload };
            outputs.push(Output { position, item: 0, value, address: None });
        }
        Self(outputs, None).check(ctx)
    }

    pub(super) fn of_engine(ctx: &Ctx, reply: EngineReply) -> Result<Self, Fault> {
        let declared = ctx.run.agent.declared.outputs;
        let place = |value: Value| match declared.iter().position(|output| output.info.is(value.info)) {
            Some(position) => Ok(Output { position, item: 0, value, address: None }),
            None => Err(invalid(format!("its engine made a {}, which it does not publish", value.info.name))),
        };
        Self(reply.values.into_iter().map(place).collect::<Result<_, _>>()?, None).check(ctx)
    }

    fn check(mut self, ctx: &Ctx) -> Result<Self, Fault> {
        let agent = &*ctx.run.agent;
        self.0.sort_by_key(|output| output.position);
        let mut rest = &mut self.0[..];
        for (position, spec) in agent.declared.outputs.iter().enumerate() {
            let (own, later) = rest.split_at_mut(rest.partition_point(|output| output.position == position));
            check_count(ctx, spec, own.len())?;
            for (item, output) in own.iter_mut().enumerate() {
                output.item = item;
                validate(&mut output.value, agent)?;
            }
            rest = later;
        }
        for (position, passes) in &agent.behavior.output_filters {
            self.0.retain(|output| output.position != *position || passes(&*output.value.payload));
        }
        Ok(self)
    }

    pub(crate) fn values(&self) -> Vec<Value> {
        self.0.iter().map(|output| output.value.clone()).collect()
    }

    /// Takes back what [`values`](Self::values) gave, after components have changed it.
    pub(super) fn replace_values(&mut self, values: Vec<Value>, agent: &RegisteredAgent) -> Result<(), Fault> {
        self.each().zip(values).for_each(|(output, value)| output.value = value);
        self.each().try_for_each(|output| validate(&mut output.value, agent))
    }

    pub(super) fn each(&mut self) -> impl Iterator<Item = &mut Output> {
        self.0.iter_mut()
    }

    pub(super) fn with_writes(mut self, writes: PendingWrites) -> Self {
        if !writes.state.is_empty() || !writes.reasoning.is_empty() {
            self.1.get_or_insert_default().writes = Some(writes);
        }
        self
    }

    pub(super) fn take_writes(&mut self) -> PendingWrites {
        self.1.as_mut().and_then(|beside| beside.writes.take()).unwrap_or_default()
    }

    pub(super) fn keep_turn(&mut self, turn: SubjectLock) {
        self.1.get_or_insert_default().turn = Some(turn);
    }

    pub(super) fn take_beside(&mut self) -> Option<Box<SideOutputs>> {
        self.1.take()
    }
}

fn check_count(ctx: &Ctx, spec: &OutputSpec, count: usize) -> Result<(), Fault> {
    let bounds = match spec.amount {
        Amount::Each => {
            let groups = Groups::of(ctx).map_err(invalid)?.len();
            (groups, groups)
        }
        amount => amount.bounds(),
    };
    let wanted = match bounds {
        (min, max) if (min..=max).contains(&count) => return Ok(()),
        (groups, _) if spec.amount == Amount::Each => format!("exactly {groups}, one for each input or group"),
        (min, max) if min == max => format!("exactly {min}"),
        (min, usize::MAX) => format!("at least {min}"),
        (min, max) => format!("{min} to {max}"),
    };
    Err(invalid(format!("it made {count} of {}, and must make {wanted}", spec.info.name)))
}

fn validate(value: &mut Value, agent: &RegisteredAgent) -> Result<(), Fault> {
    let settled = value.settle(agent.declared.threshold.unwrap_or_default());
    settled.and_then(|()| value.validate()).map_err(|error| Fault::of_error(FailureKind::InvalidOutput, error.into()))
}

fn invalid(message: String) -> Fault {
    Fault::new(FailureKind::InvalidOutput, message)
}
