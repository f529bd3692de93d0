//! Gives a request that is sent again, with the same key, the reply to the first.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use flock_core::ArtifactId;
use lru::LruCache;
use parking_lot::{Mutex, MutexGuard};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::Identity;
use crate::python::constants::IDEMPOTENCY_HEADER;
use crate::refusal::Refusal;
use crate::routes::EVENT_STREAM;
use crate::server::Shared;

const MAX_KEY_BYTES: usize = 512;
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_KEYS: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;

type Hash = [u8; 32];

/// The id for a publish that has a key. The store then refuses a second one, also after the reply is forgotten.
#[derive(Clone)]
pub(crate) struct KeyedId(pub(crate) ArtifactId);

pub(crate) struct Replies(Mutex<Kept>);

struct Kept {
    by_key: LruCache<Hash, Entry>,
    bytes: usize,
}

struct Entry {
    request: Hash,
    since: Instant,
    reply: Arc<OnceCell<Bytes>>,
    bytes: usize,
}

impl Default for Replies {
    fn default() -> Self {
        Self(Mutex::new(Kept { by_key: LruCache::unbounded(), bytes: 0 }))
    }
}

impl Replies {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock()
    }
}

impl Kept {
    /// `None` if the key belongs to another request.
    fn claim(&mut self, key: Hash, request: Hash) -> Option<Arc<OnceCell<Bytes>>> {
        while let Some((_, oldest)) = self.by_key.peek_lru()
            && (self.by_key.len() >= MAX_KEYS || self.bytes > MAX_BYTES || oldest.since.elapsed() >= KEPT_FOR)
        {
            self.bytes -= self.by_key.pop_lru().map_or(0, |(_, entry)| entry.bytes);
        }
        // A request that was refused or dropped leaves its key free, for a corrected one.
        match self.by_key.peek(&key).filter(|it| it.reply.initialized() || Arc::strong_count(&it.reply) > 1) {
            Some(entry) => (entry.request == request).then(|| entry.reply.clone()),
            None => {
                let reply = Arc::<OnceCell<Bytes>>::default();
                self.by_key.put(key, Entry { request, since: Instant::now(), reply: reply.clone(), bytes: 0 });
                Some(reply)
            }
        }
    }

    fn weigh(&mut self, key: &Hash, bytes: usize) {
        if let Some(entry) = self.by_key.peek_mut(key) {
            entry.bytes += bytes;
            self.bytes += bytes;
        }
    }
}

pub(crate) fn reused() -> Refusal {
    Refusal::new(StatusCode::CONFLICT, "this idempotency key was used for another request")
}

pub(crate) async fn replay(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Result<Response, Response> {
    let key = request.headers().get(IDEMPOTENCY_HEADER).or(request.headers().get("idempotency-key"));
    let Some(key) = key.filter(|_| request.method() == Method::POST) else { return Ok(next.run(request).await) };
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(Refusal::malformed(["header", IDEMPOTENCY_HEADER], format!("it has 1 to {MAX_KEY_BYTES} bytes"))
            .into_response());
    }
    let caller =
        request.extensions().get::<Identity>().map(|it| (it.name(), it.tenant(), it.labels(), it.is_operator()));
    let key: Hash = Sha256::new_with_prefix(serde_json::json!(caller).to_string()).chain_update(key).finalize().into();

    let (mut parts, body) = request.into_parts();
    let body = shared.intake.receive(body).await.map_err(|unread| Refusal::from(unread).into_response())?;
    let digest = Sha256::new_with_prefix(format!("{}\n", parts.uri)).chain_update(&body.bytes).finalize().into();
    let reply = shared.replies.kept().claim(key, digest).ok_or_else(|| reused().into_response())?;
    let id = uuid::Builder::from_custom_bytes(std::array::from_fn(|index| key[index])).into_uuid();
    parts.extensions.insert(KeyedId(id.to_string().into()));
    parts.extensions.insert(body);

    let first = || async {
        let response = next.run(Request::from_parts(parts, Body::empty())).await;
        // A stream is not kept. Its publish has the same id when it is sent again, and is then only followed.
        let is_stream = response.headers().get(header::CONTENT_TYPE).is_some_and(|it| it == EVENT_STREAM);
        if response.status() != StatusCode::OK || is_stream {
            return Err(response);
        }
        let bytes = to_bytes(response.into_body(), usize::MAX).await;
        let bytes = bytes.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())?;
        shared.replies.kept().weigh(&key, bytes.len());
        Ok(bytes)
    };
    Ok(([(header::CONTENT_TYPE, "application/json")], reply.get_or_try_init(first).await?.clone()).into_response())
}
