//! Carries events to the readers of the whole flock.
//!
//! tokio's broadcast channel takes two locks for each event and reader, which is more than a quick run costs. Here the
//! events of one locked step are sent together, and a reader takes many at once.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use slotmap::{DefaultKey, SlotMap};
use tokio::sync::Notify;

use super::queued::QueuedEvent;
use super::{Event, Events, MAX_UNREAD_EVENTS};

/// How many events one of several readers copies while it holds the queue's lock.
const MAX_COPIED: usize = 256;
/// With this many unread events, a reader is behind.
const MANY_UNREAD: usize = MAX_UNREAD_EVENTS / 8;

/// The sending end. It has no queue while nobody reads, so an event then costs one branch.
#[derive(Default)]
pub(super) struct Channel {
    shared: Option<Arc<Shared>>,
    unsent: Vec<QueuedEvent>,
    /// As of the last flush.
    pub(super) has_reader_behind: bool,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    has_news: Notify,
}

/// The events that some reader has yet to take. They are numbered in the order in which they were sent.
#[derive(Default)]
struct Queue {
    events: VecDeque<QueuedEvent>,
    /// The number of the first of `events`.
    first: u64,
    /// For each reader, the number of its next event.
    readers: SlotMap<DefaultKey, u64>,
    has_waiting_reader: bool,
    is_closed: bool,
}

impl Channel {
    #[inline]
    pub(super) fn has_readers(&self) -> bool {
        self.shared.is_some()
    }

    /// Readers get the event at the next [`flush`](Self::flush).
    #[inline]
    pub(super) fn push(&mut self, event: QueuedEvent) {
        self.unsent.push(event);
    }

    #[inline]
    pub(super) fn flush(&mut self) {
        if !self.unsent.is_empty() {
            self.send_unsent();
        }
    }

    fn send_unsent(&mut self) {
        let Some(shared) = &self.shared else { return };
        let mut queue = shared.queue.lock();
        queue.events.extend(self.unsent.drain(..));
        let oldest_kept = queue.end().saturating_sub(MAX_UNREAD_EVENTS as u64);
        queue.drop_before(oldest_kept);
        self.has_reader_behind = queue.events.len() >= MANY_UNREAD;
        let must_wake = std::mem::take(&mut queue.has_waiting_reader);
        let is_unread = queue.readers.is_empty();
        drop(queue);
        if must_wake {
            shared.has_news.notify_waiters();
        }
        if is_unread {
            *self = Self::default();
        }
    }

    pub(super) fn subscribe(&mut self) -> Events {
        self.flush();
        let shared = self.shared.get_or_insert_default().clone();
        let mut queue = shared.queue.lock();
        let end = queue.end();
        let key = queue.readers.insert(end);
        drop(queue);
        let batches = stream::unfold(Reader { shared, key }, async |reader| {
            let (missed, events) = reader.next_batch().await?;
            let lagged = (missed > 0).then_some(Event::Lagged(missed));
            Some((stream::iter(lagged.into_iter().chain(events.into_iter().map(QueuedEvent::into_event))), reader))
        });
        Events(batches.flatten().fuse().boxed())
    }
}

/// Readers get what was sent, and then the end of their streams.
impl Drop for Channel {
    fn drop(&mut self) {
        if let Some(shared) = &self.shared {
            shared.queue.lock().is_closed = true;
            shared.has_news.notify_waiters();
        }
    }
}

impl Queue {
    fn end(&self) -> u64 {
        self.first + self.events.len() as u64
    }

    fn drop_before(&mut self, number: u64) {
        if number > self.first {
            self.events.drain(..(number - self.first) as usize);
            self.first = number;
        }
    }

    fn drop_what_all_have_taken(&mut self) {
        self.drop_before(self.readers.values().copied().min().unwrap_or(self.end()));
    }

    /// The next events for a reader, after the count of those that it has missed.
    fn take(&mut self, reader: DefaultKey) -> (u64, VecDeque<QueuedEvent>) {
        let start = self.readers[reader].max(self.first);
        let missed = start - self.readers[reader];
        let events = if self.readers.len() == 1 {
            self.first = self.end();
            std::mem::take(&mut self.events)
        } else {
            self.events.range((start - self.first) as usize..).take(MAX_COPIED).cloned().collect()
        };
        self.readers[reader] = start + events.len() as u64;
        self.drop_what_all_have_taken();
        (missed, events)
    }
}

struct Reader {
    shared: Arc<Shared>,
    key: DefaultKey,
}

impl Reader {
    /// `None` at the end of the stream.
    async fn next_batch(&self) -> Option<(u64, VecDeque<QueuedEvent>)> {
        // A reader that always has news must still let other tasks run.
        tokio::task::coop::consume_budget().await;
        loop {
            // Created first, so that a notification between the look and the wait is not missed.
            let has_news = self.shared.has_news.notified();
            {
                let mut queue = self.shared.queue.lock();
                if queue.readers[self.key] < queue.end() {
                    return Some(queue.take(self.key));
                }
                if queue.is_closed {
                    return None;
                }
                queue.has_waiting_reader = true;
            }
            has_news.await;
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut queue = self.shared.queue.lock();
        queue.readers.remove(self.key);
        queue.drop_what_all_have_taken();
    }
}
