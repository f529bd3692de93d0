//! What a webhook sends, in Python Flock's form.

use std::time::SystemTime;

use flock_core::AnyArtifact;
use serde_json::json;

use super::time::Moment;

pub(crate) const SIGNATURE_HEADER: &str = "x-flock-signature";

/// `sequence` counts the deliveries of one cascade, from 1.
pub(crate) fn body(artifact: &AnyArtifact, correlation_id: &str, sequence: u64) -> String {
    let body = json!({
        "event_type": "artifact.created",
        "correlation_id": correlation_id,
        "sequence": sequence,
        "artifact": {
            "id": artifact.id(),
            "type": artifact.type_name(),
            "produced_by": artifact.produced_by(),
            "payload": artifact.to_json().unwrap_or_default(),
            "created_at": Moment(artifact.created_at()),
            "tags": artifact.tags(),
        },
        "timestamp": Moment(SystemTime::now()),
    });
    body.to_string()
}
