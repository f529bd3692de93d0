//! Publishes values of several types in their order.

use std::sync::Arc;

use super::publish::{Options, template_for};
use super::template::concluded;
use crate::data::types::Value;
use crate::runtime::{Caller, Runtime};
use crate::store::Change;
use crate::{AnyArtifact, ArtifactId, Error, Result};

/// It takes as few commits as may be. One that is refused does not stop the others.
pub(crate) async fn publish_values(
    runtime: &Arc<Runtime>,
    caller: Caller,
    values: Vec<Result<(Value, Option<ArtifactId>, Options)>>,
) -> Result<Vec<Result<AnyArtifact>>> {
    let (mut published, mut ready) = (Vec::new(), Vec::new());
    for mut value in values {
        if let Ok((_, _, options)) = &mut value
            && options.reply_to.is_some()
        {
            // It may answer one of those before it.
            published.extend(publish_together(runtime, caller, std::mem::take(&mut ready)).await?);
            value = options.find_replied(runtime).await.and(value);
        }
        let checked = value.and_then(|(value, id, options)| {
            let template = template_for(runtime, value.info, id.as_ref(), options)?;
            value.validate()?;
            Ok((template, value, id))
        });
        match checked {
            Ok((mut template, value, id)) if template.needs_id_lookup(id.is_some()) => {
                published.extend(publish_together(runtime, caller, std::mem::take(&mut ready)).await?);
                match template.publish_as_tenant(caller, value, id).await {
                    Err(error @ (Error::Store(_) | Error::ShutDown | Error::Halted(_))) => return Err(error),
                    outcome => published.push(outcome),
                }
            }
            checked => ready.push(checked.map(|(template, value, id)| {
                let (chose_id, header) = (id.is_some(), template.header(value.info, id));
                template.change(value.into_artifact(header), chose_id)
            })),
        }
    }
    published.extend(publish_together(runtime, caller, ready).await?);
    Ok(published)
}

async fn publish_together(
    runtime: &Arc<Runtime>,
    caller: Caller,
    mut prepared: Vec<Result<(AnyArtifact, Change)>>,
) -> Result<Vec<Result<AnyArtifact>>> {
    if runtime.matcher.has_semantic_match {
        runtime.matcher.score_similarity(prepared.iter_mut().flatten().map(|(_, change)| change).collect()).await;
    }
    let submitted = runtime.with_room(caller, |locked| {
        Some(Vec::from_iter(
            prepared.drain(..).map(|it| it.map(|(artifact, change)| (artifact, locked.submit(change)))),
        ))
    });
    let mut published = Vec::new();
    for submission in submitted.await? {
        published.push(match submission {
            Ok((artifact, pending)) => match pending.wait(runtime).await {
                receipt @ (Ok(_) | Err(Error::Ambiguous { .. })) => concluded(runtime, artifact, receipt),
                Err(error) => return Err(error),
            },
            Err(error) => Err(error),
        });
    }
    Ok(published)
}
