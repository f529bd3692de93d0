//! What happens in the flock, over a WebSocket: one JSON object a message.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
use flock_core::store::Query;
use flock_core::unstable::Access;
use flock_core::{ArtifactId, BoxError, Event, Events, Flock};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, interval_at, timeout};

use crate::Identity;
use crate::extract::{Caller, Params};
use crate::refusal::Refusal;
use crate::server::Shared;
use crate::wire::artifact::{Envelope, KnownIds};
use crate::wire::run::Run;

const AT_ONCE: usize = 256;
/// Keeps proxies from closing a quiet socket.
const PING_EVERY: Duration = Duration::from_secs(20);
const SEND_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SocketParams {
    after: Option<String>,
}

pub(super) async fn upgrade(
    caller: Caller,
    State(shared): State<Arc<Shared>>,
    Extension(identity): Extension<Identity>,
    Params(params): Params<SocketParams>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let place = shared.sockets.clone().try_acquire_owned();
    let place = place.map_err(|_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "too many connections"))?;
    let after = match params.after {
        Some(id) => Some(caller.artifact(id.into()).await?.id().clone()),
        None => None,
    };
    // Before the handshake ends, so that a client that then reads the API misses nothing in between.
    let events = shared.flock.events();
    Ok(upgrade.protocols(["flock"]).max_message_size(1024).max_frame_size(1024).on_upgrade(async move |mut socket| {
        if let Err(error) = follow(&mut socket, &shared.flock, &identity, after, events).await {
            tracing::debug!(%error, "a WebSocket has ended");
        }
        _ = timeout(SEND_TIMEOUT, socket.close()).await;
        drop(place);
    }))
}

async fn follow(
    socket: &mut WebSocket,
    flock: &Flock,
    identity: &Identity,
    after: Option<ArtifactId>,
    events: Events,
) -> Result<(), BoxError> {
    if let Some(after) = after {
        let caller = identity.access(flock);
        let mut missed = caller.stream(Query::new().after(after)).ready_chunks(AT_ONCE);
        while let Some(artifacts) = missed.next().await {
            let events = artifacts.into_iter().map(|it| it.map(Event::Published)).collect::<Result<Vec<_>, _>>()?;
            send(socket, messages(&events, &caller).await?).await?;
        }
    }
    send(socket, vec![json!({ "type": "live" })]).await?;
    let (mut events, mut pings) = (events.ready_chunks(AT_ONCE), interval_at(Instant::now() + PING_EVERY, PING_EVERY));
    loop {
        tokio::select! {
            events = events.next() => match events {
                Some(events) => send(socket, messages(&events, &identity.access(flock)).await?).await?,
                None => return Ok(()),
            },
            received = socket.recv() => if received.transpose()?.is_none() { return Ok(()) },
            _ = pings.tick() => timeout(SEND_TIMEOUT, socket.send(Message::Ping(Default::default()))).await??,
        }
    }
}

async fn send(socket: &mut WebSocket, messages: Vec<Value>) -> Result<(), BoxError> {
    let mut messages = futures_util::stream::iter(messages).map(|json| Ok(Message::text(json.to_string())));
    Ok(timeout(SEND_TIMEOUT, socket.send_all(&mut messages)).await??)
}

/// One for each event that the caller may see.
async fn messages(events: &[Event], caller: &Access) -> flock_core::Result<Vec<Value>> {
    let mentioned = events.iter().flat_map(|event| match event {
        Event::Published(artifact) => artifact.parents(),
        Event::RunFinished(run) => run.outputs(),
        Event::Expired(expired) => std::slice::from_ref(expired.artifact()),
        _ => &[],
    });
    let (known, mut messages) = (KnownIds::among(mentioned.cloned().collect(), caller).await?, Vec::new());
    for event in events {
        messages.push(match event {
            Event::Published(artifact) if caller.sees(artifact.visibility()) => {
                json!({ "type": "artifact", "artifact": Envelope::new(artifact, &known, caller) })
            }
            Event::RunStarted { run_id, agent, correlation_id, inputs, .. }
                if caller.sees_run_on(agent, inputs).await? =>
            {
                let inputs: Vec<_> = inputs.iter().map(|input| input.id()).collect();
                json!({
                    "type": "run_started", "run_id": run_id, "agent": agent,
                    "correlation_id": caller.cascade_name(correlation_id), "inputs": inputs,
                })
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
            Event::RunFinished(run) if caller.sees(run.visibility()) => {
                json!({ "type": "run_finished", "run": Run::new(run, &known, caller) })
            }
            Event::Expired(it) if !known.of(std::slice::from_ref(it.artifact())).is_empty() => {
                json!({
                    "type": "expired", "agent": it.agent(), "correlation_id": caller.cascade_name(it.correlation_id()),
                    "artifact_id": it.artifact(), "text": caller.redact_expired(it).await?.to_string(),
                })
            }
            Event::Cancelled(id) | Event::Settled(id)
                if caller.is_unrestricted() || caller.sees_cascade(id).await? =>
            {
                let name = if matches!(event, Event::Settled(_)) { "settled" } else { "cancelled" };
                json!({ "type": name, "correlation_id": caller.cascade_name(id) })
            }
            Event::Lagged(_) => json!({ "type": "lagged" }),
            _ => continue,
        });
    }
    Ok(messages)
}
