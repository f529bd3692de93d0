//! Usage, and the limits on it.

use std::time::Duration;

use flock::prelude::*;
use flock::serde_json::{from_value, json};
use flock::{
    BoxError, Budget, BudgetExceeded, Charge, Contract, Engine, FailureKind, FlockBuilder, Limit, Price, Report,
    TokenDetails, Usage, WorkflowError,
};

use crate::scene::*;

/// Takes a second, reads 60 tokens and writes 40. It gives no count for an input whose `k` is 1.
struct Model;

impl Engine for Model {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let mut call = request.reserve_call("test/m", 50, 50).await?;
        call.charge(Charge::Unknown);
        sleep_ms(1000).await;
        if request.input::<B>()?.k != 1 {
            call.charge(Charge::Tokens { input: 60, output: 40 });
        }
        Ok(EngineReply::new().with(C { k: 0, v: 0 }))
    }

    fn models(&self, _: &Contract) -> Vec<String> {
        vec!["test/m".to_owned()]
    }
}

#[agent(consumes(A), publishes(B, fan_out = 0..))]
async fn spread(a: &A) -> Vec<B> {
    (0..a.v).map(|v| B { k: a.k, v }).collect()
}

#[agent(consumes(B), publishes(C), retries = 3)]
struct Ask;

fn builder() -> FlockBuilder {
    Flock::builder().agent(spread).agent(Ask).engine(Model)
}

async fn outcome(flock: &Flock, cascade: &str, width: u32) -> Report {
    flock.publish(a(width)).correlation_id(cascade).await.unwrap();
    flock.wait(cascade).await.unwrap_or_else(|failed| failed.report().clone())
}

fn limits(report: &Report) -> Vec<Limit> {
    let limit = |failure: &flock::Failure| {
        assert_eq!((failure.kind(), failure.attempts()), (FailureKind::Budget, 1), "{failure}");
        failure.error().unwrap().downcast_ref::<BudgetExceeded>().unwrap().limit()
    };
    report.failures().iter().map(limit).collect()
}

#[tokio::test(start_paused = true)]
async fn usage_adds_up_by_run_cascade_and_flock() {
    let flock = builder().price("test/m", Price::per_million_tokens(1000.0, 2000.0)).build().await.unwrap();
    let cascade = outcome(&flock, "x", 2).await.usage();
    assert_eq!(cascade.to_string(), "2 model calls, 120 tokens in and 80 out, cost 0.2800");
    assert_eq!(flock.status("x").await.unwrap().usage(), cascade);
    outcome(&flock, "y", 1).await;
    let report = flock.run_until_idle().await.unwrap();
    assert_eq!((report.usage().input_tokens(), report.usage()), (Some(180), flock.usage()));
    let runs = report.model_runs().iter().map(|run| (run.correlation_id().to_string(), run.usage().output_tokens()));
    assert_eq!(runs.collect::<Vec<_>>(), ["x", "x", "y"].map(|id| (id.to_owned(), Some(40))));
}

#[tokio::test(start_paused = true)]
async fn a_missing_count_is_unknown_and_the_budget_takes_the_estimate() {
    let flock = builder().budget(Budget::new().tokens(200)).build().await.unwrap();
    flock.publish(A { k: 1, v: 3 }).await.unwrap();
    let failed = flock.run_until_idle().await.unwrap_err();
    assert_eq!(limits(failed.report()), [Limit::Tokens(200)]);
    assert_eq!((flock.usage().calls(), flock.usage().input_tokens(), flock.usage().cost()), (2, None, None));
}

