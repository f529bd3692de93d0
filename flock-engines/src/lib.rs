//! The engines that run agents declared without a body.

#[cfg(feature = "local")]
mod local;
