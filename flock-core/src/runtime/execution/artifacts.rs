//! Turns what a run made, or its failure, into artifacts.

use std::sync::Arc;

use super::address::Address;
use super::outputs::{Output, Outputs};
use crate::agent::run::Run;
use crate::base::clock::Time;
use crate::board::Plan;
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
        let declared = run.agent.declared.outputs;
        let marker = plan.marker(run.agent.name(), declared, crate::base::id::random);
        let groups = groups_of(plan, run);
        let inherited = run.visibility(now);
        let mut clause: Option<(usize, Option<Arc<Metadata>>)> = None;
        self.0.into_iter().map(move |Output { position, item, value, address }| {
            clause.take_if(|(known, _)| *known != position);
            let (_, metadata) = clause.get_or_insert_with(|| {
                (position, made_by(run, run.agent.metadata(position, run.tenant.as_deref(), now, &inherited)))
            });
            let (id, metadata) = match address.map(|address| *address) {
                None => (None, metadata.clone()),
                Some(Address { id, topic, handed }) => {
                    let shared = metadata.as_deref().cloned().unwrap_or_default();
                    (id, Metadata { topic: topic.or(shared.topic), handed, ..shared }.shared())
                }
            };
            let id = id.unwrap_or_else(|| ArtifactId::generate(now));
            let (kind, fingerprint) = (value.info.name_hash, id.fingerprint());
            let (origin, lineage) = match (declared[position].amount, groups.get(item)) {
                (Amount::Each, Some((origin, lineage))) => {
                    (origin, marker.of_group(item).mark(lineage, kind, None, fingerprint))
                }
                (Amount::Each | Amount::FanOut { .. }, _) => {
                    (origin, marker.mark(run.output_lineage(now), kind, Some(item), fingerprint))
                }
                _ => (origin, marker.mark(run.output_lineage(now), kind, None, fingerprint)),
            };
            publish(value, id, lineage, origin, metadata, now)
        })
    }
}

/// With `fan_out = each`, an output descends from its own group of the batch alone.
fn groups_of(plan: &Plan, run: &Run) -> Vec<(Arc<Origin>, Arc<Lineage>)> {
    if !run.agent.declared.answers_each() || run.is_invoked() {
        return Vec::new();
    }
    let with_origin = |(inputs, lineage): (Vec<AnyArtifact>, _)| {
        let inputs = inputs.iter().map(|input| input.id().clone()).collect();
        (Arc::new(Origin { agent: run.agent.name().clone(), inputs }), lineage)
    };
    plan.lineages_of_groups(run.gate, &run.inputs).into_iter().map(with_origin).collect()
}

/// The message may quote what the run read, so it is no more visible than that.
pub(super) fn error_artifact(
    plan: &Plan,
    run: &Run,
    origin: &Arc<Origin>,
    failure: &Failure,
    now: Time,
) -> AnyArtifact {
    let metadata = Metadata { visibility: run.visibility(now), ..Metadata::default() };
    let mut error = WorkflowError::from(failure);
    if run.record_visibility(now) != metadata.visibility {
        error.error_message = "its model gave no usable reply, and the error is hidden like its outputs".to_owned();
    }
    let error = Value { info: WorkflowError::INFO, payload: Box::new(error) };
    let id = ArtifactId::generate(now);
    let marker = plan.marker(run.agent.name(), run.agent.declared.outputs, crate::base::id::random);
    let lineage =
        marker.mark(&Arc::new(run.output_lineage(now).of_error()), error.info.name_hash, None, id.fingerprint());
    publish(error, id, lineage, origin, made_by(run, metadata.shared()), now)
}

fn made_by(run: &Run, metadata: Option<Arc<Metadata>>) -> Option<Arc<Metadata>> {
    match run.place() {
        Some(place) => place.mark(metadata),
        None => metadata,
    }
}

fn publish(
    value: Value,
    id: ArtifactId,
    lineage: Arc<Lineage>,
    origin: &Arc<Origin>,
    metadata: Option<Arc<Metadata>>,
    now: Time,
) -> AnyArtifact {
    let (info, origin) = (value.info, Some(origin.clone()));
    value.into_artifact(Header { info, id, created_at: now, lineage, origin, metadata })
}
