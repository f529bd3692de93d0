use flock::prelude::*;
use flock::store::MemoryBackend;
use flock::{BoxError, FlockBuilder};
use serde_json::json;

use super::why;
use crate::scene::*;

async fn pick(output: &B, ctx: &Ctx) -> Result<Option<&'static str>, BoxError> {
    ctx.set("picks", &(ctx.get::<u32>("picks").await?.unwrap_or(0) + 1))?;
    match output.v {
        0 => Ok(Some("billing")),
        1 => Ok(Some("tech")),
        2 => Ok(None),
        3 => Ok(Some("bystander")),
        _ => panic!("no idea"),
    }
}

#[agent(consumes(A), publishes(B, fan_out = 1.., visibility = Inherit), hand_off(to(billing, tech), by = pick))]
async fn desk(a: &A) -> Vec<B> {
    (a.k..=a.v).map(b).collect()
}

fn specialists() -> FlockBuilder {
    agents! { Billing(consumes(B)) Tech(consumes(B, C)) Bystander(consumes(B)) }
}

#[tokio::test(start_paused = true)]
async fn each_output_triggers_only_the_agent_that_was_picked_also_after_a_restart() {
    let backend = MemoryBackend::new();
    let first = Scene::new(specialists().agent(desk).store(backend.clone())).await;
    first.put("a1@w", A { k: 0, v: 2 }).await;
    assert_eq!((first.fired("billing").await.len(), first.fired("bystander").await.len()), (1, 0));
    drop(first);

    let scene = Scene::new(specialists().agent(desk).store(backend)).await;
    scene.publish("c1@w").await;
    let outputs = scene.flock.get_by_type::<B>().await.unwrap();
    assert_eq!(outputs.iter().map(|it| it.handed_to()).collect::<Vec<_>>(), [Some("billing"), Some("tech"), None]);
    assert_eq!(scene.fired("tech").await, [format!("{} c1", outputs[1].id())]);
    assert!(scene.fired("billing").await.is_empty());
    let reason = "billing did not get this B, because desk handed it to";
    assert_eq!(why(&scene.flock, "billing", outputs[1].id()).await, format!("{reason} tech"));
    assert_eq!(why(&scene.flock, "billing", outputs[2].id()).await, format!("{reason} nobody"));
    assert!(scene.flock.graph().to_dot().contains("handed to billing or tech"));
}

#[tokio::test(start_paused = true)]
async fn a_hand_off_widens_no_visibility_and_a_bad_pick_fails_the_run() {
    let scene = Scene::new(specialists().agent(desk)).await;
    scene.flock.publish(a(0)).visibility(Visibility::private(["desk"])).await.unwrap();
    scene.flock.publish_many([A { k: 3, v: 3 }, A { k: 4, v: 4 }]).await.unwrap();
    let failed = scene.flock.run_until_idle().await.unwrap_err();
    let stranger = "desk failed: its hand-off chose \"bystander\", which is not in `to(billing, tech)`";
    assert_eq!(sentences(failed.report().failures()), [stranger, "desk failed: it panicked: no idea"]);
    assert_eq!(scene.flock.get_by_type::<B>().await.unwrap().len(), 1);
    assert!(scene.fired("billing").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_model_chooses_from_the_descriptions() {
    #[agent(consumes(A), publishes(B), hand_off(to(refunds, repairs), by = model))]
    async fn front(a: &A) -> B {
        b(a.v)
    }

    /// Pays money back.
    #[agent(consumes(B), publishes(C))]
    async fn refunds(b: &B) -> C {
        C { k: 0, v: b.v }
    }

    #[agent(consumes(B))]
    async fn repairs(_: &B) {}

    async fn model(request: EngineRequest) -> Result<EngineReply, BoxError> {
        let (contract, names) = (request.contract(), [json!("refunds"), json!("repairs"), json!(null)]);
        assert!(contract.description().ends_with("\n- refunds: Pays money back.\n- repairs"));
        assert_eq!(contract.outputs()[0].schema()["properties"]["agent"]["anyOf"][0]["enum"], json!(names[..2]));
        let name = &names[request.input::<B>()?.v as usize];
        Ok(EngineReply::new().with_json(&contract.outputs()[0], &json!({ "agent": name }))?)
    }

    let builder = || Flock::builder().agent(front).agent(refunds).agent(repairs);
    assert!(builder().build().await.unwrap_err().to_string().contains("`front` needs an engine"));
    for builder in [builder(), builder().replace(front, async |a: A| Ok(b(a.v)))] {
        let flock = builder.engine(model).build().await.unwrap();
        flock.publish_many([a(0), a(1), a(2)]).await.unwrap();
        flock.invoke(front, a(0)).publish_outputs(true).await.unwrap();
        flock.run_until_idle().await.unwrap();
        assert_eq!(flock.get_by_type::<C>().await.unwrap().iter().map(|it| it.v).collect::<Vec<_>>(), [0, 0]);
    }
}
