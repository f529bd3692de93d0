//! A call of a workflow that has another inside.

use super::*;

#[agent(consumes(A), publishes(B), asks(C -> D))]
async fn inner(a: &A, ctx: Ctx) -> flock::Result<B> {
    match a.v {
        13 => Err(Error::Other("unlucky".into())),
        7 => Ok(b(ctx.ask(C { k: 0, v: 7 }).await?.v)),
        v => Ok(b(v)),
    }
}

#[workflow(inputs(A), agents(inner), outputs(B))]
struct Inner;

/// Gives 0 in place of a failure.
#[agent(consumes(A), publishes(B), calls(Inner))]
async fn outer(a: &A, ctx: Ctx) -> B {
    b(ctx.call::<B, _>(Inner, a.clone()).await.map_or(0, |b| b.v + 100))
}

#[workflow(inputs(A), agents(outer), outputs(B))]
struct Outer;

#[tokio::test(start_paused = true)]
async fn inner_outputs_and_handled_failures_stay_inside() {
    for builder in on_both_stores(Outer::builder) {
        let flock = builder.max_concurrency(1).build().await.unwrap();
        assert_eq!(flock.call::<B>(a(1)).await.unwrap(), b(101));
        assert_eq!(flock.call::<B>(a(13)).await.unwrap(), b(0));
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_question_is_waited_for_and_withdrawn_by_a_drop() {
    for builder in on_both_stores(Outer::builder) {
        let flock = builder.build().await.unwrap();
        let answered = begin(flock.call::<B>(a(7)).correlation_id("chat")).await;
        let dropped = begin(flock.call::<B>(a(7))).await;
        tokio::time::sleep(HOUR).await;
        dropped.abort();
        sleep_ms(1).await;
        let [question] = flock.inbox().await.unwrap().try_into().unwrap();
        flock.answer(question.id(), D { k: 0, v: 5 }).await.unwrap();
        assert_eq!(answered.await.unwrap().unwrap(), b(105));
    }
}
