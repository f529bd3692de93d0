//! Blocking work that stops when the future waiting for it is dropped.

use std::sync::{Arc, Weak};

use crate::LocalError;

/// The blocking side's view of whether anyone still wants its result.
pub(crate) struct Caller(Weak<()>);

impl Caller {
    pub(crate) fn still_waiting(&self) -> Result<(), LocalError> {
        if self.0.strong_count() > 0 { Ok(()) } else { Err(LocalError::Cancelled) }
    }
}

/// Runs `work` off the async threads. It should ask the [`Caller`] between steps.
pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce(&Caller) -> Result<T, LocalError> + Send + 'static,
) -> Result<T, LocalError> {
    let waiting = Arc::new(());
    let caller = Caller(Arc::downgrade(&waiting));
    let task = tokio::task::spawn_blocking(move || work(&caller));
    task.await.map_err(|error| LocalError::Inference(error.to_string()))?
}
