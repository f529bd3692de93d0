//! Blocking work that stops when the future waiting for it is dropped.

use std::sync::Arc;

use crate::LocalError;

/// Tells blocking work whether the future that awaits its result has been dropped.
pub(crate) struct Cancellation(Box<dyn Fn() -> bool + Send + Sync>);

impl Cancellation {
    pub(crate) fn when(is_cancelled: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Box::new(is_cancelled))
    }

    #[cfg(test)]
    pub(crate) fn never() -> Self {
        Self::when(|| false)
    }

    /// Fails with [`LocalError::Cancelled`] once the future has been dropped.
    pub(crate) fn check(&self) -> Result<(), LocalError> {
        if self.0() { Err(LocalError::Cancelled) } else { Ok(()) }
    }
}

/// Runs `work` on a blocking thread. `work` should call [`Cancellation::check`] between steps.
pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce(&Cancellation) -> Result<T, LocalError> + Send + 'static,
) -> Result<T, LocalError> {
    let future_alive = Arc::new(());
    let future = Arc::downgrade(&future_alive);
    let cancellation = Cancellation::when(move || future.strong_count() == 0);
    let task = tokio::task::spawn_blocking(move || work(&cancellation));
    task.await.map_err(|error| LocalError::Inference(error.to_string()))?
}
