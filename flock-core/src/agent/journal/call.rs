//! Calls an inner workflow once in a run.

use crate::data::types::Value;
use crate::spec::WorkflowSpec;
use crate::{AnyArtifact, Ctx, Error, Result};

impl Ctx {
    /// Runs `workflow`, which is that of one of the acting agent's callees, and gives its outputs.
    pub(crate) async fn call_workflow(
        &self,
        workflow: &'static WorkflowSpec,
        _inputs: Vec<Value>,
    ) -> Result<Vec<AnyArtifact>> {
        Err(Error::Misconfigured(format!("this flock cannot run the inner workflow `{}`", workflow.name)))
    }
}
