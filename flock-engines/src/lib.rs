//! The engines that run agents declared without a body.
