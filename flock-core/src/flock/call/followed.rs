//! A call that gives its events while it goes on.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::{BoxFuture, MaybeDone};
use futures_util::{FutureExt, Stream, StreamExt};

use super::{Call, OpenCall};
use crate::flock::Follower;
use crate::{AnyArtifact, Error, Event, Result};

impl<Output> Call<Output> {
    /// Begins the call, and gives the events of its input and of all that descends from that. The result comes from
    /// [`output`](FollowedCall::output).
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// use flock::Event;
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// let mut call = flock.call::<Words>(Text("to be or not".into())).follow().await?;
    /// let mut agents = Vec::new();
    /// while let Some(event) = call.next().await {
    ///     match event {
    ///         Event::RunStarted { agent, .. } => agents.push(agent),
    ///         Event::Text { text, .. } => print!("{text}"), // what a model writes, piece by piece
    ///         _ => {}
    ///     }
    /// }
    /// assert_eq!(agents, ["counter"]);
    /// assert_eq!(call.output().await?.0, 4);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`Flock::publish`](crate::Flock::publish), and [`Error::Refused`] if an agent of this flock makes the
    /// call. What goes wrong later is the error of `output`.
    #[doc(alias = "streaming")]
    pub async fn follow(self) -> Result<FollowedCall<Output>> {
        let Self { flock, inputs, mut options, output_types, from_outputs } = self;
        let listener = Arc::new(Follower::of_several(flock.runtime()));
        options.listener = Some(listener.key());
        let (mut call, input) = OpenCall::begin(flock, inputs, None, options, output_types).await?;
        let outputs = MaybeDone::Future(async move { call.outputs().await }.boxed());
        Ok(FollowedCall { input, outputs, from_outputs, taken: VecDeque::new(), woken: woken(&listener), listener })
    }
}

fn woken(listener: &Arc<Follower>) -> BoxFuture<'static, ()> {
    let listener = listener.clone();
    async move { listener.woken().await }.boxed()
}

/// A call that has begun, as a [`Stream`] of its events that ends when the call does. **To drop it before then cancels
/// the cascade.**
#[must_use = "dropping a call cancels its cascade"]
pub struct FollowedCall<Output> {
    input: AnyArtifact,
    outputs: MaybeDone<BoxFuture<'static, Result<Vec<AnyArtifact>>>>,
    from_outputs: fn(&[AnyArtifact]) -> Result<Output>,
    listener: Arc<Follower>,
    taken: VecDeque<Arc<Event>>,
    woken: BoxFuture<'static, ()>,
}

impl<Output> FollowedCall<Output> {
    /// The published input, or the first of several. It has the id of the cascade.
    pub fn input(&self) -> &AnyArtifact {
        &self.input
    }

    /// The next event, without an import of `StreamExt`. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Event> {
        StreamExt::next(self).await
    }

    /// Waits for the end, and gives what [`Flock::call`](crate::Flock::call) gives. Unread events are dropped.
    ///
    /// # Errors
    ///
    /// Those that [`Flock::call`](crate::Flock::call) has once its input is published, such as [`Error::RunsFailed`].
    pub async fn output(self) -> Result<Output> {
        let Self { outputs, from_outputs, listener, woken, .. } = self;
        drop((listener, woken));
        let outputs = match outputs {
            MaybeDone::Future(outputs) => outputs.await,
            MaybeDone::Done(outputs) => outputs,
            MaybeDone::Gone => Err(Error::Other("the result of the call was taken before".into())),
        };
        from_outputs(&outputs?)
    }
}

impl<Output> Stream for FollowedCall<Output> {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        loop {
            if let Some(event) = self.taken.pop_front() {
                return Poll::Ready(Some(Arc::unwrap_or_clone(event)));
            }
            // First, since all its events have been sent by the time that it ends.
            let has_ended = self.outputs.poll_unpin(context).is_ready();
            self.taken = self.listener.take_news().into_events();
            if self.taken.is_empty() {
                if has_ended {
                    return Poll::Ready(None);
                }
                ready!(self.woken.poll_unpin(context));
                self.woken = woken(&self.listener);
            }
        }
    }
}

impl<Output> fmt::Debug for FollowedCall<Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FollowedCall").field("input", self.input.id()).finish_non_exhaustive()
    }
}
