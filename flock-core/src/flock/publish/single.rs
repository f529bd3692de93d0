//! Publishes one value. This is a hot path.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tracing::field::{Empty, display};
use tracing::{Instrument, Span};

use super::options::{PublishOptions, check_artifact_id};
use super::receipt::finish_publish;
use super::template::ArtifactTemplate;
use crate::data::artifact::Header;
use crate::data::types::{TypeInfo, Value};
use crate::runtime::{Caller, Runtime};
use crate::{AnyArtifact, ArtifactId, Result};

/// Publishes a value whose type is known only at run time.
pub(crate) fn publish_value(
    runtime: &Arc<Runtime>,
    caller: Caller,
    value: Value,
    id: Option<ArtifactId>,
    options: PublishOptions,
) -> BoxFuture<'_, Result<AnyArtifact>> {
    let info = value.info;
    let make_artifact = move |runtime: &Runtime, header| {
        runtime.services.validate(info, &*value.payload)?;
        Ok(value.into_artifact(header))
    };
    publish_one(runtime, caller, info, id, options, make_artifact, Ok)
}

/// Prepares a publish, and returns the future that commits it.
///
/// `make_artifact` validates the value and gives it its header. `into_output` converts the stored artifact to what the
/// caller gets. This is no `async fn`, so that the boxed future holds only what the commit needs.
///
/// The bounds are `'static` because rustc is much slower to prove a future `Send` under a bound like `Output: 'a`.
pub(super) fn publish_one<'a, Output: Send + 'static>(
    runtime: &'a Arc<Runtime>,
    caller: Caller,
    info: &'static TypeInfo,
    id: Option<ArtifactId>,
    options: PublishOptions,
    make_artifact: impl FnOnce(&Runtime, Header) -> Result<AnyArtifact> + Send + 'static,
    into_output: fn(AnyArtifact) -> Result<Output>,
) -> BoxFuture<'a, Result<Output>> {
    if options.reply_to.is_some() {
        return Box::pin(async move {
            // This clears `reply_to`, so the second call goes past this branch.
            let options = with_reply_resolved(runtime, options).await?;
            publish_one(runtime, caller, info, id, options, make_artifact, into_output).await
        });
    }

    let span = tracing::info_span!("publish", r#type = info.name, id = Empty, correlation_id = Empty);
    let prepared = span.in_scope(|| {
        let template = ArtifactTemplate::new(runtime, info, options)?;
        check_artifact_id(id.as_ref())?;
        let artifact = make_artifact(runtime, template.header(info, id.clone()))?;
        Ok((artifact, template))
    });
    let (artifact, template) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => return Box::pin(std::future::ready(Err(error))),
    };

    let chose_id = id.is_some();
    if template.needs_id_lookup(chose_id) {
        let publish = publish_as_tenant(template, caller, artifact.to_value(), id, span);
        return Box::pin(async move { into_output(publish.await?) });
    }

    record_ids(&span, &artifact);
    let mut change = span.in_scope(|| template.change(&artifact, chose_id));
    let publish = async move {
        // A loop of publishes must let other tasks run, even if none of the publishes ever has to wait.
        tokio::task::coop::consume_budget().await;
        if chose_id {
            Box::pin(runtime.store().prepare_for_chosen_id()).await;
        }
        let receipt = runtime.submit(caller, &mut change).await;
        into_output(finish_publish(runtime, artifact, receipt)?)
    };
    Box::pin(publish.instrument(span))
}

// The rarer paths are not generic, and are boxed. So they are compiled once, and not for each type that is published.

fn with_reply_resolved(runtime: &Runtime, mut options: PublishOptions) -> BoxFuture<'_, Result<PublishOptions>> {
    Box::pin(async move {
        options.resolve_reply(runtime).await?;
        Ok(options)
    })
}

fn publish_as_tenant(
    mut template: ArtifactTemplate<'_>,
    caller: Caller,
    value: Value,
    id: Option<ArtifactId>,
    span: Span,
) -> BoxFuture<'_, Result<AnyArtifact>> {
    let publish = async move {
        tokio::task::coop::consume_budget().await;
        let artifact = template.publish_as_tenant(caller, value, id).await?;
        record_ids(&Span::current(), &artifact);
        Ok(artifact)
    };
    Box::pin(publish.instrument(span))
}

#[inline]
fn record_ids(span: &Span, artifact: &AnyArtifact) {
    span.record("id", display(artifact.id()));
    span.record("correlation_id", display(artifact.correlation_id()));
}
