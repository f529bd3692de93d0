//! `fan_out = each`: one output for each input or group of a batch.

use std::sync::atomic::{AtomicU32, Ordering};

use flock::prelude::*;
use flock::testing::{Invented, Recorder, Replay, Scripted};
use flock::{BoxError, Definition, Engine, Error, FailureKind, Registry};
use serde_json::json;

use crate::scene::{A, B, C, a, b};

#[agent(consumes(A, batch(size = 3)), publishes(B, fan_out = each))]
struct Scorer;

#[agent(consumes(A, B, B, join(by = k), batch(size = 2)), publishes(C, fan_out = each))]
struct Adder;

async fn add_up(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let output = &request.contract().outputs()[0];
    assert_eq!((output.is_for_each(), output.count()), (true, 2..=2));
    let mut reply = EngineReply::new();
    for group in request.groups() {
        let first = group[0].downcast::<A>().unwrap();
        let rest: u32 = group[1..].iter().map(|it| it.downcast::<B>().unwrap().v).sum();
        reply = reply.with(C { k: first.k, v: first.v + rest });
    }
    Ok(reply)
}

async fn score_with(engine: impl Engine, count: u32) -> flock::Result<Vec<B>> {
    let flock = Flock::builder().agent(Scorer).engine(engine).build().await?;
    flock.invoke(Scorer, (0..count).map(a).collect::<Vec<_>>()).await
}

#[tokio::test(start_paused = true)]
async fn an_engine_gets_the_groups_that_the_gate_paired() {
    let flock = Flock::builder().agent(Adder).engine(add_up).build().await.unwrap();
    flock.publish_many([A { k: 1, v: 1 }, A { k: 2, v: 2 }]).await.unwrap();
    flock.publish_many([(2, 20), (1, 10), (2, 200), (1, 100)].map(|(k, v)| B { k, v })).await.unwrap();
    flock.run_until_idle().await.unwrap();
    let sums: Vec<_> = flock.get_by_type::<C>().await.unwrap().iter().map(|it| (it.k, it.v)).collect();
    assert_eq!(sums, [(2, 222), (1, 111)]);
}

#[tokio::test(start_paused = true)]
async fn another_number_of_outputs_is_invalid_and_tried_again() {
    #[agent(consumes(A, batch(size = 3)), publishes(B, fan_out = each), retries = 1)]
    async fn short_at_first(inputs: Vec<A>, ctx: Ctx) -> Vec<B> {
        inputs.iter().skip(usize::from(ctx.attempt() == 1)).map(|it| b(it.v)).collect()
    }
    let flock = Flock::builder().build().await.unwrap();
    assert_eq!(flock.invoke(short_at_first, vec![a(1), a(2)]).await.unwrap(), [b(1), b(2)]);

    for made in [2, 4] {
        let script = Scripted::new().reply(Scorer, vec![b(0); made]);
        let Err(Error::Invoke(failure)) = score_with(script, 3).await else { panic!("{made} passed for 3") };
        assert_eq!(failure.kind(), FailureKind::InvalidOutput);
        assert_eq!(
            failure.message(),
            format!("it made {made} of B, and must make exactly 3, one for each input or group")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_where_drops_items_after_they_are_counted_and_best_of_skips_a_miscount() {
    #[agent(
        consumes(A, batch(size = 3)),
        publishes(B, fan_out = each, where = |b| b.v != 2),
        best_of(2, score = |outputs| outputs.len() as u32),
    )]
    async fn picky(inputs: Vec<A>, calls: State<AtomicU32>) -> Vec<B> {
        let extra = (calls.fetch_add(1, Ordering::Relaxed) == 0).then(|| b(9));
        inputs.iter().map(|it| b(it.v)).chain(extra).collect()
    }
    let flock = Flock::builder().state(AtomicU32::new(0)).build().await.unwrap();
    assert_eq!(flock.invoke(picky, vec![a(1), a(2), a(3)]).await.unwrap(), [b(1), b(3)]);
}

#[tokio::test(start_paused = true)]
async fn invoke_refuses_inputs_that_are_not_whole_groups() {
    let script = Scripted::new();
    let flock = Flock::builder().engine(script.clone()).build().await.unwrap();
    let error = flock.invoke(Adder, (vec![a(1), a(2)], vec![b(1), b(2), b(3)])).await.unwrap_err();
    assert!(matches!(&error, Error::InvalidArgument(why) if why.contains("not whole groups")), "{error}");
    assert!(script.requests(Adder).is_empty());
}

#[tokio::test(start_paused = true)]
async fn invented_outputs_fit_the_batch_and_replay() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recording.jsonl");
    for count in [0, 1, 7] {
        let recorded = score_with(Recorder::create(&path, Invented::new(1)).unwrap(), count).await.unwrap();
        assert_eq!(recorded.len(), count as usize);
        assert_eq!(score_with(Replay::open(&path).unwrap(), count).await.unwrap(), recorded);
    }
}

fn defined(agent: serde_json::Value) -> flock::Result<flock::FlockBuilder> {
    let types = Definition::new("Hiring").signature("Applicant", "name").signature("Score", "points: int");
    types.agent("rank", agent).builder(&Registry::new())
}

#[tokio::test(start_paused = true)]
async fn a_definition_makes_one_for_each_and_the_graph_says_so() {
    let consumes = json!({ "types": "Applicant", "batch": { "size": 5 } });
    let builder = defined(json!({ "consumes": consumes, "publishes": { "type": "Score", "fan_out": "each" } }));
    let flock = builder.unwrap().engine(Invented::new(1)).build().await.unwrap();
    for name in ["Ann", "Bo"] {
        flock.publish_json("Applicant", json!({ "name": name })).await.unwrap();
    }
    flock.drain().await.unwrap();
    let all = flock.query(flock::store::Query::new()).await.unwrap();
    assert_eq!(all.iter().filter(|it| it.type_name() == "Score").count(), 2);
    assert!(flock.graph().to_mermaid().contains("one for each"));
}

#[test]
fn a_definition_needs_a_batch_at_every_gate() {
    let publishes = json!({ "type": "Score", "fan_out": "each" });
    let gates = json!([{ "types": "Applicant", "batch": { "size": 5 } }, { "types": "Applicant" }]);
    for agent in [
        json!({ "consumes": gates, "publishes": publishes }),
        json!({ "schedule": { "every": "1m" }, "publishes": publishes }),
    ] {
        let Err(Error::Build(problems)) = defined(agent) else { panic!("it was accepted") };
        assert!(
            matches!(&problems[..], [only] if only.contains("give every gate of the agent a `batch`")),
            "{problems:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_output_of_a_batch_cannot_pair_with_one_request() {
    #[agent(consumes(A, batch(size = 3)), publishes(B))]
    struct Digester;

    #[agent(consumes(A, B))]
    struct Writer;

    let built = Flock::builder().agent(Digester).agent(Writer).engine(Invented::new(1)).build().await;
    let error = built.unwrap_err().to_string();
    assert!(error.contains("agent `writer` pairs `B` with the `A` of one request"), "{error}");

    let definition = Definition::new("Hiring")
        .signature("Applicant", "name")
        .signature("Score", "points: int")
        .agent("rank", json!({ "consumes": { "types": "Applicant", "batch": { "size": 5 } }, "publishes": "Score" }))
        .agent("write", json!({ "consumes": ["Applicant", "Score"] }));
    let error = definition.builder(&Registry::new()).unwrap_err().to_string();
    assert!(error.contains("agent `write` pairs `Score` with the `Applicant` of one request"), "{error}");
}
