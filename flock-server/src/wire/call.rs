//! Where in the flock the work of an inner workflow belongs.

use flock_core::unstable::{Access, CallSite};
use schemars::JsonSchema;
use serde::Serialize;

/// The call of an inner workflow that something is part of. Each call has a correlation id of its own.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Call {
    /// The agent that has called. Null if the flock no longer has the workflow.
    caller: Option<String>,
    caller_run_id: String,
    /// The cascade that a publish has begun.
    outermost_correlation_id: String,
}

impl Call {
    pub(crate) fn new(site: CallSite<'_>, access: &Access) -> Self {
        Self {
            caller: site.caller.map(str::to_owned),
            caller_run_id: site.run_id.to_string(),
            outermost_correlation_id: access.cascade_name(site.outermost),
        }
    }
}
