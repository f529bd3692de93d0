//! Runs that wait for people, and the journal that keeps them from doing anything twice.

mod approvals;
mod budgets;
mod decisions;
mod format;
mod kills;
mod on_temporal;
mod questions;
mod recordings;
mod results;
mod steps;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flock::prelude::*;
use flock::store::{Backend, MemoryBackend};
use flock::{FlockBuilder, InboxItem};

const HOUR: Duration = Duration::from_secs(3600);

#[flock_type]
struct Claim(u32);

#[flock_type]
struct Offer(u32);

#[flock_type]
struct Verdict(bool);

#[flock_type]
struct Payout(u32);

/// What has happened outside the flock, across restarts.
#[derive(Clone, Default)]
struct Effects(Arc<Mutex<Vec<String>>>);

impl Effects {
    fn add(&self, effect: impl ToString) {
        self.0.lock().unwrap().push(effect.to_string());
    }

    fn list(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// A store and its outside world, on which flocks come and go.
#[derive(Default)]
struct Office {
    store: MemoryBackend,
    effects: Effects,
}

impl Office {
    async fn open(&self, builder: FlockBuilder) -> Flock {
        builder.state(self.effects.clone()).store(self.store.clone()).build().await.unwrap()
    }

    /// The kinds of unfinished work in the store.
    async fn unfinished(&self) -> Vec<String> {
        let work = self.store.work().await.unwrap();
        work.iter().map(|work| work.key.split('/').next().unwrap().to_owned()).collect()
    }
}

/// Ends a flock as a crash does: nothing more is committed.
async fn crash(flock: Flock) {
    drop(flock);
    tokio::task::yield_now().await;
}

async fn inbox_once_idle(flock: &Flock) -> Vec<InboxItem> {
    flock.run_until_idle().await.unwrap();
    flock.inbox().await.unwrap()
}

async fn only_question(flock: &Flock) -> InboxItem {
    let [item] = inbox_once_idle(flock).await.try_into().unwrap();
    item
}

async fn payouts(flock: &Flock) -> Vec<u32> {
    flock.run_until_idle().await.unwrap();
    flock.get_by_type::<Payout>().await.unwrap().iter().map(|payout| payout.0).collect()
}

fn offered(item: &InboxItem) -> u32 {
    item.subject().downcast::<Offer>().unwrap().0
}
