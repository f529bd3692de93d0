//! Questions, deadlines and budgets when several processes share the work.

use flock::prelude::*;
use flock::{BoxError, Budget, Error};
use flock_temporal::unstable::replay;

use super::budgets::Bidder;
use super::decisions::{Team, Ticket, routed, routing};
use super::*;
use crate::temporal::Place;
use crate::temporal::history::{fixtures, replay_site};

#[agent(consumes(Claim), publishes(Payout), asks(Offer -> Verdict), retries = 1)]
async fn settle(claim: &Claim, ctx: Ctx, effects: State<Effects>) -> Result<Payout, BoxError> {
    let quote = async {
        effects.add(claim.0);
        Ok::<_, BoxError>(claim.0)
    };
    let cents = ctx.step("quote", quote).await?;
    if ctx.attempt() == 1 {
        return Err("a passing fault".into());
    }
    let limit = if cents == 0 { Duration::from_secs(1) } else { HOUR };
    let verdict = ctx.ask(Offer(cents)).within(limit).await?;
    Ok(Payout(verdict.map_or(0, |verdict| if verdict.0 { cents } else { 1 })))
}

async fn node(place: &Place, effects: &Effects) -> Flock {
    place.on(Flock::builder().agent(settle).state(effects.clone())).await.build().await.unwrap()
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn any_process_answers_cancels_or_expires_a_question_and_nothing_is_left() {
    let (place, effects) = (Place::new().await, Effects::default());
    let (one, other) = (node(&place, &effects).await, node(&place, &effects).await);
    for (cascade, cents) in [("answered", 5), ("cancelled", 6), ("expired", 0)] {
        one.publish(Claim(cents)).correlation_id(cascade).await.unwrap();
    }
    one.run_until_idle().await.unwrap();
    let status = other.status("answered").await.unwrap();
    assert_eq!((status.state(), status.waiting().len()), (CascadeState::Waiting, 1));

    let withdrawn = other.inbox().correlation_id("cancelled").await.unwrap().remove(0);
    other.cancel("cancelled").await.unwrap();
    assert!(matches!(one.answer(withdrawn.id(), Verdict(true)).await, Err(Error::QuestionClosed { .. })));

    let item = other.inbox().correlation_id("answered").await.unwrap().remove(0);
    let (yes, no) = tokio::join!(one.answer(item.id(), Verdict(true)), other.answer(item.id(), Verdict(false)));
    let expected = if yes.is_ok() { 5 } else { 1 };
    assert!(matches!(yes.and(no), Err(Error::QuestionClosed { is_answered: true, .. })));
    while other.get_by_type::<Payout>().await.unwrap().len() < 2 {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let mut paid = payouts(&other).await;
    paid.sort_unstable();
    assert_eq!((paid, effects.list().len()), (vec![0, expected], 3));
    assert_eq!(other.status("answered").await.unwrap().runs()[0].attempts(), 2);
    assert_eq!(place.entries().await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn waiting_runs_are_carried_into_a_new_history() {
    let (place, effects) = (Place::new().await, Effects::default());
    let builder = Flock::builder().agent(settle).state(effects.clone());
    let flock = place.with(builder, place.temporal().max_history(50)).await.build().await.unwrap();
    flock.publish_many((1..=30).map(Claim)).correlation_id("c").await.unwrap();
    let first = flock.run_until_idle().await.unwrap().waiting().len();
    let page = flock.inbox().limit(10).await.unwrap();
    let rest = flock.inbox().after(page[9].position()).await.unwrap();
    assert_eq!((first, rest.len()), (30, 20));
    for item in page.iter().chain(&rest) {
        flock.answer(item.id(), Verdict(true)).await.unwrap();
    }
    assert_eq!((payouts(&flock).await.iter().sum::<u32>(), effects.list().len()), (465, 30));
    assert!(place.histories("cascade/c").await.len() > 1);
    assert_eq!(place.entries().await, [""; 0]);
}

/// Changing it means recording again, which says nothing about cascades in flight.
fn recorded() -> FlockBuilder {
    #[agent(consumes(Claim, maybe(Payout), deadline = "1h"))]
    async fn close(_claim: &Claim, _payout: Option<&Payout>) {}

    Flock::builder().agent(settle).agent(close).state(Effects::default())
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn fresh_histories_of_waiting_runs_replay() {
    let place = Place::new().await;
    let flock = place.with(recorded(), place.temporal().max_history(50)).await.build().await.unwrap();
    flock.publish_many((1..=4).map(Claim)).correlation_id("c").await.unwrap();
    for item in inbox_once_idle(&flock).await {
        flock.answer(item.id(), Verdict(true)).await.unwrap();
    }
    assert_eq!(payouts(&flock).await.len(), 4);
    assert_eq!(flock.runs(flock::store::RunQuery::new().agent("close")).await.unwrap().len(), 4);
    replay_site(&place, &flock, "cascade/c").await;
}

#[tokio::test]
async fn recorded_histories_of_waiting_runs_replay() {
    let flock = recorded().build().await.unwrap();
    for file in fixtures("waiting-5") {
        replay(&flock, &std::fs::read(&file).unwrap()).await.unwrap_or_else(|error| panic!("{file:?}: {error}"));
    }
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_person_routes_what_a_model_was_unsure_of() {
    let place = Place::new().await;
    let flock = place.on(routing().state(Effects::default())).await.build().await.unwrap();
    flock.publish(Ticket(5)).await.unwrap();
    flock.answer(only_question(&flock).await.id(), Team::Tech).await.unwrap();
    assert_eq!(routed(&flock).await, ["anyone", "tech"]);
    assert_eq!(place.entries().await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn the_flocks_budget_counts_what_all_its_processes_have_used() {
    async fn bid(request: EngineRequest) -> flock::Result<EngineReply> {
        request.reserve_call("m", 400, 400).await?.charge(flock::Charge::Tokens { input: 500, output: 500 });
        Ok(EngineReply::new().with(Offer(1)))
    }

    let place = Place::new().await;
    let mut outcomes = Vec::new();
    for resets in [false, false, false, true] {
        let builder = Flock::builder().agent(Bidder).engine(bid).budget(Budget::new().tokens(2000));
        let flock = place.on(builder).await.build().await.unwrap();
        if resets {
            flock.reset_budget().await.unwrap();
        }
        flock.publish(Claim(0)).await.unwrap();
        outcomes.push(flock.run_until_idle().await.is_ok());
        flock.shutdown().await.unwrap();
    }
    assert_eq!(outcomes, [true, true, false, true]);
}
