//! Blocking work that stops when the future waiting for it is dropped.

use std::sync::{Arc, Weak};

use crate::LocalError;

/// Tells blocking work whether the future that awaits its result has been dropped.
pub(crate) struct Cancellation(Weak<()>);

impl Cancellation {
    /// Fails with [`LocalError::Cancelled`] once the future has been dropped.
    pub(crate) fn check(&self) -> Result<(), LocalError> {
        if self.0.strong_count() > 0 { Ok(()) } else { Err(LocalError::Cancelled) }
    }
}

/// Runs `work` on a blocking thread. `work` should call [`Cancellation::check`] between steps.
pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce(&Cancellation) -> Result<T, LocalError> + Send + 'static,
) -> Result<T, LocalError> {
    let future_alive = Arc::new(());
    let cancellation = Cancellation(Arc::downgrade(&future_alive));
    let task = tokio::task::spawn_blocking(move || work(&cancellation));
    task.await.map_err(|error| LocalError::Inference(error.to_string()))?
}
