//! Publishes many values of one type with the same options, a chunk at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use super::options::PublishOptions;
use super::receipt::finish_publish;
use super::template::ArtifactTemplate;
use crate::data::types::Value;
use crate::runtime::{Caller, Runtime};
use crate::{AnyArtifact, Artifact, Error, FlockType, Result};

/// How many values go to the board under one lock, and to the store in one commit.
const CHUNK_SIZE: usize = 256;

/// Validates every value before it publishes the first.
pub(super) async fn publish_many<T: FlockType>(
    runtime: &Arc<Runtime>,
    caller: Caller,
    values: Vec<T>,
    mut options: PublishOptions,
) -> Result<Vec<Artifact<T>>> {
    options.resolve_reply(runtime).await?;
    let mut template = ArtifactTemplate::new(runtime, T::INFO, options)?;
    for (index, value) in values.iter().enumerate() {
        let invalid = |error| Error::Item { index, published: 0, cause: Box::new(Error::Invalid(error)) };
        runtime.services.validate(T::INFO, value).map_err(invalid)?;
    }
    let mut published = Vec::with_capacity(values.len());
    match publish_in_chunks(&mut template, caller, values, &mut published).await {
        Ok(()) => Ok(published),
        Err(cause) => Err(Error::Item { index: published.len(), published: published.len(), cause: Box::new(cause) }),
    }
}

/// Adds each committed artifact to `published`, so that after an error its length tells how far the call got.
async fn publish_in_chunks<T: FlockType>(
    template: &mut ArtifactTemplate<'_>,
    caller: Caller,
    values: Vec<T>,
    published: &mut Vec<Artifact<T>>,
) -> Result<()> {
    let runtime = template.runtime;
    let mut values = values.into_iter();
    // These values get generated ids, so only the cascade may need a lookup. The first value does it for all.
    if template.needs_id_lookup(false)
        && let Some(first) = values.next()
    {
        let first = Value { info: T::INFO, payload: Box::new(first) };
        published.push(template.publish_as_tenant(caller, first, None).await?.into_parsed()?);
    }

    let mut chunk = VecDeque::new();
    loop {
        // The chunk still holds the changes for which the queue had no room in the previous round.
        let left_over = chunk.len();
        chunk.extend(values.by_ref().take(CHUNK_SIZE - left_over).map(|value| {
            let artifact = AnyArtifact::new(template.header(T::INFO, None), value);
            let change = template.change(&artifact, false);
            (artifact, change)
        }));
        if chunk.is_empty() {
            return Ok(());
        }
        if runtime.matcher.has_second_step {
            let new_changes = chunk.range_mut(left_over..).map(|(_, change)| change).collect();
            runtime.matcher.finish_matching(new_changes).await;
        }

        tokio::task::coop::consume_budget().await;
        let submit_while_there_is_room = runtime.with_room(caller, |locked| {
            let mut submitted = Vec::with_capacity(chunk.len());
            while let Some((artifact, change)) = chunk.pop_front_if(|_| matches!(locked.has_room(caller), Ok(true))) {
                submitted.push((artifact, locked.submit(change)));
            }
            submitted
        });
        for (artifact, pending) in submit_while_there_is_room.await? {
            let receipt = pending.wait(runtime).await;
            published.push(finish_publish(runtime, artifact, receipt)?.into_parsed()?);
        }
    }
}
