//! A stream of what happens in a flock.
//!
//! `channel` carries all events to the readers of the whole flock, in the form of `queued`. `followers` gives each to
//! those who follow its ancestors, `trail` keeps what a call needs of those, and `text` makes the events of a streamed
//! reply.

mod channel;
pub(crate) mod followers;
mod queued;
pub(crate) mod text;
pub(crate) mod trail;

use std::fmt;
use std::pin::Pin;
use std::sync::Weak;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};

use self::channel::Channel;
use self::followers::Followers;
use self::queued::QueuedEvent;
use crate::agent::run::Run;
use crate::data::record::RunRecord;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Expired, RunId, ToolCallRecord, Visibility};

/// How far a reader or a follower may fall behind before it misses events.
const MAX_UNREAD_EVENTS: usize = 65_536;

/// Something that happened in a flock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// An artifact was committed to the blackboard.
    Published(AnyArtifact),
    /// A run left the queue, for the first time or after it has waited.
    #[non_exhaustive]
    RunStarted {
        /// The run.
        run_id: RunId,
        /// Its agent.
        agent: String,
        /// The cascade of its first input.
        correlation_id: CorrelationId,
        /// Its inputs, in declared order.
        inputs: Vec<AnyArtifact>,
    },
    /// An attempt failed, and the run will be tried again.
    #[non_exhaustive]
    RunRetrying {
        /// The run.
        run_id: RunId,
        /// Its agent.
        agent: String,
        /// The cascade of its first input.
        correlation_id: CorrelationId,
        /// Why the attempt failed.
        message: String,
        /// The pause before the next attempt.
        delay: Duration,
        /// Who may see all that the run has read and will publish.
        visibility: Visibility,
    },
    /// A streaming engine has written more of its answer, as it writes it: for an `Llm`, as JSON. It is not validated
    /// yet, and a [`TextReset`](Self::TextReset) may take it back.
    #[non_exhaustive]
    Token {
        /// The run.
        run_id: RunId,
        /// Its agent.
        agent: String,
        /// The cascade of its first input.
        correlation_id: CorrelationId,
        /// The text that follows the previous piece.
        text: String,
        /// Who may see all that the run has read and will publish.
        visibility: Visibility,
    },
    /// A string in an output of the run has grown. It is not validated yet, and a [`TextReset`](Self::TextReset) may
    /// take it back. Once the run has succeeded, the pieces since the last reset add up to the strings of its outputs.
    ///
    /// It comes from a [`Following`](crate::Following) and from [`events_with_text`](crate::Flock::events_with_text).
    #[non_exhaustive]
    Text {
        /// The run.
        run_id: RunId,
        /// Its agent.
        agent: String,
        /// The cascade of its first input.
        correlation_id: CorrelationId,
        /// The type of the output.
        type_name: &'static str,
        /// Which value of a fan-out it is, from 0.
        item: usize,
        /// With `fan_out = each`, the inputs that the value is for. Otherwise it is empty.
        group: Vec<ArtifactId>,
        /// Where the string is in the value's JSON, as a JSON Pointer such as `/title` or `/sections/0/body`.
        path: String,
        /// The text that follows the previous piece of this string, without escapes.
        text: String,
        /// Who may see all that the run has read and will publish.
        visibility: Visibility,
    },
    /// Every [`Token`](Self::Token) and [`Text`](Self::Text) of the run so far is void. Any that follow start again.
    #[non_exhaustive]
    TextReset {
        /// The run.
        run_id: RunId,
        /// Its agent.
        agent: String,
        /// The cascade of its first input.
        correlation_id: CorrelationId,
        /// Who may see all that the run has read and will publish.
        visibility: Visibility,
    },
    /// A tool call has started, or has ended. One that does not execute, as after a denial, only ends.
    #[non_exhaustive]
    ToolCall {
        /// The run.
        run_id: RunId,
        /// Its agent.
        agent: String,
        /// The cascade of its first input.
        correlation_id: CorrelationId,
        /// The call, with its outcome so far.
        call: ToolCallRecord,
        /// Who may see all that the run has read.
        visibility: Visibility,
    },
    /// A run waits for a person or an inner workflow. Its new questions and the inputs of its calls were published just
    /// before, and it starts again once a question is closed or a call returns.
    #[non_exhaustive]
    RunWaiting {
        /// The run.
        run_id: RunId,
        /// Its agent.
        agent: String,
        /// The cascade of its first input.
        correlation_id: CorrelationId,
        /// Whether the run itself has a question open. Otherwise it waits only for inner workflows.
        is_for_person: bool,
        /// Who may see all that the run has read.
        visibility: Visibility,
    },
    /// A run succeeded or failed for good. Its outputs were published just before.
    RunFinished(RunRecord),
    /// A gate dropped an input that was waiting there.
    Expired(Expired),
    /// A cascade was cancelled. Its aborted runs send no further events.
    Cancelled(CorrelationId),
    /// A cascade that had work at a gate or in a run has settled, as [`wait`](crate::Flock::wait) defines it.
    Settled(CorrelationId),
    /// This reader fell behind, and missed this many events.
    Lagged(u64),
}

