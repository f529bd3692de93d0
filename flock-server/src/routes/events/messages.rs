//! The JSON that tells a caller of an event.

use axum::body::Bytes;
use flock_core::unstable::Access;
use flock_core::{AnyArtifact, BoxError, Event};
use serde::Serialize;
use serde_json::json;

use crate::wire::artifact::{Envelope, KnownIds};
use crate::wire::call::Call;
use crate::wire::preview::Detail;
use crate::wire::run::{Run, ToolCall};

pub(super) const LIVE: Bytes = Bytes::from_static(br#"{"type":"live"}"#);

/// Not `json!`, which would turn the payload into a tree many times its size.
#[derive(Serialize)]
#[serde(tag = "type", rename = "artifact")]
struct ArtifactMessage {
    artifact: Envelope,
}

/// Which of the artifacts that these events mention the caller may know of.
pub(super) async fn known_ids(events: &[Event], caller: &Access) -> flock_core::Result<KnownIds> {
    let mentioned = events.iter().flat_map(|event| match event {
        Event::Published(artifact) => artifact.parents(),
        Event::RunFinished(run) => run.outputs(),
        Event::Expired(expired) => std::slice::from_ref(expired.artifact()),
        _ => &[],
    });
    KnownIds::among(mentioned.cloned().collect(), caller).await
}

pub(super) fn of_artifact(
    artifact: &AnyArtifact,
    known: &KnownIds,
    detail: Detail,
    caller: &Access,
) -> serde_json::Result<Bytes> {
    let text = serde_json::to_vec(&ArtifactMessage { artifact: Envelope::new(artifact, known, detail, caller) })?;
    Ok(text.into_boxed_slice().into())
}

/// `None` if the caller may not see the event.
pub(super) async fn of_event(
    event: &Event,
    known: &KnownIds,
    detail: Detail,
    caller: &Access,
) -> Result<Option<Bytes>, BoxError> {
    let message = match event {
        Event::Published(artifact) if caller.sees(artifact.visibility()) => {
            return Ok(Some(of_artifact(artifact, known, detail, caller)?));
        }
        Event::RunStarted { run_id, agent, correlation_id, inputs, .. }
            if caller.sees_run_on(agent, inputs).await? =>
        {
            let ids: Vec<_> = inputs.iter().map(|input| input.id()).collect();
            let mut message = json!({
                "type": "run_started", "run_id": run_id, "agent": agent,
                "correlation_id": caller.cascade_name(correlation_id), "inputs": ids,
            });
            if let Some(site) = inputs.first().and_then(|input| caller.call_of_artifact(input)) {
                message["inner"] = json!(Call::new(site, caller));
            }
            message
        }
        Event::RunRetrying { run_id, agent, correlation_id, message, delay, visibility, .. }
            if caller.sees(visibility) =>
        {
            json!({
                "type": "run_retrying", "run_id": run_id, "agent": agent,
                "correlation_id": caller.cascade_name(correlation_id), "message": message,
                "delay_ms": delay.as_millis() as u64,
            })
        }
        Event::Token { run_id, agent, correlation_id, text, visibility, .. } if caller.sees(visibility) => {
            json!({
                "type": "token", "run_id": run_id, "agent": agent,
                "correlation_id": caller.cascade_name(correlation_id), "text": text,
            })
        }
        Event::Text { run_id, agent, correlation_id, type_name, item, path, text, visibility, .. }
            if caller.sees(visibility) =>
        {
            json!({
                "type": "text", "run_id": run_id, "agent": agent, "correlation_id": caller.cascade_name(correlation_id),
                "output": type_name, "item": item, "path": path, "text": text,
            })
        }
        Event::TextReset { run_id, agent, correlation_id, visibility, .. } if caller.sees(visibility) => {
            json!({
                "type": "text_reset", "run_id": run_id, "agent": agent,
                "correlation_id": caller.cascade_name(correlation_id),
            })
        }
        Event::ToolCall { run_id, agent, correlation_id, call, visibility, .. } if caller.sees(visibility) => {
            json!({
                "type": "tool_call", "run_id": run_id, "agent": agent,
                "correlation_id": caller.cascade_name(correlation_id), "call": ToolCall::from(call),
            })
        }
        Event::RunWaiting { run_id, agent, correlation_id, is_for_person, visibility, .. }
            if caller.sees(visibility) =>
        {
            json!({
                "type": "run_waiting", "run_id": run_id, "agent": agent, "for_person": is_for_person,
                "correlation_id": caller.cascade_name(correlation_id),
            })
        }
        Event::RunFinished(run) if caller.sees(run.visibility()) => {
            json!({ "type": "run_finished", "run": Run::new(run, known, caller) })
        }
        Event::Expired(it) if !known.of(std::slice::from_ref(it.artifact())).is_empty() => {
            json!({
                "type": "expired", "agent": it.agent(), "correlation_id": caller.cascade_name(it.correlation_id()),
                "artifact_id": it.artifact(), "text": caller.redact_expired(it).await?.to_string(),
            })
        }
        Event::Cancelled(id) | Event::Settled(id) if caller.is_unrestricted() || caller.sees_cascade(id).await? => {
            let name = if matches!(event, Event::Settled(_)) { "settled" } else { "cancelled" };
            json!({ "type": name, "correlation_id": caller.cascade_name(id) })
        }
        Event::Lagged(_) => json!({ "type": "lagged" }),
        _ => return Ok(None),
    };
    Ok(Some(message.to_string().into()))
}
