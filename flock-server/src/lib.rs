//! Serves a flock: a REST API, a WebSocket of its events, and a dashboard.
//!
//! A request goes `listen` -> `guard` -> `idempotency` -> `routes`, which read and write the JSON in `wire` and reach the
//! flock only through their caller's access. `intake` bounds the memory of bodies, and `outgoing` that of replies. The
//! forms that are kept for clients of Python Flock are in `python`. `mcp` serves the flock as tools.

mod assets;
mod extract;
#[cfg(feature = "foundry")]
pub mod foundry;
mod guard;
mod idempotency;
mod identity;
mod intake;
mod listen;
#[cfg(feature = "mcp")]
mod mcp;
mod openapi;
mod outgoing;
mod overridable;
mod previews;
mod python;
mod refusal;
mod routes;
mod server;
mod tally;
mod thumbnails;
mod traceparent;
mod visibility;
mod webhook;
mod wire;

pub use crate::identity::Identity;
pub use crate::server::Server;
pub use crate::webhook::Webhook;

/// What the command line calls. None of it is public API.
#[doc(hidden)]
pub mod unstable {
    pub use crate::listen::termination;
    #[cfg(feature = "mcp")]
    pub use crate::mcp::stdio::serve_mcp;
}
