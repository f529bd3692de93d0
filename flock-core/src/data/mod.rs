//! Layer 2: the values that all other layers pass around. It knows no agent, gate or store.

pub(crate) mod artifact;
pub(crate) mod bits;
pub(crate) mod decision;
pub(crate) mod error;
pub(crate) mod image;
pub(crate) mod key;
pub(crate) mod lineage;
pub(crate) mod record;
pub(crate) mod report;
pub(crate) mod retention;
mod serialize;
pub(crate) mod span_context;
pub(crate) mod text_limit;
pub(crate) mod topic;
pub(crate) mod types;
pub(crate) mod usage;
pub(crate) mod visibility;
