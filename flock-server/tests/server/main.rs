//! The server as its callers meet it. One binary, so that it links once.
#![allow(clippy::unwrap_used)]

mod agents;
mod callers;
mod dashboard;
mod listening;
mod publishing;
mod reading;
mod shop;
mod sockets;
#[cfg(feature = "traces")]
mod tenants;
mod traces;
mod webhooks;
