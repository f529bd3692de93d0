//! The facade as a user meets it. One binary, so that it links once.
#![allow(clippy::unwrap_used)]

mod agents;
mod building;
mod examples;
mod failures;
mod gates;
mod gathering;
mod inspecting;
mod lifecycle;
mod limits;
mod properties;
mod scene;
mod stores;
mod types;
mod visibility;
