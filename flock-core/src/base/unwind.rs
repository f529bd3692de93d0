//! Keeps a panic in a user's future from ending the task that polls or drops it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

/// Gives the future's output, or its panic. If it is dropped unfinished, as by a timeout, a panic in that is logged.
pub(crate) fn catch_panics<F: Future>(future: F) -> CatchPanics<F> {
    CatchPanics { future: Some(future) }
}

pin_project! {
    pub(crate) struct CatchPanics<F> {
        // An `Option`, so that the future can be dropped in place.
        #[pin]
        future: Option<F>,
    }

    impl<F> PinnedDrop for CatchPanics<F> {
        fn drop(this: Pin<&mut Self>) {
            let mut future = this.project().future;
            if catch_unwind(AssertUnwindSafe(|| future.set(None))).is_err() {
                tracing::error!("a value panicked as it was dropped");
            }
        }
    }
}

impl<F: Future> Future for CatchPanics<F> {
    type Output = std::thread::Result<F::Output>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(future) = self.project().future.as_pin_mut() else { return Poll::Pending };
        match catch_unwind(AssertUnwindSafe(|| future.poll(context))) {
            Ok(poll) => poll.map(Ok),
            Err(panic) => Poll::Ready(Err(panic)),
        }
    }
}
