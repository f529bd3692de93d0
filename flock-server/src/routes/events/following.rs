//! The events of one artifact's descendants, as server-sent events. Each has a WebSocket message as its data.

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use flock_core::{BoxError, CorrelationId, Event, Following};
use futures_util::stream::{self, ReadyChunks};
use futures_util::{StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{AT_ONCE, Feed, PING_EVERY, messages};
use crate::Identity;
use crate::extract::{self, Caller, Params, Segment};
use crate::idempotency::KeyedId;
use crate::refusal::Refusal;
use crate::routes::outcome::{state_name, state_of};
use crate::routes::publishing::Publication;
use crate::server::Shared;
use crate::wire::artifact::KnownIds;
use crate::wire::preview::Detail;

pub(crate) const EVENT_STREAM: &str = "text/event-stream";
const PING: Bytes = Bytes::from_static(b": ping\n\n");

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::routes) struct FollowParams {
    /// Also the artifacts of inner workflows. Their questions and their runs always have events.
    #[serde(default)]
    with_inner: bool,
}

pub(in crate::routes) async fn of_publish(
    caller: Caller,
    State(shared): State<Arc<Shared>>,
    Extension(identity): Extension<Identity>,
    key: Option<Extension<KeyedId>>,
    Params(FollowParams { with_inner }): Params<FollowParams>,
    extract::Body(publication, _room): extract::Body<Publication>,
) -> Result<Response, Refusal> {
    let following = publication.follow(&caller, key).await?;
    Ok(respond(Feed { shared, identity, with_inner, detail: Detail::Whole }, following, &caller))
}

pub(in crate::routes) async fn of_artifact(
    caller: Caller,
    State(shared): State<Arc<Shared>>,
    Extension(identity): Extension<Identity>,
    Segment(id): Segment,
    Params(FollowParams { with_inner }): Params<FollowParams>,
) -> Result<Response, Refusal> {
    let artifact = caller.artifact(id.into()).await?;
    let following = caller.flock().follow(artifact.id()).await?;
    let with_inner = with_inner || artifact.is_inner();
    Ok(respond(Feed { shared, identity, with_inner, detail: Detail::Whole }, following, &caller))
}

fn respond(feed: Feed, following: Following, caller: &Caller) -> Response {
    let cascade = following.artifact().correlation_id().clone();
    let (id, name) = (following.artifact().id(), caller.cascade_name(&cascade));
    let first = json!({ "type": "following", "id": id, "correlation_id": name });
    let first = frame(first.to_string().as_bytes());
    let outgoing = feed.shared.outgoing.clone();
    let frames = Frames { feed, cascade, events: Some(following.ready_chunks(AT_ONCE)), taken: None };
    let frames = stream::try_unfold(frames, |mut frames| async move {
        Ok::<_, BoxError>(frames.next().await?.map(|frame| (frame, frames)))
    });
    let frames = stream::iter([Ok(first)]).chain(frames);
    let pieces = frames.map_ok(move |frame| stream::iter(outgoing.pieces(frame)).err_into::<BoxError>()).try_flatten();
    let headers = [(header::CONTENT_TYPE, EVENT_STREAM), (header::CACHE_CONTROL, "no-store")];
    // Otherwise nginx holds the events back.
    (headers, [("x-accel-buffering", "no")], Body::from_stream(pieces)).into_response()
}

/// A line break would end the data. In JSON it can only be white space.
fn frame(json: &[u8]) -> Bytes {
    let line = json.iter().copied().filter(|byte| !matches!(byte, b'\n' | b'\r'));
    b"data: ".iter().copied().chain(line).chain(*b"\n\n").collect()
}

struct Frames {
    feed: Feed,
    cascade: CorrelationId,
    /// `None` once the last frame is made.
    events: Option<ReadyChunks<Following>>,
    /// Events that have no frame yet. A frame may be large, so each is made only when the client can take it.
    taken: Option<(std::vec::IntoIter<Event>, KnownIds)>,
}

impl Frames {
    async fn next(&mut self) -> Result<Option<Bytes>, BoxError> {
        // Not for each event, since the caller must not learn from the pings when hidden ones happen.
        let ping_at = tokio::time::Instant::now() + PING_EVERY;
        let access = || self.feed.identity.access(&self.feed.shared.flock);
        loop {
            if let Some((events, known)) = &mut self.taken {
                let caller = access();
                for event in events.filter(|event| self.feed.tells_of_event(event)) {
                    if let Some(message) = messages::of_event(&event, known, self.feed.detail, &caller).await? {
                        return Ok(Some(frame(&message)));
                    }
                }
            }
            let Some(events) = &mut self.events else { return Ok(None) };
            let Ok(events) = tokio::time::timeout_at(ping_at, events.next()).await else { return Ok(Some(PING)) };
            let Some(events) = events else {
                self.events = None;
                let state = state_of(&self.cascade, &access()).await?;
                return Ok(Some(frame(json!({ "type": "end", "state": state_name(state) }).to_string().as_bytes())));
            };
            let known = messages::known_ids(&events, &access()).await?;
            self.taken = Some((events.into_iter(), known));
        }
    }
}
