//! A channel that is bounded by the bytes of its items.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

const CAPACITY: usize = 1 << 20;
/// What an item costs beside its bytes. It also bounds the number of items, to 1,024.
const OVERHEAD: usize = 1 << 10;

pub(super) struct Sender<T> {
    items: mpsc::UnboundedSender<(T, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
}

pub(super) struct Receiver<T>(mpsc::UnboundedReceiver<(T, OwnedSemaphorePermit)>);

pub(super) fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (items, received) = mpsc::unbounded_channel();
    (Sender { items, room: Arc::new(Semaphore::new(CAPACITY)) }, Receiver(received))
}

impl<T> Sender<T> {
    /// False if the receiver is gone. An item that is larger than the channel has it to itself.
    pub(super) async fn send(&self, item: T, size: usize) -> bool {
        let permit = self.room.clone().acquire_many_owned((size + OVERHEAD).min(CAPACITY) as u32).await;
        permit.is_ok_and(|permit| self.items.send((item, permit)).is_ok())
    }
}

impl<T> Receiver<T> {
    /// Waits for an item, and gives up to `limit`. It gives none at the end.
    pub(super) async fn receive(&mut self, limit: usize) -> Vec<T> {
        let mut items = Vec::new();
        self.0.recv_many(&mut items, limit).await;
        items.into_iter().map(|(item, _)| item).collect()
    }

    pub(super) fn blocking_receive(&mut self) -> Option<T> {
        self.0.blocking_recv().map(|(item, _)| item)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
