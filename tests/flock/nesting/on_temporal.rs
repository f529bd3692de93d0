//! Inner workflows when several processes share the work.

use flock::temporal::Temporal;
use flock::{AnyArtifact, Budget, Event, FailureKind, FlockComponent};
use flock_temporal::unstable::replay;

use super::calls::{Basket, Bill, buy, side_by_side};
use super::crashes::{Till, checkout, quickest, unpack};
use super::endings::flat_rate;
use super::reach::{Grader, Guess, Haggler, Tier, Verdict, model};
use super::*;
use crate::scene::sleep_ms;
use crate::temporal::Place;
use crate::temporal::history::{fixtures, replay_site};

async fn node(place: &Place, builder: FlockBuilder, temporal: Temporal) -> Site {
    Site::open(place.with(builder, temporal).await, None, Effects::default()).await
}

/// Two processes of one flock, both of which work.
async fn two_nodes(builder: impl Fn() -> FlockBuilder) -> (Place, Site, Site) {
    let place = Place::new().await;
    let one = node(&place, builder(), place.temporal()).await;
    let other = node(&place, builder(), place.temporal()).await;
    (place, one, other)
}

async fn assert_no_entry_is_left(place: &Place, site: &Site) {
    site.assert_nothing_is_left().await;
    assert_eq!(place.entries().await, [""; 0]);
}

async fn until_run_of(agent: &str, site: &Site) {
    while site.flock.runs(RunQuery::new().agent(agent)).await.unwrap().is_empty() {
        sleep_ms(20).await;
    }
}

/// Notes who has made each artifact that components hear of.
struct Listener(Effects);

