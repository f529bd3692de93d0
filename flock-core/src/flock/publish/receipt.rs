//! Turns the store's receipt for a publish into the caller's result.

use crate::agent::trace::OpenSpan;
use crate::runtime::Runtime;
use crate::store::Receipt;
use crate::{AnyArtifact, Error, Result};

/// Returns the artifact that is now on the blackboard, and records the publish's span if tracing is on.
pub(super) fn finish_publish(
    runtime: &Runtime,
    artifact: AnyArtifact,
    receipt: Result<Receipt>,
) -> Result<AnyArtifact> {
    if runtime.services.resources.tracer.is_none() {
        return stored_artifact(artifact, receipt?);
    }
    let outcome = receipt.and_then(|receipt| stored_artifact(artifact.clone(), receipt));
    OpenSpan::publish(&runtime.services, &artifact, &outcome);
    outcome
}

/// To publish an id again is no error if the existing artifact has the same tenant and type.
fn stored_artifact(artifact: AnyArtifact, receipt: Receipt) -> Result<AnyArtifact> {
    match receipt {
        // Only the changes of a run that has not ended can be stale.
        Receipt::Committed | Receipt::Stale => Ok(artifact),
        Receipt::Duplicate(existing) if existing.visibility().owner() != artifact.visibility().owner() => {
            Err(Error::IdTaken(format!(
                "the id `{}` belongs to an artifact of another tenant; publish with another",
                artifact.id()
            )))
        }
        Receipt::Duplicate(existing) if existing.type_name() != artifact.type_name() => Err(Error::IdTaken(format!(
            "the id `{}` belongs to a {}, and cannot be a {} too",
            existing.id(),
            existing.type_name(),
            artifact.type_name()
        ))),
        Receipt::Duplicate(existing) => Ok(existing),
        Receipt::CascadeTaken => {
            Err(Error::IdTaken(format!("the cascade `{}` is another tenant's", artifact.correlation_id())))
        }
        Receipt::Cancelled => Err(Error::Cancelled(artifact.correlation_id().clone())),
    }
}
