//! Reading results: by cascade, as JSON, and through code that is generic over agents.

use std::time::{Duration, SystemTime};

use flock::prelude::*;
use flock::{AnyArtifact, Signature, Values};
use serde_json::{Value, json};

use crate::scene::*;

#[agent(consumes(A), publishes(B))]
async fn copy(a: &A) -> Result<B, &'static str> {
    if a.v == 0 { Err("zero") } else { Ok(b(a.v)) }
}

#[agent(consumes(B, C))]
async fn pair(_: &B, _: &C) {}

async fn flock() -> Flock {
    Flock::builder().agent(copy).agent(pair).build().await.unwrap()
}

#[tokio::test]
async fn a_cascade_gives_its_own_artifacts_of_one_type_oldest_first() {
    let flock = flock().await;
    for (value, cascade) in [(1, "x"), (2, "y"), (3, "x")] {
        flock.publish(a(value)).correlation_id(cascade).await.unwrap();
        flock.wait(cascade).await.unwrap();
    }
    let values = async |cascade| Vec::from_iter(flock.get_in_cascade::<B>(cascade).await.unwrap().iter().map(|b| b.v));
    assert_eq!((values("x").await, values("y").await, values("z").await), (vec![1, 3], vec![2], vec![]));
}

#[tokio::test]
async fn explain_takes_an_agent_or_its_name() {
    let flock = Flock::builder().agent(copy).agent(pair).agent(pair.named("twin")).build().await.unwrap();
    let input = flock.publish(a(1)).await.unwrap();
    flock.run_until_idle().await.unwrap();
    assert!(flock.explain(copy, input.id()).await.unwrap().fired());
    assert!(flock.explain("copy", input.id()).await.unwrap().fired());
    assert!(flock.explain(&String::from("copy"), input.id()).await.unwrap().fired());
    assert_eq!(flock.explain(pair.named("twin"), input.id()).await.unwrap().to_string(), "twin does not consume A");
}

async fn invoke_twice<Agent, Kind, Input, Output>(flock: &Flock, agent: Agent, input: Input) -> [Output; 2]
where
    Agent: IntoAgent<Kind, Declared: Signature<Input, Output>> + Copy,
    Input: Values + Clone,
    Output: Values,
{
    [flock.invoke(agent, input.clone()).await.unwrap(), flock.invoke(agent, input).await.unwrap()]
}

#[tokio::test]
async fn a_program_can_write_the_bounds_of_invoke() {
    assert_eq!(invoke_twice(&flock().await, copy, a(7)).await.map(|output| output.v), [7, 7]);
}

/// Takes a time out of an object, since a test cannot know it.
fn take_time(object: &mut Value, field: &str) -> SystemTime {
    humantime::parse_rfc3339(object.as_object_mut().unwrap().remove(field).unwrap().as_str().unwrap()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_artifact_serialises_with_its_header() {
    let flock = flock().await;
    let publish = flock.publish(a(1)).id("one").correlation_id("x").tags(["new"]).topic("shop.eu");
    let artifact = publish.visibility(Visibility::tenant("acme")).await.unwrap();
    let mut written = json!(artifact);
    assert_eq!(written, json!(AnyArtifact::from(artifact.clone())));
    assert_eq!(take_time(&mut written, "created_at"), artifact.created_at());
    let expected = json!({
        "id": "one", "type_name": "A", "payload": *artifact, "correlation_id": "x", "produced_by": "external",
        "parents": [], "visibility": { "tenant": "acme" }, "tags": ["new"], "topic": "shop.eu", "handed_to": null, "answered_by": null,
    });
    assert_eq!(written, expected);

    let for_ever = Visibility::after(Duration::MAX, Visibility::Public);
    let embargoed = json!(flock.publish(a(1)).visibility(for_ever).await.unwrap());
    assert!(embargoed["visibility"]["not_before"].as_str().unwrap().starts_with("9999-"), "{embargoed}");
}

#[tokio::test(start_paused = true)]
async fn reports_statuses_and_run_records_serialise() {
    let flock = flock().await;
    flock.publish(a(0)).id("bad").correlation_id("x").await.unwrap();
    flock.publish(b(1)).id("alone").correlation_id("x").await.unwrap();
    flock.publish(a(1)).id("secret").correlation_id("x").visibility(Visibility::labelled(["care"])).await.unwrap();
    let failed = flock.wait("x").await.unwrap_err();
    let run_id = failed.report().failures()[0].run_id().to_string();
    let failure = json!({
        "run_id": run_id, "agent": "copy", "correlation_id": "x", "inputs": ["bad"], "attempts": 1, "kind": "error",
        "message": "zero",
    });
    let waiting = json!([{
        "agent": "pair", "correlation_id": "x", "artifacts": ["alone"], "holds": { "B": 1 }, "lacks": { "C": 1 },
        "deadline": null, "is_stranded": false, "message": "pair holds B and lacks C",
    }]);
    let withheld = json!([{
        "artifact": "secret", "type_name": "A", "correlation_id": "x", "produced_by": "external",
        "visibility": { "labelled": ["care"] }, "consumers": ["copy"],
    }]);
    let status = flock.status("x").await.unwrap();
    for written in [json!(failed.report()), json!(status)] {
        assert_eq!(
            [&written["failures"][0], &written["waiting"], &written["withheld"]],
            [&failure, &waiting, &withheld]
        );
        assert_eq!(written["usage"]["calls"], 0);
    }
    let mut written = json!(status);
    assert_eq!(written["state"], "failed");
    let run = &mut written["runs"][0];
    assert_eq!(take_time(run, "finished_at"), status.runs()[0].finished_at());
    assert_eq!([&run["id"], &run["failure"], &run["visibility"]], [&json!(run_id), &failure, &json!("public")]);
}
