//! Status, usage, budgets, lineage, the inbox and cancellation of a cascade include its inner workflows.

use std::time::SystemTime;

use flock::{Budget, Charge, Decision, Engine, EngineReply, EngineRequest, Event, FailureKind, Retention};

use super::*;

#[flock_type]
pub(super) struct Verdict(pub(super) bool);

#[agent(consumes(Order), publishes(Price), asks(Net -> Verdict))]
async fn haggle(order: &Order, ctx: Ctx) -> flock::Result<Price> {
    Ok(Price(if ctx.ask(Net(order.0)).await?.0 { order.0 } else { 0 }))
}

#[workflow(inputs(Order), agents(haggle), outputs(Price))]
struct Haggling;

#[agent(consumes(Order), publishes(Price), workflow = Haggling)]
pub(super) struct Haggler;

#[agent(consumes(Order), publishes(Price))]
struct Guesser;

#[workflow(inputs(Order), agents(Guesser), outputs(Price))]
struct Guessing;

#[agent(consumes(Order), publishes(Price), workflow = Guessing)]
pub(super) struct Guess;

/// Each answer takes 1,000 tokens.
pub(super) fn model(price: u32) -> impl Engine {
    move |request: EngineRequest| async move {
        request.reserve_call("m", 500, 500).await?.charge(Charge::Tokens { input: 500, output: 500 });
        Ok::<_, flock::Error>(EngineReply::new().with(Price(price)))
    }
}

