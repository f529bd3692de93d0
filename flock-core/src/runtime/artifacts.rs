//! Turns what a run made, or its failure, into artifacts.

use std::sync::Arc;

use super::address::Address;
use super::outputs::{Output, Outputs};
use crate::agent::run::Run;
use crate::base::clock::Time;
use crate::board::Plan;
use crate::data::artifact::{Header, Markings, Origin};
use crate::data::lineage::Trail;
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
        let declared = run.member.agent.declared.outputs;
        let marker = plan.marker(run.member.name(), declared, crate::base::id::random);
        let groups = groups_of(plan, run);
        let inherited = run.visibility(now);
        let mut clause: Option<(usize, Option<Arc<Markings>>)> = None;
        self.0.into_iter().map(move |Output { position, item, value, address }| {
            clause.take_if(|(known, _)| *known != position);
            let (_, markings) = clause.get_or_insert_with(|| {
                (position, made_by(run, run.member.markings(position, run.tenant.as_deref(), now, &inherited)))
            });
            let (id, markings) = match address.map(|address| *address) {
                None => (None, markings.clone()),
                Some(Address { id, topic, handed }) => {
                    let shared = markings.as_deref().cloned().unwrap_or_default();
                    (id, Markings { topic: topic.or(shared.topic), handed, ..shared }.shared())
                }
            };
            let id = id.unwrap_or_else(|| ArtifactId::generate(now));
            let (kind, fingerprint) = (value.info.name_hash, id.fingerprint());
            let (origin, trail) = match (declared[position].amount, groups.get(item)) {
                (Amount::Each, Some((origin, trail))) => {
                    (origin, marker.of_group(item).mark(trail, kind, None, fingerprint))
                }
                (Amount::Each | Amount::FanOut { .. }, _) => {
                    (origin, marker.mark(run.output_trail(now), kind, Some(item), fingerprint))
                }
                _ => (origin, marker.mark(run.output_trail(now), kind, None, fingerprint)),
            };
            publish(value, id, trail, origin, markings, now)
        })
    }
}

/// With `fan_out = each`, an output descends from its own group of the batch alone.
fn groups_of(plan: &Plan, run: &Run) -> Vec<(Arc<Origin>, Arc<Trail>)> {
    if !run.member.agent.declared.answers_each() || run.is_invoked() {
        return Vec::new();
    }
    let with_origin = |(inputs, trail): (Vec<AnyArtifact>, _)| {
        let inputs = inputs.iter().map(|input| input.id().clone()).collect();
        (Arc::new(Origin { agent: run.member.name().clone(), inputs }), trail)
    };
    plan.trails_of_groups(run.gate, &run.inputs).into_iter().map(with_origin).collect()
}

/// The message may quote what the run read, so it is no more visible than that.
pub(super) fn error_artifact(
    plan: &Plan,
    run: &Run,
    origin: &Arc<Origin>,
    failure: &Failure,
    now: Time,
) -> AnyArtifact {
    let markings = Markings { visibility: run.visibility(now), ..Markings::default() };
    let mut error = WorkflowError::from(failure);
    if run.record_visibility(now) != markings.visibility {
        error.error_message = "its model gave no usable reply, and the error is hidden like its outputs".to_owned();
    }
    let error = Value { info: WorkflowError::INFO, payload: Box::new(error) };
    let id = ArtifactId::generate(now);
    let marker = plan.marker(run.member.name(), run.member.agent.declared.outputs, crate::base::id::random);
    let trail = marker.mark(&Arc::new(run.output_trail(now).of_error()), error.info.name_hash, None, id.fingerprint());
    publish(error, id, trail, origin, made_by(run, markings.shared()), now)
}

fn made_by(run: &Run, markings: Option<Arc<Markings>>) -> Option<Arc<Markings>> {
    match run.place() {
        Some(place) => place.mark(markings),
        None => markings,
    }
}

fn publish(
    value: Value,
    id: ArtifactId,
    trail: Arc<Trail>,
    origin: &Arc<Origin>,
    markings: Option<Arc<Markings>>,
    now: Time,
) -> AnyArtifact {
    let (info, origin) = (value.info, Some(origin.clone()));
    value.into_artifact(Header { info, id, created_at: now, trail, origin, markings })
}
