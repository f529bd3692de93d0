//! What handlers take from a request: its caller, path, query string and body.

use std::ops::Deref;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use flock_core::unstable::Access;
use serde::de::DeserializeOwned;

use crate::Identity;
use crate::intake::{Received, Room};
use crate::refusal::Refusal;
use crate::server::Shared;

/// As deep as serde_json reads.
const MAX_DEPTH: usize = 127;

/// The flock, as far as the sender of a request may see it.
pub(crate) struct Caller {
    access: Access,
    pub(crate) server_has_authentication: bool,
}

impl Deref for Caller {
    type Target = Access;

    fn deref(&self) -> &Access {
        &self.access
    }
}

impl FromRequestParts<Arc<Shared>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let access = parts.extensions.get().unwrap_or(&Identity::default()).access(&shared.flock);
        Ok(Self { access, server_has_authentication: shared.guard.has_authentication })
    }
}

/// The one parameter in a route's path.
pub(crate) struct Segment(pub(crate) String);

impl FromRequestParts<Arc<Shared>> for Segment {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        // The last, since the routes may be nested under a path that has parameters too.
        let all = Path::<Vec<String>>::from_request_parts(parts, shared).await;
        Ok(Self(all.map_err(|error| Refusal::malformed(["path"], error.body_text()))?.0.pop().unwrap_or_default()))
    }
}

/// The query string, in which a name may repeat.
pub(crate) struct Params<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequestParts<Arc<Shared>> for Params<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<Shared>) -> Result<Self, Refusal> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let read = serde_path_to_error::deserialize(serde_html_form::Deserializer::new(pairs));
        read.map(Self).map_err(|error| malformed("query", &error))
    }
}

/// A JSON body, and the room that it takes. An empty one counts as `{}`.
pub(crate) struct Body<T>(pub(crate) T, pub(crate) Room);

impl<T: DeserializeOwned> FromRequest<Arc<Shared>> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(mut request: Request, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        // A request with an idempotency key has been received already.
        let body = match request.extensions_mut().remove::<Received>() {
            Some(body) => body,
            None => shared.intake.receive(request.into_body()).await?,
        };
        let text = if body.bytes.is_empty() { b"{}" } else { &body.bytes[..] };
        // serde would also take the fields from an array, by position.
        if !text.trim_ascii_start().starts_with(b"{") {
            return Err(Refusal::malformed(["body"], "the body must be a JSON object"));
        }
        if body.depth() > MAX_DEPTH {
            return Err(Refusal::malformed(["body"], format!("JSON may nest {MAX_DEPTH} levels deep")));
        }
        let room = shared.intake.room_to_parse(&body).await?;
        let mut json = serde_json::Deserializer::from_slice(text);
        let value = serde_path_to_error::deserialize(&mut json).map_err(|error| malformed("body", &error))?;
        json.end().map(|()| Self(value, room)).map_err(|error| Refusal::malformed(["body"], error))
    }
}

fn malformed<E: ToString>(part: &str, error: &serde_path_to_error::Error<E>) -> Refusal {
    let path = error.path().iter().map(ToString::to_string).filter(|segment| segment != "?");
    Refusal::malformed([part.to_owned()].into_iter().chain(path), error.inner().to_string())
}