impl FlockComponent for Listener {
    async fn artifact_published(&self, _: &Flock, artifact: &AnyArtifact) {
        self.0.add(artifact.produced_by());
    }
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_cascade_with_calls_two_deep_is_active_and_unsettled_until_it_has_its_output() {
    let heard = Effects::default();
    let (place, one, other) = two_nodes(|| Flock::builder().agent(Mall).component(Listener(heard.clone()))).await;
    let mut events = other.flock.events();
    one.order(1).await;
    let has_price = async || assert_eq!(other.all::<Price>().await, [Price(101)]);
    let by_status = async {
        while other.state().await == CascadeState::Active {}
        has_price().await;
    };
    let by_event = async {
        while !matches!(events.next().await.unwrap(), Event::Settled(cascade) if cascade == "c") {}
        has_price().await;
    };
    let by_waiting = async {
        other.flock.wait("c").await.unwrap();
        has_price().await;
    };
    tokio::join!(by_status, by_event, by_waiting);

    let status = other.flock.status("c").await.unwrap();
    assert_eq!((status.state(), status.runs().len()), (CascadeState::Completed, 5));
    assert_eq!([one.effects.list(), other.effects.list()].concat(), ["net 1"]);
    assert_no_entry_is_left(&place, &one).await;
    assert_no_entry_is_left(&place, &other).await;
    assert_eq!(heard.list(), ["external", "mall"]);
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn calls_side_by_side_each_get_their_own_result_and_one_that_is_not_awaited_ends() {
    let (place, one, other) = two_nodes(|| Flock::builder().agent(side_by_side)).await;
    buy(&one, [3, 1, 3, 2, 1, 1]).await;
    other.flock.wait("c").await.unwrap();
    assert_eq!(other.all::<Bill>().await, [Bill(vec![303, 101, 303, 202, 101, 101])]);
    assert_eq!(one.effects.list().len() + other.effects.list().len(), 6);

    buy(&one, [3600, 0]).await;
    assert!(other.failure().await.contains("side_by_side/Pricing/sum let Net"));
    assert_no_entry_is_left(&place, &one).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn another_process_answers_a_question_and_an_unsure_decision_inside() {
    let (place, one, other) = two_nodes(|| checkout().agent(Haggler).agent(Grader)).await;
    buy(&one, [7]).await;
    one.flock.wait("c").await.unwrap();
    let items = other.flock.inbox().correlation_id("c").await.unwrap();
    let [question, unsure] = ["haggler/haggle", "grader/grade"].map(|name| items.iter().find(|it| it.agent() == name));

    assert_eq!(other.state().await, CascadeState::Waiting);
    other.flock.answer(question.unwrap().id(), Verdict(true)).await.unwrap();
    one.flock.wait("c").await.unwrap();
    assert_eq!((one.state().await, one.all::<Price>().await), (CascadeState::Waiting, vec![Price(7)]));
    other.flock.answer(unsure.unwrap().id(), Tier::Dear).await.unwrap();
    one.flock.wait("c").await.unwrap();
    assert_eq!((one.state().await, one.all::<Bill>().await), (CascadeState::Completed, vec![Bill(vec![7, 907])]));
    assert_no_entry_is_left(&place, &one).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn an_inner_failure_is_reported_once_and_each_retry_calls_anew() {
    #[agent(consumes(Basket), publishes(Bill), workflow = super::crashes::Billing, retries = 1)]
    struct Persistent;

    let (place, one, other) = two_nodes(|| Flock::builder().agent(Persistent)).await;
    buy(&one, [1, 0]).await;
    let failure = other.failure().await;
    assert!(failure.starts_with("persistent failed") && failure.contains("persistent/pricer/sum let Net"), "{failure}");
    one.flock.retry(&one.flock.status("c").await.unwrap().failures()[0]).await.unwrap();
    assert_eq!(one.failure().await, other.failure().await);
    assert_eq!(one.flock.runs(RunQuery::new().agent("persistent/unpack")).await.unwrap().len(), 4);
    assert_no_entry_is_left(&place, &one).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn cancelling_stops_inner_runs_and_withdraws_inner_questions() {
    let (place, one, other) = two_nodes(|| Flock::builder().agent(Mall).agent(Haggler).agent(Grader)).await;
    one.order(3600).await;
    until_run_of("mall/pricer/tax", &one).await;
    while one.flock.inbox().await.unwrap().len() < 2 {
        sleep_ms(20).await;
    }
    other.flock.cancel("c").await.unwrap();
    assert!(one.flock.inbox().await.unwrap().is_empty());
    one.flock.wait("c").await.unwrap();
    assert_eq!(one.state().await, CascadeState::Cancelled);
    assert_no_entry_is_left(&place, &one).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn cancelling_a_call_that_waits_fails_its_caller() {
    for builder in [|| Flock::builder().agent(Haggler), || Flock::builder().agent(Grader)] {
        let (place, one, other) = two_nodes(builder).await;
        one.order(1).await;
        one.flock.wait("c").await.unwrap();
        let call = one.flock.status("c").await.unwrap().waiting()[0].correlation_id().clone();
        other.flock.cancel(&call).await.unwrap();
        assert!(other.failure().await.contains("cancelled"), "{call}");
        assert_no_entry_is_left(&place, &one).await;
    }
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_caller_that_loses_a_race_takes_its_calls_with_it() {
    let racers = || Flock::builder().agent(Mall).agent(Haggler).agent(Grader).agent(flat_rate).agent(quickest);
    let (place, one, other) = two_nodes(racers).await;
    one.order(3600).await;
    other.flock.wait("c").await.unwrap();
    assert_eq!((other.state().await, other.all::<Bill>().await), (CascadeState::Completed, vec![Bill(vec![1])]));
    assert_no_entry_is_left(&place, &one).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn each_member_of_a_batch_waits_for_its_call_which_goes_on_until_all_are_cancelled() {
    #[workflow(inputs(Order), agents(Haggler), outputs(Price))]
    struct Bazaar;

    #[agent(consumes(Order, batch(size = 3)), publishes(Price), calls(Bazaar))]
    async fn in_bulk(orders: Vec<Order>, ctx: Ctx) -> flock::Result<Price> {
        ctx.call(Bazaar, Order(orders.iter().map(|order| order.0).sum())).await
    }

    let (place, one, other) = two_nodes(|| Flock::builder().agent(in_bulk)).await;
    for member in ["a", "b", "c", "x", "y", "z"] {
        one.flock.publish(Order(2)).correlation_id(member).await.unwrap();
    }
    one.flock.run_until_idle().await.unwrap();
    for member in ["a", "x", "y", "z"] {
        other.flock.cancel(member).await.unwrap();
    }
    one.flock.run_until_idle().await.unwrap();
    assert_eq!((other.state().await, other.flock.inbox().await.unwrap().len()), (CascadeState::Waiting, 1));
    let [item] = other.flock.inbox().correlation_id("c").await.unwrap().try_into().unwrap();
    other.flock.answer(item.id(), Verdict(true)).await.unwrap();
    other.flock.wait("c").await.unwrap();
    assert_eq!((other.state().await, other.all::<Price>().await), (CascadeState::Completed, vec![Price(6)]));
    assert_no_entry_is_left(&place, &one).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_call_starts_its_partial_batch_and_waits_for_an_embargo() {
    #[agent(consumes(Order, batch(size = 9)), publishes(Net, visibility = After("10s", then = Public)))]
    async fn pool(orders: Vec<Order>) -> Net {
        Net(orders.iter().map(|order| order.0).sum())
    }

    #[agent(consumes(Net), publishes(Price))]
    async fn untaxed(amount: &Net) -> Price {
        Price(amount.0)
    }

    #[workflow(inputs(Basket), agents(unpack, pool, untaxed), outputs(Price))]
    struct Pooling;

    #[agent(consumes(Basket), publishes(Price), calls(Pooling))]
    async fn patient(basket: &Basket, ctx: Ctx) -> flock::Result<Price> {
        ctx.call(Pooling, basket.clone()).await
    }

    let (place, one, other) = two_nodes(|| Flock::builder().agent(patient)).await;
    buy(&one, [1, 2]).await;
    one.flock.run_until_idle().await.unwrap();
    assert_eq!(other.state().await, CascadeState::Waiting);
    other.flock.wait("c").await.unwrap();
    assert_eq!(other.all::<Price>().await, [Price(3)]);
    assert_no_entry_is_left(&place, &one).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn invoke_runs_the_inner_workflow_and_says_what_it_cannot_wait_for() {
    let (place, one, _other) = two_nodes(|| Flock::builder().agent(Mall).agent(Haggler).agent(Grader)).await;
    assert_eq!(one.flock.invoke(Mall, Order(1)).await.unwrap(), Price(101));
    let error = one.flock.invoke(Mall, Order(0)).await.unwrap_err().to_string();
    assert!(error.contains("mall/pricer/sum let Net"), "{error}");
    for error in [one.flock.invoke(Haggler, Order(1)).await, one.flock.invoke(Grader, Order(1)).await] {
        assert!(error.unwrap_err().to_string().contains("`invoke` cannot wait"));
    }
    // What is left of those two calls is cancelled in the background.
    while !one.flock.inbox().await.unwrap().is_empty() {
        sleep_ms(20).await;
    }
    assert!(one.all::<Price>().await.is_empty());
    assert_no_entry_is_left(&place, &one).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn inner_usage_counts_once_towards_the_outer_cascade_and_its_budget() {
    let builder = || Flock::builder().agent(Guess).engine(model(1)).cascade_budget(Budget::new().tokens(2000));
    let (_place, one, other) = two_nodes(builder).await;
    for turn in 1..=2 {
        one.flock.publish(Order(turn)).correlation_id("c").await.unwrap();
        let used = other.flock.wait("c").await.unwrap().usage();
        assert_eq!((used.calls(), used.input_tokens()), (turn.into(), Some(500 * u64::from(turn))));
        assert_eq!(one.flock.status("c").await.unwrap().usage(), used);
    }
    one.order(3).await;
    let failed = other.flock.wait("c").await.unwrap_err();
    assert_eq!(failed.report().failures()[0].kind(), FailureKind::Budget, "{failed}");
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn inner_agents_run_on_the_queue_of_their_caller_unless_they_have_their_own() {
    let place = Place::new().await;
    let builder = || checkout().agent(Mall).agent(Pricer);
    let temporal =
        || place.temporal().queue_for(Mall, "malls").queue_for(Pricer, "malls").queue_for("pricer/net", "gpu");
    // It would not build without a state, if it were to run a `net`.
    let main = place.with(builder(), temporal()).await.build().await.unwrap();
    let malls = node(&place, builder(), temporal().work_on(["malls"])).await;
    let gpu = node(&place, builder(), temporal().work_on(["gpu"])).await;
    buy(&gpu, [1; 4]).await;
    main.wait("c").await.unwrap();
    assert_eq!((malls.effects.list().len(), gpu.effects.list().len()), (4, 4));

    let refused = place.with(builder(), place.temporal().client_only().queue_for(net, "gpu")).await.build().await;
    assert!(refused.unwrap_err().to_string().contains("give its path, \"pricer/net\""));
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn open_calls_are_carried_into_a_new_history() {
    let place = Place::new().await;
    let site = node(&place, checkout().agent(Haggler).agent(Grader), place.temporal().max_history(50)).await;
    buy(&site, 1..=10).await;
    site.flock.wait("c").await.unwrap();
    let earlier = place.histories("cascade/c").await.len();
    answer_all(&site).await;
    site.flock.wait("c").await.unwrap();
    assert_eq!(site.all::<Bill>().await, [Bill((1..=10).flat_map(|order| [order, 900 + order]).collect())]);
    assert!(earlier > 1 && place.histories("cascade/c").await.len() > earlier);
    assert_no_entry_is_left(&place, &site).await;
}

async fn answer_all(site: &Site) {
    for item in site.flock.inbox().await.unwrap() {
        match item.decision() {
            Some(_) => _ = site.flock.answer(item.id(), Tier::Dear).await.unwrap(),
            None => _ = site.flock.answer(item.id(), Verdict(true)).await.unwrap(),
        }
    }
}

/// Changing it means recording again, which says nothing about cascades in flight.
fn recorded() -> FlockBuilder {
    Flock::builder().agent(Till).agent(side_by_side).agent(unpack).agent(Grader)
}

/// It has calls two deep, calls that get stuck, one that is abandoned, and unsure decisions.
#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn fresh_histories_of_calls_replay() {
    let place = Place::new().await;
    let site = node(&place, recorded(), place.temporal().max_history(150)).await;
    buy(&site, [5, 0]).await;
    site.flock.wait("c").await.unwrap_err();
    answer_all(&site).await;
    assert_eq!(site.flock.wait("c").await.unwrap_err().report().failures().len(), 3);
    assert_eq!(site.all::<Price>().await, [Price(905)]);
    assert_no_entry_is_left(&place, &site).await;
    replay_site(&place, &site.flock, "cascade/c").await;
}

#[tokio::test]
async fn recorded_histories_of_calls_replay() {
    let flock = recorded().state(Effects::default()).build().await.unwrap();
    for file in fixtures("calls-6") {
        replay(&flock, &std::fs::read(&file).unwrap()).await.unwrap_or_else(|error| panic!("{file:?}: {error}"));
    }
}
