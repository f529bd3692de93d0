//! A crash after each commit of a nested cascade, and a second one while it recovers, leaves its outcome as it was.

use super::calls::{Basket, Bill, side_by_side};
use super::endings::flat_rate;
use super::reach::{Grader, Haggler, Tier, Verdict};
use super::*;
use crate::stores::faults::{Faults, Faulty};

/// What is done to the cascade once it has begun.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    Answer,
    CancelCascade,
    /// The call that has a question open.
    CancelCall,
}

struct Story {
    agents: fn() -> FlockBuilder,
    basket: &'static [u32],
    then: Then,
}

#[derive(Debug, PartialEq)]
struct Outcome {
    state: CascadeState,
    bills: Vec<Bill>,
    /// The agents that the status has a failure of.
    failed: Vec<String>,
    /// Those of the runs that have ended, at any depth. How far a cancelled call has come is left to chance.
    ran: Vec<String>,
}

impl Story {
    /// It may be repeated from the start, as by a program that does not know how far it has come.
    async fn play(&self, flock: &Flock) {
        flock.publish(Basket(self.basket.to_vec())).id("basket").correlation_id("c").await.unwrap();
        if self.then == Then::CancelCascade {
            tokio::time::sleep(Duration::from_secs(10)).await;
            flock.cancel("c").await.unwrap();
        }
        _ = flock.wait("c").await;
        for item in flock.inbox().await.unwrap() {
            match (self.then, item.answer_type()) {
                (Then::CancelCall, _) => flock.cancel(item.subject().correlation_id()).await.unwrap(),
                (_, "Tier") => _ = flock.answer(item.id(), Tier::Dear).await.unwrap(),
                _ => _ = flock.answer(item.id(), Verdict(true)).await.unwrap(),
            }
        }
        _ = flock.wait("c").await;
        tokio::time::sleep(HOUR).await;
    }

    /// Plays until the store has taken this many commits. False if the story has no more than that.
    async fn crash_after(&self, commits: usize, backend: &MemoryBackend) -> bool {
        let faults = Faults::hanging_after(commits);
        let builder = (self.agents)().state(Effects::default()).store(Faulty(backend.clone(), faults.clone()));
        let has_crashed = tokio::select! {
            biased;
            () = faults.hangs.notified() => true,
            () = async { self.play(&builder.build().await.unwrap()).await } => false,
        };
        tokio::task::yield_now().await;
        has_crashed
    }

    async fn finish(&self, backend: MemoryBackend) -> Outcome {
        let site = Site::open((self.agents)(), Some(backend), Effects::default()).await;
        self.play(&site.flock).await;
        site.assert_nothing_is_left().await;
        let status = site.flock.status("c").await.unwrap();
        let mut ran = Vec::new();
        for run in status.runs() {
            let state = site.flock.status(run.correlation_id()).await.unwrap().state();
            if run.called_by().is_none() || state != CascadeState::Cancelled {
                ran.push(run.agent().to_owned());
            }
        }
        ran.sort_unstable();
        let failed = status.failures().iter().map(|failure| failure.agent().to_owned()).collect();
        Outcome { state: status.state(), bills: site.all().await, failed, ran }
    }

    async fn always_ends_with(&self, state: CascadeState, bill: Option<&[u32]>, failed: &[&str]) {
        let expected = self.finish(MemoryBackend::new()).await;
        assert_eq!(
            (expected.state, &expected.failed),
            (state, &Vec::from_iter(failed.iter().map(|it| it.to_string())))
        );
        assert_eq!(expected.bills, Vec::from_iter(bill.map(|prices| Bill(prices.to_vec()))));
        for first in 1.. {
            for second in 0..4 {
                println!("crashes after {first} commits, and after {second} more");
                let backend = MemoryBackend::new();
                if !self.crash_after(first, &backend).await {
                    return assert!(first > 4);
                }
                self.crash_after(second, &backend).await;
                assert_eq!(self.finish(backend).await, expected);
            }
        }
    }
}

