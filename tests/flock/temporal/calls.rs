//! `call`, in a process that runs no agent.

use std::time::Duration;

use flock::prelude::*;
use flock::{Decision, Error, FlockBuilder};

use super::Place;
use crate::scene::*;

#[agent(consumes(A), publishes(B, fan_out = 0..))]
async fn split(a: &A) -> Result<Vec<B>, String> {
    sleep_ms(a.k.into()).await;
    if a.v == 13 { Err("unlucky".to_owned()) } else { Ok((0..3).map(|nth| b(10 * a.v + nth)).collect()) }
}

#[agent(consumes(B, batch(size = 7)), publishes(C, fan_out = each))]
async fn copy(all: Vec<B>) -> Vec<C> {
    all.iter().map(|b| C { k: 0, v: b.v }).collect()
}

#[decision]
enum Team {
    Billing,
    Tech,
}

#[agent(consumes(D), decides(Team, threshold = 0.8))]
async fn triage(_: &D) -> Decision<Team> {
    Decision::new([(Team::Billing, 0.5)])
}

#[agent(consumes(D, when(Team::Tech)), publishes(C), asks(B -> B))]
async fn tech(d: &D, ctx: Ctx) -> flock::Result<C> {
    Ok(C { k: 0, v: ctx.ask(b(d.v)).await?.v })
}

/// A worker, and the flock that calls.
async fn pair(place: &Place, builder: fn() -> FlockBuilder) -> (Flock, Flock) {
    let worker = place.on(builder()).await.build().await.unwrap();
    (worker, place.with(builder(), place.temporal().client_only()).await.build().await.unwrap())
}

async fn until_inbox_has(flock: &Flock, count: usize) -> Vec<flock::InboxItem> {
    let poll = async {
        loop {
            let inbox = flock.inbox().await.unwrap();
            if inbox.len() == count {
                return inbox;
            }
            sleep_ms(20).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.unwrap()
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn each_call_gets_its_own_answer_or_failure_through_a_batch() {
    let place = Place::new().await;
    let (_worker, front) = pair(&place, || Flock::builder().agent(split).agent(copy)).await;
    let calls: Vec<_> = (0..20).map(|v| tokio::spawn(front.call::<Vec<C>>(a(v)).into_future())).collect();
    for (v, call) in (0..).zip(calls) {
        match call.await.unwrap() {
            Err(Error::RunsFailed(failed)) => assert_eq!((v, &*failed.to_string()), (13, "split failed: unlucky")),
            copies => assert!(copies.unwrap().iter().map(|c| c.v).eq(10 * v..10 * v + 3) && v != 13),
        }
    }
    assert_eq!(front.run_until_idle().await.unwrap().to_string(), "nothing failed, waits or expired");
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_call_waits_for_people_and_a_drop_withdraws_what_they_are_asked() {
    let place = Place::new().await;
    let (worker, front) = pair(&place, || Flock::builder().agent(triage).agent(tech)).await;
    let call = tokio::spawn(front.call::<C>(D { k: 0, v: 1 }).into_future());
    worker.answer(until_inbox_has(&worker, 1).await[0].id(), Team::Tech).await.unwrap();
    worker.answer(until_inbox_has(&worker, 1).await[0].id(), b(5)).await.unwrap();
    assert_eq!(call.await.unwrap().unwrap().v, 5);

    let dropped = tokio::spawn(front.call::<C>(D { k: 0, v: 2 }).into_future());
    until_inbox_has(&worker, 1).await;
    dropped.abort();
    until_inbox_has(&worker, 0).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_drop_cancels_also_during_the_publish() {
    let place = Place::new().await;
    let (_worker, front) = pair(&place, || Flock::builder().agent(split)).await;
    for (cascade, patience) in [("at once", Duration::ZERO), ("later", Duration::from_secs(1))] {
        let mut events = front.events();
        let call = front.call::<Vec<B>>(A { k: 600_000, v: 1 }).correlation_id(cascade);
        assert!(tokio::time::timeout(patience, call).await.is_err());
        let cancelled = async { while !matches!(events.next().await.unwrap(), flock::Event::Cancelled(_)) {} };
        tokio::time::timeout(Duration::from_secs(60), cancelled).await.unwrap();
        assert_eq!(front.status(cascade).await.unwrap().state(), CascadeState::Cancelled);
    }
}
