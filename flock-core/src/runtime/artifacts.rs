//! Turns what a run made, or its failure, into artifacts.

use std::sync::Arc;

use super::Run;
use super::address::Address;
use super::outputs::{Output, Outputs};
use crate::agent::spec::Amount;
use crate::artifact::{Header, Markings, Origin};
use crate::board::Trail;
use crate::clock::Time;
use crate::types::Value;
use crate::{AnyArtifact, ArtifactId, Failure, FlockType, WorkflowError};

impl Outputs {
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
        self.0.into_iter().map(move |Output { position, item, value, address }| {
            let trail = match (fan_out, run.member.agent.declared.outputs[position].amount) {
                (Some(fan_out), Amount::FanOut { .. }) => {
                    items.resize(items.len().max(item + 1), None);
                    items[item].get_or_insert_with(|| Arc::new(run.output_trail(now).of_item(fan_out, item))).clone()
                }
                _ => run.output_trail(now).clone(),
            };
            clause.take_if(|(known, _)| *known != position);
            let (_, markings) = clause.get_or_insert_with(|| {
                (position, made_by(run, run.member.markings(position, run.tenant.as_deref(), now, &run.inputs)))
            });
            let Some(address) = address else { return publish(value, None, trail, origin, markings.clone(), now) };
            let (Address { id, topic, handed }, shared) = (*address, markings.as_deref().cloned().unwrap_or_default());
            let markings = Markings { topic: topic.or(shared.topic), handed, ..shared };
            publish(value, id, trail, origin, markings.shared(), now)
        })
    }
}

/// The message may quote what the run read, so it is no more visible than that.
pub(super) fn error_artifact(run: &Run, origin: &Arc<Origin>, failure: &Failure, now: Time) -> AnyArtifact {
    let markings = Markings { visibility: run.visibility(now), ..Markings::default() };
    let error = Value { info: WorkflowError::INFO, payload: Box::new(WorkflowError::from(failure)) };
    publish(error, None, Arc::new(run.output_trail(now).of_error()), origin, made_by(run, markings.shared()), now)
}

fn made_by(run: &Run, markings: Option<Arc<Markings>>) -> Option<Arc<Markings>> {
    match run.place() {
        Some(place) => place.mark(markings),
        None => markings,
    }
}

fn publish(
    value: Value,
    id: Option<ArtifactId>,
    trail: Arc<Trail>,
    origin: &Arc<Origin>,
    markings: Option<Arc<Markings>>,
    now: Time,
) -> AnyArtifact {
    let (info, id, origin) = (value.info, id.unwrap_or_else(|| ArtifactId::generate(now)), Some(origin.clone()));
    value.into_artifact(Header { info, id, created_at: now, trail, origin, markings })
}
