//! Where a scenario runs, and whether its process lives to the end.

use flock::store::MemoryBackend;
use flock::{Flock, FlockBuilder};

pub(crate) trait Home {
    async fn open(&mut self, builder: FlockBuilder) -> Flock;

    /// A scenario calls this wherever its process may die, with runs under way or not.
    async fn perhaps_restart(&mut self, flock: Flock, _builder: FlockBuilder) -> Flock {
        flock
    }
}

pub(super) struct InMemory;

impl Home for InMemory {
    async fn open(&mut self, builder: FlockBuilder) -> Flock {
        builder.build().await.unwrap()
    }
}

#[derive(Default)]
pub(super) struct Restarting(MemoryBackend);

impl Home for Restarting {
    async fn open(&mut self, builder: FlockBuilder) -> Flock {
        builder.store(self.0.clone()).build().await.unwrap()
    }

    async fn perhaps_restart(&mut self, flock: Flock, builder: FlockBuilder) -> Flock {
        drop(flock);
        self.open(builder).await
    }
}