#[agent(consumes(Basket), publishes(Order, fan_out = 0..))]
pub(super) async fn unpack(basket: &Basket) -> Vec<Order> {
    basket.0.iter().copied().map(Order).collect()
}

#[agent(consumes(Basket, all(Price, partial)), publishes(Bill))]
pub(super) async fn add_up(_basket: &Basket, prices: Vec<Price>) -> Bill {
    Bill(prices.iter().map(|price| price.0).collect())
}

#[agent(consumes(Basket, all(Price)), publishes(Bill))]
async fn add_all_up(_basket: &Basket, prices: Vec<Price>) -> Bill {
    Bill(prices.iter().map(|price| price.0).collect())
}

#[workflow(inputs(Basket), agents(unpack, Pricer, add_all_up), outputs(Bill))]
pub(super) struct Billing;

#[agent(consumes(Basket), publishes(Bill), workflow = Billing)]
pub(super) struct Till;

/// One run for each order, whose prices make the bill.
pub(super) fn checkout() -> FlockBuilder {
    Flock::builder().agent(unpack).agent(add_up)
}

#[agent(consumes(Order, first(Price)), publishes(Bill))]
pub(super) async fn quickest(_order: &Order, price: &Price) -> Bill {
    Bill(vec![price.0])
}

#[tokio::test(start_paused = true)]
async fn with_an_all_inside() {
    let story = Story { agents: || Flock::builder().agent(Till), basket: &[3, 1, 2], then: Then::Answer };
    story.always_ends_with(CascadeState::Completed, Some(&[303, 101, 202]), &[]).await;
}

#[tokio::test(start_paused = true)]
async fn with_a_failure_that_blocks_an_all_inside() {
    let story = Story { agents: || Flock::builder().agent(Till), basket: &[1, 13], then: Then::Answer };
    story.always_ends_with(CascadeState::Failed, None, &["till"]).await;
}

#[tokio::test(start_paused = true)]
async fn with_a_failure_and_a_stuck_gate_two_deep() {
    let story = Story { agents: || checkout().agent(Mall), basket: &[13, 2, 0], then: Then::Answer };
    story.always_ends_with(CascadeState::Failed, Some(&[202]), &["mall", "mall"]).await;
}

#[tokio::test(start_paused = true)]
async fn with_a_question_and_an_unsure_decision() {
    let story = Story { agents: || checkout().agent(Haggler).agent(Grader), basket: &[7], then: Then::Answer };
    story.always_ends_with(CascadeState::Completed, Some(&[7, 907]), &[]).await;
}

#[tokio::test(start_paused = true)]
async fn with_calls_side_by_side() {
    let story = Story { agents: || Flock::builder().agent(side_by_side), basket: &[2, 1, 2], then: Then::Answer };
    story.always_ends_with(CascadeState::Completed, Some(&[202, 101, 202]), &[]).await;
}

#[tokio::test(start_paused = true)]
async fn with_an_abandoned_call() {
    let story = Story { agents: || Flock::builder().agent(side_by_side), basket: &[600, 13], then: Then::Answer };
    story.always_ends_with(CascadeState::Failed, None, &["side_by_side"]).await;
}

#[tokio::test(start_paused = true)]
async fn with_a_cancellation() {
    let agents = || checkout().agent(Mall).agent(Haggler).agent(Grader);
    Story { agents, basket: &[600], then: Then::CancelCascade }
        .always_ends_with(CascadeState::Cancelled, None, &[])
        .await;
}

#[tokio::test(start_paused = true)]
async fn with_a_cancelled_call() {
    let story = Story { agents: || checkout().agent(Haggler).agent(Pricer), basket: &[1], then: Then::CancelCall };
    story.always_ends_with(CascadeState::Failed, Some(&[101]), &["haggler"]).await;
}

#[tokio::test(start_paused = true)]
async fn with_callers_that_lose_a_race() {
    let agents = || Flock::builder().agent(unpack).agent(Mall).agent(Grader).agent(flat_rate).agent(quickest);
    Story { agents, basket: &[600], then: Then::Answer }
        .always_ends_with(CascadeState::Completed, Some(&[1]), &[])
        .await;
}
