//! The field rules of `#[flock(..)]`.
