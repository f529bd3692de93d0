//! Turns what a run made, or its failure, into artifacts.

use std::sync::Arc;

use super::address::Address;
use super::outputs::{Output, Outputs};
use crate::agent::run::Run;
use crate::base::clock::Time;
use crate::board::{BranchAssigner, Plan};
use crate::data::artifact::{Header, Metadata, Origin};
use crate::data::lineage::Lineage;
use crate::data::types::Value;
use crate::spec::Amount;
use crate::{AnyArtifact, ArtifactId, Failure, FlockType, WorkflowError};

impl Outputs {
    pub(crate) fn into_artifacts<'a>(
        self,
        plan: &'a Plan,
        run: &'a Run,
        origin: &'a Arc<Origin>,
        now: Time,
    ) -> impl Iterator<Item = AnyArtifact> + 'a {
        let lineages = OutputLineages::new(plan, run, origin, now);
        let inherited = run.visibility(now);
        // The outputs of one type are adjacent, and share their metadata. This has the last type's position with it.
        let mut cached: Option<(usize, Option<Arc<Metadata>>)> = None;
        self.list.into_iter().map(move |Output { position, item, value, address }| {
            cached.take_if(|(cached_position, _)| *cached_position != position);
            let (_, metadata) = cached.get_or_insert_with(|| {
                let metadata = run.agent.metadata(position, run.tenant.as_deref(), now, &inherited);
                (position, with_span_context(run, metadata))
            });
            let (id, metadata) = match address.map(|address| *address) {
                None => (None, metadata.clone()),
                Some(Address { id, topic, hand_off }) => {
                    let of_type = metadata.as_deref().cloned().unwrap_or_default();
                    (id, Metadata { topic: topic.or(of_type.topic), hand_off, ..of_type }.into_shared())
                }
            };
            let id = id.unwrap_or_else(|| ArtifactId::generate(now));
            let (origin, lineage) = lineages.of(position, item, &id);
            new_artifact(value, id, lineage, origin, metadata, now)
        })
    }
}

/// Gives the outputs of one run their parents and lineages.
pub(super) struct OutputLineages<'a> {
    run: &'a Run,
    origin: &'a Arc<Origin>,
    assigner: BranchAssigner<'a>,
    groups: Vec<BatchGroup>,
    now: Time,
}

impl<'a> OutputLineages<'a> {
    #[inline]
    pub(super) fn new(plan: &'a Plan, run: &'a Run, origin: &'a Arc<Origin>, now: Time) -> Self {
        let assigner = branch_assigner(plan, run);
        Self { run, origin, assigner, groups: batch_groups(plan, run), now }
    }

    /// The inputs of each group, if the run has `fan_out = each`.
    pub(super) fn groups(&self) -> impl Iterator<Item = &[AnyArtifact]> {
        self.groups.iter().map(|group| &group.inputs[..])
    }

    /// `position` and `item` are those of an [`Output`].
    #[inline]
    pub(super) fn of(&self, position: usize, item: usize, id: &ArtifactId) -> (&Arc<Origin>, Arc<Lineage>) {
        let Self { run, origin, assigner, groups, now } = self;
        let declared = &run.agent.declared.outputs[position];
        let type_hash = declared.info.name_hash;
        let fingerprint = id.fingerprint();
        match (declared.amount, groups.get(item)) {
            (Amount::Each, Some(group)) => {
                (&group.origin, assigner.of_group(item).output_lineage(&group.lineage, type_hash, None, fingerprint))
            }
            (Amount::Each | Amount::FanOut { .. }, _) => {
                (origin, assigner.output_lineage(run.output_lineage(*now), type_hash, Some(item), fingerprint))
            }
            _ => (origin, assigner.output_lineage(run.output_lineage(*now), type_hash, None, fingerprint)),
        }
    }
}

#[inline]
fn branch_assigner<'a>(plan: &'a Plan, run: &'a Run) -> BranchAssigner<'a> {
    plan.branch_assigner(run.lineage.workflow(), run.agent.name(), run.agent.declared.outputs, crate::base::id::random)
}

/// With `fan_out = each`, an output descends from its own group of the batch alone.
struct BatchGroup {
    inputs: Vec<AnyArtifact>,
    origin: Arc<Origin>,
    lineage: Arc<Lineage>,
}

/// Empty unless the run has `fan_out = each` and came through a gate.
fn batch_groups(plan: &Plan, run: &Run) -> Vec<BatchGroup> {
    if !run.agent.declared.has_fan_out_each() || run.is_invoked() {
        return Vec::new();
    }
    let to_group = |(inputs, lineage): (Vec<AnyArtifact>, _)| {
        let ids = inputs.iter().map(|input| input.id().clone()).collect();
        BatchGroup { inputs, origin: Arc::new(Origin { agent: run.agent.name().clone(), inputs: ids }), lineage }
    };
    plan.lineages_of_groups(run.agent.name(), run.gate, &run.inputs).into_iter().map(to_group).collect()
}

/// The `WorkflowError` of a failed run. It may quote what the run has read, so it is no more visible than that.
pub(super) fn error_artifact(
    plan: &Plan,
    run: &Run,
    origin: &Arc<Origin>,
    failure: &Failure,
    now: Time,
) -> AnyArtifact {
    let metadata = Metadata { visibility: run.visibility(now), ..Metadata::default() };
    let mut error = WorkflowError::from(failure);
    error.failed_agent = run.agent.local_name_of(failure.agent()).to_owned();
    // The record is less visible if the message quotes a model's reply, which was meant to become a hidden output.
    if run.record_visibility(now) != metadata.visibility {
        error.error_message = "its model gave no usable reply, and the error is hidden like its outputs".to_owned();
    }
    let error = Value { info: WorkflowError::INFO, payload: Box::new(error) };
    let id = ArtifactId::generate(now);
    let assigner = branch_assigner(plan, run);
    let error_lineage = Arc::new(run.output_lineage(now).of_error());
    let lineage = assigner.output_lineage(&error_lineage, error.info.name_hash, None, id.fingerprint());
    new_artifact(error, id, lineage, origin, with_span_context(run, metadata.into_shared()), now)
}

/// If the run is traced, notes its span in an output's metadata.
pub(super) fn with_span_context(run: &Run, metadata: Option<Arc<Metadata>>) -> Option<Arc<Metadata>> {
    match run.span_context() {
        Some(span) => span.attach_to(metadata),
        None => metadata,
    }
}

pub(super) fn new_artifact(
    value: Value,
    id: ArtifactId,
    lineage: Arc<Lineage>,
    origin: &Arc<Origin>,
    metadata: Option<Arc<Metadata>>,
    now: Time,
) -> AnyArtifact {
    let header = Header { info: value.info, id, created_at: now, lineage, origin: Some(origin.clone()), metadata };
    value.into_artifact(header)
}
