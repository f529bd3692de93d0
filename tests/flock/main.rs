//! The facade as a user meets it. One binary, so that it links once.
#![allow(clippy::unwrap_used)]

mod agents;
mod applications;
mod budgets;
mod building;
mod components;
mod context;
mod definitions;
mod each;
mod errors;
mod examples;
mod failures;
mod foundry;
mod gates;
mod gathering;
mod inspecting;
mod keys;
mod lifecycle;
mod limits;
mod log;
mod minilm;
mod pairing;
mod properties;
mod reading;
mod routing;
mod scene;
mod schedules;
mod sharing;
mod stopping;
mod stores;
mod temporal;
mod testing;
mod traces;
mod types;
mod visibility;
mod workers;
