use flock::prelude::*;

use super::why;
use crate::scene::*;

#[tokio::test(start_paused = true)]
async fn a_gate_takes_the_topics_that_fit() {
    let scene = Scene::new(agents! {
        One(consumes(A, watch("observation:*")))
        Either(consumes(A, watch("*:slack", "observation.**.msg")))
        Any(consumes(A, watch("**")))
    })
    .await;
    for topic in ["observation:slack", "observation:slack.msg", "event:slack"] {
        scene.flock.publish(a(0)).id(topic).topic(topic).await.unwrap();
    }
    scene.publish("a1").await;
    assert_eq!(scene.fired("one").await, ["observation:slack"]);
    assert_eq!(scene.fired("either").await.len(), 3);
    assert_eq!(scene.fired("any").await.len(), 4);
    let reason = "one left this A alone, because it does not pass `watch(\"observation:*\")`";
    assert_eq!(why(&scene.flock, "one", "a1").await, reason);
    assert!(scene.flock.graph().to_dot().contains("watch observation:*"));
}

#[tokio::test(start_paused = true)]
async fn a_closure_gives_each_output_its_topic_and_a_bad_one_fails_the_run() {
    #[agent(consumes(A), publishes(B, fan_out = 2, topic = |b| "x".repeat(b.v as usize), tags("kept")))]
    async fn split(a: &A) -> Vec<B> {
        vec![b(1), b(a.v)]
    }

    let scene = Scene::new(agents! { Short(consumes(B, watch("x"), tags("kept"))) }.agent(split)).await;
    scene.flock.publish_many([a(2), a(513)]).await.unwrap();
    let failed = scene.flock.run_until_idle().await.unwrap_err();
    assert_eq!(
        sentences(failed.report().failures()),
        ["split failed: a topic must have 1 to 512 bytes, and this has 513"]
    );
    let outputs = scene.flock.get_by_type::<B>().await.unwrap();
    assert_eq!(outputs.iter().map(|it| it.topic().unwrap()).collect::<Vec<_>>(), ["x", "xx"]);
    assert_eq!(scene.fired("short").await, [outputs[0].id().to_string()]);
}
