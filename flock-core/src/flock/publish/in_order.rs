//! Publishes values that each have their own type and options, in order.

use std::mem::take;
use std::sync::Arc;

use super::options::{PublishOptions, check_artifact_id};
use super::receipt::finish_publish;
use super::template::ArtifactTemplate;
use crate::data::types::Value;
use crate::runtime::{Caller, Runtime};
use crate::store::Change;
use crate::{AnyArtifact, ArtifactId, Error, Result};

/// One value to publish, not yet checked.
pub(crate) struct PublishRequest {
    pub(crate) value: Value,
    pub(crate) id: Option<ArtifactId>,
    pub(crate) options: PublishOptions,
}

/// Publishes in as few commits as possible, and returns one outcome for each request.
///
/// A refused request does not stop the others, and one that is an error already keeps its place among the outcomes.
/// The outer error means that the flock or its store takes no more publishes.
pub(crate) async fn publish_in_order(
    runtime: &Arc<Runtime>,
    caller: Caller,
    requests: Vec<Result<PublishRequest>>,
) -> Result<Vec<Result<AnyArtifact>>> {
    let mut outcomes = Vec::new();
    // A lookup in the store must see the earlier requests, so these are committed before each lookup.
    let mut uncommitted = Vec::new();
    for mut request in requests {
        if let Ok(PublishRequest { options, .. }) = &mut request
            && options.reply_to.is_some()
        {
            outcomes.extend(commit_together(runtime, caller, take(&mut uncommitted)).await?);
            if let Err(error) = options.resolve_reply(runtime).await {
                request = Err(error);
            }
        }
        let checked = request.and_then(|PublishRequest { value, id, options }| {
            let template = ArtifactTemplate::new(runtime, value.info, options)?;
            check_artifact_id(id.as_ref())?;
            runtime.services.validate(value.info, &*value.payload)?;
            Ok((template, value, id))
        });
        match checked {
            Ok((mut template, value, id)) if template.needs_id_lookup(id.is_some()) => {
                outcomes.extend(commit_together(runtime, caller, take(&mut uncommitted)).await?);
                match template.publish_as_tenant(caller, value, id).await {
                    Err(error @ (Error::Store(_) | Error::ShutDown | Error::Halted(_))) => return Err(error),
                    outcome => outcomes.push(outcome),
                }
            }
            Ok((template, value, id)) => {
                let chose_id = id.is_some();
                if chose_id {
                    runtime.store().prepare_for_chosen_id().await;
                }
                let header = template.header(value.info, id);
                let artifact = value.into_artifact(header);
                let change = template.change(&artifact, chose_id);
                uncommitted.push(Ok((artifact, change)));
            }
            Err(error) => uncommitted.push(Err(error)),
        }
    }
    outcomes.extend(commit_together(runtime, caller, uncommitted).await?);
    Ok(outcomes)
}

/// Submits the changes under one lock, and waits for their receipts. An error among them passes through in its place.
async fn commit_together(
    runtime: &Arc<Runtime>,
    caller: Caller,
    mut prepared: Vec<Result<(AnyArtifact, Change)>>,
) -> Result<Vec<Result<AnyArtifact>>> {
    if runtime.matcher.has_second_step {
        let changes = prepared.iter_mut().flatten().map(|(_, change)| change).collect();
        runtime.matcher.finish_matching(changes).await;
    }
    let submit_all = runtime.with_room(caller, |locked| {
        let mut submit = |(artifact, change)| (artifact, locked.submit(change));
        prepared.drain(..).map(|publish| publish.map(&mut submit)).collect::<Vec<_>>()
    });
    let mut outcomes = Vec::new();
    for submitted in submit_all.await? {
        let outcome = match submitted {
            Ok((artifact, pending)) => match pending.wait(runtime).await {
                // An ambiguity concerns this publish alone. Any other error concerns the whole flock.
                receipt @ (Ok(_) | Err(Error::Ambiguous { .. })) => finish_publish(runtime, artifact, receipt),
                Err(error) => return Err(error),
            },
            Err(error) => Err(error),
        };
        outcomes.push(outcome);
    }
    Ok(outcomes)
}
