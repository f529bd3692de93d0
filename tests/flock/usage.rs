//! The usage of all that descends from one artifact.

use flock::prelude::*;
use flock::store::MemoryBackend;
use flock::{ArtifactId, BoxError, Charge, FlockBuilder};

use crate::scene::*;

/// Each run reads as many tokens as the `v`s of its inputs add up to. Its n-th output has the `v` of its n-th input.
async fn spend(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let inputs = request.artifacts().iter().map(|input| input.to_json()).collect::<Result<Vec<_>, _>>()?;
    let input = inputs.iter().map(|json| json["v"].as_u64().unwrap()).sum();
    request.reserve_call("test/m", 1, 1).await?.charge(Charge::Tokens { input, output: 0 });
    if input == 13 {
        return Err("unlucky".into());
    }
    let mut reply = EngineReply::new();
    for output in request.contract().outputs() {
        for json in inputs.iter().cycle().take(*output.count().start()) {
            reply = reply.with_json(output, json)?;
        }
    }
    Ok(reply)
}

async fn in_both_stores(builder: impl Fn() -> FlockBuilder) -> [Flock; 2] {
    let durable = builder().store(MemoryBackend::new());
    [builder().engine(spend).build().await.unwrap(), durable.engine(spend).build().await.unwrap()]
}

/// Its own tokens, and those that it shares.
async fn tokens(flock: &Flock, artifact: impl Into<ArtifactId>) -> (u64, u64) {
    _ = flock.run_until_idle().await;
    let usage = flock.usage_of(artifact).await.unwrap();
    let [own, shared, total] = [usage.own(), usage.shared(), usage.total()].map(|it| it.input_tokens().unwrap());
    assert_eq!(own + shared, total);
    (own, shared)
}

#[tokio::test(start_paused = true)]
async fn each_of_two_hundred_in_one_cascade_has_its_own_with_failed_attempts() {
    let builder = || {
        agents!(
            Split(consumes(A), publishes(B, fan_out = 2), retries = 1)
            Review(consumes(B), publishes(C))
            Sum(consumes(A, all(C)))
        )
    };
    for flock in in_both_stores(builder).await {
        let contracts = flock.publish_many((100..300).map(a)).correlation_id("batch").await.unwrap();
        for contract in &contracts {
            // The split, two reviews, and the sum of the contract and both.
            assert_eq!(tokens(&flock, contract.id()).await, (6 * u64::from(contract.v), 0));
        }
        let late = flock.publish(a(13)).correlation_id("batch").await.unwrap();
        assert_eq!(tokens(&flock, late.id()).await, (26, 0));

        let clause = flock.get_by_type::<B>().await.unwrap().remove(0);
        assert_eq!(tokens(&flock, clause.id()).await, (clause.v.into(), 3 * u64::from(clause.v)));
        assert!(matches!(flock.usage_of("unknown").await, Err(flock::Error::UnknownArtifact(_))));
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_shared_with_all_that_follows_except_from_an_output_for_each() {
    let builder = || {
        agents!(
            Batch(consumes(A, batch(size = 2)), publishes(B, fan_out = each), publishes(C))
            OfOne(consumes(B))
            OfAll(consumes(C), publishes(D))
            Last(consumes(D))
        )
    };
    for flock in in_both_stores(builder).await {
        let [first, second] = flock.publish_many([a(1), a(100)]).await.unwrap().try_into().unwrap();
        for _ in 0..2 {
            assert_eq!(tokens(&flock, first.id()).await, (1, 101 + 1 + 1));
            assert_eq!(tokens(&flock, second.id()).await, (100, 101 + 1 + 1));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_join_is_each_partners_own_and_a_reply_descends_from_what_it_answers() {
    let builder = || agents!(Join(consumes(A, B, join(by = k)), publishes(C)) Next(consumes(C)) Reply(consumes(D)));
    for flock in in_both_stores(builder).await {
        flock.publish(a(1)).id("a").await.unwrap();
        assert_eq!(tokens(&flock, "a").await, (0, 0));
        flock.publish(b(10)).id("b").await.unwrap();
        flock.publish(D { k: 0, v: 500 }).reply_to("b").await.unwrap();
        assert_eq!([tokens(&flock, "a").await, tokens(&flock, "b").await], [(12, 0), (512, 0)]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_runs_of_inner_workflows_count_once() {
    #[agent(consumes(A), publishes(B))]
    struct Reader;
    #[workflow(inputs(A), agents(Reader), outputs(B))]
    struct Reading;
    for flock in
        in_both_stores(|| agents!(Caller(consumes(A), publishes(B), workflow = Reading) Next(consumes(B)))).await
    {
        let [first, second] =
            flock.publish_many([a(1), a(100)]).correlation_id("batch").await.unwrap().try_into().unwrap();
        assert_eq!([tokens(&flock, first.id()).await, tokens(&flock, second.id()).await], [(2, 0), (200, 0)]);
    }
}
