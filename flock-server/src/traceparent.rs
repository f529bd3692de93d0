//! Continues the trace of a caller.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use flock_core::unstable::trace::with_traceparent;

pub(crate) const HEADER: &str = "traceparent";

/// A header that is sent twice is as invalid as a malformed one.
pub(crate) async fn adopt(request: Request, next: Next) -> Response {
    let mut headers = request.headers().get_all(HEADER).iter();
    match (headers.next().cloned(), headers.next().is_some()) {
        (Some(header), false) => with_traceparent(header.to_str().unwrap_or_default(), next.run(request)).await,
        _ => next.run(request).await,
    }
}
