//! What a webhook sends, in Python Flock's form.

use flock_core::Result;
use flock_core::unstable::outbox::Message;
use serde_json::json;

use super::time::Moment;

pub(crate) const SIGNATURE_HEADER: &str = "x-flock-signature";

pub(crate) fn body(message: &Message<'_>) -> Result<String> {
    let Message { artifact, correlation_id, outermost_correlation_id, sequence, visible_at } = message;
    // A receiver that goes by the artifact's type must not take a proposal for a result.
    let event_type = if artifact.is_question() {
        "question.asked"
    } else if artifact.is_answer() {
        "question.answered"
    } else if artifact.is_inner() {
        // Of its other artifacts, an inner workflow sends only an unsure decision, for which its caller waits.
        "question.asked"
    } else {
        "artifact.created"
    };
    let mut body = json!({
        "event_type": event_type,
        "correlation_id": correlation_id,
        "sequence": sequence,
        "artifact": {
            "id": artifact.id(),
            "type": artifact.type_name(),
            "produced_by": artifact.produced_by(),
            "payload": artifact.to_json()?,
            "created_at": Moment(artifact.created_at()),
            "tags": artifact.tags(),
        },
        "timestamp": Moment(*visible_at),
    });
    if let Some(outermost) = outermost_correlation_id {
        body["outermost_correlation_id"] = outermost.as_str().into();
    }
    Ok(body.to_string())
}