/// The [`Stream`] that [`Flock::events`](crate::Flock::events) gives. It ends with the flock.
pub struct Events(BoxStream<'static, Event>);

impl Events {
    /// The next event, without an import of `StreamExt`. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Event> {
        self.0.next().await
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.0.poll_next_unpin(context)
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}

/// A callback for everything that a flock commits. Unlike a reader of [`Events`], it never misses anything.
///
/// It is called under the flock's lock, so it must be quick.
pub trait Observer: Send + Sync {
    /// An artifact was committed.
    fn published(&self, artifact: &AnyArtifact);

    /// A run has ended.
    fn finished(&self, run: &RunRecord);
}

/// Sends events to subscribers and followers, and holds the observers.
#[derive(Default)]
pub(crate) struct Broadcaster {
    channel: Channel,
    /// For those who want [`Event::Text`] too. It would fill the channel of the others twice as fast.
    channel_with_text: Channel,
    closed: bool,
    pub(crate) followers: Followers,
    pub(crate) observers: Vec<Weak<dyn Observer>>,
}

impl Broadcaster {
    /// Calls `tell` on each observer, and forgets those that were dropped.
    #[inline]
    pub(crate) fn tell_observers(&mut self, tell: impl Fn(&dyn Observer)) {
        self.observers.retain(|observer| {
            let Some(observer) = observer.upgrade() else { return false };
            tell(&*observer);
            true
        });
    }

    /// Whether an event would reach anybody.
    pub(crate) fn has_subscribers(&self) -> bool {
        self.channel.has_readers() || self.channel_with_text.has_readers() || !self.followers.is_empty()
    }

    pub(crate) fn has_reader_behind(&self) -> bool {
        self.channel.has_reader_behind || self.channel_with_text.has_reader_behind
    }

    /// Whether an [`Event::Text`] might reach anybody.
    pub(crate) fn has_readers_of_text(&self) -> bool {
        self.channel_with_text.has_readers() || self.followers.has_readers()
    }

    /// Whether there is a subscriber or an observer.
    #[cfg(feature = "cluster")]
    pub(crate) fn has_listeners(&self) -> bool {
        self.has_subscribers() || !self.observers.is_empty()
    }

    #[inline]
    pub(crate) fn emit(&mut self, event: impl FnOnce() -> Event) {
        if self.has_subscribers() {
            self.send(event());
        }
    }

    #[inline]
    pub(crate) fn emit_run_started(&mut self, run: &Run) {
        if !self.followers.is_empty() {
            self.followers.route(&QueuedEvent::run_started(run).into_event());
        }
        if self.channel.has_readers() || self.channel_with_text.has_readers() {
            self.push(QueuedEvent::run_started(run));
        }
    }

    #[inline]
    fn send(&mut self, event: Event) {
        if !self.followers.is_empty() {
            self.followers.route(&event);
        }
        self.broadcast(event);
    }

    /// Gives an event to the readers of the whole flock.
    #[inline]
    pub(crate) fn broadcast(&mut self, event: Event) {
        if !matches!(event, Event::Text { .. }) {
            self.push(event.into());
        } else if self.channel_with_text.has_readers() {
            self.channel_with_text.push(event.into());
        }
    }

    fn push(&mut self, event: QueuedEvent) {
        if self.channel_with_text.has_readers() {
            self.channel_with_text.push(event.clone());
        }
        if self.channel.has_readers() {
            self.channel.push(event);
        }
    }

    /// Sends what has been emitted so far. Every locked step ends with this.
    #[inline]
    pub(crate) fn flush(&mut self) {
        self.channel.flush();
        self.channel_with_text.flush();
    }

    pub(crate) fn subscribe(&mut self, with_text: bool) -> Events {
        if self.closed {
            return Events(stream::empty().boxed());
        }
        if with_text { self.channel_with_text.subscribe() } else { self.channel.subscribe() }
    }

    /// Ends every stream, and makes later subscriptions empty.
    pub(crate) fn close(&mut self) {
        self.flush();
        // Followers keep the events that they have yet to read.
        let followers = std::mem::take(&mut self.followers);
        followers.wake_all();
        *self = Self { closed: true, followers, ..Self::default() };
    }
}
