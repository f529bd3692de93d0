//! The flock as an MCP server over HTTP, in both revisions.

mod calls;
mod client;
mod office;
mod questions;
mod sessions;
mod tools;
