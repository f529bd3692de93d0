//! Types and agents for the UI tests to use from another crate.
