//! Lets a user's own route have the same path as one of Flock's.

use axum::routing::{MethodRouter, any};

/// axum panics on merging two handlers for one path and method, but lets a handler go before one for any method.
///
/// A fallback for the whole router would give way too, but cannot be merged beside the user's own fallback.
pub(crate) fn overridable<S: Clone + Send + Sync + 'static>(route: MethodRouter<S>) -> MethodRouter<S> {
    any(route)
}
