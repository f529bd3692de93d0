//! Checks what a run made against its `publishes`.

use smallvec::SmallVec;

use super::address::Address;
use crate::agent::behavior::Returned;
use crate::agent::ctx::{PendingWrites, note_quoted_reply};
use crate::agent::groups::BatchGroups;
use crate::agent::registered::RegisteredAgent;
use crate::agent::teaching::check::BoundChecks;
use crate::data::report::Fault;
use crate::data::types::{ValidationError, Value};
use crate::runtime::matching::SubjectLock;
use crate::spec::{Amount, OutputSpec};
use crate::{Ctx, EngineReply, FailureKind};

/// The valid outputs of an attempt, before they become artifacts.
pub(crate) struct Outputs {
    /// In the order of `publishes`.
    pub(super) list: SmallVec<[Output; 1]>,
    /// Boxed, since most runs have none.
    side_outputs: Option<Box<SideOutputs>>,
}

/// What goes into a run's commit beside its outputs.
#[derive(Default)]
pub(super) struct SideOutputs {
    pub(super) writes: Option<PendingWrites>,
    /// A deciding run holds this until its answers are committed.
    pub(super) subject_lock: Option<SubjectLock>,
}

pub(super) struct Output {
    /// The position of the output's type in `publishes`.
    pub(super) position: usize,
    /// The output's index in a fan-out. It is counted before `where` drops any, so that the k-th outputs of all types
    /// stay one item. With `fan_out = each`, it is the index of the batch's group.
    pub(super) item: usize,
    pub(super) value: Value,
    pub(super) address: Option<Box<Address>>,
}

impl Output {
    fn new(position: usize, value: Value) -> Self {
        Self { position, item: 0, value, address: None }
    }
}

impl Outputs {
    pub(super) fn from_fn(ctx: &Ctx, returned: Returned) -> Result<Self, Fault> {
        let mut list = SmallVec::new();
        for (position, payload) in returned.0 {
            let info = ctx.acting().declared.outputs[position].info;
            list.push(Output::new(position, Value { info, payload }));
        }
        Self { list, side_outputs: None }.check_and_filter(ctx)
    }

    pub(super) fn from_engine(ctx: &Ctx, reply: EngineReply) -> Result<Self, Fault> {
        let declared = ctx.acting().declared.outputs;
        let to_output = |value: Value| match declared.iter().position(|output| output.info.is(value.info)) {
            Some(position) => Ok(Output::new(position, value)),
            None => Err(invalid_output(format!("its engine made a {}, which it does not publish", value.info.name))),
        };
        let list = reply.values.into_iter().map(to_output).collect::<Result<_, _>>()?;
        Self { list, side_outputs: None }.check_and_filter(ctx)
    }

    /// Checks the number and the values of each type, and then drops the outputs that a `where` refuses.
    fn check_and_filter(mut self, ctx: &Ctx) -> Result<Self, Fault> {
        let agent = ctx.acting();
        self.list.sort_by_key(|output| output.position);
        let mut unchecked = &mut self.list[..];
        for (position, spec) in agent.declared.outputs.iter().enumerate() {
            let count = unchecked.partition_point(|output| output.position == position);
            let (of_this_type, later) = unchecked.split_at_mut(count);
            check_count(ctx, spec, count)?;
            for (item, output) in of_this_type.iter_mut().enumerate() {
                output.item = item;
                validate(&mut output.value, agent)?;
            }
            unchecked = later;
        }
        self.apply_checks(ctx)?;
        self.filter(agent);
        if ctx.is_backup {
            self.filter(&ctx.run.agent);
        }
        Ok(self)
    }

    /// Holds the values to each `check = ..`.
    #[inline]
    pub(super) fn apply_checks(&self, ctx: &Ctx) -> Result<(), Fault> {
        if ctx.run.agent.behavior.checks.is_empty() && !ctx.is_backup {
            return Ok(());
        }
        for of_one_type in self.list.chunk_by(|one, next| one.position == next.position) {
            let Some(checks) = BoundChecks::of_run(ctx, of_one_type[0].position) else { continue };
            if let Err(error) = of_one_type.iter().try_for_each(|it| checks.apply(&*it.value.payload, it.item)) {
                note_quoted_reply(ctx);
                return Err(Fault::of_error(FailureKind::InvalidOutput, error.into()));
            }
        }
        Ok(())
    }

    #[inline]
    fn filter(&mut self, agent: &RegisteredAgent) {
        for (position, passes) in &agent.behavior.output_filters {
            self.list.retain(|output| output.position != *position || passes(&*output.value.payload));
        }
    }

    /// Fails if a durable store could not give one of the values back.
    #[inline]
    pub(super) fn check_storable(&self, ctx: &Ctx) -> Result<(), Fault> {
        if ctx.services.store().durable().is_none() {
            return Ok(());
        }
        let check = |Output { value, .. }: &Output| value.info.check_reads_back(&*value.payload);
        self.list.iter().try_for_each(check).map_err(|error| Fault::of_error(FailureKind::InvalidOutput, error.into()))
    }

    pub(crate) fn values(&self) -> Vec<Value> {
        self.list.iter().map(|output| output.value.clone()).collect()
    }

    /// Takes back what [`values`](Self::values) gave, after components have changed it.
    pub(super) fn replace_values(&mut self, values: Vec<Value>, agent: &RegisteredAgent) -> Result<(), Fault> {
        for (output, value) in self.list.iter_mut().zip(values) {
            output.value = value;
        }
        self.validate(agent)
    }

    /// Checks the values again, after some have been replaced.
    pub(super) fn validate(&mut self, agent: &RegisteredAgent) -> Result<(), Fault> {
        self.list.iter_mut().try_for_each(|output| validate(&mut output.value, agent))
    }

    pub(super) fn with_writes(mut self, writes: PendingWrites) -> Self {
        if !writes.state.is_empty() || !writes.reasoning.is_empty() {
            self.side_outputs.get_or_insert_default().writes = Some(writes);
        }
        self
    }

    pub(super) fn take_writes(&mut self) -> PendingWrites {
        self.side_outputs.as_mut().and_then(|side_outputs| side_outputs.writes.take()).unwrap_or_default()
    }

    pub(super) fn keep_subject_lock(&mut self, lock: SubjectLock) {
        self.side_outputs.get_or_insert_default().subject_lock = Some(lock);
    }

    pub(super) fn take_side_outputs(&mut self) -> Option<Box<SideOutputs>> {
        self.side_outputs.take()
    }
}

#[inline]
fn check_count(ctx: &Ctx, spec: &OutputSpec, count: usize) -> Result<(), Fault> {
    let bounds = match spec.amount {
        Amount::Each => {
            let groups = BatchGroups::of(ctx).map_err(invalid_output)?.len();
            (groups, groups)
        }
        amount => amount.bounds(),
    };
    spec.check_count(count, bounds, "make").map_err(|problem| invalid_output(format!("it made {problem}")))
}

/// Draws the conclusion of a decision from its probabilities, and checks the rules of the value's type.
fn validate(value: &mut Value, agent: &RegisteredAgent) -> Result<(), Fault> {
    let invalid = |error: ValidationError| Fault::of_error(FailureKind::InvalidOutput, error.into());
    // A body passes on what an inner agent has concluded, by its own threshold.
    if !agent.behavior.has_workflow_body() {
        value.conclude_decision(agent.declared.threshold.unwrap_or_default()).map_err(invalid)?;
    }
    value.validate().map_err(invalid)
}

fn invalid_output(message: String) -> Fault {
    Fault::new(FailureKind::InvalidOutput, message)
}
