//! The server as its callers meet it. One binary, so that it links once.
#![allow(clippy::unwrap_used)]

mod agents;
mod bodies;
mod callers;
mod dashboard;
mod examples;
mod following;
mod inbox;
mod kinds;
mod listening;
#[cfg(feature = "mcp")]
mod mcp;
mod missing_inputs;
mod mounting;
mod nesting;
#[cfg(feature = "traces")]
mod pages;
mod previews;
mod publishing;
mod reading;
mod reruns;
mod runs;
#[cfg(feature = "traces")]
mod secrets;
mod shop;
mod sockets;
mod statuses;
mod tenants;
#[cfg(feature = "traces")]
mod traces;
mod type_names;
mod webhooks;
