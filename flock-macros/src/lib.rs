//! The attribute macros of Flock. Use them through `flock::prelude` or `flock_core`.
#![allow(dead_code)]

mod crate_path;
mod options;
