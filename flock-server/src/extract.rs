//! What handlers take from a request: its caller, path, query string and body.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body as RawBody, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use flock_core::unstable::Access;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use crate::Identity;
use crate::refusal::Refusal;
use crate::server::Shared;

const BODY_TIMEOUT: Duration = Duration::from_secs(60);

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

/// A JSON body. An empty one counts as `{}`.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequest<Arc<Shared>> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let bytes = read_body(request.into_body(), shared.max_body_bytes).await?;
        let text = if bytes.is_empty() { b"{}" } else { &bytes[..] };
        // serde would also take the fields from an array, by position.
        if !text.trim_ascii_start().starts_with(b"{") {
            return Err(Refusal::malformed(["body"], "the body must be a JSON object"));
        }
        let mut json = serde_json::Deserializer::from_slice(text);
        let value = serde_path_to_error::deserialize(&mut json).map_err(|error| malformed("body", &error))?;
        json.end().map(|()| Self(value)).map_err(|error| Refusal::malformed(["body"], error))
    }
}

pub(crate) async fn read_body(body: RawBody, limit: usize) -> Result<Bytes, Refusal> {
    let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body may have {limit} bytes"));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Refusal::bad_request(format!("cannot read the body: {error}"))),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body took longer than {BODY_TIMEOUT:?}"))),
    }
}

fn malformed<E: ToString>(part: &str, error: &serde_path_to_error::Error<E>) -> Refusal {
    let path = error.path().iter().map(ToString::to_string).filter(|segment| segment != "?");
    let message = error.inner().to_string().replace("recursion limit exceeded", "JSON may nest 127 levels deep");
    Refusal::malformed([part.to_owned()].into_iter().chain(path), message)
}
