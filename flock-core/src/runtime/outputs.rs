//! Checks what a run made against its `publishes`, and turns it into artifacts.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Member, Run};
use crate::agent::behavior::Returned;
use crate::agent::spec::{Amount, OutputSpec};
use crate::artifact::{Header, Markings, Origin};
use crate::board::Trail;
use crate::clock::Time;
use crate::ctx::Draft;
use crate::report::Fault;
use crate::types::Value;
use crate::{AnyArtifact, ArtifactId, EngineReply, Failure, FailureKind, FlockType, WorkflowError};

/// Valid outputs in declared order, and what else their attempt wrote.
pub(crate) struct Outputs(SmallVec<[Output; 1]>, Option<Box<Draft>>);

struct Output {
    /// Its type's position in `publishes`.
    position: usize,
    /// Its position in a fan-out, counted before `where` drops any, so that the k-th of each type stay one item.
    item: usize,
    value: Value,
}

impl Outputs {
    pub(super) fn of_fn(member: &Member, returned: Returned) -> Result<Self, Fault> {
        let mut outputs = SmallVec::new();
        for (position, payload) in returned.0 {
            let value = Value { info: member.agent.declared.outputs[position].info, payload };
            outputs.push(Output { position, item: 0, value });
        }
        Self(outputs, None).check(member)
    }

    pub(super) fn of_engine(member: &Member, reply: EngineReply) -> Result<Self, Fault> {
        let declared = member.agent.declared.outputs;
        let place = |value: Value| match declared.iter().position(|output| output.info.type_id == value.info.type_id) {
            Some(position) => Ok(Output { position, item: 0, value }),
            None => Err(invalid(format!("its engine made a {}, which it does not publish", value.info.name))),
        };
        Self(reply.values.into_iter().map(place).collect::<Result<_, _>>()?, None).check(member)
    }

    fn check(mut self, member: &Member) -> Result<Self, Fault> {
        self.0.sort_by_key(|output| output.position);
        let mut rest = &mut self.0[..];
        for (position, spec) in member.agent.declared.outputs.iter().enumerate() {
            let (own, later) = rest.split_at_mut(rest.partition_point(|output| output.position == position));
            check_count(spec, own.len())?;
            for (item, output) in own.iter_mut().enumerate() {
                output.item = item;
                validate(&output.value)?;
            }
            rest = later;
        }
        for (position, passes) in &member.agent.behavior.output_filters {
            self.0.retain(|output| output.position != *position || passes(&*output.value.payload));
        }
        Ok(self)
    }

    pub(crate) fn values(&self) -> Vec<Value> {
        self.0.iter().map(|output| output.value.clone()).collect()
    }

    /// Takes back what [`values`](Self::values) gave, after components have changed it.
    pub(super) fn replace_values(&mut self, values: Vec<Value>) -> Result<(), Fault> {
        self.0.iter_mut().zip(values).try_for_each(|(output, value)| validate(&value).map(|()| output.value = value))
    }

    pub(super) fn with_draft(self, draft: Draft) -> Self {
        Self(self.0, (!draft.state.is_empty() || !draft.reasoning.is_empty()).then(|| Box::new(draft)))
    }

    pub(super) fn take_draft(&mut self) -> Option<Box<Draft>> {
        self.1.take()
    }

    pub(crate) fn into_artifacts(
        self,
        run: &Run,
        origin: &Arc<Origin>,
        now: Time,
    ) -> impl Iterator<Item = AnyArtifact> {
        // A single item has no sibling to be kept from.
        let fan_out = self.0.iter().any(|output| output.item > 0).then(crate::id::random);
        let mut items: Vec<Option<Arc<Trail>>> = Vec::new();
        let mut clause: Option<(usize, Option<Arc<Markings>>)> = None;
        self.0.into_iter().map(move |Output { position, item, value }| {
            let trail = match (fan_out, run.member.agent.declared.outputs[position].amount) {
                (Some(fan_out), Amount::FanOut { .. }) => {
                    items.resize(items.len().max(item + 1), None);
                    items[item].get_or_insert_with(|| Arc::new(run.trail.of_item(fan_out, item))).clone()
                }
                _ => run.trail.clone(),
            };
            clause.take_if(|(known, _)| *known != position);
            let (_, markings) = clause.get_or_insert_with(|| {
                (position, run.member.markings(position, run.tenant.as_deref(), now, &run.inputs))
            });
            publish(value, trail, origin, markings.clone(), now)
        })
    }
}

fn check_count(spec: &OutputSpec, count: usize) -> Result<(), Fault> {
    let wanted = match spec.amount.bounds() {
        (min, max) if (min..=max).contains(&count) => return Ok(()),
        (min, max) if min == max => format!("exactly {min}"),
        (min, usize::MAX) => format!("at least {min}"),
        (min, max) => format!("{min} to {max}"),
    };
    Err(invalid(format!("it made {count} of {}, and must make {wanted}", spec.info.name)))
}

fn validate(value: &Value) -> Result<(), Fault> {
    value.validate().map_err(|error| Fault::of_error(FailureKind::InvalidOutput, error.into()))
}

fn invalid(message: String) -> Fault {
    Fault::new(FailureKind::InvalidOutput, message)
}

/// The message may quote what the run read, so it is no more visible than that.
pub(super) fn error_artifact(run: &Run, origin: &Arc<Origin>, failure: &Failure, now: Time) -> AnyArtifact {
    let markings = Markings { visibility: run.visibility(now), ..Markings::default() };
    let error = Value { info: WorkflowError::INFO, payload: Box::new(WorkflowError::from(failure)) };
    publish(error, Arc::new(run.trail.of_error()), origin, markings.shared(), now)
}

fn publish(
    value: Value,
    trail: Arc<Trail>,
    origin: &Arc<Origin>,
    markings: Option<Arc<Markings>>,
    now: Time,
) -> AnyArtifact {
    let (info, id, origin) = (value.info, ArtifactId::generate(now), Some(origin.clone()));
    value.into_artifact(Header { info, id, created_at: now, trail, origin, markings })
}
