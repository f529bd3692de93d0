//! A call goes on while a person is asked.

use flock::Decision;
use tokio::time::Instant;

use super::*;

/// The question and the answer have the type of its output.
#[agent(consumes(A), publishes(B), asks(B -> B))]
async fn asker(a: &A, ctx: Ctx) -> flock::Result<B> {
    let answer: Option<B> = ctx.ask(b(a.v)).within(48 * HOUR).await?;
    Ok(b(answer.map_or(0, |answer| answer.v + 1)))
}

#[decision]
enum Team {
    Billing,
    Tech,
}

#[agent(consumes(A), decides(Team, threshold = 0.8))]
async fn triage(_: &A) -> Decision<Team> {
    Decision::new([(Team::Billing, 0.5)])
}

#[agent(consumes(A, when(Team::Tech)), publishes(B))]
async fn tech(a: &A) -> B {
    b(a.v)
}

fn asking() -> FlockBuilder {
    Flock::builder().agent(asker)
}

fn deciding() -> FlockBuilder {
    Flock::builder().agent(triage).agent(tech)
}

/// On both stores, with a question and with an unsure decision.
fn all_that_wait() -> impl Iterator<Item = FlockBuilder> {
    on_both_stores(asking).into_iter().chain(on_both_stores(deciding))
}

#[tokio::test(start_paused = true)]
async fn neither_the_question_nor_the_answer_is_an_output() {
    for builder in on_both_stores(asking) {
        let flock = builder.build().await.unwrap();
        let answered = begin(flock.call::<B>(a(1))).await;
        let unanswered = begin(flock.call::<B>(a(2))).await;
        tokio::time::sleep(HOUR).await;
        flock.answer(flock.inbox().await.unwrap()[0].id(), b(10)).await.unwrap();
        let answered_at = Instant::now();
        assert_eq!(answered.await.unwrap().unwrap(), b(11));
        assert_eq!(answered_at.elapsed(), Duration::ZERO);
        assert_eq!(unanswered.await.unwrap().unwrap(), b(0));
    }
}

#[tokio::test(start_paused = true)]
async fn an_unsure_decision_waits_for_its_person() {
    for (choice, outputs) in [(Team::Tech, vec![b(1)]), (Team::Billing, vec![])] {
        for builder in on_both_stores(deciding) {
            let flock = builder.build().await.unwrap();
            let call = begin(flock.call::<(Vec<B>, Decision<Team>)>(a(1))).await;
            tokio::time::sleep(HOUR).await;
            assert!(!call.is_finished());
            flock.answer(flock.inbox().await.unwrap()[0].id(), choice).await.unwrap();
            let answered_at = Instant::now();
            let (made, decision) = call.await.unwrap().unwrap();
            assert_eq!((&made, decision.choice()), (&outputs, Some(choice)));
            assert_eq!(answered_at.elapsed(), Duration::ZERO);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_does_not_wait_for_the_question_of_another() {
    #[agent(consumes(C), publishes(D))]
    async fn echo(c: &C) -> D {
        D { k: 0, v: c.v }
    }
    for builder in all_that_wait() {
        let flock = builder.agent(echo).build().await.unwrap();
        flock.publish(a(1)).correlation_id("chat").await.unwrap();
        assert_eq!(flock.call::<D>(C { k: 0, v: 5 }).correlation_id("chat").await.unwrap().v, 5);
        assert_eq!(flock.inbox().await.unwrap().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_drop_or_a_cancellation_withdraws_the_question() {
    for builder in all_that_wait() {
        let flock = builder.build().await.unwrap();
        let dropped = begin(flock.call::<Vec<B>>(a(1))).await;
        let cancelled = begin(flock.call::<Vec<B>>(a(2)).correlation_id("case")).await;
        assert_eq!(flock.inbox().await.unwrap().len(), 2);
        dropped.abort();
        flock.cancel("case").await.unwrap();
        let cancelled_at = Instant::now();
        assert!(matches!(cancelled.await.unwrap(), Err(Error::Cancelled(_))));
        assert_eq!(cancelled_at.elapsed(), Duration::ZERO);
        flock.run_until_idle().await.unwrap();
        assert!(flock.inbox().await.unwrap().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_ends_the_call_and_leaves_the_question_to_the_next_flock() {
    for builder in [asking, deciding] {
        let store = MemoryBackend::new();
        let flock = builder().store(store.clone()).build().await.unwrap();
        let call = begin(flock.call::<Vec<B>>(a(1))).await;
        flock.shutdown().await.unwrap();
        let closed_at = Instant::now();
        assert!(matches!(call.await.unwrap(), Err(Error::ShutDown)));
        assert_eq!(closed_at.elapsed(), Duration::ZERO);
        assert_eq!(builder().store(store).build().await.unwrap().inbox().await.unwrap().len(), 1);
    }
}
