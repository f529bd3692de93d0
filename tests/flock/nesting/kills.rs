//! SIGKILL in each run of a workflow that is nested two deep, and between them.

use axum::Router;

use super::reach::Verdict;
use super::*;
use crate::kills::{Kills, flock_under_test, reach};

const KILLS: Kills = Kills {
    process: "nesting::kills::the_process_under_test",
    calls: &["book", "count", "appraise", "levy", "round", "bill"],
    between: &["booked", "waiting", "answered", "approved", "returned", "finished"],
    routes: Router::new,
};

#[agent(consumes(Net), publishes(Price))]
async fn appraise(amount: &Net) -> Result<Price, BoxError> {
    reach("appraise").await.map(|()| Price(10 * amount.0))
}

#[agent(consumes(Price), publishes(Tax), asks(Net -> Verdict))]
async fn levy(price: &Price, ctx: Ctx) -> Result<Tax, BoxError> {
    assert!(ctx.ask(Net(price.0)).await?.0);
    reach("approved").await?;
    reach("levy").await.map(|()| Tax(price.0 + 1))
}

#[workflow(inputs(Net), agents(appraise, levy), outputs(Tax))]
struct Customs;

#[agent(consumes(Order), publishes(Net))]
async fn count(order: &Order) -> Result<Net, BoxError> {
    reach("count").await.map(|()| Net(2 * order.0))
}

#[agent(consumes(Net), publishes(Tax), workflow = Customs)]
struct Broker;

#[agent(consumes(Tax), publishes(Price))]
async fn round(duty: &Tax) -> Result<Price, BoxError> {
    reach("round").await.map(|()| Price(duty.0.next_multiple_of(50)))
}

#[workflow(inputs(Order), agents(count, Broker, round), outputs(Price))]
struct Import;

#[agent(consumes(Order), publishes(Price), calls(Import))]
async fn trader(order: &Order, ctx: Ctx) -> Result<Price, BoxError> {
    ctx.step("book", reach("book")).await?;
    reach("booked").await?;
    let price: Price = ctx.call(Import, order.clone()).await?;
    reach("returned").await?;
    ctx.step("bill", reach("bill")).await?;
    Ok(price)
}

/// Sees the one order through.
#[tokio::test]
async fn the_process_under_test() {
    let Some(flock) = flock_under_test(|_| Flock::builder().agent(trader)).await else { return };
    let site = Site { flock, effects: Effects::default(), backend: None };
    site.order(7).await;
    site.flock.wait("c").await.unwrap();
    for item in site.flock.inbox().await.unwrap() {
        reach("waiting").await.unwrap();
        site.flock.answer(item.id(), Verdict(true)).await.unwrap();
        reach("answered").await.unwrap();
    }
    site.flock.wait("c").await.unwrap();
    reach("finished").await.unwrap();

    assert_eq!((site.state().await, site.all::<Price>().await), (CascadeState::Completed, vec![Price(150)]));
    let status = site.flock.status("c").await.unwrap();
    assert_eq!(Vec::from_iter(status.runs().iter().map(|run| run.attempts())), [1; 6]);
    site.assert_nothing_is_left().await;
    site.flock.shutdown().await.unwrap();
}

#[tokio::test]
async fn only_the_run_in_flight_is_repeated_on_sqlite() {
    KILLS.on_sqlite().await;
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn only_the_run_in_flight_is_repeated_on_postgres() {
    KILLS.on_postgres().await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn only_the_run_in_flight_is_repeated_on_temporal() {
    KILLS.on_temporal().await;
}