#[tokio::test(start_paused = true)]
async fn a_cascade_is_active_until_its_caller_has_ended_and_settles_once() {
    let builder = || Flock::builder().agent(Mall).max_concurrency(1);
    on_both_stores(builder, async |site| {
        let mut events = site.flock.events();
        site.order(5).await;
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert_eq!(site.state().await, CascadeState::Active);
        let explained = site.flock.explain(Mall, "order").await.unwrap().to_string();
        assert_eq!(explained, "mall fired on this Order, and the run waits for an inner workflow");

        site.flock.wait("c").await.unwrap();
        assert_eq!(site.all::<Price>().await, [Price(505)]);
        let status = site.flock.status("c").await.unwrap();
        let mut agents: Vec<_> = status.runs().iter().map(|run| run.agent()).collect();
        agents.sort_unstable();
        assert_eq!(agents, ["mall", "mall/pricer", "mall/pricer/net", "mall/pricer/sum", "mall/pricer/tax"]);
        assert_eq!(status.state(), CascadeState::Completed);

        let mut has_price = false;
        loop {
            match events.next().await.unwrap() {
                Event::Published(artifact) => has_price |= artifact.produced_by() == "mall" && !artifact.is_inner(),
                Event::Settled(cascade) if cascade == "c" => break assert!(has_price),
                _ => {}
            }
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_lineage_of_an_output_leads_through_the_inner_workflow() {
    on_both_stores(
        || Flock::builder().agent(Pricer),
        async |site| {
            site.order(1).await;
            site.flock.wait("c").await.unwrap();
            let price = site.flock.get_by_type::<Price>().await.unwrap().remove(0);
            let lineage = site.flock.lineage(price.id()).await.unwrap();
            let mut found: Vec<_> =
                lineage.iter().map(|it| format!("{} {}", it.produced_by(), it.type_name())).collect();
            found.sort_unstable();
            let inner = ["pricer/net Net", "pricer/sum Price", "pricer/tax Tax"];
            assert_eq!(found, [["external Order", "pricer Order", "pricer Price"], inner].concat());
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_question_inside_makes_the_outer_cascade_wait() {
    on_both_stores(
        || Flock::builder().agent(Haggler),
        async |site| {
            site.order(7).await;
            assert_eq!(site.flock.wait("c").await.unwrap().waiting().len(), 1);
            assert_eq!(site.state().await, CascadeState::Waiting);
            let [item] = site.flock.inbox().correlation_id("c").await.unwrap().try_into().unwrap();
            assert_eq!(item.agent(), "haggler/haggle");
            site.flock.answer(item.id(), Verdict(true)).await.unwrap();
            site.flock.wait("c").await.unwrap();
            assert_eq!(site.all::<Price>().await, [Price(7)]);
        },
    )
    .await;
}

#[decision]
pub(super) enum Tier {
    Cheap,
    Dear,
}

#[agent(consumes(Order), decides(Tier, threshold = 0.8))]
async fn grade(_order: &Order) -> Decision<Tier> {
    Decision::new([(Tier::Cheap, 0.5)])
}

#[agent(consumes(Order, when(Tier::Dear)), publishes(Net))]
async fn dear(_order: &Order) -> Net {
    Net(900)
}

#[workflow(inputs(Order), agents(grade, dear, tax, sum), outputs(Price))]
struct Grading;

#[agent(consumes(Order), publishes(Price), workflow = Grading)]
pub(super) struct Grader;

#[tokio::test(start_paused = true)]
async fn a_call_waits_for_an_unsure_decision_also_across_a_restart() {
    for restarts in [false, true] {
        let builder = || Flock::builder().agent(Grader);
        let mut site = Site::open(builder(), restarts.then(MemoryBackend::default), Effects::default()).await;
        site.order(1).await;
        site.flock.wait("c").await.unwrap();
        if restarts {
            site = site.restart(builder()).await;
            site.flock.run_until_idle().await.unwrap();
        }
        assert_eq!(site.state().await, CascadeState::Waiting);
        let [item] = site.flock.inbox().correlation_id("c").await.unwrap().try_into().unwrap();
        site.flock.answer(item.id(), Tier::Dear).await.unwrap();
        site.flock.wait("c").await.unwrap();
        assert_eq!(site.all::<Price>().await, [Price(901)]);
        site.assert_nothing_is_left().await;
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_stops_inner_runs_and_withdraws_inner_questions() {
    let builder = || Flock::builder().agent(Mall).agent(Haggler).agent(Grader);
    on_both_stores(builder, async |site| {
        site.order(60).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(site.flock.inbox().await.unwrap().len(), 2);
        site.flock.cancel("c").await.unwrap();
        tokio::time::sleep(HOUR).await;
        assert_eq!((site.state().await, site.effects.list().len()), (CascadeState::Cancelled, 0));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn inner_usage_counts_once_towards_the_outer_cascade_and_its_budget() {
    let builder = || Flock::builder().agent(Guess).engine(model(1)).cascade_budget(Budget::new().tokens(2000));
    on_both_stores(builder, async |site| {
        for turn in 1..=2 {
            site.flock.publish(Order(turn)).correlation_id("c").await.unwrap();
            let used = site.flock.wait("c").await.unwrap().usage();
            assert_eq!((used.calls(), used.input_tokens()), (turn.into(), Some(500 * u64::from(turn))));
            assert_eq!(site.flock.status("c").await.unwrap().usage(), used);
        }
        site.order(3).await;
        let failed = site.flock.wait("c").await.unwrap_err();
        assert_eq!(failed.report().failures()[0].kind(), FailureKind::Budget, "{failed}");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_builder_gives_inner_agents_engines_by_agent_by_path_and_through_their_caller() {
    let two_uses = || Flock::builder().agent(Guess.named("a")).agent(Guess.named("b"));
    for (builder, expected) in [
        (two_uses().engine_for(Guesser, model(1)), [1, 1]),
        (two_uses().engine(model(1)).engine_for("b/guesser", model(2)), [1, 2]),
        (two_uses().engine(model(1)).engine_for("a", model(3)), [3, 1]),
        (two_uses().replace(Guesser, async |_| Ok(Price(4))), [4, 4]),
        (two_uses().replace(Guess.named("a"), async |_| Ok(Price(5))).engine_for("b", model(6)), [5, 6]),
    ] {
        let flock = builder.build().await.unwrap();
        flock.publish(Order(1)).await.unwrap();
        flock.run_until_idle().await.unwrap();
        let mut prices = flock.get_by_type::<Price>().await.unwrap();
        prices.sort_by_key(|price| price.produced_by().to_owned());
        assert_eq!(Vec::from_iter(prices.iter().map(|price| price.0)), expected);
    }
    let error = Flock::builder().agent(Guess).agent(Pricer).build().await.unwrap_err().to_string();
    assert!(
        error.contains("`guess/guesser` needs an engine") && error.contains("`pricer/net` takes `State"),
        "{error}"
    );
}

#[tokio::test(start_paused = true)]
async fn pruning_takes_a_call_only_with_the_cascade_around_it() {
    on_both_stores(
        || Flock::builder().agent(Pricer).agent(Haggler),
        async |site| {
            site.order(1).await;
            site.flock.wait("c").await.unwrap();
            let stored = async || site.flock.query(Query::new().with_inner()).await.unwrap().len();
            let (before, tomorrow) = (stored().await, SystemTime::now() + 24 * HOUR);
            assert_eq!((site.flock.prune(tomorrow).await.unwrap(), stored().await), (0, before));
            site.flock.cancel("c").await.unwrap();
            site.flock.run_until_idle().await.unwrap();
            assert_eq!((site.flock.prune(tomorrow).await.unwrap(), stored().await), (1, 0));
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn retention_takes_no_result_from_a_caller_and_bounds_the_calls() {
    let builder = Flock::builder().agent(Mall).retention(Retention::at_most(20));
    let site = Site::open(builder, None, Effects::default()).await;
    let mut events = site.flock.events();
    site.flock.publish_many((1..=40).map(|nth| Order(1 + nth % 3))).await.unwrap();
    site.flock.run_until_idle().await.unwrap();
    let mut prices = 0;
    while prices < 40 {
        let event = events.next().await.unwrap();
        prices += u32::from(matches!(event, Event::Published(it) if !it.is_inner() && it.type_name() == "Price"));
    }
    for _ in 0..100 {
        site.flock.publish(Order(1)).await.unwrap();
        site.flock.run_until_idle().await.unwrap();
    }
    let kept = site.flock.query(Query::new().with_inner()).await.unwrap().len();
    assert!(kept <= 40, "{kept}");
}

#[tokio::test(start_paused = true)]
async fn invoke_runs_the_inner_workflow_and_says_what_it_cannot_wait_for() {
    let builder = || Flock::builder().agent(Mall).agent(Haggler).agent(Grader);
    on_both_stores(builder, async |site| {
        assert_eq!(site.flock.invoke(Mall, Order(2)).await.unwrap(), Price(202));
        let error = site.flock.invoke(Mall, Order(13)).await.unwrap_err().to_string();
        assert!(error.contains("no price for 13"), "{error}");
        for error in [site.flock.invoke(Haggler, Order(1)).await, site.flock.invoke(Grader, Order(1)).await] {
            assert!(error.unwrap_err().to_string().contains("`invoke` cannot wait"));
        }
        let error = site.flock.invoke(Pricer, Order(1)).await.unwrap_err().to_string();
        assert!(error.contains("must be in the flock"), "{error}");
        tokio::time::sleep(HOUR).await;
        assert!(site.all::<Price>().await.is_empty());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_workflow_of_an_error_handler_runs_although_the_budget_is_used_up() {
    #[agent(consumes(flock::WorkflowError), publishes(Price), calls(Shop))]
    async fn alert(_error: &flock::WorkflowError, ctx: Ctx) -> flock::Result<Price> {
        ctx.call(Shop, Order(2)).await
    }

    let builder = || Flock::builder().agent(Pricer).agent(alert).cascade_budget(Budget::new().runs(1));
    on_both_stores(builder, async |site| {
        site.order(1).await;
        assert!(site.failure().await.starts_with("pricer failed"));
        assert_eq!(site.all::<Price>().await, [Price(202)]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_body_passes_an_unsure_decision_on_as_it_is() {
    #[workflow(inputs(Order), agents(grade), outputs(Decision<Tier>))]
    struct Judging;
    #[agent(consumes(Order), publishes(Decision<Tier>), workflow = Judging)]
    struct Judge;

    on_both_stores(
        || Flock::builder().agent(Judge),
        async |site| {
            site.order(1).await;
            site.flock.wait("c").await.unwrap();
            assert!(site.all::<Decision<Tier>>().await[0].is(Tier::UNSURE));
        },
    )
    .await;
}
