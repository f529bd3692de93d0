//! How a call ends: with a failure, a stuck gate, the end of its caller, or a restart in between.

use super::*;

#[tokio::test(start_paused = true)]
async fn an_inner_failure_is_reported_once_by_the_outermost_caller_which_can_be_retried() {
    on_both_stores(
        || Flock::builder().agent(Mall),
        async |site| {
            site.order(13).await;
            let failure = site.failure().await;
            assert!(
                failure.starts_with("mall failed") && failure.ends_with("pricer/net failed: no price for 13"),
                "{failure}"
            );
            assert_eq!(site.all::<flock::WorkflowError>().await.len(), 1);

            let inner = site.flock.runs(RunQuery::new().agent("mall/pricer/net")).await.unwrap().remove(0);
            let refused = site.flock.retry(inner.failure().unwrap()).await.unwrap_err().to_string();
            assert!(refused.contains("retry the run that has called"), "{refused}");
            site.flock.retry(&site.flock.status("c").await.unwrap().failures()[0]).await.unwrap();
            site.failure().await;
            assert_eq!(site.effects.list(), ["net 13", "net 13"]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_stuck_gate_fails_the_call_and_is_named() {
    on_both_stores(
        || Flock::builder().agent(Pricer),
        async |site| {
            site.order(0).await;
            let failure = site.failure().await;
            assert!(
                failure.contains("pricer/sum let Net") && failure.contains("the rest of what the gate"),
                "{failure}"
            );
        },
    )
    .await;
}

#[agent(consumes(Order), publishes(Price))]
pub(super) async fn flat_rate(_order: &Order) -> Price {
    tokio::time::sleep(Duration::from_secs(5)).await;
    Price(1)
}

#[tokio::test(start_paused = true)]
async fn a_retry_calls_anew_and_a_fallback_handles_the_failure() {
    #[agent(consumes(Order), publishes(Price), workflow = Pricing, retries = 1, fallback = flat_rate)]
    struct Persistent;

    on_both_stores(
        || Flock::builder().agent(Persistent),
        async |site| {
            site.order(13).await;
            site.flock.wait("c").await.unwrap();
            site.flock.run_until_idle().await.unwrap();
            assert_eq!((site.all::<Price>().await, site.state().await), (vec![Price(1)], CascadeState::Completed));
            assert_eq!(site.effects.list(), ["net 13", "net 13"]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_workflow_can_be_the_fallback_of_several_agents() {
    #[agent(consumes(Order), publishes(Price), fallback = Pricer)]
    async fn broken(_order: &Order) -> Result<Price, BoxError> {
        Err("broken".into())
    }

    on_both_stores(
        || Flock::builder().agent(broken.named("a")).agent(broken.named("b")),
        async |site| {
            site.order(1).await;
            site.flock.wait("c").await.unwrap();
            assert_eq!(site.all::<Price>().await, [Price(101), Price(101)]);
            assert_eq!(site.flock.runs(RunQuery::new().agent("b/pricer/sum")).await.unwrap().len(), 1);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_loses_a_race_takes_its_call_with_it() {
    #[agent(consumes(Order, first(Price)), publishes(Tax))]
    async fn quickest(_order: &Order, price: &Price) -> Tax {
        Tax(price.0)
    }

    on_both_stores(
        || Flock::builder().agent(Mall).agent(flat_rate).agent(quickest),
        async |site| {
            site.order(60).await;
            site.flock.wait("c").await.unwrap();
            tokio::time::sleep(HOUR).await;
            assert_eq!((site.all::<Tax>().await[0].0, site.effects.list().len()), (1, 0));
            assert_eq!(site.state().await, CascadeState::Completed);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn cancelling_the_call_alone_fails_its_caller() {
    on_both_stores(
        || Flock::builder().agent(Pricer),
        async |site| {
            site.order(60).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
            let inner = site.flock.runs(RunQuery::new().agent("pricer/tax")).await.unwrap().remove(0);
            site.flock.cancel(inner.correlation_id()).await.unwrap();
            assert!(site.failure().await.contains("cancelled"));
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_permanent_failure_of_a_call_can_be_matched_and_is_not_retried() {
    #[agent(consumes(Order), publishes(Price), calls(Pricing), retries = 2)]
    async fn caller(order: &Order, ctx: Ctx, effects: State<Effects>) -> flock::Result<Price> {
        let result = ctx.call(Pricing, order.clone()).await;
        if let Err(flock::Error::InnerWorkflow { workflow, .. }) = &result {
            effects.add(format!("{workflow} failed"));
        }
        result
    }
    on_both_stores(
        || Flock::builder().agent(caller),
        async |site| {
            site.order(60).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
            let runs = site.flock.runs(RunQuery::new()).await.unwrap();
            let inner = runs.iter().find(|run| run.agent().ends_with("/tax")).unwrap();
            site.flock.cancel(inner.correlation_id()).await.unwrap();
            assert!(site.failure().await.contains("cancelled"));
            assert_eq!(site.effects.list(), ["Pricing failed"]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_restart_goes_on_inside_and_repeats_no_run_that_has_ended() {
    let builder = || Flock::builder().agent(Mall);
    let site = Site::durable(builder()).await;
    site.order(5).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let site = site.restart(builder()).await;
    assert_eq!(site.state().await, CascadeState::Active);
    site.flock.wait("c").await.unwrap();
    assert_eq!(site.all::<Price>().await, [Price(505)]);
    assert_eq!(site.flock.status("c").await.unwrap().runs().len(), 5);
    site.assert_nothing_is_left().await;
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_inner_agent_is_gone_waits_for_a_flock_that_has_it() {
    #[agent(consumes(Order), publishes(Price))]
    async fn free(_order: &Order) -> Price {
        Price(0)
    }
    #[workflow(inputs(Order), agents(free), outputs(Price))]
    struct Rewritten;
    #[agent(consumes(Order), publishes(Price), workflow = Rewritten)]
    struct Other;

    let site = Site::durable(Flock::builder().agent(Pricer)).await;
    site.order(5).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let site = site.restart(Flock::builder().agent(Other.named("pricer"))).await;
    site.flock.run_until_idle().await.unwrap();
    assert_eq!((site.state().await, site.all::<Price>().await), (CascadeState::Waiting, vec![]));
    let site = site.restart(Flock::builder().agent(Pricer)).await;
    site.flock.wait("c").await.unwrap();
    assert_eq!(site.all::<Price>().await, [Price(505)]);
    site.assert_nothing_is_left().await;
}

#[tokio::test(start_paused = true)]
async fn thousands_of_calls_can_end_in_one_step() {
    let site = Site::open(Flock::builder().agent(Pricer), None, Effects::default()).await;
    site.flock.publish_many(vec![Order(60); 3000]).correlation_id("c").await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    site.flock.cancel("c").await.unwrap();
    assert_eq!(site.state().await, CascadeState::Cancelled);
    site.assert_nothing_is_left().await;
}
