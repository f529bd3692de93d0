//! What happens in the flock, over a WebSocket: one JSON object a message. `following` sends the same messages as
//! server-sent events, for one artifact.
//!
//! While a socket waits for its client, it holds one large message at most, and shares that with the other sockets.

pub(super) mod following;
mod messages;
mod socket;

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use flock_core::store::Query;
use flock_core::unstable::Access;
use flock_core::{AnyArtifact, ArtifactId, BoxError, Event, Events};
use futures_util::StreamExt;
use hyper::upgrade::OnUpgrade;
use serde::Deserialize;
use tokio::time::{Instant, interval_at};

use self::socket::Socket;
use crate::Identity;
use crate::extract::{Caller, Params};
use crate::outgoing::{PIECE_BYTES, Pieces};
use crate::refusal::Refusal;
use crate::server::Shared;
use crate::wire::artifact::KnownIds;
use crate::wire::preview::Detail;

/// The most events or stored artifacts that a socket takes at once.
const AT_ONCE: usize = 64;
/// How many stored artifacts a client that catches up has loaded at once. Their size is not known beforehand.
const LOADED_AT_ONCE: usize = 8;
/// Keeps proxies from closing a quiet socket.
const PING_EVERY: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SocketParams {
    after: Option<String>,
    /// Whether to send text by field too.
    #[serde(default)]
    text: bool,
    #[serde(default)]
    with_inner: bool,
    /// Whether to send previews in place of payloads.
    #[serde(default)]
    preview: bool,
}

pub(super) async fn upgrade(
    caller: Caller,
    State(shared): State<Arc<Shared>>,
    Extension(identity): Extension<Identity>,
    Params(params): Params<SocketParams>,
    request: Request,
) -> Result<Response, Refusal> {
    let (response, upgrade) = socket::handshake(request)?;
    let place = shared.sockets.clone().try_acquire_owned();
    let place = place.map_err(|_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "too many connections"))?;
    let after = match params.after {
        Some(id) => Some(caller.cursor(id.into()).await?),
        None => None,
    };
    // Before the handshake ends, so that a client that then reads the API misses nothing in between.
    let events = if params.text { shared.flock.events_with_text() } else { shared.flock.events() };
    tokio::spawn(async move {
        let feed = Feed { shared, identity, with_inner: params.with_inner, detail: Detail::of(params.preview) };
        if let Err(error) = feed.serve(upgrade, after, events).await {
            tracing::debug!(%error, "a WebSocket has ended");
        }
        drop(place);
    });
    Ok(response)
}

/// The messages for one caller.
struct Feed {
    shared: Arc<Shared>,
    identity: Identity,
    with_inner: bool,
    detail: Detail,
}

impl Feed {
    /// A client that goes by an artifact's type must not take an inner one for a result.
    fn tells_of(&self, artifact: &AnyArtifact) -> bool {
        self.with_inner || !Access::stays_inside(artifact)
    }

    fn tells_of_event(&self, event: &Event) -> bool {
        if let Event::Published(artifact) = event { self.tells_of(artifact) } else { true }
    }

    async fn serve(&self, upgrade: OnUpgrade, after: Option<ArtifactId>, events: Events) -> Result<(), BoxError> {
        let mut socket = Socket::open(upgrade).await?;
        if let Some(after) = after {
            self.catch_up(&mut socket, after).await?;
        }
        socket.feed(self.shared.outgoing.pieces(messages::LIVE)).await?;
        self.follow(&mut socket, events).await?;
        socket.close().await
    }

    async fn catch_up(&self, socket: &mut Socket, mut after: ArtifactId) -> Result<(), BoxError> {
        let mut limit = 1;
        loop {
            let Some(page) = self.next_page(&mut after, limit).await? else { return Ok(()) };
            // What a page has no room for is read again, so the limit follows what the last one took.
            limit = LOADED_AT_ONCE.min(if page.is_empty() { limit } else { page.len() } * 2);
            for message in page {
                socket.feed(message).await?;
            }
        }
    }

    /// The messages for the stored artifacts that follow `after`, until they fill a piece. It moves `after` past them.
    /// `None` if none follows.
    async fn next_page(&self, after: &mut ArtifactId, limit: usize) -> Result<Option<Vec<Pieces>>, BoxError> {
        let _turn = self.shared.catching_up.acquire().await?;
        let caller = self.identity.access(&self.shared.flock);
        let artifacts = caller.query(Query::new().with_inner().after(&*after).limit(limit)).await?;
        let known = KnownIds::of_parents(&artifacts, &caller).await?;
        let mut page = Vec::new();
        let mut bytes = 0;
        for artifact in &artifacts {
            if self.tells_of(artifact) {
                let message = messages::of_artifact(artifact, &known, self.detail, &caller)?;
                bytes += message.len();
                page.push(self.shared.outgoing.pieces(message));
            }
            *after = artifact.id().clone();
            if bytes >= PIECE_BYTES {
                break;
            }
        }
        Ok((!artifacts.is_empty()).then_some(page))
    }

    async fn follow(&self, socket: &mut Socket, events: Events) -> Result<(), BoxError> {
        let mut events = events.ready_chunks(AT_ONCE);
        let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        loop {
            socket.flush().await?;
            let events = tokio::select! {
                events = events.next() => events,
                closed = socket.closed() => return closed,
                _ = pings.tick() => {
                    socket.ping().await?;
                    continue;
                }
            };
            let Some(mut events) = events else { return Ok(()) };
            events.retain(|event| self.tells_of_event(event));
            let caller = self.identity.access(&self.shared.flock);
            let known = messages::known_ids(&events, &caller).await?;
            for event in events {
                if let Some(message) = messages::of_event(&event, &known, self.detail, &caller).await? {
                    socket.feed(self.shared.outgoing.pieces(message)).await?;
                }
            }
        }
    }
}