#[tokio::test(start_paused = true)]
async fn an_uncounted_call_leaves_the_known_total_and_is_stored_apart() {
    let flock = builder().price("test/m", Price::per_million_tokens(1000.0, 2000.0)).build().await.unwrap();
    flock.publish_many([A { k: 0, v: 2 }, A { k: 1, v: 1 }]).await.unwrap();
    let usage = flock.run_until_idle().await.unwrap().usage();
    assert_eq!(usage.to_string(), "3 model calls (1 not counted), 120 tokens in and 80 out, cost 0.2800");
    assert_eq!(from_value::<Usage>(json!(usage)).unwrap(), usage);

    let in_one_sum = json!({
        "calls": 3, "estimated_calls": 1, "unpriced_calls": 0, "input_tokens": 170, "output_tokens": 130, "cost": 0.43,
    });
    let mut total: Usage = from_value(in_one_sum).unwrap();
    assert_eq!(total.to_string(), "3 model calls, tokens unknown");
    total += usage;
    assert_eq!((total.uncounted_calls(), total.input_tokens()), (4, Some(120)));
}

#[tokio::test]
async fn cached_tokens_have_their_own_prices_and_are_never_more_than_the_input() {
    async fn itemized(request: EngineRequest) -> Result<EngineReply, BoxError> {
        let mut details = TokenDetails::default();
        (details.cached, details.cache_write, details.reasoning) = (request.input::<B>()?.v.into(), 200, 30);
        let mut call = request.reserve_call("test/m", 1, 1).await?;
        call.charge(Charge::Tokens { input: 1000, output: 50 });
        call.itemize(details);
        Ok(EngineReply::new().with(C { k: 0, v: 0 }))
    }
    let plain = Price::per_million_tokens(1000.0, 2000.0);
    for (price, cached, text) in [
        (plain, 700, "1000 tokens in (700 cached) and 50 out (30 of reasoning), cost 1.1500"),
        (plain.cached(100.0).cache_write(2000.0), 700, "(700 cached) and 50 out (30 of reasoning), cost 0.6700"),
        (plain.cached(100.0), 5000, "(1000 cached) and 50 out (30 of reasoning), cost 0.2000"),
    ] {
        let flock = Flock::builder().engine(itemized).price("test/m", price).build().await.unwrap();
        flock.invoke(Ask, b(cached)).await.unwrap();
        assert!(flock.usage().to_string().ends_with(text), "{}", flock.usage());
    }
}

#[tokio::test(start_paused = true)]
async fn a_wide_fan_out_cannot_rush_past_its_cascades_budget() {
    let flock = builder().cascade_budget(Budget::new().tokens(500)).build().await.unwrap();
    for cascade in ["x", "y"] {
        let report = outcome(&flock, cascade, 100).await;
        assert_eq!((report.usage().calls(), limits(&report)), (5, vec![Limit::Tokens(500); 95]));
        assert_eq!(report.failures()[0].message(), "the cascade's budget of 500 tokens is used up");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cascade_that_is_reopened_keeps_what_it_has_used() {
    let flock = builder().cascade_budget(Budget::new().runs(4)).build().await.unwrap();
    assert_eq!(limits(&outcome(&flock, "x", 2).await), []);
    assert_eq!(limits(&outcome(&flock, "x", 2).await), [Limit::Runs(4); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_cap_on_cost_needs_a_price() {
    let capped = || builder().budget(Budget::new().cost(0.25));
    assert!(capped().build().await.unwrap_err().to_string().contains("`test/m` has no price"));
    let flock = capped().price("test/m", Price::per_million_tokens(1000.0, 1000.0)).build().await.unwrap();
    assert_eq!(limits(&outcome(&flock, "x", 4).await), [Limit::Cost(0.25)]);
}

#[tokio::test(start_paused = true)]
async fn time_ends_a_running_agent_whose_call_still_counts_and_a_handler_hears_of_it() {
    #[agent(consumes(WorkflowError), publishes(D))]
    async fn handler(error: &WorkflowError) -> Option<D> {
        (error.error_type == FailureKind::Budget).then_some(D { k: 0, v: 0 })
    }

    let time = Duration::from_millis(300);
    let flock = builder().agent(handler).cascade_budget(Budget::new().time(time)).build().await.unwrap();
    let report = outcome(&flock, "x", 1).await;
    assert_eq!((limits(&report), report.usage().calls()), (vec![Limit::Time(time)], 1));
    assert_eq!(flock.get_by_type::<D>().await.unwrap().len(), 1);
}
