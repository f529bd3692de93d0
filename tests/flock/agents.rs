//! What an agent takes and returns, and how it is run directly.

use std::sync::atomic::{AtomicU32, Ordering};

use flock::Error;
use flock::prelude::*;

use crate::scene::*;

#[agent(consumes(A), publishes(B))]
async fn double(input: &A) -> B {
    b(input.v * 2)
}

#[agent(consumes(A), publishes(B))]
struct Modelled;

async fn plus_one(request: EngineRequest) -> flock::Result<EngineReply> {
    Ok(EngineReply::new().with(b(request.input::<A>()?.v + 1)))
}

async fn plus_ten(request: EngineRequest) -> flock::Result<EngineReply> {
    Ok(EngineReply::new().with(b(request.input::<A>()?.v + 10)))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_thousand_concurrent_submissions_are_rightly_paired() {
    async fn dawdle(turns: u32) {
        for _ in 0..turns % 17 {
            tokio::task::yield_now().await;
        }
    }
    #[agent(consumes(A), publishes(B))]
    async fn bugs(code: &A) -> B {
        dawdle(code.v * 7).await;
        b(code.v)
    }
    #[agent(consumes(A), publishes(C))]
    async fn security(code: &A) -> C {
        dawdle(code.v * 11 + 5).await;
        C { k: 0, v: code.v }
    }
    #[agent(consumes(B, C), publishes(D))]
    async fn reviewer(found: &B, audit: &C) -> D {
        D { k: found.v, v: audit.v }
    }
    #[workflow(inputs(A), agents(bugs, security, reviewer), outputs(D))]
    struct Review;

    let flock = Review::builder().build().await.unwrap();
    let submit = |v: u32| {
        let flock = flock.clone();
        tokio::spawn(async move {
            flock.publish(a(v)).correlation_id(v.to_string()).await.unwrap();
            flock.wait(v.to_string()).await.unwrap();
        })
    };
    for task in (0..1000).map(submit).collect::<Vec<_>>() {
        task.await.unwrap();
    }
    let reviews = flock.get_by_type::<D>().await.unwrap();
    assert_eq!(reviews.len(), 1000);
    assert!(reviews.iter().all(|review| review.k == review.v && *review.correlation_id() == *review.k.to_string()));
}

#[tokio::test]
async fn an_agent_fn_can_still_be_called() {
    assert_eq!(double(&a(2)).await, b(4));
}

#[tokio::test]
async fn several_gates_give_options_and_counts_give_arrays() {
    #[agent(consumes(A, A), consumes(B), publishes(C))]
    async fn either(pair: Option<[Artifact<A>; 2]>, ctx: Ctx, single: Option<&B>) -> Option<C> {
        assert_eq!(ctx.agent(), "either");
        let v = pair.map(|[first, second]| first.v + second.v).or(single.map(|b| b.v))?;
        (v > 0).then_some(C { k: 0, v })
    }
    let flock = Flock::builder().agent(either).build().await.unwrap();
    flock.publish_many([a(1), a(2)]).await.unwrap();
    flock.publish_many([b(0), b(9)]).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_by_type::<C>().await.unwrap().iter().map(|c| c.v).collect::<Vec<_>>(), [3, 9]);
}

#[tokio::test]
async fn an_agents_own_engine_comes_before_the_flocks() {
    #[agent(consumes(A), publishes(B), engine = plus_ten)]
    struct Own;
    let builder = Flock::builder().agent(Modelled).agent(Own).agent(Modelled.named("copy"));
    let flock = builder.engine(plus_one).engine_for(Modelled.named("copy"), plus_ten).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let made = flock.get_by_type::<B>().await.unwrap();
    let made: Vec<_> = made.iter().map(|b| (b.produced_by(), b.v)).collect();
    assert_eq!(made, [("modelled", 1), ("own", 10), ("copy", 10)]);
    assert_eq!(flock.invoke(Modelled.named("copy"), a(0)).await.unwrap(), b(10));
}

#[tokio::test]
async fn a_fn_can_ask_the_engine_and_read_its_ancestors() {
    #[agent(consumes(B), publishes(C))]
    async fn middle(_input: &B) -> C {
        C { k: 0, v: 0 }
    }
    #[agent(consumes(C), publishes(D))]
    async fn last(ctx: Ctx, _input: &C) -> flock::Result<D> {
        let root = ctx.ancestor::<A>().await?.unwrap();
        assert!(ctx.ancestor::<D>().await?.is_none());
        Ok(D { k: root.v, v: ctx.generate::<B>(&root).await?.v })
    }
    let flock = Flock::builder().agent(double).agent(middle).agent(last).engine(plus_one).build().await.unwrap();
    flock.publish(a(5)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(*flock.get_by_type::<D>().await.unwrap()[0], D { k: 5, v: 6 });
    assert_eq!(flock.get_by_type::<B>().await.unwrap().len(), 1, "what is generated is not published");
}

#[tokio::test]
async fn invoke_publishes_only_when_asked() {
    #[agent(consumes(A, B), publishes(C, D))]
    async fn sum(a: A, b: B) -> (C, Option<D>) {
        (C { k: 0, v: a.v + b.v }, None)
    }
    let scene = Scene::new(agents!(After(consumes(C)))).await;
    assert_eq!(scene.flock.invoke(sum, (a(1), b(2))).await.unwrap(), (C { k: 0, v: 3 }, None));
    assert!(scene.fired("after").await.is_empty());
    scene.flock.invoke(sum, (a(1), b(2))).publish_outputs(true).await.unwrap();
    assert_eq!(scene.fired("after").await.len(), 1);
    assert_eq!(scene.flock.get_by_type::<C>().await.unwrap()[0].produced_by(), "sum");
    assert!(scene.flock.get_by_type::<A>().await.unwrap().is_empty());
}

mod other {
    use super::*;

    #[agent(consumes(A), publishes(B))]
    pub(super) async fn twin(_: &A) -> B {
        b(2)
    }
}

#[agent(consumes(A), publishes(B))]
async fn twin(_: &A) -> B {
    b(1)
}

#[tokio::test]
async fn invoke_runs_the_agent_that_it_is_given_and_not_another_of_its_name() {
    let flock = Flock::builder().agent(twin).build().await.unwrap();
    assert_eq!(flock.invoke(other::twin, a(0)).await.unwrap().v, 2);
    assert_eq!(flock.invoke(twin, a(0)).await.unwrap().v, 1);
}

#[tokio::test]
async fn invoke_names_what_it_lacks() {
    let flock = Flock::builder().build().await.unwrap();
    let error = flock.invoke(Modelled, a(0)).await.unwrap_err();
    assert!(matches!(&error, Error::Misconfigured(why) if why.contains("`modelled` needs an engine")), "{error}");
}

#[tokio::test]
async fn best_of_keeps_the_highest_score_among_the_candidates_that_succeed() {
    #[agent(consumes(A), publishes(B), best_of(5, score = |out| out.v % 3))]
    async fn guess(_input: &A, tries: State<AtomicU32>) -> Result<B, &'static str> {
        match tries.fetch_add(1, Ordering::Relaxed) {
            0 => Err("no idea"),
            v => Ok(b(v)),
        }
    }
    let flock = Flock::builder().agent(guess).state(AtomicU32::new(0)).build().await.unwrap();
    flock.publish(a(0)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert_eq!(flock.get_by_type::<B>().await.unwrap().iter().map(|b| b.v).collect::<Vec<_>>(), [2]);
}
