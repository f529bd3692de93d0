//! A fn that calls workflows executes again after each, and finds the earlier ones in its journal.

use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::future::try_join_all;

use super::*;

#[flock_type]
pub(super) struct Basket(pub(super) Vec<u32>);

#[flock_type]
#[derive(PartialEq)]
pub(super) struct Bill(pub(super) Vec<u32>);

pub(super) async fn buy(site: &Site, orders: impl IntoIterator<Item = u32>) {
    site.flock.publish(Basket(orders.into_iter().collect())).correlation_id("c").await.unwrap();
}

#[agent(consumes(Basket), publishes(Bill), calls(Pricing))]
pub(super) async fn side_by_side(basket: &Basket, ctx: Ctx) -> flock::Result<Bill> {
    let prices: Vec<Price> = try_join_all(basket.0.iter().map(|&items| ctx.call(Pricing, Order(items)))).await?;
    Ok(Bill(prices.iter().map(|price| price.0).collect()))
}

#[tokio::test(start_paused = true)]
async fn calls_run_side_by_side_and_each_gets_its_own_result_even_on_equal_inputs() {
    on_both_stores(
        || Flock::builder().agent(side_by_side).max_concurrency(100),
        async |site| {
            let started = tokio::time::Instant::now();
            buy(site, [3, 1, 3, 2]).await;
            site.flock.wait("c").await.unwrap();
            assert_eq!(site.all::<Bill>().await, [Bill(vec![303, 101, 303, 202])]);
            assert_eq!((site.effects.list().len(), started.elapsed().as_secs()), (4, 3));
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_no_longer_awaited_ends_with_its_caller() {
    on_both_stores(
        || Flock::builder().agent(side_by_side),
        async |site| {
            buy(site, [60, 13]).await;
            assert!(site.failure().await.contains("no price for 13"));
            tokio::time::sleep(HOUR).await;
            assert_eq!(site.effects.list(), ["net 13"]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_handled_error_is_no_failure_and_a_retry_repeats_no_call_that_was_acted_on() {
    #[agent(consumes(Basket), publishes(Bill), calls(Pricing), retries = 1)]
    async fn forgiving(basket: &Basket, ctx: Ctx) -> Result<Bill, BoxError> {
        let mut prices = Vec::new();
        for &items in &basket.0 {
            prices.push(ctx.call(Pricing, Order(items)).await.map_or(0, |price: Price| price.0));
        }
        if ctx.attempt() == 1 { Err("a hiccup".into()) } else { Ok(Bill(prices)) }
    }

    on_both_stores(
        || Flock::builder().agent(forgiving),
        async |site| {
            buy(site, [13, 2]).await;
            site.flock.wait("c").await.unwrap();
            assert_eq!(
                (site.all::<Bill>().await, site.state().await),
                (vec![Bill(vec![0, 202])], CascadeState::Completed)
            );
            assert_eq!(site.effects.list(), ["net 13", "net 2"]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_winner_of_a_select_stays_the_winner_in_every_later_execution() {
    #[agent(consumes(Basket), publishes(Bill), calls(Pricing))]
    async fn racing(basket: &Basket, ctx: Ctx) -> flock::Result<Bill> {
        let mut prices = Vec::new();
        for &items in &basket.0 {
            let first: flock::Result<Price> = tokio::select! {
                slow = ctx.call(Pricing, Order(items + 1)) => slow,
                quick = ctx.call(Pricing, Order(items)) => quick,
            };
            prices.push(first?.0);
        }
        Ok(Bill(prices))
    }

    let builder = || Flock::builder().agent(racing);
    let site = Site::durable(builder()).await;
    buy(&site, [2, 4, 6, 8, 10]).await;
    tokio::time::sleep(Duration::from_secs(15)).await;
    let site = site.restart(builder()).await;
    site.flock.wait("c").await.unwrap();
    assert_eq!(site.all::<Bill>().await, [Bill(vec![202, 404, 606, 808, 1010])]);
    site.assert_nothing_is_left().await;
}

#[tokio::test(start_paused = true)]
async fn a_run_that_would_call_for_ever_is_stopped_and_told_why() {
    #[agent(consumes(Basket), publishes(Price), calls(Pricing))]
    async fn fickle(_basket: &Basket, ctx: Ctx, counter: State<AtomicU32>) -> flock::Result<Price> {
        ctx.call(Pricing, Order(counter.fetch_add(1, Ordering::Relaxed))).await
    }

    on_both_stores(
        || Flock::builder().agent(fickle).state(AtomicU32::new(1)),
        async |site| {
            buy(site, []).await;
            assert!(site.failure().await.contains("in a `ctx.step(..)`"));
            assert_eq!(site.effects.list().len(), 3);
        },
    )
    .await;
    on_both_stores(
        || Flock::builder().agent(side_by_side),
        async |site| {
            buy(site, [1; 1001]).await;
            assert!(site.failure().await.contains("more than 1000 times"));
            assert!(site.effects.list().is_empty());
        },
    )
    .await;
}

async fn effect(effects: &Effects, name: &str, seconds: u64) -> Result<(), BoxError> {
    effects.add(name);
    tokio::time::sleep(Duration::from_secs(seconds)).await;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_step_that_follows_the_earlier_return_ends_before_a_later_one_can_win() {
    #[agent(consumes(Basket), publishes(Bill), calls(Pricing))]
    async fn racing(_basket: &Basket, ctx: Ctx, effects: State<Effects>) -> flock::Result<Bill> {
        let with_step = async {
            let price: Price = ctx.call(Pricing, Order(1)).await?;
            ctx.step("pay", effect(&effects, "pay", 5)).await.map(|()| price)
        };
        let first: Price =
            tokio::select! { price = with_step => price?, price = ctx.call(Pricing, Order(2)) => price? };
        let last: Price = ctx.call(Pricing, Order(3)).await?;
        Ok(Bill(vec![first.0, last.0]))
    }

    on_both_stores(
        || Flock::builder().agent(racing),
        async |site| {
            buy(site, []).await;
            site.flock.wait("c").await.unwrap();
            assert_eq!(site.all::<Bill>().await, [Bill(vec![101, 303])]);
            assert_eq!(site.effects.list(), ["net 1", "pay", "net 2", "net 3"]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_step_is_not_cut_short_once_the_waits_inside_it_are_over() {
    #[agent(consumes(Basket), publishes(Price), calls(Pricing))]
    async fn hedging(_basket: &Basket, ctx: Ctx, effects: State<Effects>) -> flock::Result<Price> {
        let order = |items| ctx.call::<Price, _>(Pricing, Order(items));
        let step = ctx.step("pay", async {
            tokio::select! { biased; slow = order(50) => slow?, quick = order(1) => quick? };
            effect(&effects, "pay", 5).await
        });
        Ok(tokio::try_join!(step, order(20))?.1)
    }

    on_both_stores(
        || Flock::builder().agent(hedging),
        async |site| {
            buy(site, []).await;
            site.flock.wait("c").await.unwrap();
            assert_eq!(site.effects.list(), ["net 1", "pay", "net 20"]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_retry_begins_the_failed_call_anew_whatever_has_happened_beside_it() {
    #[agent(consumes(Basket), publishes(Price), calls(Pricing), retries = 1)]
    async fn two_chains(_basket: &Basket, ctx: Ctx) -> flock::Result<Price> {
        let order = |items| ctx.call::<Price, _>(Pricing, Order(items));
        let (failed, _) = tokio::join!(order(13), async { order(20).await.and(order(1).await) });
        failed
    }

    on_both_stores(
        || Flock::builder().agent(two_chains),
        async |site| {
            buy(site, []).await;
            site.failure().await;
            assert_eq!(site.effects.list(), ["net 13", "net 20", "net 1", "net 13"]);
        },
    )
    .await;
}
