//! What the other features of a flock make of its inner workflows.

mod applications;
mod evaluation;
mod observing;
mod reruns;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use flock::prelude::*;
use flock::store::{MemoryBackend, Query};
use flock::{BoxError, Charge, Engine};

#[flock_type]
struct Order(u32);

#[flock_type]
#[derive(PartialEq)]
struct Net(u32);

#[flock_type]
#[derive(PartialEq)]
struct Price(u32);

#[flock_type]
struct Offer(u32);

#[flock_type]
struct Verdict(bool);

#[agent(consumes(Order), publishes(Net))]
struct Guesser;

/// It cannot price 13, and asks a person about 7.
#[agent(consumes(Order, Net), publishes(Price), asks(Offer -> Verdict))]
async fn settle(order: &Order, net: &Net, ctx: Ctx) -> Result<Price, BoxError> {
    match order.0 {
        13 => Err("no price for 13".into()),
        7 if !ctx.ask(Offer(net.0)).await?.0 => Ok(Price(0)),
        _ => Ok(Price(net.0 + 1)),
    }
}

#[workflow(inputs(Order), agents(Guesser, settle), outputs(Price))]
struct Pricing;

#[agent(consumes(Order), publishes(Price), workflow = Pricing)]
struct Pricer;

#[workflow(inputs(Order), agents(Pricer), outputs(Price))]
struct Shop;

/// What fails inside costs nothing.
#[agent(consumes(Order), publishes(Price), calls(Shop))]
async fn buyer(order: &Order, ctx: Ctx) -> Price {
    ctx.call(Shop, order.clone()).await.unwrap_or(Price(0))
}

#[workflow(inputs(Order), agents(buyer), outputs(Price))]
struct Mall;

/// Guesses 100 for each item, and counts its requests.
#[derive(Clone, Default)]
struct Model(Arc<AtomicU32>);

impl Model {
    fn take_count(&self) -> u32 {
        self.0.swap(0, Ordering::Relaxed)
    }
}

impl Engine for Model {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        self.0.fetch_add(1, Ordering::Relaxed);
        request.reserve_call("m", 5, 5).await?.charge(Charge::Tokens { input: 5, output: 5 });
        Ok(EngineReply::new().with(Net(100 * request.input::<Order>()?.0)))
    }
}

async fn order(flock: &Flock, items: u32, cascade: &str) {
    flock.publish(Order(items)).correlation_id(cascade).await.unwrap();
    flock.wait(cascade).await.unwrap();
}

async fn prices(flock: &Flock) -> Vec<u32> {
    flock.get_by_type::<Price>().await.unwrap().iter().map(|price| price.0).collect()
}
