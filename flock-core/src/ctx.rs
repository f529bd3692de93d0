//! What a run can ask about itself.

use crate::{AnyArtifact, Result};

/// The run in which an agent finds itself.
#[derive(Clone, Debug)]
pub struct Ctx(Vec<AnyArtifact>);

impl Ctx {
    /// The inputs in the gate's declared order, those of one type side by side.
    pub(crate) fn inputs(&self) -> &[AnyArtifact] {
        &self.0
    }
    pub(crate) fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        Err(crate::Error::ShutDown)
    }
}

/// A value given to the builder's `state`.
pub struct State<T>(std::sync::Arc<T>);
impl<T> std::ops::Deref for State<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.0
    }
}
