//! Workflows inside workflows: how they run, and what reaches through.

mod calls;
mod crashes;
mod endings;
mod features;
mod flattening;
mod format;
mod isolation;
mod kills;
mod on_temporal;
mod reach;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flock::prelude::*;
use flock::store::{Backend, MemoryBackend, Query, RunQuery};
use flock::{BoxError, FlockBuilder, FlockType};

const HOUR: Duration = Duration::from_secs(3600);

#[flock_type]
struct Order(u32);

#[flock_type]
struct Net(u32);

#[flock_type]
struct Tax(u32);

#[flock_type]
#[derive(PartialEq)]
struct Price(u32);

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

/// It takes as many seconds as the order has items, and cannot price 13.
#[agent(consumes(Order), publishes(Net))]
async fn net(order: &Order, effects: State<Effects>) -> Result<Net, BoxError> {
    tokio::time::sleep(Duration::from_secs(order.0.into())).await;
    effects.add(format!("net {}", order.0));
    if order.0 == 13 { Err("no price for 13".into()) } else { Ok(Net(100 * order.0)) }
}

#[agent(consumes(Order), publishes(Tax))]
async fn tax(order: &Order) -> Option<Tax> {
    (order.0 != 0).then_some(Tax(order.0))
}

#[agent(consumes(Net, Tax), publishes(Price))]
async fn sum(amount: &Net, duty: &Tax) -> Price {
    Price(amount.0 + duty.0)
}

#[workflow(inputs(Order), agents(net, tax, sum), outputs(Price))]
struct Pricing;

#[agent(consumes(Order), publishes(Price), workflow = Pricing)]
struct Pricer;

#[workflow(inputs(Order), agents(Pricer), outputs(Price))]
struct Shop;

#[agent(consumes(Order), publishes(Price), workflow = Shop)]
struct Mall;

/// A flock on one of the two kinds of store.
struct Site {
    flock: Flock,
    effects: Effects,
    backend: Option<MemoryBackend>,
}

impl Site {
    async fn open(builder: FlockBuilder, backend: Option<MemoryBackend>, effects: Effects) -> Self {
        let mut builder = builder.state(effects.clone());
        if let Some(backend) = &backend {
            builder = builder.store(backend.clone());
        }
        Self { flock: builder.build().await.unwrap(), effects, backend }
    }

    async fn durable(builder: FlockBuilder) -> Self {
        Self::open(builder, Some(MemoryBackend::default()), Effects::default()).await
    }

    /// Ends the flock as a crash does, and opens another on its store.
    async fn restart(self, builder: FlockBuilder) -> Self {
        drop(self.flock);
        tokio::task::yield_now().await;
        Self::open(builder, self.backend, self.effects).await
    }

    async fn order(&self, items: u32) {
        self.flock.publish(Order(items)).id("order").correlation_id("c").await.unwrap();
    }

    async fn all<T: FlockType + Clone>(&self) -> Vec<T> {
        self.flock.get_by_type::<T>().await.unwrap().iter().map(|artifact| T::clone(artifact)).collect()
    }

    async fn state(&self) -> CascadeState {
        self.flock.status("c").await.unwrap().state()
    }

    /// The message of the cascade's only failure.
    async fn failure(&self) -> String {
        let failed = self.flock.wait("c").await.unwrap_err();
        let [failure] = failed.report().failures() else { panic!("{failed}") };
        assert_eq!(self.flock.status("c").await.unwrap().failures().len(), 1);
        failure.to_string()
    }

    async fn assert_nothing_is_left(&self) {
        let report = self.flock.run_until_idle().await.unwrap_or_else(|failed| failed.report().clone());
        assert!(report.waiting().is_empty(), "{report}");
        assert!(self.flock.inbox().await.unwrap().is_empty());
        if let Some(backend) = &self.backend {
            assert_eq!(Vec::from_iter(backend.work().await.unwrap().into_iter().map(|work| work.data)), [""; 0]);
        }
    }
}

/// Runs a test in memory and on a durable store, each time with nothing left unfinished.
async fn on_both_stores(builder: impl Fn() -> FlockBuilder, test: impl AsyncFn(&Site)) {
    for backend in [None, Some(MemoryBackend::default())] {
        let site = Site::open(builder(), backend, Effects::default()).await;
        test(&site).await;
        site.assert_nothing_is_left().await;
    }
}
